package public

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lanyard-relay/lanyard/api/client"
	"github.com/lanyard-relay/lanyard/api/wire"
	"github.com/lanyard-relay/lanyard/dataplane/internal/drop"
	"github.com/lanyard-relay/lanyard/dataplane/internal/flow"
	"github.com/lanyard-relay/lanyard/dataplane/internal/lan"
	"github.com/lanyard-relay/lanyard/internal/clusterv1"
	"github.com/lanyard-relay/lanyard/internal/forward"
	"github.com/lanyard-relay/lanyard/internal/wake"
)

const (
	// dialTimeout allows for a host that is moving to another relay.
	dialTimeout = 10 * time.Second
	// longestPause is more than a game leaves between two datagrams. After it, a guest gives way at a full port.
	longestPause = 10 * time.Second
	// acceptPause gives a relay that is out of file descriptors time to get some back.
	acceptPause = 50 * time.Millisecond
)

// target is what is behind a port. The zero value is nothing.
type target struct {
	network lan.NetworkID
	member  wire.Addr
	wire.PublicPort
}

func targetOf(e *clusterv1.Exposure) (_ target, ok bool) {
	if len(e.Network) != len(lan.NetworkID{}) {
		return target{}, false
	}
	return target{lan.NetworkID(e.Network), wire.Addr(e.Address), clusterv1.WirePorts(e.Port)[0]}, true
}

func (t target) address() netip.AddrPort { return netip.AddrPortFrom(t.member.IP(), t.Port) }

// lease is a port's time with one target.
type lease struct {
	target
	ctx context.Context // ends with it
	end context.CancelFunc
}

type port struct {
	*Ports
	sockets
	lease atomic.Pointer[lease] // nil while nothing is exposed
}

// lead is for one goroutine.
func (p *port) lead(to target) {
	old := p.lease.Load()
	if old != nil && old.target == to {
		return
	}
	var next *lease
	if to != (target{}) {
		next = &lease{target: to}
		next.ctx, next.end = context.WithCancel(context.Background())
	}
	if p.lease.Store(next); old != nil {
		old.end()
	}
}

// serveUDP waits while a gateway joins. Nobody at this port is being served then, and datagrams wait in the kernel.
func (p *port) serveUDP(ctx context.Context) {
	var current *lease
	guests := &forward.Datagrams[flow.Flow]{
		Most: p.cfg.PortGuests, Pause: longestPause, Timeout: p.cfg.UDPTimeout, Rate: p.cfg.PacketRate, Dropped: p.count,
		Open: func() (net.Conn, error) { return p.openUDP(ctx, current) },
		Reply: func(to flow.Flow, payload []byte) {
			if p.udp.Send(to, payload) != nil {
				p.cfg.Drops.Add(drop.SendFailed, 1)
			}
		},
	}
	defer guests.Close()
	p.udp.Receive(forward.MaxPayload, func(from flow.Flow, payload []byte) {
		if l := p.lease.Load(); l != current {
			guests.Close()
			current = l
		}
		if current == nil || !current.UDP {
			p.cfg.Drops.Add(drop.NotExposed, 1)
		} else {
			guests.Send(from, payload)
		}
	})
}

func (p *port) count(cause error) {
	reason := drop.NoGateway
	switch {
	case errors.Is(cause, forward.ErrTooLarge):
		reason = drop.TooLarge
	case errors.Is(cause, forward.ErrTooFast):
		reason = drop.PacketRate
	case errors.Is(cause, forward.ErrFull):
		reason = drop.TooManyGuests
	}
	p.cfg.Drops.Add(reason, 1)
}

func (p *port) openUDP(ctx context.Context, l *lease) (net.Conn, error) {
	gateway, release, err := p.gateways.acquire(ctx, l.network)
	if err != nil {
		return nil, err
	}
	socket, err := gateway.ListenUDP(0)
	if err != nil {
		release()
		return nil, err
	}
	stop := context.AfterFunc(l.ctx, func() { socket.Close() })
	return &guestSocket{socket, net.UDPAddrFromAddrPort(l.address()), func() { stop(); release() }}, nil
}

// guestSocket is a gateway's UDP port for one guest. It talks to the exposed port and to nothing else.
type guestSocket struct {
	*client.PacketConn
	host    *net.UDPAddr
	release func()
}

func (s *guestSocket) Read(p []byte) (int, error) {
	for {
		size, from, err := s.ReadFrom(p)
		if err != nil || from.(*net.UDPAddr).AddrPort() == s.host.AddrPort() {
			return size, err
		}
	}
}

func (s *guestSocket) Write(p []byte) (int, error) { return s.WriteTo(p, s.host) }
func (s *guestSocket) RemoteAddr() net.Addr        { return s.host }

func (s *guestSocket) Close() error {
	defer s.release()
	return s.PacketConn.Close()
}

func (p *port) serveTCP(ctx context.Context) {
	var guests sync.WaitGroup
	defer guests.Wait()
	var count atomic.Int64
	for {
		conn, err := p.tcp.AcceptTCP()
		switch l := p.lease.Load(); {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			p.cfg.Log.Warn("cannot accept a guest", "error", err)
			wake.After(ctx, acceptPause)
		case l == nil || !l.TCP:
			p.cfg.Drops.Add(drop.NotExposed, 1)
			forward.Reset(conn)
		case count.Load() >= int64(p.cfg.PortGuests):
			p.count(forward.ErrFull)
			forward.Reset(conn)
		default:
			count.Add(1)
			guests.Go(func() {
				defer count.Add(-1)
				p.serveConnection(ctx, l, conn)
			})
		}
	}
}

func (p *port) serveConnection(ctx context.Context, l *lease, conn *net.TCPConn) {
	gateway, release, err := p.gateways.acquire(ctx, l.network)
	if err != nil {
		p.count(err)
		forward.Reset(conn)
		return
	}
	defer release()
	dialing, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	defer context.AfterFunc(l.ctx, cancel)() // the address may be somebody else's by now
	stream, err := gateway.Dial(dialing, l.address())
	if err != nil {
		p.cfg.Log.Debug("a host did not take its guest's connection", "port", l.Public, "error", err)
		forward.Reset(conn)
		return
	}
	// From here on the lease does not matter. A host's last bytes may come after its leave, which resets the stream by itself.
	forward.Stream(ctx, conn, stream, p.cfg.TCPTimeout)
}
