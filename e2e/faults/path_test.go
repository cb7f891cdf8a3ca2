package faults

import (
	"context"
	"fmt"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lanyard-relay/lanyard/api/client"
	"github.com/lanyard-relay/lanyard/api/wire"
	"github.com/lanyard-relay/lanyard/e2e/internal/testbed"
)

// A listener is our Go client with its TCP on one relay and its UDP, through a NAT, on another. It sends no
// datagrams, so nothing but its own announcements can move its path.
type listener struct {
	*client.Client
	socket  net.PacketConn
	mapping atomic.Pointer[testbed.Mapping] // of its latest socket
	peer    *testbed.Player
	edge    *cabledRelay // has its UDP
}

func startListener(t *testing.T) *listener {
	t.Helper()
	cluster := testbed.StartCluster(t, testbed.Layout{Relays: 1, ControlFlags: []string{"--open"}})
	home := cluster.Relays[0]
	l := &listener{edge: addCabledRelay(t, cluster), peer: testbed.Join(t, home.Addr, wire.Hello{Network: "lan", Player: "peer"})}
	dial := func(ctx context.Context, network, address string) (net.Conn, error) {
		if network == "udp" {
			mapping, err := testbed.NewMapping(t, l.edge.Addr)
			if err != nil {
				return nil, err
			}
			l.mapping.Store(mapping)
			address = mapping.Addr
		}
		return new(net.Dialer).DialContext(ctx, network, address)
	}
	var err error
	l.Client, err = client.Join(t.Context(), client.Config{Server: home.Addr, Network: "lan", DialContext: dial})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { l.Close() })
	if l.socket, err = l.ListenUDP(7); err != nil {
		t.Fatal(err)
	}
	l.await(t, client.PathUDP)
	return l
}

// await returns how long it took until the client was on the path, and got a datagram that was sent after that.
func (l *listener) await(t *testing.T, path client.Path) time.Duration {
	t.Helper()
	began := time.Now()
	testbed.Eventually(t, "the client to be on "+path.String(), func() bool { return l.State().Path == path })
	text, buffer := began.String(), make([]byte, 100)
	testbed.Eventually(t, "a datagram over "+path.String(), func() bool {
		l.peer.Send(wire.Datagram{Peer: wire.AddrFrom(l.State().Address), Proto: wire.ProtoUDP, PeerPort: 7, Payload: []byte(text)})
		_ = l.socket.SetReadDeadline(time.Now().Add(20 * time.Millisecond))
		for {
			if n, _, err := l.socket.ReadFrom(buffer); err != nil || string(buffer[:n]) == text {
				return err == nil
			}
		}
	})
	return time.Since(began)
}

func TestOurClientFallsBackToTCPAndReturnsToUDP(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		block func(*testing.T, *cabledRelay) (lift func())
		goal  time.Duration
	}{
		"its UDP is blocked on the way out": {func(t *testing.T, r *cabledRelay) func() {
			return testbed.Filter(t, fmt.Sprintf("udp dport %d drop", r.UDPPort))
		}, 4 * time.Second},
		"its UDP is blocked on the way back": {func(t *testing.T, r *cabledRelay) func() {
			return testbed.Filter(t, fmt.Sprintf("udp sport %d drop", r.UDPPort))
		}, 4 * time.Second},
		"the relay with its UDP is cut off from the cluster": {relayFaults["cut off from the cluster"], 6 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := startListener(t)
			lift := c.block(t, l.edge)
			measure(t, "until datagrams come over TCP", l.await(t, client.PathTCP), c.goal)
			time.Sleep(lasting(0, 30*time.Second))
			lift()
			measure(t, "until they come over UDP again", l.await(t, client.PathUDP), 5*time.Second)
			testbed.ExpectNone[wire.PeerLeft](l.peer)
		})
	}
}

func TestOurClientsNATRebinds(t *testing.T) {
	t.Parallel()
	l := startListener(t)
	first := l.mapping.Load()
	first.Rebind(t)
	measure(t, "until datagrams come to the new port", l.await(t, client.PathUDP), 2*time.Second)
	if l.mapping.Load() != first {
		t.Error("the client gave its socket up")
	}

	first.Close() // as a stale entry swallows a port for good
	// Its spell on TCP lasts one round trip, which is too short to look for.
	testbed.Eventually(t, "the client to try another port", func() bool { return l.mapping.Load() != first })
	measure(t, "from falling back until another port works", l.await(t, client.PathUDP), time.Second)
}
