package faults

import (
	"errors"
	"fmt"
	"net/netip"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/lanyard-relay/lanyard/api/wire"
	"github.com/lanyard-relay/lanyard/e2e/internal/testbed"
)

// A cabledRelay reaches the cluster through forwarders of its own, so that each of its links can be cut by port.
type cabledRelay struct {
	*testbed.Relay
	natsCable *testbed.Forwarder

	toPlayers, toNATS, toControl []int
}

func addCabledRelay(t *testing.T, cluster *testbed.Cluster) *cabledRelay {
	t.Helper()
	portOf := func(f *testbed.Forwarder) int { return int(netip.MustParseAddrPort(f.Addr).Port()) }
	players, service, nats := testbed.FreePort(), testbed.FreePort(), testbed.Forward(t, cluster.NATS.Addr)
	r := &cabledRelay{natsCable: nats, toPlayers: []int{players}, toNATS: []int{portOf(nats)}, toControl: []int{service}}
	var controls []string
	for _, control := range cluster.Controls {
		cable := testbed.Forward(t, control.Addr)
		controls, r.toControl = append(controls, cable.Addr), append(r.toControl, portOf(cable))
	}
	r.Relay = cluster.AddRelay(t, "--port", strconv.Itoa(players), "--service-address", fmt.Sprint("127.0.0.1:", service),
		"--nats", nats.Addr, "--control", strings.Join(controls, ","))
	return r
}

func (r *cabledRelay) toCluster() []int { return append(r.toControl, r.toNATS...) }

// relayFaults are the ways to lose a relay. Each returns what brings it back, or nil.
var relayFaults = map[string]func(*testing.T, *cabledRelay) (mend func()){
	"killed": func(_ *testing.T, r *cabledRelay) func() {
		r.Kill()
		return nil
	},
	"frozen": func(_ *testing.T, r *cabledRelay) func() {
		r.Signal(syscall.SIGSTOP)
		return func() { r.Signal(syscall.SIGCONT) }
	},
	"cut off from players":     func(t *testing.T, r *cabledRelay) func() { return testbed.Blackhole(t, r.toPlayers...) },
	"cut off from the cluster": func(t *testing.T, r *cabledRelay) func() { return testbed.Blackhole(t, r.toCluster()...) },
	"cut off from both": func(t *testing.T, r *cabledRelay) func() {
		return testbed.Blackhole(t, append(r.toCluster(), r.toPlayers...)...)
	},
}

// redial tries until the gamer is welcomed, and expects it to have the address that it had.
func redial(t *testing.T, g *testbed.Gamer, at testbed.Seat) {
	t.Helper()
	address := g.Address()
	testbed.Eventually(t, g.Name+" to be welcomed", func() bool {
		err := g.Dial(t, at)
		if err != nil && !errors.Is(err, testbed.ErrHungUp) {
			t.Fatalf("%s: %v", g.Name, err)
		}
		return err == nil
	})
	if g.Address() != address {
		t.Fatalf("%s had %v, and is back at %v", g.Name, address, g.Address())
	}
}

func awaitStaleConnectionsClosed(t *testing.T, gamers ...*testbed.Gamer) {
	t.Helper()
	for _, g := range gamers {
		testbed.Eventually(t, g.Name+"'s stale connection to be closed", func() bool { return g.Connections() == 1 })
	}
}

func TestARelayIsLostAndComesBack(t *testing.T) {
	t.Parallel()
	for name, fault := range relayFaults {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cluster := testbed.StartCluster(t, testbed.Layout{Relays: 2, ControlFlags: []string{"--open"}})
			a, b, lost := cluster.Relays[0], cluster.Relays[1], addCabledRelay(t, cluster)
			match := testbed.StartMatch(t, "lan", seat(a, b), seat(lost.Relay, lost.Relay), seat(lost.Relay, a), seat(b, nil))
			victims, bystanders := match.Gamers[1:3], []*testbed.Gamer{match.Gamers[0], match.Gamers[3]}

			mend := fault(t, lost)
			for _, victim := range victims {
				began := time.Now()
				redial(t, victim, seat(a, b))
				measure(t, "from redial to Welcome", time.Since(began), 3*time.Second)
			}
			match.ExpectRecovery(t)
			for _, victim := range victims {
				for _, bystander := range bystanders {
					if f := match.Flow(victim, bystander); f.Resets != 1 || f.PeerLefts != 1 {
						t.Errorf("%s should have seen %s leave once, and one reset: %+v", bystander.Name, victim.Name, f)
					}
				}
			}
			// Its lease and every link of its own run out. TCP's next retransmission, about 53 s after the cut, is then within patience.
			time.Sleep(lasting(0, 30*time.Second))
			match.ExpectUnharmed(t, bystanders...)

			match.Mark()
			if mend != nil {
				mend()
			}
			began := time.Now()
			awaitStaleConnectionsClosed(t, victims...)
			t.Logf("from its return until the stale connections were closed: %v", time.Since(began))
			match.ExpectUnharmed(t, match.Gamers...)
			if mend != nil {
				redial(t, victims[0], seat(lost.Relay, lost.Relay))
				match.ExpectRecovery(t)
			}
		})
	}
}

func TestPlayersWhoNeverRedialAreReleased(t *testing.T) {
	t.Parallel()
	cluster := testbed.StartCluster(t, testbed.Layout{Relays: 1, ControlFlags: []string{"--open", "--relay-grace", "1s"}})
	lost := cluster.AddRelay(t)
	match := testbed.StartMatch(t, "lan", seat(cluster.Relays[0], nil), seat(lost, lost))
	stays, vanishes := match.Gamers[0], match.Gamers[1]
	lost.Signal(syscall.SIGSTOP)
	testbed.Eventually(t, "a PeerLeft and a reset", func() bool {
		f := match.Flow(vanishes, stays)
		return f.PeerLefts == 1 && f.Resets == 1
	})
	lost.Signal(syscall.SIGCONT)
	testbed.Eventually(t, "the released member to be closed", func() bool { return !vanishes.Connected() })
	redial(t, vanishes, seat(lost, lost))
	match.ExpectRecovery(t)
}

// The relay gets no roster, so only the other relays can tell it.
func TestAStaleHolderIsClosedByARelayThatHasOnlyNATS(t *testing.T) {
	t.Parallel()
	cluster := testbed.StartCluster(t, testbed.Layout{Relays: 1, ControlFlags: []string{"--open"}})
	sound, lost := cluster.Relays[0], addCabledRelay(t, cluster)
	hello := func(name string, address wire.Addr) wire.Hello {
		return wire.Hello{Network: "lan", Player: name, Address: address}
	}
	witness := testbed.Join(t, sound.Addr, hello("witness", 0))
	stale := testbed.Join(t, lost.Addr, hello("player", 0))
	testbed.Blackhole(t, lost.toControl...)

	fresh := testbed.Join(t, sound.Addr, hello("player", stale.Address))
	if fresh.Address != stale.Address {
		t.Fatalf("asked for %v, and got %v", stale.Address, fresh.Address)
	}
	_ = stale.TrySend( // it may have been closed already
		wire.Datagram{Peer: witness.Address, Payload: []byte("stale")}, wire.StreamOpen{StreamID: 1, Peer: witness.Address, PeerPort: 80})
	testbed.ExpectNone[wire.Datagram](witness)
	testbed.ExpectNone[wire.StreamOpen](witness)
	stale.ExpectClosed()
}
