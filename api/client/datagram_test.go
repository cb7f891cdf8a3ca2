package client

import (
	"fmt"
	"net"
	"os"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lanyard-relay/lanyard/api/wire"
)

// datagram is one between our port 1 and the other member's port 2, in either direction.
func datagram(payload string) wire.Datagram {
	return wire.Datagram{Peer: other, PeerPort: 2, LocalPort: 1, Payload: []byte(payload)}
}

var announcement = wire.Datagram{Peer: self, Payload: []byte{}}

func (s *script) listenUDP(port uint16) *PacketConn {
	s.t.Helper()
	socket, err := s.client.ListenUDP(port)
	s.must(err)
	return socket
}

func (s *script) writeTo(socket *PacketConn, payload string, to net.Addr) {
	s.t.Helper()
	n, err := socket.WriteTo([]byte(payload), to)
	s.must(err)
	s.equal(n, len(payload))
}

func (s *script) readFrom(socket *PacketConn, payload string, from net.Addr) {
	s.t.Helper()
	buffer := make([]byte, 2000)
	n, addr, err := socket.ReadFrom(buffer)
	s.must(err)
	s.equal(string(buffer[:n]), payload)
	s.equal(addr, from)
}

func TestUDPAndIPXHaveTheirOwnPorts(t *testing.T) {
	joined(t, overTCP, func(s *script) {
		udp := s.listenUDP(1)
		ipx, err := s.client.ListenIPX(1)
		s.must(err)
		packet := wire.Datagram{Proto: wire.ProtoIPX, Peer: other, PeerPort: 2, LocalPort: 1, IPXType: 17, Payload: []byte("ipx")}
		s.send(packet, wire.Datagram{Proto: 7, LocalPort: 1}, wire.Datagram{LocalPort: 9}, datagram("udp"))
		s.readFrom(udp, "udp", udpAt(other, 2))
		from := &IPXAddr{Member: other.IP(), Socket: 2, Type: 17}
		s.readFrom(ipx, "ipx", from)
		s.equal(s.client.Drops(), Drops{NoSocket: 2})
		s.writeTo(ipx, "ipx", from)
		s.expect(packet)
	})
}

func TestAPortHasOneSocketAtATime(t *testing.T) {
	joined(t, overTCP, func(s *script) {
		first := s.listenUDP(ipPorts.first)
		_, err := s.client.ListenUDP(ipPorts.first)
		s.failsWith(err, syscall.EADDRINUSE)
		for range ipPorts.size - 1 {
			s.listenUDP(0)
		}
		_, err = s.client.ListenUDP(0)
		s.failsWith(err, syscall.EADDRINUSE)
		s.must(first.Close())
		s.equal(s.listenUDP(0).LocalAddr(), udpAt(self, ipPorts.first))
		s.failsWith(first.Close(), net.ErrClosed)
	})
}

func TestBroadcastsAndMulticastsAreMarked(t *testing.T) {
	joined(t, overTCP, func(s *script) {
		socket := s.listenUDP(1)
		for _, c := range []struct {
			to, sent wire.Addr
			mark     uint8
		}{{other, other, 0}, {wire.Broadcast, wire.Broadcast, 1}, {self | 255, self | 255, 1}, {0xEF000001, wire.Broadcast, 2}} {
			s.writeTo(socket, "x", udpAt(c.to, 2))
			s.expect(wire.Datagram{Peer: c.sent, PeerPort: 2, LocalPort: 1, IPXType: c.mark, Payload: []byte("x")})
		}
	})
}

func TestADatagramThatCannotBeSentIsAnError(t *testing.T) {
	joined(t, overTCP, func(s *script) {
		socket := s.listenUDP(1)
		for to, want := range map[net.Addr]error{
			udpAt(0xC0A80001, 2):                 syscall.ENETUNREACH,
			&net.UDPAddr{IP: net.IPv6loopback}:   syscall.ENETUNREACH,
			&IPXAddr{Member: other.IP()}:         syscall.EINVAL,
			(*net.UDPAddr)(nil):                  syscall.EINVAL,
			&net.TCPAddr{IP: net.IP{1, 2, 3, 4}}: syscall.EINVAL,
		} {
			_, err := socket.WriteTo(nil, to)
			s.failsWith(err, want)
		}
		_, err := socket.WriteTo(make([]byte, wire.MaxPayload+1), udpAt(other, 2))
		s.failsWith(err, syscall.EMSGSIZE)
		s.expectNothing()
	})
}

