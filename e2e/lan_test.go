package e2e

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net/netip"
	"path"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/lanyard-relay/lanyard/api/wire"
	"github.com/lanyard-relay/lanyard/e2e/internal/testbed"
)

// settings are the flags of a cluster, by the plane that takes them.
type settings struct{ control, relay []string }

// A behaviour checks one thing that players can rely on, and is named for it.
type behaviour func(t *testing.T, lan *lan)

// onEveryLayout checks behaviours against each way of running relays. A player cannot tell them apart.
func onEveryLayout(t *testing.T, flags settings, behaviours ...behaviour) {
	t.Parallel()
	for _, relays := range []string{"1", "2"} {
		t.Run("server with "+relays, func(t *testing.T) {
			t.Parallel()
			check(t, testbed.StartServer(t, slices.Concat(flags.control, flags.relay, []string{"--relays", relays})...), behaviours...)
		})
	}
	t.Run("separate processes", func(t *testing.T) {
		t.Parallel()
		control := flags.control
		if !slices.Contains(control, "--secret") {
			control = append([]string{"--open"}, control...)
		}
		check(t, testbed.StartCluster(t, testbed.Layout{Controls: 1, Relays: 2, ControlFlags: control, RelayFlags: flags.relay}), behaviours...)
	})
}

// check gives each behaviour a network of its own. They mostly wait, so they all run at once, which t.Parallel
// would allow only with a core for each.
func check(t *testing.T, cluster *testbed.Cluster, behaviours ...behaviour) {
	var running sync.WaitGroup
	for _, b := range behaviours {
		name := strings.TrimPrefix(path.Ext(runtime.FuncForPC(reflect.ValueOf(b).Pointer()).Name()), ".")
		running.Go(func() {
			t.Run(name, func(t *testing.T) { b(t, &lan{t: t, cluster: cluster, name: "lan-" + rand.Text()}) })
		})
	}
	running.Wait()
}

// A lan is one network, whose players take the cluster's relays in turn.
type lan struct {
	t       *testing.T
	cluster *testbed.Cluster
	name    string
	turns   int
}

func (l *lan) relay(i int) *testbed.Relay { return l.cluster.Relays[i%len(l.cluster.Relays)] }

func (l *lan) nextRelay() string {
	l.turns++
	return l.relay(l.turns - 1).Addr
}

func (l *lan) connect() *testbed.Player {
	l.t.Helper()
	return testbed.Connect(l.t, l.nextRelay())
}

// hello returns a good Hello for this network.
func (l *lan) hello(player string) wire.Hello {
	return wire.Hello{Version: wire.Version, Network: l.name, Player: player}
}

func (l *lan) join(player string) *testbed.Player {
	l.t.Helper()
	return l.joinAt(player, 0)
}

// joinAt asks for an address, which the player may or may not get.
func (l *lan) joinAt(player string, address wire.Addr) *testbed.Player {
	l.t.Helper()
	hello := l.hello(player)
	hello.Address = address
	return testbed.Join(l.t, l.nextRelay(), hello)
}

// members joins players p0, p1 and so on, and takes the PeerJoined frames by which they hear of each other.
func (l *lan) members(count int) []*testbed.Player {
	l.t.Helper()
	var players []*testbed.Player
	for i := range count {
		players = append(players, l.join(fmt.Sprint("p", i)))
	}
	for _, p := range players {
		for range count - 1 {
			testbed.Expect[wire.PeerJoined](p)
		}
	}
	return players
}

func (l *lan) pair() (p0, p1 *testbed.Player) {
	l.t.Helper()
	players := l.members(2)
	return players[0], players[1]
}

// expectReject expects a first frame to be refused with the code and a reason, and the connection to end.
func (l *lan) expectReject(first wire.Message, code wire.RejectCode) (reason string) {
	l.t.Helper()
	p := l.connect()
	p.Send(first)
	var reject wire.Reject
	if err := p.Answer(); !errors.As(err, &reject) || reject.Code != code || reject.Message == "" {
		l.t.Fatalf("got %v, want a Reject (%v) that says why", err, code)
	}
	p.ExpectClosed()
	return reject.Message
}

// expectMessage expects the player's oldest message of want's type to be want.
func expectMessage[M wire.Message](t *testing.T, p *testbed.Player, want M) {
	t.Helper()
	same(t, testbed.Expect[M](p), want)
}

func same[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got %T %.300s, want %.300s", got, fmt.Sprintf("%+v", got), fmt.Sprintf("%+v", want))
	}
}

func noError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// inBackground starts a call that may block, and returns where its result will be. The test waits for it.
func inBackground(t *testing.T, call func() error) <-chan error {
	result := make(chan error, 1)
	var running sync.WaitGroup
	running.Go(func() { result <- call() })
	t.Cleanup(running.Wait)
	return result
}

func virtual(ip string) wire.Addr { return wire.AddrFrom(netip.MustParseAddr(ip)) }

func noise(size int) []byte {
	b := make([]byte, size)
	rand.Read(b)
	return b
}
