package client

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/lanyard-relay/lanyard/api/wire"
	"github.com/lanyard-relay/lanyard/internal/backlog"
)

// A reader cannot otherwise tell how a UDP datagram was addressed, so its unused IPX type says.
const (
	markBroadcast = 1
	markMulticast = 2
)

// IPXAddr is the address of an IPX socket.
type IPXAddr struct {
	// Member is the virtual address from which the IPX node is derived, or a broadcast address.
	Member netip.Addr
	Socket uint16
	// Type is the packet type of the datagram that is being written or was read.
	Type uint8
	// Local is the client's own socket number, for a PacketConn from [Client.ListenAllIPX]. Others ignore it.
	Local uint16
}

// Network returns "ipx".
func (*IPXAddr) Network() string { return "ipx" }

func (a *IPXAddr) String() string { return fmt.Sprintf("%v:%#04x", a.Member, a.Socket) }

// PacketConn is a UDP or IPX socket on the virtual LAN. Its addresses are [*net.UDPAddr] or [*IPXAddr].
// It keeps up to 2 MiB of unread datagrams, and then drops the oldest.
type PacketConn struct {
	client *Client
	proto  wire.Proto
	port   uint16

	// Guarded by client.mu.
	changed                     sync.Cond
	queue                       backlog.Queue
	readDeadline, writeDeadline deadline
	closed                      error
}

var _ net.PacketConn = (*PacketConn)(nil)

// ListenUDP opens a UDP port, or a free one if port is zero. It receives broadcasts too.
func (c *Client) ListenUDP(port uint16) (*PacketConn, error) {
	return c.listenPacket(wire.ProtoUDP, port, ipPorts)
}

// ListenIPX opens an IPX socket, or a free one if socket is zero. It receives broadcasts too.
func (c *Client) ListenIPX(socket uint16) (*PacketConn, error) {
	return c.listenPacket(wire.ProtoIPX, socket, ipxSockets)
}

// ListenAllIPX takes the datagrams of every IPX socket that is not open, and can send from any. It is for emulators,
// whose guests open sockets of their own.
func (c *Client) ListenAllIPX() (*PacketConn, error) {
	return c.listenPacket(wire.ProtoIPX, allSockets, portRange{})
}

func (c *Client) listenPacket(proto wire.Proto, port uint16, dynamic portRange) (*PacketConn, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := &PacketConn{client: c, proto: proto, port: port}
	s.changed.L = &c.mu
	if c.ended != nil {
		return nil, s.errorLocked("listen", nil, c.ended)
	}
	port, err := c.sockets(proto).bind(port, dynamic, s)
	if err != nil {
		return nil, s.errorLocked("listen", nil, err)
	}
	s.port = port
	return s, nil
}

func (c *Client) sockets(proto wire.Proto) *ports[*PacketConn] {
	if proto == wire.ProtoIPX {
		return &c.ipx
	}
	return &c.udp
}

// deliverLocked queues the body of a Datagram at its socket. The sender need not be a known peer, as a datagram
// can outrun its PeerJoined.
func (c *Client) deliverLocked(body []byte) error {
	d, err := wire.ParseDatagram(body)
	if err != nil {
		return fmt.Errorf("a datagram from the relay: %w", err)
	}
	s := cmp.Or(c.sockets(d.Proto).bound[d.LocalPort], c.sockets(d.Proto).bound[allSockets])
	if s == nil || s.proto != d.Proto {
		c.drops.NoSocket++
		return nil
	}
	c.drops.SocketQueue += uint64(s.queue.Push(d, maxQueueBytes, time.Now()))
	s.changed.Signal()
	return nil
}

// ReadFrom waits for a datagram. What does not fit in p is discarded.
func (s *PacketConn) ReadFrom(p []byte) (int, net.Addr, error) {
	s.client.mu.Lock()
	defer s.client.mu.Unlock()
	for {
		if err := s.usableLocked(&s.readDeadline); err != nil {
			return 0, nil, s.errorLocked("read", nil, err)
		}
		if s.queue.Len() > 0 {
			d, _ := wire.ParseDatagram(s.queue.Pop()[3:]) // after its length and type
			return copy(p, d.Payload), s.sender(d), nil
		}
		s.changed.Wait()
	}
}

// WriteTo sends a datagram to a member, or to all others if addr is 255.255.255.255, the subnet's broadcast
// address or a multicast group. It never waits for the relay and, as on any network, success does not mean
// delivery. By default a relay drops a payload of more than 60,000 bytes.
func (s *PacketConn) WriteTo(p []byte, addr net.Addr) (int, error) {
	c := s.client
	c.mu.Lock()
	d, err := s.datagramLocked(p, addr)
	if err != nil {
		defer c.mu.Unlock()
		return 0, s.errorLocked("write", addr, err)
	}
	l := c.link
	if l == nil {
		c.drops.Offline++
	}
	c.mu.Unlock()
	if l != nil {
		l.send(d)
	}
	return len(p), nil
}

