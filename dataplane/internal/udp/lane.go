package udp

import (
	"sync"
	"time"

	"github.com/lanyard-relay/lanyard/api/wire"
	"github.com/lanyard-relay/lanyard/dataplane/internal/drop"
	"github.com/lanyard-relay/lanyard/dataplane/internal/lan"
)

// lane is the clients of one socket.
type lane struct {
	*Edge

	// mu is held until what came of a packet has been sent, so that none overtakes one that has been waiting.
	mu        sync.Mutex
	now       time.Time // when the lock was taken
	out       *batch
	clients   map[uint32]*client
	sweptAt   time.Time
	strangers map[uint32]*stranger
	block     tokenBlock
	datagram  wire.Datagram // scratch, so that its address can be passed on without an allocation
}

// arrival is a packet as it was read, with its two addresses.
type arrival struct {
	bytes []byte
	route lan.Route
}

// packet is one whose token is good.
type packet struct {
	route lan.Route
	kind  wire.Type
	body  []byte
	whole []byte // which ends in body
}

func (l *lane) lock() {
	l.mu.Lock()
	l.now = time.Now()
}

func (l *lane) unlock() {
	l.out.flush()
	l.mu.Unlock()
}

func (l *lane) expire(now time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.expireStrangersLocked(now)
	l.expireClientsLocked(now)
}

func (l *lane) receive(arrivals []arrival) {
	l.lock()
	defer l.unlock()
	for _, a := range arrivals {
		p, err := wire.ParsePacket(a.bytes)
		if err != nil {
			l.drops.Add(drop.Malformed, 1)
			continue
		}
		if p.Token != l.tokens.using(&l.block, p.ClientID) {
			l.drops.Add(drop.BadToken, 1)
			continue
		}
		a.route.ClientID, a.route.Token = p.ClientID, p.Token
		if next := (packet{a.route, p.Type, p.Body, a.bytes}); !l.releaseLocked(p.ClientID) || !l.forwardLocked(next) {
			l.holdLocked(next)
		}
	}
}

// forwardLocked reports false, and leaves the packet as it was, if the switch does not know the client.
func (l *lane) forwardLocked(p packet) bool {
	if p.kind != wire.TypeSealed && p.kind != wire.TypeFragment {
		return l.switchLocked(&p)
	}
	c := l.clientLocked(p.route.ClientID)
	if c == nil {
		return false
	}
	if l.unwrapLocked(c, &p) && !l.switchLocked(&p) {
		l.drops.Add(drop.UnknownClient, 1)
		delete(l.clients, p.route.ClientID)
	}
	return true
}

// switchLocked is forwardLocked for a message that is whole and in the clear.
func (l *lane) switchLocked(p *packet) bool {
	var datagram *wire.Datagram
	if p.kind == wire.TypeDatagram {
		var err error
		if l.datagram, err = wire.ParseDatagram(p.body); err != nil || len(l.datagram.Payload) > wire.MaxPayload {
			l.drops.Add(drop.Malformed, 1)
			return true
		}
		datagram = &l.datagram
	}
	reception := l.lan.FromUDP(p.route, datagram, l.now, l.out)
	switch {
	case reception == lan.Declined:
		add(l.out, p.route, wire.UDPDecline{})
	case reception == lan.Welcome && p.kind == wire.TypeUDPHello:
		add(l.out, p.route, wire.UDPHelloAck{})
	case reception == lan.Outdated:
		l.clients[p.route.ClientID].path = nil
	}
	return reception != lan.Unknown
}
