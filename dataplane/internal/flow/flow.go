// Package flow is a UDP socket for peers that are not clients. It answers each from the address that it sent to, as
// NATs and games take nothing else. Where the system cannot tell which that was, it chooses by itself.
package flow

import (
	"errors"
	"net"
	"net/netip"

	"golang.org/x/net/ipv4"
	"golang.org/x/net/ipv6"
)

// bufferSize holds a burst from each of a few dozen peers, if the system allows.
const bufferSize = 1 << 20

// Flow is the two ends of one peer's datagrams.
type Flow struct {
	Remote netip.AddrPort
	Local  netip.Addr // if known
}

// Socket is one port.
type Socket struct {
	conn *net.UDPConn
	is4  bool
}

// Listen opens a port. The address "::" takes IPv4 too.
func Listen(address netip.AddrPort) (*Socket, error) {
	s, network := &Socket{is4: address.Addr().Is4()}, "udp"
	if s.is4 {
		network = "udp4"
	}
	var err error
	if s.conn, err = net.ListenUDP(network, net.UDPAddrFromAddrPort(address)); err != nil {
		return nil, errors.Unwrap(err) // which does not repeat the address
	}
	// The socket works without any of these.
	_ = s.conn.SetReadBuffer(bufferSize)
	if s.is4 {
		_ = ipv4.NewPacketConn(s.conn).SetControlMessage(ipv4.FlagDst, true)
	} else {
		_ = ipv6.NewPacketConn(s.conn).SetControlMessage(ipv6.FlagDst, true)
	}
	return s, nil
}

// Close also ends Receive. The socket may be closed already.
func (s *Socket) Close() { s.conn.Close() }

// Receive hands over each datagram until the socket is closed. One that is larger than most bytes is cut to one byte more.
func (s *Socket) Receive(most int, handle func(Flow, []byte)) {
	for buffer, control := make([]byte, most+1), make([]byte, 128); ; {
		size, controlSize, _, remote, err := s.conn.ReadMsgUDPAddrPort(buffer, control)
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err == nil { // any other error is about one datagram
			handle(Flow{remote, s.destination(control[:controlSize])}, buffer[:size])
		}
	}
}

func (s *Socket) destination(control []byte) netip.Addr {
	var v4 ipv4.ControlMessage
	var v6 ipv6.ControlMessage
	var ip net.IP
	if s.is4 && v4.Parse(control) == nil {
		ip = v4.Dst
	} else if !s.is4 && v6.Parse(control) == nil {
		ip = v6.Dst
	}
	local, _ := netip.AddrFromSlice(ip)
	return local.Unmap()
}

// Send is safe for concurrent use.
func (s *Socket) Send(to Flow, payload []byte) error {
	var control []byte
	if to.Local.Is4() {
		control = (&ipv4.ControlMessage{Src: to.Local.AsSlice()}).Marshal()
	} else if to.Local.Is6() {
		control = (&ipv6.ControlMessage{Src: to.Local.AsSlice()}).Marshal()
	}
	_, _, err := s.conn.WriteMsgUDPAddrPort(payload, control, to.Remote)
	return err
}
