package e2e

import (
	"encoding/binary"
	"fmt"
	"testing"
	"time"

	"github.com/lanyard-relay/lanyard/api/wire"
	"github.com/lanyard-relay/lanyard/e2e/internal/testbed"
)

// datagramTo returns a datagram that no other equals.
func datagramTo(to wire.Addr) wire.Datagram {
	return wire.Datagram{Peer: to, PeerPort: 27960, LocalPort: 5000, Payload: noise(16)}
}

// asRead returns d as its reader must get it.
func asRead(d wire.Datagram, from *testbed.Player) wire.Datagram {
	d.Peer, d.PeerPort, d.LocalPort = from.Address, d.LocalPort, d.PeerPort
	return d
}

// expectOverTCP sends a datagram over TCP, and expects it to be the next that the reader gets that way.
func expectOverTCP(t *testing.T, from, to *testbed.Player) {
	t.Helper()
	d := datagramTo(to.Address)
	from.Send(d)
	expectMessage(t, to, asRead(d, from))
}

// expectOverUDP sends a datagram over TCP, and expects it to be the next packet at the reader's socket.
func expectOverUDP(t *testing.T, from, to *testbed.Player, socket *testbed.PlayerUDP) {
	t.Helper()
	d := datagramTo(to.Address)
	from.Send(d)
	same(t, socket.ExpectDatagram(), asRead(d, from))
}

// moveToUDP has p send a datagram from socket to a witness who is on TCP, so that its own arrive there.
func moveToUDP(t *testing.T, p *testbed.Player, socket *testbed.PlayerUDP, witness *testbed.Player) {
	t.Helper()
	d := datagramTo(witness.Address)
	socket.Send(d)
	expectMessage(t, witness, asRead(d, p))
}

// udpAt opens a socket of p's to the ith relay, which need not be p's own.
func (l *lan) udpAt(p *testbed.Player, i int) *testbed.PlayerUDP {
	return p.DialUDP("127.0.0.1", l.relay(i).UDPPort)
}

func numbered(to wire.Addr, n, size int) wire.Datagram {
	payload := make([]byte, size)
	binary.BigEndian.PutUint32(payload, uint32(n))
	return wire.Datagram{Peer: to, Payload: payload}
}

func numberOf(d wire.Datagram) int { return int(binary.BigEndian.Uint32(d.Payload)) }

func TestDatagrams(t *testing.T) {
	onEveryLayout(t, settings{},
		datagramsArriveAsTheReaderSeesThem,
		aBroadcastReachesEveryOtherMemberOnce,
		undeliverableDatagramsVanish,
		deliveryFollowsTheReadersLastDatagram,
		aDatagramToOneselfSetsThePath,
		anyValidPacketMovesTheEndpoint,
		anyRelayTakesAPlayersUDP,
		invalidPacketsHaveNoEffect,
		aTokenEndsWithItsMember,
		aNewcomersFirstBroadcastCanBeAnswered,
		aStalledReaderLosesOldDatagramsAndDelaysNobody,
	)
}

func datagramsArriveAsTheReaderSeesThem(t *testing.T, lan *lan) {
	a, b := lan.pair()
	socket := b.UDP()
	for _, d := range []wire.Datagram{
		{PeerPort: 1, LocalPort: 65535, Payload: []byte{}},
		{PeerPort: 2, LocalPort: 3, IPXType: 2, Payload: []byte("multicast")},
		{Proto: wire.ProtoIPX, PeerPort: 0x869C, LocalPort: 0x4001, IPXType: 17, Payload: noise(1467)},
		{PeerPort: 4, LocalPort: 5, Payload: noise(60_000)},
	} {
		d.Peer = a.Address
		socket.Send(d)
		expectMessage(t, a, asRead(d, b))
		d.Peer = b.Address
		a.Send(d)
		same(t, socket.ExpectDatagram(), asRead(d, a))
	}
	large := wire.Datagram{Peer: a.Address, Payload: noise(60_000)}
	b.Send(large)
	expectMessage(t, a, asRead(large, b))
}

