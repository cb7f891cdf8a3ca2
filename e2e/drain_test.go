package e2e

import (
	"net"
	"net/http"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/lanyard-relay/lanyard/api/wire"
	"github.com/lanyard-relay/lanyard/e2e/internal/testbed"
)

// drainable is a cluster whose second relay drains with the given flags. It returns that relay's health port too.
func drainable(t *testing.T, flags ...string) (_ *lan, health string) {
	l, health := openCluster(t, 1, 1), "127.0.0.1:"+strconv.Itoa(testbed.FreePort())
	l.cluster.AddRelay(t, append([]string{"--drain-timeout", "1h", "--metrics", health}, flags...)...)
	return l, health
}

func (l *lan) startDrain() {
	l.relay(1).Signal(syscall.SIGTERM)
	l.relay(1).Await(l.t, &l.relay(1).Stderr, "msg=draining")
}

func TestADrainMovesPlayersOffAndWaitsForStreams(t *testing.T) {
	t.Parallel()
	l, health := drainable(t)
	players := l.members(4)
	stays, idle, streaming := players[0], players[1], players[3]
	near, far := establish(t, streaming, stays, 1)
	same(t, statusOf(t, health, "/readyz"), http.StatusOK)

	l.startDrain()
	same(t, []int{statusOf(t, health, "/readyz"), statusOf(t, health, "/healthz")}, []int{http.StatusServiceUnavailable, http.StatusOK})
	idle.ExpectClosed()
	if conn, err := net.Dial("tcp", l.relay(1).Addr); err == nil {
		conn.Close()
		t.Fatal("a draining relay takes connections")
	}
	l.turns = 0
	same(t, l.joinAt("p1", idle.Address).Address, idle.Address)

	// Its last bytes are still on the draining relay when its connection is closed.
	want := noise(4 << 20)
	far.Pause()
	noError(t, far.finish(nil))
	near.drain()
	noError(t, near.finish(want))
	streaming.ExpectClosed()
	far.Resume()
	data, finished := far.drain()
	same(t, []any{finished, data}, []any{true, want})
	same(t, l.relay(1).Wait(t), 0)
}

func TestADrainClosesAFewAtATime(t *testing.T) {
	t.Parallel()
	l, _ := drainable(t)
	var players []*testbed.Player
	for i := range 40 {
		players = append(players, testbed.Join(t, l.relay(1).Addr, l.hello(strconv.Itoa(i))))
	}
	witness := l.join("witness")
	l.startDrain()
	testbed.Expect[wire.PeerLeft](witness)
	if left := l.api().Must(t, "GET", "/v1/members", nil)["members"].([]any); len(left) == 1 {
		t.Fatal("all players were closed at once")
	}
	for _, p := range players {
		p.ExpectClosed()
	}
}

func TestADrainHandsVisitorsBackBeforeAllElse(t *testing.T) {
	t.Parallel()
	l, _ := drainable(t, "--drain-delay", "1h")
	visitor, own := l.pair()
	socket := l.udpAt(visitor, 1)
	moveToUDP(t, visitor, socket, own)
	path := func() any {
		return l.api().Must(t, "GET", "/v1/members", nil)["members"].([]any)[0].(map[string]any)["path"]
	}
	testbed.Eventually(t, "the path to be UDP", func() bool { return path() == "PATH_UDP" })

	l.startDrain()
	testbed.Eventually(t, "the path to be TCP", func() bool { return path() == "PATH_TCP" })
	socket.Send(wire.UDPHello{})
	d := datagramTo(own.Address)
	socket.Send(d)
	expectMessage(t, own, asRead(d, visitor))
	expectOverTCP(t, own, visitor)
	socket.ExpectNone()
	testbed.Join(t, l.relay(1).Addr, l.hello("sent by a balancer that has yet to notice"))

	same(t, l.relay(1).Stop(t), 1) // the second signal
	own.ExpectClosed()
}

func TestADrainEndsAtItsDeadline(t *testing.T) {
	t.Parallel()
	l, _ := drainable(t, "--drain-timeout", "1s")
	near, far := l.stream()
	l.startDrain()
	same(t, l.relay(1).Wait(t), 0)
	far.ExpectClosed()
	if _, finished := near.drain(); finished {
		t.Fatal("a cut stream looks finished")
	}
	expectMessage(t, near.Player, wire.PeerLeft{ClientID: far.ClientID})
}

func TestAStoppingReplicaIsUnreadyAndStillServes(t *testing.T) {
	t.Parallel()
	health := "127.0.0.1:" + strconv.Itoa(testbed.FreePort())
	l := openCluster(t, 1, 1, "--drain-delay", "1h", "--metrics", health)
	l.api().Signal(syscall.SIGTERM)
	testbed.Eventually(t, "the replica to be unready", func() bool { return statusOf(t, health, "/readyz") != http.StatusOK })
	l.joinWith(l.ticket("Al"), 0)
}

func TestADrainLetsASlowReaderFinish(t *testing.T) {
	t.Parallel()
	l, _ := drainable(t)
	slow := testbed.Forward(t, l.relay(1).Addr)
	sender, reader := l.join("sender"), testbed.Join(t, slow.Addr, l.hello("reader"))
	near, far := establish(t, reader, sender, 1)
	noError(t, near.finish(nil))
	far.drain()
	l.startDrain()
	slow.Throttle(time.Millisecond)
	want := noise(512 << 10)
	noError(t, far.finish(want))
	inBackground(t, func() error { // to a closed socket, any of these would be answered with a reset
		for reader.TrySend(wire.Ping{}) == nil {
			time.Sleep(5 * time.Millisecond)
		}
		return nil
	})
	defer reader.Close()
	data, finished := near.drain()
	same(t, []any{finished, data}, []any{true, want})
}

func TestADrainKeepsPlayersWhoCouldNotJoinElsewhere(t *testing.T) {
	t.Parallel()
	l, _ := drainable(t)
	a, b := l.pair()
	l.api().Kill()
	l.relay(1).Await(t, &l.relay(1).Stderr, "lost the control plane")
	l.startDrain()
	testbed.ExpectNone[wire.PeerLeft](a)
	expectOverTCP(t, a, b)
	l.api().Restart(t)
	b.ExpectClosed()
}
