// Package public is a relay's public ports, at which guests who have no client reach a member.
//
// The control plane says which member is behind each port. A guest's datagram or connection arrives at a real socket
// (port.go), and goes on from a port of the relay's gateway in that member's network (gateway.go). A gateway is an
// ordinary client that reaches the relay through a pipe, so the switch knows nothing of all this.
package public

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/lanyard-relay/lanyard/dataplane/internal/drop"
	"github.com/lanyard-relay/lanyard/dataplane/internal/flow"
	"github.com/lanyard-relay/lanyard/dataplane/internal/lan"
	"github.com/lanyard-relay/lanyard/internal/clusterv1"
	"github.com/lanyard-relay/lanyard/internal/wake"
)

// Limits bound the guests of one relay.
type Limits struct {
	Guests     int // in all
	PortGuests int // at one port, for each protocol
	PacketRate int // from one guest, in a second; zero is no limit
	// UDPTimeout is how long a guest may be silent, and TCPTimeout how long both ends of a connection may.
	UDPTimeout, TCPTimeout time.Duration
}

// Sockets are a range of ports, each open for UDP and TCP.
type Sockets map[uint16]sockets

type sockets struct {
	udp *flow.Socket
	tcp *net.TCPListener
}

// Listen opens all of a range, or none of it.
func Listen(ip netip.Addr, first, last uint16) (Sockets, error) {
	all, network := Sockets{}, "tcp"
	if ip.Is4() {
		network = "tcp4"
	}
	for number := int(first); number <= int(last); number++ {
		address := netip.AddrPortFrom(ip, uint16(number))
		tcp, err := net.ListenTCP(network, net.TCPAddrFromAddrPort(address))
		if err != nil {
			all.Close()
			return nil, fmt.Errorf("TCP %v: %w", address, errors.Unwrap(err))
		}
		udp, err := flow.Listen(address)
		if err != nil {
			tcp.Close()
			all.Close()
			return nil, fmt.Errorf("UDP %v: %w", address, err)
		}
		all[address.Port()] = sockets{udp, tcp}
	}
	return all, nil
}

// Close closes the sockets, which may be closed already.
func (all Sockets) Close() {
	for _, s := range all {
		s.udp.Close()
		s.tcp.Close()
	}
}

// Config connects the ports to the rest of their relay.
type Config struct {
	Limits
	Drops *drop.Counters
	Log   *slog.Logger
	// Connect returns a connection to this very relay, on which a Hello is taken as its gateway's in a network.
	Connect func(lan.NetworkID) net.Conn
}

// Ports serves a relay's range.
type Ports struct {
	cfg      Config
	sockets  Sockets
	ports    map[uint16]*port
	gateways *gateways
}

// New returns ports that lead nowhere until they are updated, and are not read until they are run.
func New(cfg Config, sockets Sockets) *Ports {
	p := &Ports{cfg: cfg, sockets: sockets, ports: map[uint16]*port{}, gateways: newGateways(cfg)}
	for number, s := range sockets {
		p.ports[number] = &port{Ports: p, sockets: s}
	}
	return p
}

// Update says who is behind each port. The guests of a port that changes hands are dropped.
func (p *Ports) Update(exposures *clusterv1.Exposures) {
	targets := map[uint16]target{}
	for _, e := range exposures.GetAll() {
		if t, ok := targetOf(e); ok {
			targets[t.Public] = t
		}
	}
	for number, port := range p.ports {
		port.lead(targets[number])
	}
}

// Run serves guests until ctx ends, and closes the sockets.
func (p *Ports) Run(ctx context.Context) {
	defer p.gateways.close(ctx)
	var tasks sync.WaitGroup
	defer tasks.Wait()
	defer p.sockets.Close()
	for _, port := range p.ports {
		tasks.Go(func() { port.serveUDP(ctx) })
		tasks.Go(func() { port.serveTCP(ctx) })
	}
	for wake.After(ctx, sweepEvery) {
		p.gateways.sweep(ctx)
	}
}

// Drain turns new guests away, and has each gateway leave with its last one.
func (p *Ports) Drain() { p.gateways.drain() }

// Exposed counts the ports that have a member behind them.
func (p *Ports) Exposed() (count int) {
	for _, port := range p.ports {
		if port.lease.Load() != nil {
			count++
		}
	}
	return count
}

// Guests counts flows and connections.
func (p *Ports) Guests() int { return p.gateways.guestCount() }
