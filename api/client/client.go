// Package client joins a Lanyard network from Go, and offers its virtual LAN through the standard library's
// interfaces: [net.PacketConn] for UDP and IPX, [net.Listener] and [net.Conn] for TCP.
//
// A [Client] that loses its relay resumes at another by itself. Datagrams sent in the meantime are dropped, and
// all else goes on. After more than 30 s, or with a plain version 1 server, it joins anew and asks for the same
// address: sockets and listeners live on, and streams are reset. Only a [wire.Reject] or [Client.Close] ends it.
//
// Sockets fail as the kernel's do, with a [*net.OpError] around [os.ErrDeadlineExceeded], [net.ErrClosed] or
// a [syscall.Errno]. The one difference from a real LAN is that a member cannot reach itself.
//
// Every method is safe for concurrent use.
package client

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lanyard-relay/lanyard/api/wire"
)

const (
	// closeTimeout is how long Close waits for the relay and the peers: enough to send a full window over a home line,
	// and little enough that a dead one does not keep a program from exiting.
	closeTimeout = 10 * time.Second
	// goodbyeTimeout is for the Leave alone, without which peers would be left waiting for the client to resume.
	goodbyeTimeout = 250 * time.Millisecond
)

// ErrNoPublicPorts means that the server has ignored [Config.PublicPorts], as one without the extensions does.
var ErrNoPublicPorts = errors.New("the server has no public ports")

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
	// Fingerprint is that of the cluster's key, as given out with a ticket. With one, all traffic is encrypted.
	Fingerprint string
	// Encrypt encrypts without a Fingerprint. The relays then need a certificate for Server's host, from one of
	// RootCAs or, if that is nil, of the system's authorities. RootCAs alone implies Encrypt.
	Encrypt bool
	RootCAs *x509.CertPool
	// PublicPorts are ports of this client that guests may reach, through a server that has public ports. A guest
	// comes from a port of a gateway, which is a member too. [Client.PublicPorts] has the outcome.
	PublicPorts []wire.PublicPort
	// DisableUDP keeps datagrams on the TCP connection.
	DisableUDP bool
	// DialContext, if set, opens the "tcp" and "udp" connections to a relay's IP address and port.
	DialContext func(ctx context.Context, network, address string) (net.Conn, error)
}

// Client is one member of a network.
type Client struct {
	stop context.CancelCauseFunc // ends run
	done chan struct{}           // closed when run has returned

	splitCount atomic.Uint32 // of the datagrams that were sent in fragments

	// mu guards the fields below, and all that changes in the client's link, sockets, listeners and streams.
	// It is never held across I/O.
	mu      sync.Mutex
	changed sync.Cond // state, peers or link
	state   State
	peers   map[uint32]Peer
	drops   Drops
	member  *membership
	link    *link // nil between connections
	ended   error // once set, what every call fails with
	untidy  error // why Shutdown did not end in a Leave with all bytes delivered
	udp     ports[*PacketConn]
	ipx     ports[*PacketConn]
	tcp     ports[*Listener] // a nil Listener holds the port of a dialled stream
}

// Join connects to a relay and returns once it has been given an address. It keeps trying until ctx ends or
// the relay refuses, in which case the error is a [wire.Reject], or cannot be trusted: [ErrUntrusted]. Afterwards ctx has no effect.
func Join(ctx context.Context, config Config) (*Client, error) {
	connector, err := newConnector(config)
	if err != nil {
		return nil, err
	}
	return join(ctx, connector)
}

func join(ctx context.Context, connector *connector) (*Client, error) {
	first, err := connector.connect(ctx, func() bool { return true })
	if err != nil {
		return nil, err
	}
	c := &Client{done: make(chan struct{}), peers: map[uint32]Peer{}}
	c.changed.L = &c.mu
	c.udp.next = rand.N(ipPorts.size) // as peers may remember the ports of the last client at this address
	ctx, c.stop = context.WithCancelCause(context.WithoutCancel(ctx))
	go c.run(ctx, connector, c.attach(first))
	if len(c.PublicPorts()) < len(connector.hello.PublicPorts) {
		c.Close()
		return nil, ErrNoPublicPorts
	}
	return c, nil
}

// endLocked fails every call from now on, and those that are waiting. The first cause stands.
func (c *Client) endLocked(cause error) {
	if c.ended != nil {
		return
	}
	c.ended = cause
	c.disconnectLocked(Closed, cause)
	clear(c.peers)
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

// Shutdown closes the client's sockets and listeners, sees to it that all that has been written will be delivered,
// and leaves the network. A stream that was not closed first ends at its peer in a reset, after its bytes.
//
// An error means that ctx ended or the connection broke first, so that the last bytes may be lost. Either way
// the client's goroutines and connections are gone.
func (c *Client) Shutdown(ctx context.Context) error {
	c.mu.Lock()
	first := c.ended == nil
	c.endLocked(net.ErrClosed)
	c.member.leaveLocked()
	c.stopIfOverLocked()
	c.mu.Unlock()

	select {
	case <-c.done:
	case <-ctx.Done():
		c.hurry(context.Cause(ctx))
	}
	if first && c.untidy != nil {
		return fmt.Errorf("leaving the network at %v: %w", c.State().Relay, c.untidy)
	}
	return nil
}

// hurry gives up the streams that a Leave is waiting for, and returns once run has.
func (c *Client) hurry(cause error) {
	c.mu.Lock()
	grace := time.Duration(0)
	if c.member.unfinishedLocked() {
		c.untidy, grace = cause, goodbyeTimeout
		c.member.dropStreamsLocked(cause)
		c.stopIfOverLocked()
	}
	c.mu.Unlock()
	defer time.AfterFunc(grace, func() { c.stop(cause) }).Stop()
	<-c.done
}

func isReject(err error) bool {
	return errors.As(err, new(wire.Reject))
}
