// Package udp is a relay's UDP port, which takes the packets of any player in the cluster.
//
// A packet is read and has its token checked. It is unsealed (sealed.go) and joined to the other fragments of
// its datagram (client.go) if need be, and goes to the switch. If the switch does not know the client, the packet
// waits while the other relays are asked (strangers.go).
package udp

import (
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lanyard-relay/lanyard/api/wire"
	"github.com/lanyard-relay/lanyard/dataplane/internal/drop"
	"github.com/lanyard-relay/lanyard/dataplane/internal/lan"
	"github.com/lanyard-relay/lanyard/internal/fragment"
)

// Switch is where packets go.
type Switch interface {
	Expects(clientID uint32) (known, sealed bool)
	FromUDP(lan.Route, *wire.Datagram) lan.Reception
	Locate(clientID uint32)
}

// Edge serves a socket.
type Edge struct {
	socket *Socket
	tokens Tokens
	drops  *drop.Counters
	lan    Switch

	splitCount atomic.Uint32 // of the datagrams that were sent in fragments

	// mu is held while a packet is in the switch, so that none overtakes one that has been waiting.
	mu        sync.Mutex
	clients   map[uint32]*client
	sweptAt   time.Time
	strangers map[uint32]*stranger
	held      int
	datagram  wire.Datagram // scratch, so that its address can be passed on without an allocation
}

// packet is one whose token is good.
type packet struct {
	route lan.Route
	kind  wire.Type
	body  []byte
	whole []byte // which ends in body
}

// NewEdge returns an edge that does nothing until it is run.
func NewEdge(socket *Socket, tokens Tokens, sw Switch, drops *drop.Counters) *Edge {
	e := &Edge{socket: socket, tokens: tokens, lan: sw, drops: drops, clients: map[uint32]*client{}, strangers: map[uint32]*stranger{}}
	e.splitCount.Store(rand.Uint32()) // so that a client whose flow moves does not join two relays' pieces
	return e
}

// Run reads packets until ctx ends, and closes the socket.
func (e *Edge) Run(ctx context.Context) {
	var expiry sync.WaitGroup
	defer expiry.Wait()
	expiry.Go(func() {
		defer e.socket.Close()
		for tick := time.Tick(locateWait / 4); ; {
			select {
			case <-ctx.Done():
				return
			case now := <-tick:
				e.expire(now)
				e.drops.Add(drop.SocketOverrun, e.socket.newOverruns())
			}
		}
	})
	for {
		b, route, err := e.socket.read()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err == nil { // any other error is about one packet, or an earlier send
			e.receive(b, route)
		}
	}
}

func (e *Edge) expire(now time.Time) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.expireStrangersLocked(now)
	e.expireClientsLocked(now)
}

func (e *Edge) receive(b []byte, route lan.Route) {
	p, err := wire.ParsePacket(b)
	if err != nil {
		e.drops.Add(drop.Malformed, 1)
		return
	}
	if p.Token != e.tokens.For(p.ClientID) {
		e.drops.Add(drop.BadToken, 1)
		return
	}
	route.ClientID, route.Token = p.ClientID, p.Token
	e.mu.Lock()
	defer e.mu.Unlock()
	if next := (packet{route, p.Type, p.Body, b}); !e.releaseLocked(p.ClientID) || !e.forwardLocked(next) {
		e.holdLocked(next)
	}
}

// forwardLocked reports false, and leaves the packet as it was, if the switch does not know the client.
func (e *Edge) forwardLocked(p packet) bool {
	if p.kind != wire.TypeSealed && p.kind != wire.TypeFragment {
		return e.switchLocked(p)
	}
	c := e.clientLocked(p.route.ClientID)
	if c == nil {
		return false
	}
	if e.unwrapLocked(c, &p) && !e.switchLocked(p) {
		e.drops.Add(drop.UnknownClient, 1)
		delete(e.clients, p.route.ClientID)
	}
	return true
}

// switchLocked is forwardLocked for a message that is whole and in the clear.
func (e *Edge) switchLocked(p packet) bool {
	var datagram *wire.Datagram
	if p.kind == wire.TypeDatagram {
		var err error
		if e.datagram, err = wire.ParseDatagram(p.body); err != nil || len(e.datagram.Payload) > lan.MaxPayload {
			e.drops.Add(drop.Malformed, 1)
			return true
		}
		datagram = &e.datagram
	}
	reception := e.lan.FromUDP(p.route, datagram)
	if reception == lan.Declined {
		e.count(send(e.socket, p.route, wire.UDPDecline{}))
	} else if reception == lan.Welcome && p.kind == wire.TypeUDPHello {
		e.count(send(e.socket, p.route, wire.UDPHelloAck{}))
	}
	return reception != lan.Unknown
}

// Send delivers a datagram to a client.
func (e *Edge) Send(route lan.Route, d wire.Datagram) {
	if route.Extended && fragment.Needed(d) {
		e.count(e.sendFragments(route, d))
	} else {
		e.count(send(e.socket, route, d))
	}
}

func (e *Edge) sendFragments(route lan.Route, d wire.Datagram) error {
	for f := range fragment.Split(d, e.splitCount.Add(1)) {
		if err := send(e.socket, route, f); err != nil {
			return err
		}
	}
	return nil
}

func (e *Edge) count(sendErr error) {
	if sendErr != nil {
		e.drops.Add(drop.SendFailed, 1)
	}
}
