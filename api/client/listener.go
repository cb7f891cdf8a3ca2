package client

import (
	"net"
	"net/netip"
	"sync"
)

// maxBacklog is how many streams may wait for Accept: two from each member of a full network.
const maxBacklog = 128

// Listener takes the streams that other members open to one TCP port.
type Listener struct {
	client *Client
	port   uint16

	// Guarded by client.mu.
	changed sync.Cond
	waiting []*Conn
	closed  error
}

var _ net.Listener = (*Listener)(nil)

// Listen opens a TCP port, or a free one if port is zero.
func (c *Client) Listen(port uint16) (*Listener, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	l := &Listener{client: c, port: port}
	l.changed.L = &c.mu
	if c.ended != nil {
		return nil, l.errorLocked("listen", c.ended)
	}
	port, err := c.tcp.bind(port, ipPorts, l)
	if err != nil {
		return nil, l.errorLocked("listen", err)
	}
	l.port = port
	return l, nil
}

// listenerLocked returns nil if a stream to the port is to be refused.
func (c *Client) listenerLocked(port uint16) *Listener {
	if l := c.tcp.bound[port]; l != nil && len(l.waiting) < maxBacklog {
		return l
	}
	return nil
}

// takeLocked keeps a stream for Accept. Like a kernel, the client has accepted it already.
func (l *Listener) takeLocked(s *Conn) {
	s.accepted, l.waiting = true, append(l.waiting, s)
	l.changed.Signal()
}

// Accept waits for the next stream, which is a [*Conn].
func (l *Listener) Accept() (net.Conn, error) {
	l.client.mu.Lock()
	defer l.client.mu.Unlock()
	for len(l.waiting) == 0 {
		if l.closed != nil {
			return nil, l.errorLocked("accept", l.closed)
		}
		l.changed.Wait()
	}
	s := l.waiting[0]
	l.waiting[0], l.waiting = nil, l.waiting[1:]
	return s, nil
}

// Close frees the port, and resets the streams that Accept has not yet returned.
func (l *Listener) Close() error {
	l.client.mu.Lock()
	defer l.client.mu.Unlock()
	if l.closed != nil {
		return l.errorLocked("close", l.closed)
	}
	l.closeLocked(net.ErrClosed)
	return nil
}

func (l *Listener) closeLocked(cause error) {
	for _, s := range l.waiting {
		s.resetLocked(cause)
	}
	l.closed, l.waiting = cause, nil
	l.client.tcp.release(l.port)
	l.changed.Broadcast()
}

// Addr returns the client's present address with the listener's port, as a [*net.TCPAddr].
func (l *Listener) Addr() net.Addr {
	return net.TCPAddrFromAddrPort(netip.AddrPortFrom(l.client.State().Address, l.port))
}

func (l *Listener) errorLocked(op string, err error) error {
	local := netip.AddrPortFrom(l.client.state.Address, l.port)
	return &net.OpError{Op: op, Net: "tcp", Addr: net.TCPAddrFromAddrPort(local), Err: err}
}
