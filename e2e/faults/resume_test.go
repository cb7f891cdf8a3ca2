package faults

import (
	"cmp"
	"context"
	"io"
	"net"
	"net/netip"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/lanyard-relay/lanyard/api/client"
	"github.com/lanyard-relay/lanyard/e2e/internal/testbed"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A mover is our Go client, whose next connection goes where the test says, as if its relays' name had changed.
type mover struct {
	*client.Client
	relay atomic.Pointer[testbed.Relay]
}

func joinMover(t *testing.T, relay *testbed.Relay) *mover {
	t.Helper()
	m := new(mover)
	m.relay.Store(relay)
	var err error
	m.Client, err = client.Join(t.Context(), client.Config{
		Server: relay.Addr, Network: "lan",
		DialContext: func(ctx context.Context, network, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, m.relay.Load().Addr)
		},
	})
	must(t, err)
	t.Cleanup(func() { m.Close() })
	return m
}

// connectMovers returns a check that bytes still cross a stream between the two.
func connectMovers(t *testing.T, from, to *mover) (exchange func()) {
	t.Helper()
	testbed.Eventually(t, "the peer to be known", func() bool { return len(from.Peers()) == 1 })
	listener, err := to.Listen(80)
	must(t, err)
	near, err := from.Dial(t.Context(), netip.AddrPortFrom(to.State().Address, 80))
	must(t, err)
	far, err := listener.Accept()
	must(t, err)
	return func() {
		t.Helper()
		for _, way := range [][2]net.Conn{{near, far}, {far, near}} {
			_, err := way[0].Write([]byte("move"))
			must(t, err)
			must(t, way[1].SetReadDeadline(time.Now().Add(testbed.Patience)))
			_, err = io.ReadFull(way[1], make([]byte, 4))
			must(t, err)
		}
	}
}

func TestOurClientsStreamOutlivesItsRelay(t *testing.T) {
	t.Parallel()
	for name, fault := range relayFaults {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cluster := testbed.StartCluster(t, testbed.Layout{Relays: 1, ControlFlags: []string{"--open"}})
			sound, lost := cluster.Relays[0], addCabledRelay(t, cluster)
			victim, peer := joinMover(t, lost.Relay), joinMover(t, sound)
			exchange := connectMovers(t, victim, peer)
			victim.relay.Store(sound)
			began := time.Now()
			mend := fault(t, lost)
			exchange()
			goals := map[string]time.Duration{"killed": time.Second, "cut off from the cluster": 5 * time.Second}
			measure(t, "the pause", time.Since(began), cmp.Or(goals[name], 3*time.Second))
			time.Sleep(lasting(0, 50*time.Second)) // until all that the old relay had would have been released
			if mend != nil {
				mend()
				// In a full run, a relay that also lost the client has given up on it by now, and has only its leave to report.
				lost.Await(t, &lost.Stderr, "(?s)connection ended|silent for too long.*attached to the control plane again")
				time.Sleep(lasting(0, 2*time.Second))
			}
			exchange()
		})
	}
}

func TestOurClientResumesWhenItsRelayWasTakenForAbsent(t *testing.T) {
	t.Parallel()
	cluster := testbed.StartCluster(t, testbed.Layout{Relays: 1, ControlFlags: []string{"--open", "--relay-grace", "1s"}})
	absent := addCabledRelay(t, cluster)
	exchange := connectMovers(t, joinMover(t, absent.Relay), joinMover(t, cluster.Relays[0]))
	mend := testbed.Blackhole(t, absent.toControl...)
	cluster.Controls[0].Await(t, &cluster.Controls[0].Stderr, "absent relay")
	mend()
	absent.Await(t, &absent.Stderr, "member resumed")
	exchange()
}

func TestOurClientResumesAtTheEndOfItsWindow(t *testing.T) {
	t.Parallel()
	cluster := testbed.StartCluster(t, testbed.Layout{Relays: 1, ControlFlags: []string{"--open"}})
	cable := testbed.Forward(t, cluster.Relays[0].Addr)
	victim, peer := joinMover(t, &testbed.Relay{Addr: cable.Addr}), joinMover(t, cluster.Relays[0])
	exchange := connectMovers(t, victim, peer)
	time.Sleep(lasting(0, 4900*time.Millisecond)) // the longest that an idle stream has been silent already
	cable.Close()
	time.Sleep(lasting(time.Second, 28500*time.Millisecond)) // and up to a second until its next attempt
	victim.relay.Store(cluster.Relays[0])
	exchange()
}

// It could not resume anywhere, so a relay that has only paused is the best that it has.
func TestOurClientKeepsItsRelayThroughAPauseWhileTheControlPlaneIsDown(t *testing.T) {
	t.Parallel()
	cluster := testbed.StartCluster(t, testbed.Layout{Relays: 1, ControlFlags: []string{"--open"}})
	relay := cluster.Relays[0]
	exchange := connectMovers(t, joinMover(t, relay), joinMover(t, relay))
	cluster.Controls[0].Kill()
	relay.Signal(syscall.SIGSTOP)
	time.Sleep(3 * time.Second)
	relay.Signal(syscall.SIGCONT)
	relay.Await(t, &relay.Stderr, "join failed")
	exchange()
}
