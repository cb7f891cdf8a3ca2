package udp

import (
	"bytes"
	"context"
	"errors"
	"net"
	"net/netip"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/lanyard-relay/lanyard/api/wire"
	"github.com/lanyard-relay/lanyard/dataplane/internal/drop"
	"github.com/lanyard-relay/lanyard/dataplane/internal/lan"
	"github.com/lanyard-relay/lanyard/internal/clusterv1"
	"github.com/lanyard-relay/lanyard/internal/seal"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openEdge(t *testing.T, address string, sw Switch) *Edge {
	port, err := Listen(netip.MustParseAddrPort(address), 3)
	must(t, err)
	t.Cleanup(port.Close)
	tokens, err := NewTokens(make([]byte, 32))
	must(t, err)
	return NewEdge(port, tokens, sw, new(drop.Counters))
}

func openClient(t *testing.T) (*net.UDPConn, netip.AddrPort) {
	conn, err := net.ListenUDP("udp4", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	must(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	return conn, conn.LocalAddr().(*net.UDPAddr).AddrPort()
}

func TestASecondRelayCannotShareThePort(t *testing.T) {
	e := openEdge(t, "127.0.0.1:0", nil)
	if _, err := Listen(netip.AddrPortFrom(netip.MustParseAddr("127.0.0.1"), e.port.Number), 3); !errors.Is(err, syscall.EADDRINUSE) {
		t.Fatal(err)
	}
}

// mirror knows every client, and sends each datagram back.
type mirror struct{ switchLog }

func (*mirror) FromUDP(route lan.Route, d *wire.Datagram, _ time.Time, out lan.Output) lan.Reception {
	out.Send(route, *d)
	return lan.Welcome
}

func (*mirror) Expects(uint32) (known, sealed bool) { return true, false }

func TestAClientKeepsItsLaneFromAnyAddressAndIsAnsweredFromWhereItSent(t *testing.T) {
	e := openEdge(t, "0.0.0.0:0", new(mirror))
	e.port.sockets[0].readsSingly = true // as where recvmmsg is refused
	var running sync.WaitGroup
	defer running.Wait()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	running.Go(func() { e.Run(ctx) })
	relay := netip.AddrPortFrom(netip.MustParseAddr("127.0.0.2"), e.port.Number)
	for id := range uint32(30) {
		conn, _ := openClient(t)
		whole := wire.Fragment{Count: 1, Piece: wire.Append(nil, wire.Datagram{})[1:]} // of which a lane keeps a record
		_, err := conn.WriteToUDPAddrPort(wire.AppendPacket(nil, id, e.tokens.For(id), whole), relay)
		must(t, err)
		_, from, err := conn.ReadFromUDPAddrPort(make([]byte, 100))
		must(t, err)
		l := e.lanes[e.tokens.For(id)%3]
		l.mu.Lock()
		if from != relay || l.clients[id] == nil {
			t.Errorf("client %d was answered from %v, and its lane has %v", id, from, l.clients[id])
		}
		l.mu.Unlock()
	}
}

func TestABatchKeepsEachClientsOrderAndABadPacketCostsNoOther(t *testing.T) {
	sizes := []int{10, 10, 10, 4, 10, 11, 11, 0, 0, 3000, 3000}
	for range 2 * runPackets {
		sizes = append(sizes, 7)
	}
	for _, inRuns := range []bool{true, false} {
		e := openEdge(t, "127.0.0.1:0", nil)
		out := e.newBatch()
		out.sender.socket.segments.Store(inRuns)
		first, firstAt := openClient(t)
		last, lastAt := openClient(t)
		for i, size := range sizes {
			for id, to := range []netip.AddrPort{firstAt, netip.AddrPortFrom(firstAt.Addr(), 0), lastAt} {
				out.Send(lan.Route{ClientID: uint32(id), Remote: to}, wire.Datagram{Payload: bytes.Repeat([]byte{byte(i)}, size)})
			}
		}
		out.flush()
		for _, conn := range []*net.UDPConn{first, last} {
			for i, size := range sizes {
				packet := make([]byte, 4000)
				n, err := conn.Read(packet)
				if must(t, err); !bytes.Equal(packet[19:n], bytes.Repeat([]byte{byte(i)}, size)) {
					t.Fatalf("datagram %d came as %v", i, packet[19:n])
				}
			}
		}
		if failed := e.drops.Count(drop.SendFailed); failed != uint64(len(sizes)) {
			t.Errorf("%d of the bad ones were counted", failed)
		}
	}
}

type silentClient struct{ lan.Client }

func (silentClient) Present(wire.Roster)        {}
func (silentClient) PeerJoined(wire.PeerJoined) {}
func (silentClient) Heard(time.Time)            {}

func TestADatagramFromUDPToUDPAllocatesNothing(t *testing.T) {
	for _, encrypted := range []bool{false, true} {
		sw := lan.New(lan.Config{Self: 1, Limits: lan.Limits{Payload: 200, PacketRate: 1e6}, Drops: new(drop.Counters), Follow: func(lan.NetworkID, bool) {}})
		e := openEdge(t, "127.0.0.1:0", sw)
		roster := &clusterv1.Roster{Network: make([]byte, 16), Revision: 2, Members: []*clusterv1.Member{
			{Id: 1, Address: 1, Relay: 1, Encrypted: encrypted}, {Id: 2, Address: 2, Relay: 1, Encrypted: encrypted},
		}}
		conn, at := openClient(t)
		arrivals, token := []arrival{{route: lan.Route{Remote: at}}}, [3]uint32{1: e.tokens.For(1), 2: e.tokens.For(2)}
		var sealers [3]*seal.Sealer
		send := func(from uint32, to wire.Addr) {
			arrivals[0].bytes = seal.AppendPacket(arrivals[0].bytes[:0], sealers[from], from, token[from], wire.Datagram{Peer: to, Payload: roster.Network})
			e.lanes[0].receive(arrivals)
		}
		for _, member := range roster.Members {
			id := uint32(member.Id)
			if sw.Attach(&clusterv1.Admission{Member: member, Roster: roster}, silentClient{}); encrypted {
				sealers[id] = seal.NewSealer(e.tokens.KeyFor(id), 0, seal.ToRelay)
				send(id, wire.Addr(id))
				sealers[id] = seal.NewSealer(e.tokens.KeyFor(id), e.lanes[0].clients[id].offered[0].opener.Path, seal.ToRelay)
			}
			send(id, wire.Addr(id))
		}
		allocations := testing.AllocsPerRun(99, func() { send(1, 2) })
		_, err := conn.Read(make([]byte, 100))
		if sent := sw.Traffic.UDP.Out.Datagrams.Load(); allocations != 0 || sent != 100 || err != nil {
			t.Errorf("%v allocations for each of %d: %v", allocations, sent, err)
		}
	}
}