func aBroadcastReachesEveryOtherMemberOnce(t *testing.T, lan *lan) {
	members := lan.members(5)
	sender, onUDP, onTCP := members[0], members[1], members[2:]
	socket := onUDP.UDP()
	moveToUDP(t, onUDP, socket, sender)
	for _, everyone := range []wire.Addr{wire.Broadcast, virtual("10.13.37.255")} {
		d := datagramTo(everyone)
		d.IPXType = 1
		sender.Send(d)
		same(t, socket.ExpectDatagram(), asRead(d, sender))
		for _, p := range onTCP {
			expectMessage(t, p, asRead(d, sender))
		}
	}
	d := datagramTo(wire.Broadcast)
	socket.Send(d)
	for _, p := range append([]*testbed.Player{sender}, onTCP...) {
		expectMessage(t, p, asRead(d, onUDP))
	}
	socket.ExpectNone()
	testbed.ExpectNone[wire.Datagram](members...)
}

func undeliverableDatagramsVanish(t *testing.T, lan *lan) {
	a, b := lan.pair()
	a.Send(
		datagramTo(a.Address), datagramTo(0), datagramTo(virtual("10.13.37.200")), datagramTo(b.Address+1<<8),
		wire.Datagram{Peer: b.Address, Payload: make([]byte, 60_001)},
	)
	expectOverTCP(t, a, b)
	testbed.ExpectNone[wire.Datagram](a, b)
}

func deliveryFollowsTheReadersLastDatagram(t *testing.T, lan *lan) {
	a, b := lan.pair()
	socket := b.UDP()
	expectOverTCP(t, a, b) // nothing shows yet that the acknowledgement was heard
	for range 3 {
		moveToUDP(t, b, socket, a)
		b.Sync() // other frames over TCP do not count
		expectOverUDP(t, a, b, socket)
		expectOverTCP(t, b, a)
		socket.Greet() // nor do probes
		expectOverTCP(t, a, b)
	}
}

func aDatagramToOneselfSetsThePath(t *testing.T, lan *lan) {
	a, b := lan.pair()
	socket := b.UDP()
	socket.Send(wire.Datagram{Peer: b.Address})
	expectToMoveTo(t, a, b, socket)
	b.Send(wire.Datagram{Peer: b.Address})
	b.Sync()
	last := datagramTo(b.Address)
	testbed.Eventually(t, "datagrams to arrive over TCP again", func() bool {
		a.Send(last)
		_, err := socket.Receive(250 * time.Millisecond)
		return err != nil
	})
	b.ExpectMatch("the last datagram", func(m wire.Message) bool {
		d, ok := m.(wire.Datagram)
		return ok && string(d.Payload) == string(last.Payload)
	})
}

// expectToMoveTo sends datagrams until one arrives at the socket, as word of a move takes a moment to spread.
func expectToMoveTo(t *testing.T, from, to *testbed.Player, socket *testbed.PlayerUDP) {
	t.Helper()
	testbed.Eventually(t, "datagrams to arrive at the new socket", func() bool {
		from.Send(datagramTo(to.Address))
		m, _ := socket.Receive(250 * time.Millisecond)
		_, ok := m.(wire.Datagram)
		return ok
	})
}

func anyValidPacketMovesTheEndpoint(t *testing.T, lan *lan) {
	a, b := lan.pair()
	moveToUDP(t, b, b.UDP(), a)
	expectOverUDP(t, a, b, b.UDP()) // as when a NAT picks a new port

	elsewhere := lan.udpAt(b, 0) // as when a balancer picks a new relay
	elsewhere.Greet()
	expectToMoveTo(t, a, b, elsewhere)
}

func anyRelayTakesAPlayersUDP(t *testing.T, lan *lan) {
	a, b := lan.pair()
	for _, relay := range []int{1, 0, 1} {
		// No UDPHello comes first, so the relay must hold the datagram while it finds out whose it is.
		socket := lan.udpAt(a, relay)
		moveToUDP(t, a, socket, b)
		expectToMoveTo(t, b, a, socket)
	}

	// Nor need the relay have any member of the network.
	hello := wire.Hello{Network: lan.name + "-2"}
	c, d := testbed.Join(t, lan.relay(0).Addr, hello), testbed.Join(t, lan.relay(0).Addr, hello)
	socket := lan.udpAt(c, 1)
	moveToUDP(t, c, socket, d)
	expectToMoveTo(t, d, c, socket)
}

