package udp

import (
	"time"

	"github.com/lanyard-relay/lanyard/api/wire"
	"github.com/lanyard-relay/lanyard/dataplane/internal/drop"
	"github.com/lanyard-relay/lanyard/internal/fragment"
)

// clientMemory is many times the second between a client's UdpHellos. One that is forgotten is offered a new path.
const clientMemory = 10 * time.Second

// client is what the edge keeps of a member that seals its packets or cuts them up.
type client struct {
	seenAt time.Time
	pieces fragment.Assembler

	key     []byte // nil if the member does not encrypt
	path    *path  // nil until the client has answered an offer
	offered []*path
}

// clientLocked returns nil if the switch does not know the client. Tokens outlive their members, so they are no bound.
func (e *Edge) clientLocked(id uint32) *client {
	c := e.clients[id]
	if c == nil {
		known, sealed := e.lan.Expects(id)
		if !known {
			return nil
		}
		if c = new(client); sealed {
			c.key = e.tokens.KeyFor(id)
		}
		e.clients[id] = c
	}
	c.seenAt = time.Now()
	return c
}

// unwrapLocked replaces a packet with the message that it holds or completes, and reports whether there is one.
func (e *Edge) unwrapLocked(c *client, p *packet) bool {
	switch {
	case p.kind != wire.TypeSealed && c.key != nil:
		e.drops.Add(drop.NotSealed, 1)
		return false
	case p.kind == wire.TypeSealed && !e.unsealLocked(c, p):
		return false
	case p.kind != wire.TypeFragment:
		return true
	}
	f, err := wire.ParseFragment(p.body)
	if err != nil {
		e.drops.Add(drop.Malformed, 1)
		return false
	}
	body, lost := c.pieces.Add(f, c.seenAt)
	e.drops.Add(drop.Incomplete, lost)
	p.kind, p.body = wire.TypeDatagram, body
	return body != nil
}

func (e *Edge) expireClientsLocked(now time.Time) {
	if now.Sub(e.sweptAt) < fragment.Wait {
		return
	}
	e.sweptAt = now
	for id, c := range e.clients {
		if e.drops.Add(drop.Incomplete, c.pieces.Expire(now)); now.Sub(c.seenAt) > clientMemory {
			delete(e.clients, id)
		}
	}
}
