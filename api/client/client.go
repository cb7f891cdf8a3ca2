// Package client joins a Lanyard network from Go, and offers its virtual LAN through the standard library's
// interfaces: [net.PacketConn] for UDP and IPX, [net.Listener] and [net.Conn] for TCP.
//
// A [Client] that loses its relay reconnects by itself and asks for the same address. Sockets and listeners
// live on, datagrams sent in the meantime are dropped, and streams are reset. Only a [wire.Reject] or
// [Client.Close] ends it.
//
// Sockets fail as the kernel's do, with a [*net.OpError] around [os.ErrDeadlineExceeded], [net.ErrClosed] or
// a [syscall.Errno]. The one difference from a real LAN is that a member cannot reach itself.
//
// Every method is safe for concurrent use.
package client

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/lanyard-relay/lanyard/api/wire"
)

// closeTimeout is how long Close waits for the relay: enough to send a full socket buffer over a home line,
// and little enough that a dead relay does not keep a program from exiting.
const closeTimeout = 10 * time.Second

// Config says which network to join, and as whom. Only Server is required.
type Config struct {
	// Server is the relays' name or address, as host or host:port. The port defaults to [wire.DefaultPort].
	Server string
	// Network and Player are the names to join under. A signed ticket overrides both.
	Network, Player string
	// Ticket is a signed ticket or the server's shared secret.
	Ticket string
	// Address is a virtual address to ask for. One that cannot be had is silently replaced with another.
	Address netip.Addr
	// DisableUDP keeps datagrams on the TCP connection.
	DisableUDP bool
	// DialContext, if set, opens the "tcp" and "udp" connections to a relay's IP address and port.
	DialContext func(ctx context.Context, network, address string) (net.Conn, error)
}

// Client is one member of a network.
type Client struct {
	stop context.CancelCauseFunc // ends run
	done chan struct{}           // closed when run has returned

	// mu guards the fields below, and all that changes in the client's link, sockets, listeners and streams.
	// It is never held across I/O.
	mu      sync.Mutex
	changed sync.Cond // state, peers or link
	state   State
	peers   map[uint32]Peer
	drops   Drops
	link    *link // nil between connections
	ended   error // once set, what every call fails with
	udp     ports[*PacketConn]
	ipx     ports[*PacketConn]
	tcp     ports[*Listener] // a nil Listener holds the port of a dialled stream
}

// Join connects to a relay and returns once it has been given an address. It keeps trying until ctx ends or
// the relay refuses, in which case the error is a [wire.Reject]. Afterwards ctx has no effect.
func Join(ctx context.Context, config Config) (*Client, error) {
	connector, err := newConnector(config)
	if err != nil {
		return nil, err
	}
	return join(ctx, connector)
}

func join(ctx context.Context, connector *connector) (*Client, error) {
	first, err := connector.connect(ctx)
	if err != nil {
		return nil, err
	}
	c := &Client{done: make(chan struct{}), peers: map[uint32]Peer{}}
	c.changed.L = &c.mu
	ctx, c.stop = context.WithCancelCause(context.WithoutCancel(ctx))
	go c.run(ctx, connector, c.attach(first))
	return c, nil
}

// run serves one link after another, until the client ends.
func (c *Client) run(ctx context.Context, connector *connector, l *link) {
	defer close(c.done)
	defer c.stop(nil)
	for c.detach(l.serve(ctx)) {
		next, err := connector.connect(ctx)
		if err != nil {
			c.mu.Lock()
			c.endLocked(err)
			c.mu.Unlock()
			return
		}
		l = c.attach(next)
	}
}

// attach makes a new connection the client's link.
func (c *Client) attach(a admission) *link {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.link = newLink(c, a)
	if c.ended == nil {
		c.state = connectedState(a)
		c.changed.Broadcast()
	}
	return c.link
}

// detach forgets a link that was lost for the given cause, and reports whether to make another.
func (c *Client) detach(cause error) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.link = nil
	if isReject(cause) {
		c.endLocked(cause)
	}
	if c.ended != nil {
		return false
	}
	c.disconnectLocked(Reconnecting, cause)
	return true
}

// endLocked fails every call from now on, and those that are waiting. The first cause stands.
func (c *Client) endLocked(cause error) {
	if c.ended != nil {
		return
	}
	c.ended = cause
	c.disconnectLocked(Closed, cause)
	for _, s := range c.udp.bound {
		s.closeLocked(cause)
	}
	for _, s := range c.ipx.bound {
		s.closeLocked(cause)
	}
	for _, l := range c.tcp.bound {
		if l != nil {
			l.closeLocked(cause)
		}
	}
}

// Close is [Client.Shutdown] with ten seconds to finish.
func (c *Client) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	return c.Shutdown(ctx)
}

// Shutdown closes the client's sockets and listeners, hands the relay all that has been written, and leaves
// the network. A stream that was not closed first ends at its peer in a reset, after its bytes.
//
// An error means that ctx ended or the connection broke first, so that the last bytes may be lost. Either way
// the client's goroutines and connections are gone.
func (c *Client) Shutdown(ctx context.Context) error {
	c.mu.Lock()
	c.endLocked(net.ErrClosed)
	l := c.link
	if l != nil {
		l.leaveLocked()
	} else {
		c.stop(net.ErrClosed)
	}
	c.mu.Unlock()

	defer context.AfterFunc(ctx, func() { c.stop(context.Cause(ctx)) })()
	<-c.done
	if l != nil && !l.left() {
		return fmt.Errorf("leaving the network at %v: %w", l.relay, l.lost)
	}
	return nil
}

func isReject(err error) bool {
	return errors.As(err, new(wire.Reject))
}
