package udp

import (
	"errors"
	"slices"
	"time"

	"github.com/lanyard-relay/lanyard/api/wire"
	"github.com/lanyard-relay/lanyard/dataplane/internal/drop"
	"github.com/lanyard-relay/lanyard/dataplane/internal/lan"
	"github.com/lanyard-relay/lanyard/internal/seal"
)

// Any relay can check any member's packet, but only the one that made up its path knows that it is no replay.
// So a packet on any other path draws an offer of a new one, and nothing else.
const (
	// offerAgain keeps a burst on a flow that has moved here from drawing an offer for each packet.
	offerAgain = 50 * time.Millisecond
	// offerLife is far above a round trip. It is the longest that an answer can be held back, and still move the path.
	offerLife = 2 * time.Second
	// pathLife is the silence after which a client has given a path up. What comes on it later has been held back.
	pathLife = 3 * time.Second
	// mostOffers lets a client's own offer last beside those that replays draw.
	mostOffers = 8
)

// path is a pair of keys that this relay has made up for one address of a client.
type path struct {
	route  lan.Route // with the sealer
	opener *seal.Opener

	replaces                uint64
	madeAt, sentAt, heardAt time.Time
}

func (p *path) leadsTo(route lan.Route) bool {
	return p.route.Remote == route.Remote && p.route.Local == route.Local
}

// unsealLocked replaces a sealed packet with its message and its path's route, and reports whether to act on that.
func (l *lane) unsealLocked(c *client, p *packet) bool {
	sealed, err := wire.ParseSealed(p.body)
	if err != nil || c.key == nil {
		l.drops.Add(drop.BadSeal, 1)
		return false
	}
	c.offered = slices.DeleteFunc(c.offered, func(o *path) bool { return c.seenAt.Sub(o.madeAt) > offerLife })
	if c.path != nil && c.seenAt.Sub(c.path.heardAt) > pathLife {
		c.path = nil
	}
	own, opener := c.find(sealed.Path)
	if p.kind, p.body, err = opener.Open(p.whole, sealed); errors.Is(err, seal.ErrReplayed) {
		l.drops.Add(drop.Replayed, 1)
		return false
	} else if err != nil {
		l.drops.Add(drop.BadSeal, 1)
		return false
	}

	if own == nil || !own.leadsTo(p.route) {
		l.offerLocked(c, sealed.Path, p.route)
	} else if own != c.path {
		c.path, c.offered = own, nil
	}
	if own == nil || own != c.path {
		if p.kind != wire.TypeUDPHello { // which is how every path begins
			l.drops.Add(drop.UnknownPath, 1)
		}
		return false
	}
	own.heardAt = c.seenAt
	p.route = own.route // even if the packet came from elsewhere, as its source is not sealed
	return true
}

// find returns nil, and an opener all the same, for a path that is not this relay's.
func (c *client) find(id uint64) (*path, *seal.Opener) {
	if c.path != nil && c.path.opener.Path == id {
		return c.path, c.path.opener
	}
	for _, o := range c.offered {
		if o.opener.Path == id {
			return o, o.opener
		}
	}
	return nil, seal.NewOpener(c.key, id, seal.ToRelay)
}

func (l *lane) offerLocked(c *client, replaces uint64, to lan.Route) {
	i := slices.IndexFunc(c.offered, func(o *path) bool { return o.replaces == replaces && o.leadsTo(to) })
	if i < 0 {
		id := seal.NewPath()
		to.Sealer = seal.NewSealer(c.key, id, seal.ToClient)
		c.offered = slices.Delete(c.offered, 0, max(len(c.offered)+1-mostOffers, 0))
		i, c.offered = len(c.offered), append(c.offered, &path{
			route: to, opener: seal.NewOpener(c.key, id, seal.ToRelay), replaces: replaces, madeAt: c.seenAt,
		})
	}
	if o := c.offered[i]; c.seenAt.Sub(o.sentAt) >= offerAgain {
		o.sentAt = c.seenAt
		add(l.out, o.route, wire.PathOffer{Replaces: replaces})
	}
}
