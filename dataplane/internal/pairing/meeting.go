package pairing

import (
	"cmp"
	"encoding/binary"
	"net/netip"
	"time"

	"github.com/lanyard-relay/lanyard/dataplane/internal/drop"
	"github.com/lanyard-relay/lanyard/dataplane/internal/mesh"
	"github.com/lanyard-relay/lanyard/internal/cursor"
)

// No relay is in charge of a GUID, so ends settle it among themselves:
//
//  1. Each handshake of an end that has no partner is a seek, which all relays hear.
//  2. An end that has a partner answers taken, and the seeker is forgotten. A new end therefore makes no offer for
//     settleTime, or a third and a fourth would pair up.
//  3. An end that has none answers with an offer. The seeker takes the first, and sends its handshake as data, which
//     tells the other that they are a pair.
//
// What NATS loses is made good by the next handshake, which peers repeat until they hear from each other. A loss can
// leave an end paired with one that does not know it. So the offer of a paired end is a claim, which goes before the
// seeker's own offers, and an end is forgotten when its partner, having paired with another, answers it with taken.
const (
	settleTime = 200 * time.Millisecond
	// offerTime is how long an offer keeps other seekers out.
	offerTime = time.Second
)

type state uint8

const (
	fresh state = iota // less than settleTime old
	open
	offered
	paired
)

// A record is u8 verb, u64 the reader's end or zero, u64 the sender's end, and then for data the datagram, and for
// the others the GUID and the sender's remote address as text.
const (
	seek = iota + 1
	offer
	taken
	data
	claim
)

// party is an end at any relay. The zero value is none.
type party struct {
	relay  mesh.RelayID
	id     uint64
	remote string
}

func (a party) is(b party) bool { return a.relay == b.relay && a.id == b.id }

func (p *Pairs) sendLocked(verb byte, from *end, to party, body []byte) {
	var head [17]byte
	head[0] = verb
	binary.BigEndian.PutUint64(head[1:], to.id)
	binary.BigEndian.PutUint64(head[9:], from.id)
	p.cfg.SendMesh(to.relay, mesh.Pairing, head[:], body)
}

func (p *Pairs) tellLocked(verb byte, from *end, to party) {
	p.sendLocked(verb, from, to, append(from.guid[:], from.remote()...))
}

func (e *end) remote() string {
	return netip.AddrPortFrom(e.flow.Remote.Addr().Unmap(), e.flow.Remote.Port()).String()
}

// seekLocked also asks this relay directly, so that two peers here meet whatever state NATS is in.
func (p *Pairs) seekLocked(e *end) {
	p.tellLocked(seek, e, party{relay: p.cfg.Self})
	p.tellLocked(seek, e, party{relay: mesh.Everyone})
}

func (p *Pairs) passLocked(e *end, datagram []byte) {
	if e.peer.relay == p.cfg.Self {
		p.deliverLocked(p.byID[e.peer.id], party{relay: p.cfg.Self, id: e.id}, datagram)
	} else {
		p.sendLocked(data, e, e.peer, datagram)
	}
}

// FromMesh takes a record from any relay.
func (p *Pairs) FromMesh(relay mesh.RelayID, record []byte) {
	c := cursor.New(record)
	verb, to, from := c.U8(), c.U64(), party{relay: relay, id: c.U64()}
	var id guid
	if verb != data {
		copy(id[:], c.Bytes(len(id)))
		from.remote = string(c.Rest())
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	switch e := p.byID[to]; {
	case c.Short():
		p.cfg.Drops.Add(drop.Malformed, 1)
	case verb == data:
		p.deliverLocked(e, from, c.Rest())
	case verb == seek:
		for e := range p.byGUID[id] {
			if !from.is(party{relay: p.cfg.Self, id: e.id}) {
				p.onSeekLocked(e, from)
			}
		}
	case e == nil:
	case verb == offer, verb == claim:
		p.onOfferLocked(verb, e, from)
	case verb == taken && (e.state != paired || from.is(e.peer)):
		p.cfg.Drops.Add(drop.NotPaired, 1)
		p.removeLocked(e)
	}
}

// onSeekLocked lets a seeker take the place of an end that has its address, or that has long been silent: its flow has moved.
func (p *Pairs) onSeekLocked(e *end, seeker party) {
	switch {
	case seeker.remote == e.remote() && e.state != fresh, p.overdue(e.heardAt):
		p.removeLocked(e)
	case seeker.remote == e.remote():
	case e.state == fresh:
		e.peer = cmp.Or(e.peer, seeker)
	case e.state == open, seeker.remote == e.peer.remote,
		e.state == offered && time.Since(e.peerAt) > offerTime,
		e.state == paired && p.overdue(e.peerAt):
		p.offerLocked(e, seeker)
	default:
		p.tellLocked(taken, e, seeker)
	}
}

func (p *Pairs) settle(e *end) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.byID[e.id] != e || e.state != fresh {
		return
	}
	if e.state = open; e.peer != (party{}) {
		p.offerLocked(e, e.peer)
	}
}

func (p *Pairs) offerLocked(e *end, to party) {
	e.peer, e.peerAt = to, time.Now()
	if e.state == paired {
		p.tellLocked(claim, e, to)
		return
	}
	e.state = offered
	p.tellLocked(offer, e, to)
}

func (p *Pairs) onOfferLocked(verb byte, e *end, from party) {
	engaged := e.state == paired || e.state == offered && verb != claim
	switch {
	case engaged && !from.is(e.peer):
		p.tellLocked(taken, e, from)
	case e.state != paired:
		greeting := e.greeting
		e.peer = from
		if p.pairLocked(e) {
			p.passLocked(e, greeting)
		}
	}
}

func (p *Pairs) pairLocked(e *end) bool {
	if e.state != paired && p.fullLocked() {
		p.cfg.Drops.Add(drop.TooManyPairs, 1)
		return false
	}
	p.stopWaitingLocked(e)
	e.state, e.peerAt = paired, time.Now()
	return true
}

func (p *Pairs) deliverLocked(e *end, from party, datagram []byte) {
	if e == nil || e.state < offered || !from.is(e.peer) {
		p.cfg.Drops.Add(drop.NotPaired, 1)
		if e != nil && e.state == paired {
			p.tellLocked(taken, e, from)
		}
	} else if p.pairLocked(e) && p.cfg.SendUDP(e.flow, datagram) != nil {
		p.cfg.Drops.Add(drop.SendFailed, 1)
	}
}
