package client

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/lanyard-relay/lanyard/api/wire"
	"github.com/lanyard-relay/lanyard/internal/backlog"
	"github.com/lanyard-relay/lanyard/internal/servername"
	"github.com/lanyard-relay/lanyard/internal/stream"
)

const (
	// dialTimeout allows for two lost SYNs before the next address gets its turn.
	dialTimeout = 5 * time.Second
	// welcomeTimeout covers a relay that must first find out whether our old connection is dead.
	welcomeTimeout = 10 * time.Second
	// These replace those two while there are streams to save, so that a dead address costs little.
	urgentDialTimeout, urgentWelcomeTimeout = time.Second, 3 * time.Second
	// lookupPatience is how long a look-up may take once there are addresses to fall back on.
	lookupPatience = 2 * time.Second
	// minBackoff is about the time that a relay takes to restart.
	minBackoff = 200 * time.Millisecond
	// maxBackoff spreads a large cluster's players thinly enough, yet has them back soon after an outage.
	maxBackoff = 5 * time.Second
	// resumeBackoff replaces it while there are streams to save.
	resumeBackoff = time.Second
)

var errUnwanted = errors.New("no new connection is needed any more")

// A connector gets a client admitted, again and again.
type connector struct {
	host       string
	port       uint16
	disableUDP bool
	lookup     func(ctx context.Context, network, host string) ([]netip.Addr, error)
	dial       dialFunc
	tls        *tls.Config // nil in the clear

	hello      wire.Hello    // asks for the address last given, and to resume
	backoff    time.Duration // the longest wait before the next round of attempts
	ips        []netip.Addr  // as last looked up
	last       netip.Addr    // the relay that last admitted us
	admittedAt time.Time
}

type dialFunc = func(ctx context.Context, network, address string) (net.Conn, error)

func newConnector(config Config) (*connector, error) {
	host, port, err := servername.Split(config.Server)
	if err != nil {
		return nil, err
	}
	if config.Address.IsValid() && !config.Address.Unmap().Is4() {
		return nil, fmt.Errorf("address %v: a virtual LAN is IPv4 only", config.Address)
	}
	if count := len(config.PublicPorts); count > wire.MaxPublicPorts {
		return nil, fmt.Errorf("%d public ports are asked for, and a Hello holds %d", count, wire.MaxPublicPorts)
	}
	room := wire.MaxFrame - len(wire.AppendFrame(nil, wire.Hello{Extended: true, PublicPorts: config.PublicPorts})) - maxSecret
	if size := len(config.Network) + len(config.Ticket) + len(config.Player); size > room {
		return nil, fmt.Errorf("network, ticket and player take %d bytes, and a Hello holds %d", size, room)
	}
	encryption, err := tlsConfig(config, host)
	if err != nil {
		return nil, err
	}
	if config.DialContext == nil {
		config.DialContext = new(net.Dialer).DialContext
	}
	return &connector{
		host: host, port: port, disableUDP: config.DisableUDP,
		lookup: net.DefaultResolver.LookupNetIP, dial: config.DialContext, tls: encryption,
		hello: wire.Hello{
			Version: wire.Version, Network: config.Network, Ticket: config.Ticket, Player: config.Player,
			Address: wire.AddrFrom(config.Address), Extended: true, PublicPorts: slices.Clone(config.PublicPorts),
		},
	}, nil
}

