package client

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"syscall"

	"github.com/lanyard-relay/lanyard/api/wire"
)

// Dial opens a stream to a member's TCP port, and waits for the member's answer. While the client is
// reconnecting it waits for that too.
//
// It fails with [syscall.EHOSTUNREACH] if no other member has the address, and with [syscall.ECONNREFUSED] if
// nothing listens there or either member has too many streams.
func (c *Client) Dial(ctx context.Context, to netip.AddrPort) (*Conn, error) {
	to = netip.AddrPortFrom(to.Addr().Unmap(), to.Port())
	c.mu.Lock()
	defer c.mu.Unlock()
	s, err := c.dialLocked(ctx, to)
	if err != nil {
		return nil, &net.OpError{Op: "dial", Net: "tcp", Addr: net.TCPAddrFromAddrPort(to), Err: err}
	}
	return s, nil
}

func (c *Client) dialLocked(ctx context.Context, to netip.AddrPort) (*Conn, error) {
	err := await(ctx, &c.changed, func() bool { return c.ended != nil || c.link != nil && c.link.lost == nil })
	switch {
	case err != nil:
		return nil, err
	case c.ended != nil:
		return nil, c.ended
	case !c.state.Subnet.Contains(to.Addr()):
		return nil, syscall.ENETUNREACH
	}
	port, err := c.tcp.bind(0, ipPorts, nil)
	if err != nil {
		return nil, err
	}

	l := c.link
	s := l.newStreamLocked(l.freeIDLocked(), port, to)
	l.outbox.control(wire.StreamOpen{StreamID: s.id, Peer: wire.AddrFrom(to.Addr()), PeerPort: to.Port(), LocalPort: port})
	if err := await(ctx, &s.changed, func() bool { return s.accepted || s.failed != nil }); err != nil {
		s.resetLocked(err)
		return nil, err
	}
	if !s.accepted {
		return nil, s.failed
	}
	return s, nil
}

// freeIDLocked goes round all ids, so that a late frame for an old stream finds no new one.
func (l *link) freeIDLocked() uint32 {
	for {
		l.lastID = (l.lastID + 1) % wire.FirstDeliveredStream
		if l.streams[l.lastID] == nil {
			return l.lastID
		}
	}
}

func refusal(reason wire.StreamReason) error {
	switch reason {
	case wire.StreamNoSuchPeer:
		return syscall.EHOSTUNREACH
	case wire.StreamLimit:
		return fmt.Errorf("too many streams: %w", syscall.ECONNREFUSED)
	default:
		return syscall.ECONNREFUSED
	}
}
