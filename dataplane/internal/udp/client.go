package udp

import (
	"time"

	"github.com/lanyard-relay/lanyard/api/wire"
	"github.com/lanyard-relay/lanyard/dataplane/internal/drop"
	"github.com/lanyard-relay/lanyard/internal/fragment"
)

// clientMemory is many times the second between a client's UdpHellos. One that is forgotten is offered a new path.
const clientMemory = 10 * time.Second

// client is what a lane keeps of a member that seals its packets or cuts them up.
type client struct {
	seenAt time.Time
	pieces fragment.Assembler

	key     []byte // nil if the member does not encrypt
	path    *path  // nil until the client has answered an offer
	offered []*path
}

// clientLocked returns nil if the switch does not know the client. Tokens outlive their members, so they are no bound.
func (l *lane) clientLocked(id uint32) *client {
	c := l.clients[id]
	if c == nil {
		known, sealed := l.lan.Expects(id)
		if !known {
			return nil
		}
		if c = new(client); sealed {
			c.key = l.tokens.KeyFor(id)
		}
		l.clients[id] = c
	}
	c.seenAt = l.now
	return c
}

// unwrapLocked replaces a packet with the message that it holds or completes, and reports whether there is one.
func (l *lane) unwrapLocked(c *client, p *packet) bool {
	switch {
	case p.kind != wire.TypeSealed && c.key != nil:
		l.drops.Add(drop.NotSealed, 1)
		return false
	case p.kind == wire.TypeSealed && !l.unsealLocked(c, p):
		return false
	case p.kind != wire.TypeFragment:
		return true
	}
	f, err := wire.ParseFragment(p.body)
	if err != nil {
		l.drops.Add(drop.Malformed, 1)
		return false
	}
	body, lost := c.pieces.Add(f, c.seenAt)
	l.drops.Add(drop.Incomplete, lost)
	p.kind, p.body = wire.TypeDatagram, body
	return body != nil
}

func (l *lane) expireClientsLocked(now time.Time) {
	if now.Sub(l.sweptAt) < fragment.Wait {
		return
	}
	l.sweptAt = now
	for id, c := range l.clients {
		if l.drops.Add(drop.Incomplete, c.pieces.Expire(now)); now.Sub(c.seenAt) > clientMemory {
			delete(l.clients, id)
		}
	}
}