// connect tries until it is admitted or rejected, or ctx ends, or a connection is no longer wanted.
func (c *connector) connect(ctx context.Context, wanted func() bool) (admission, error) {
	// Only a connection that lasted earns a retry at once, or a relay that drops us on sight would be hammered.
	start, resuming := time.Now(), c.hello.Secret != ""
	if lasted := start.Sub(c.admittedAt); lasted > maxBackoff || resuming && lasted > minBackoff {
		c.backoff = 0
	}
	failure := errors.New("no answer")
	urgent := func() bool { return resuming && time.Since(start) < stream.Patience }
	for sleep(ctx, c.nextWait(urgent())) {
		if !wanted() {
			return admission{}, errUnwanted
		}
		a, err := c.tryEachAddress(ctx, urgent())
		if err == nil {
			c.remember(a)
			return a, nil
		}
		// Later on, what cannot be trusted is more likely a hotel's portal than a mistake in the config.
		if isReject(err) || errors.Is(err, ErrUntrusted) && c.admittedAt.IsZero() {
			return admission{}, err
		}
		if ctx.Err() == nil {
			failure = err
		}
	}
	return admission{}, fmt.Errorf("joining at %s: %w: %w", c.host, context.Cause(ctx), failure)
}

func (c *connector) remember(a admission) {
	c.hello.Address, c.hello.Secret, c.last, c.admittedAt = a.welcome.Address, "", a.relay.Addr(), time.Now()
	if a.extensions != nil {
		c.hello.Secret = a.extensions.Secret
	}
}

// nextWait is zero at first and then doubles, with jitter so that a lost relay's players do not return in step.
func (c *connector) nextWait(urgent bool) time.Duration {
	if urgent {
		c.backoff = min(c.backoff, resumeBackoff)
	}
	wait := c.backoff/2 + rand.N(c.backoff/2+1)
	c.backoff = min(max(2*c.backoff, minBackoff), maxBackoff)
	return wait
}

// addresses looks the name up afresh, as relays come and go. The relay that was just lost is the least likely
// to answer, and comes last.
func (c *connector) addresses(ctx context.Context) ([]netip.Addr, error) {
	if c.ips != nil { // which are better than a long wait
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, lookupPatience)
		defer cancel()
	}
	if ips, err := c.lookup(ctx, "ip", c.host); err == nil {
		c.ips = ips
	} else if c.ips == nil {
		return nil, err
	}
	i := slices.IndexFunc(c.ips, func(ip netip.Addr) bool { return ip.Unmap() == c.last })
	return slices.Concat(c.ips[i+1:], c.ips[:i+1]), nil
}

// tryEachAddress takes each address through the whole handshake, because a relay that is draining still accepts connections.
func (c *connector) tryEachAddress(ctx context.Context, urgent bool) (admission, error) {
	ips, failure := c.addresses(ctx)
	for _, ip := range ips {
		a, err := c.try(ctx, netip.AddrPortFrom(ip.Unmap(), c.port), urgent)
		if err == nil || isReject(err) {
			return a, err
		} else if !errors.Is(failure, ErrUntrusted) {
			failure = err
		}
	}
	return admission{}, cmp.Or(failure, fmt.Errorf("%s has no address", c.host))
}

func (c *connector) try(ctx context.Context, relay netip.AddrPort, urgent bool) (admission, error) {
	toDial, toWelcome := dialTimeout, welcomeTimeout
	if urgent {
		toDial, toWelcome = urgentDialTimeout, urgentWelcomeTimeout
	}
	dialCtx, cancel := context.WithTimeout(ctx, toDial)
	defer cancel()
	conn, err := c.dial(dialCtx, "tcp", relay.String())
	if err != nil {
		return admission{}, err
	}
	if tcp, ok := conn.(*net.TCPConn); ok {
		backlog.LimitUnsent(tcp)
	}
	a := admission{relay: relay, conn: conn}
	keep := context.AfterFunc(ctx, func() { conn.Close() })
	err = a.handshake(c.hello, c.tls, toWelcome)
	if !keep() {
		err = context.Cause(ctx)
	}
	if err != nil {
		conn.Close()
		if !isReject(err) {
			err = fmt.Errorf("waiting for a Welcome from %v: %w", relay, err)
		}
		return admission{}, err
	}
	if a.mayUseUDP() && !c.disableUDP {
		target := netip.AddrPortFrom(relay.Addr(), a.welcome.UDPPort).String()
		a.dialUDP = func(ctx context.Context) (net.Conn, error) { return c.dial(ctx, "udp", target) }
	}
	return a, nil
}