func TestADeadlineCanBeMovedUnderAWaitingRead(t *testing.T) {
	joined(t, overTCP, func(s *script) {
		socket, start := s.listenUDP(1), time.Now()
		s.must(socket.SetDeadline(start.Add(time.Second)))
		read := s.background(func() error { _, _, err := socket.ReadFrom(nil); return err })
		synctest.Wait()
		s.must(socket.SetReadDeadline(start.Add(3 * time.Second)))
		s.failsWith(read(), os.ErrDeadlineExceeded)
		s.equal(time.Since(start), 3*time.Second)
		_, err := socket.WriteTo(nil, udpAt(other, 2))
		s.failsWith(err, os.ErrDeadlineExceeded)

		s.must(socket.SetDeadline(time.Time{}))
		s.send(datagram("late"))
		s.readFrom(socket, "late", udpAt(other, 2))
	})
}

func TestAnUnreadSocketKeepsABurstAndThenShedsTheOldest(t *testing.T) {
	joined(t, overTCP, func(s *script) {
		socket := s.listenUDP(1)
		payload := func(i int) string { return fmt.Sprintf("%1472d", i) }
		for i := range 3000 {
			s.send(datagram(payload(i)))
		}
		shed := int(s.client.Drops().SocketQueue)
		if shed == 0 || shed > 2000 {
			s.t.Fatalf("%d of 3000 were dropped", shed)
		}
		for i := shed; i < 3000; i++ {
			s.readFrom(socket, payload(i), udpAt(other, 2))
		}
	})
}

func TestDatagramsOvertakeStreamDataAndStaleOnesAreDropped(t *testing.T) {
	joined(t, overTCP, func(s *script) {
		socket, conn := s.listenUDP(1), s.outgoing(1)
		s.write(conn, "being written")
		s.write(conn, "waiting")
		s.writeTo(socket, "stale", udpAt(other, 2))
		time.Sleep(maxDatagramWait + time.Millisecond)
		s.writeTo(socket, "fresh", udpAt(other, 2))
		s.expect(
			wire.StreamData{StreamID: 1, Data: []byte("being written")},
			datagram("fresh"),
			wire.StreamData{StreamID: 1, Data: []byte("waiting")},
		)
		s.equal(s.client.Drops(), Drops{SendQueue: 1})
	})
}

func TestEachPingAnnouncesThePath(t *testing.T) {
	joined(t, overTCP, func(s *script) {
		start := time.Now()
		s.equal(s.next(), wire.Ping{Nonce: 2})
		s.equal(s.next(), announcement)
		s.equal(time.Since(start), pingInterval)
		s.equal(len(s.sockets), 0)
	})
}

func TestDatagramsFallBackToTCPAndReturnFromANewPort(t *testing.T) {
	joined(t, overUDP, func(s *script) {
		socket, first := s.listenUDP(1), <-s.sockets
		s.equal(first.address, "192.0.2.1:41301")
		s.equal(<-first.datagrams, announcement)
		s.equal(s.client.State().Path, PathUDP)
		s.writeTo(socket, "by UDP", udpAt(other, 2))
		s.equal(<-first.datagrams, datagram("by UDP"))

		start := time.Now()
		s.deafUDP.Store(true)
		s.equal(s.next(), announcement)
		s.equal(time.Since(start), 3*time.Second)
		s.equal(first.probes.Load(), int32(3))
		s.equal(s.client.State().Path, PathTCP)
		s.writeTo(socket, "by TCP", udpAt(other, 2))
		s.expect(datagram("by TCP"))

		<-s.sockets // goes unanswered too
		third := <-s.sockets
		s.deafUDP.Store(false)
		s.equal(<-third.datagrams, announcement)
		s.equal(s.client.State().Path, PathUDP)
	})
}

func TestPacketsWithoutOurIDAndTokenAreIgnored(t *testing.T) {
	joined(t, overUDP, func(s *script) {
		socket, udp := s.listenUDP(1), <-s.sockets
		for _, packet := range [][]byte{
			{1, 2, 3},
			wire.AppendPacket(nil, overUDP.ClientID, overUDP.UDPToken+1, datagram("wrong token")),
			wire.AppendPacket(nil, overUDP.ClientID+1, overUDP.UDPToken, datagram("wrong id")),
			wire.AppendPacket(nil, overUDP.ClientID, overUDP.UDPToken, wire.Unknown{Type: wire.TypeDatagram}),
			wire.AppendPacket(nil, overUDP.ClientID, overUDP.UDPToken, datagram("right")),
		} {
			_, err := udp.conn.Write(packet)
			s.must(err)
		}
		s.readFrom(socket, "right", udpAt(other, 2))
	})
}
