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
	err := await(ctx, &c.changed, func() bool { return c.ended != nil || c.link != nil })
	switch {
	case err != nil:
		return nil, err
	case c.ended != nil:
		return nil, c.ended
	case !c.state.Subnet.Contains(to.Addr()):
		return nil, syscall.ENETUNREACH
	case c.member.extended() && c.member.fullLocked():
		return nil, refusal(wire.StreamLimit)
	}
	port, err := c.tcp.bind(0, ipPorts, nil)
	if err != nil {
		return nil, err
	}

	s := c.member.newStreamLocked(c.member.freeKeyLocked(), port, to)
	if id, peer := s.key.streamID, wire.AddrFrom(to.Addr()); c.member.extended() {
		s.startTunnelLocked(wire.StreamName{StreamID: id, Peer: peer, PeerPort: to.Port(), LocalPort: port})
	} else {
		c.link.outbox.control(wire.StreamOpen{StreamID: id, Peer: peer, PeerPort: to.Port(), LocalPort: port})
	}
	if err := await(ctx, &s.changed, func() bool { return s.accepted || s.failed != nil }); err != nil {
		s.resetLocked(err)
		return nil, err
	}
	if !s.accepted {
		return nil, s.failed
	}
	return s, nil
}

// freeKeyLocked goes round all ids, so that a late frame for an old stream finds no new one.
func (m *membership) freeKeyLocked() streamKey {
	for {
		m.lastID = (m.lastID + 1) % wire.FirstDeliveredStream
		if key := (streamKey{streamID: m.lastID}); m.streams[key] == nil {
			return key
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