// datagramLocked checks a write, and returns it as a message.
func (s *PacketConn) datagramLocked(payload []byte, addr net.Addr) (wire.Datagram, error) {
	d := wire.Datagram{Proto: s.proto, LocalPort: s.port, Payload: payload}
	if err := s.usableLocked(&s.writeDeadline); err != nil {
		return d, err
	}
	if len(payload) > wire.MaxPayload {
		return d, syscall.EMSGSIZE
	}

	var ip netip.Addr
	if udp, _ := addr.(*net.UDPAddr); udp != nil && s.proto == wire.ProtoUDP {
		ip, d.PeerPort = udp.AddrPort().Addr().Unmap(), uint16(udp.Port)
	} else if ipx, _ := addr.(*IPXAddr); ipx != nil && s.proto == wire.ProtoIPX {
		ip, d.PeerPort, d.IPXType = ipx.Member.Unmap(), ipx.Socket, ipx.Type
		d.LocalPort = cmp.Or(s.port, ipx.Local)
	} else {
		return d, fmt.Errorf("an address of type %T: %w", addr, syscall.EINVAL)
	}

	subnet := s.client.state.Subnet
	var mark uint8
	switch d.Peer = wire.AddrFrom(ip); {
	case d.Peer == wire.Broadcast, d.Peer == wire.AddrFrom(subnet.Addr())|wire.Broadcast>>subnet.Bits():
		mark = markBroadcast
	case ip.Is4() && ip.IsMulticast():
		d.Peer, mark = wire.Broadcast, markMulticast
	case !subnet.Contains(ip):
		return d, syscall.ENETUNREACH
	}
	if s.proto == wire.ProtoUDP {
		d.IPXType = mark
	}
	return d, nil
}

// Close frees the port, and fails the reads that are waiting.
func (s *PacketConn) Close() error {
	s.client.mu.Lock()
	defer s.client.mu.Unlock()
	if s.closed != nil {
		return s.errorLocked("close", nil, s.closed)
	}
	s.closeLocked(net.ErrClosed)
	return nil
}

func (s *PacketConn) closeLocked(cause error) {
	s.closed, s.queue = cause, backlog.Queue{}
	s.client.sockets(s.proto).release(s.port)
	s.readDeadline.clear()
	s.writeDeadline.clear()
	s.changed.Broadcast()
}

// LocalAddr returns the client's present address with the socket's port.
func (s *PacketConn) LocalAddr() net.Addr { return s.addr(s.client.State().Address, s.port) }

// SetDeadline implements [net.PacketConn].
func (s *PacketConn) SetDeadline(t time.Time) error {
	return s.setDeadlines(t, &s.readDeadline, &s.writeDeadline)
}

// SetReadDeadline implements [net.PacketConn].
func (s *PacketConn) SetReadDeadline(t time.Time) error { return s.setDeadlines(t, &s.readDeadline) }

// SetWriteDeadline implements [net.PacketConn].
func (s *PacketConn) SetWriteDeadline(t time.Time) error { return s.setDeadlines(t, &s.writeDeadline) }

func (s *PacketConn) setDeadlines(t time.Time, deadlines ...*deadline) error {
	s.client.mu.Lock()
	defer s.client.mu.Unlock()
	if s.closed != nil {
		return s.errorLocked("set", nil, s.closed)
	}
	for _, d := range deadlines {
		d.set(t, &s.changed)
	}
	return nil
}

func (s *PacketConn) usableLocked(d *deadline) error {
	if s.closed == nil && d.passed() {
		return os.ErrDeadlineExceeded
	}
	return s.closed
}

func (s *PacketConn) sender(d wire.Datagram) net.Addr {
	from := s.addr(d.Peer.IP(), d.PeerPort)
	if ipx, ok := from.(*IPXAddr); ok {
		if ipx.Type = d.IPXType; s.port == allSockets {
			ipx.Local = d.LocalPort
		}
	}
	return from
}

func (s *PacketConn) addr(ip netip.Addr, port uint16) net.Addr {
	if s.proto == wire.ProtoIPX {
		return &IPXAddr{Member: ip, Socket: port}
	}
	return net.UDPAddrFromAddrPort(netip.AddrPortFrom(ip, port))
}

func (s *PacketConn) errorLocked(op string, remote net.Addr, err error) error {
	local := s.addr(s.client.state.Address, s.port)
	return &net.OpError{Op: op, Net: local.Network(), Source: local, Addr: remote, Err: err}
}