func invalidPacketsHaveNoEffect(t *testing.T, lan *lan) {
	a, b := lan.pair()
	genuine := a.UDP()
	moveToUDP(t, a, genuine, b)
	for relay := range lan.cluster.Relays {
		forger := lan.udpAt(a, relay)
		for _, m := range []wire.Message{wire.UDPHello{}, datagramTo(b.Address)} {
			forger.SendBytes(wire.AppendPacket(nil, a.ClientID, a.UDPToken^1, m))
			forger.SendBytes(wire.AppendPacket(nil, a.ClientID, b.UDPToken, m))
			forger.SendBytes(wire.AppendPacket(nil, 0, 0, m))
			forger.SendBytes(wire.AppendPacket(nil, a.ClientID, a.UDPToken, m)[:8])
		}
		forger.SendBytes(nil)
		forger.ExpectNone()
	}
	testbed.ExpectNone[wire.Datagram](b)
	expectOverUDP(t, b, a, genuine)
}

func aTokenEndsWithItsMember(t *testing.T, lan *lan) {
	// Relays hear of a leave each in their own time, so each has a witness.
	members := lan.members(3)
	gone, witness, neighbour := members[0], members[1], members[2]
	gone.UDP()
	depart(t, gone, witness)
	expectMessage(t, neighbour, wire.PeerLeft{ClientID: gone.ClientID})
	for relay := range lan.cluster.Relays {
		socket := lan.udpAt(gone, relay)
		socket.Send(wire.UDPHello{})
		socket.Send(datagramTo(witness.Address))
		socket.ExpectNone()
	}
	testbed.ExpectNone[wire.Datagram](witness)
}

func aNewcomersFirstBroadcastCanBeAnswered(t *testing.T, lan *lan) {
	host := lan.join("host")
	for i := range 20 {
		guest := lan.connect()
		guest.Send(lan.hello(fmt.Sprint("guest", i)), datagramTo(wire.Broadcast))
		answer := datagramTo(testbed.Expect[wire.Datagram](host).Peer)
		host.Send(answer)
		noError(t, guest.Answer())
		expectMessage(t, guest, asRead(answer, host))
	}
}

func aStalledReaderLosesOldDatagramsAndDelaysNobody(t *testing.T, lan *lan) {
	// 15 MB is within a sender's allowance, and more than the kernel holds for a reader.
	const count, size = 250, 60_000
	members := lan.members(4)
	sender, stalled, neighbour := members[0], members[1], members[3]
	stalled.Pause()
	for n := range count {
		sender.Send(numbered(stalled.Address, n, size))
		expectOverTCP(t, sender, neighbour)
	}
	stalled.Resume()

	arrived := 0
	for last := -1; last < count-1; arrived++ {
		n := numberOf(testbed.Expect[wire.Datagram](stalled))
		if n <= last {
			t.Fatalf("datagram %d came after %d", n, last)
		}
		last = n
	}
	if arrived == count {
		t.Fatalf("the relay hoarded all %d bytes", count*size)
	}
}

// Bursts have a cluster to themselves, because their promise is to a reader who gets to run.
func TestBursts(t *testing.T) {
	onEveryLayout(t, settings{}, aBurstArrivesWholeAndInOrder)
}

func aBurstArrivesWholeAndInOrder(t *testing.T, lan *lan) {
	members := lan.members(4)
	fromTCP, toTCP, fromUDP, toUDP := members[0], members[1], members[2], members[3]
	out, in := fromUDP.UDP(), toUDP.UDP()
	moveToUDP(t, toUDP, in, fromUDP)
	moveToUDP(t, toUDP, in, fromTCP)

	for _, send := range []func(wire.Message){func(m wire.Message) { fromTCP.Send(m) }, out.Send} {
		for to, receive := range map[wire.Addr]func() wire.Datagram{
			toTCP.Address: func() wire.Datagram { return testbed.Expect[wire.Datagram](toTCP) },
			toUDP.Address: in.ExpectDatagram,
		} {
			for count, size := range map[int]int{1000: 256, 8: 32 << 10} {
				for n := range count {
					send(numbered(to, n, size))
				}
				for n := range count {
					same(t, numberOf(receive()), n)
				}
			}
		}
	}
}
