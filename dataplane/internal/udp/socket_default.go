//go:build !linux

package udp

import (
	"errors"
	"net"
	"net/netip"

	"github.com/lanyard-relay/lanyard/dataplane/internal/lan"
)

// Here a port is one socket, and each packet is one call. The system chooses each reply's source, so a machine with
// several addresses needs --bind.

type socket struct{ conn *net.UDPConn }

func (p *Port) open(address netip.AddrPort, _ int) error {
	network := "udp" // "::" takes IPv4 too
	if address.Addr().Is4() {
		network = "udp4"
	}
	conn, err := net.ListenUDP(network, net.UDPAddrFromAddrPort(address))
	if err != nil {
		return errors.Unwrap(err) // which does not repeat the address
	}
	for p.Buffer = WantedBuffer; p.Buffer > 64<<10; p.Buffer /= 2 {
		if conn.SetReadBuffer(p.Buffer) == nil && conn.SetWriteBuffer(p.Buffer) == nil {
			break
		}
	}
	p.sockets, p.Number = []*socket{{conn}}, uint16(conn.LocalAddr().(*net.UDPAddr).Port)
	return nil
}

func (s *socket) close() { s.conn.Close() }

func (*socket) newOverruns() int { return 0 }

func (s *socket) receive(handle func([]arrival)) {
	for buffer, arrivals := make([]byte, largestPacket), make([]arrival, 1); ; {
		size, remote, err := s.conn.ReadFromUDPAddrPort(buffer)
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err == nil { // any other error is about one packet, or an earlier send
			arrivals[0] = arrival{buffer[:size], lan.Route{Remote: remote}}
			handle(arrivals)
		}
	}
}

type sender struct{ socket *socket }

func newSender(s *socket) *sender { return &sender{s} }

func (s *sender) send(packets []departure) (failed int) {
	for _, p := range packets {
		if _, err := s.socket.conn.WriteToUDPAddrPort(p.bytes, p.remote); err != nil {
			failed++
		}
	}
	return failed
}
