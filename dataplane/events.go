package dataplane

import (
	"net"
	"slices"
	"sync"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/lanyard-relay/lanyard/internal/clusterv1"
	"github.com/lanyard-relay/lanyard/internal/search"
)

const (
	keptEvents = 1000
	// longestText is in characters. It bounds what a stranger's Hello can make a relay keep.
	longestText = 200
)

// events are a relay's latest. Refusals are kept apart, so that a flood of them hides no join, nor the other way round.
type events struct {
	mu               sync.Mutex
	refusals, others []*clusterv1.Event // oldest first
}

// visitor is whom an event is about.
type visitor struct {
	network, player, address string
	from                     net.Addr
}

func (es *events) add(kind clusterv1.EventKind, who visitor, cause string) {
	e := &clusterv1.Event{
		Time: timestamppb.Now(), Kind: kind, Cause: excerpt(cause),
		Network: excerpt(who.network), Player: excerpt(who.player), Address: who.address, RemoteAddress: who.from.String(),
	}
	list := &es.others
	if kind == clusterv1.EventKind_EVENT_KIND_REFUSED {
		list = &es.refusals
	}
	es.mu.Lock()
	defer es.mu.Unlock()
	*list = append((*list)[max(0, len(*list)+1-keptEvents):], e)
}

// excerpt also replaces bad UTF-8, which protobuf would refuse to send.
func excerpt(text string) string {
	runes := []rune(text)
	return string(runes[:min(len(runes), longestText)])
}

func (es *events) latest(req *clusterv1.EventsRequest) []*clusterv1.Event {
	es.mu.Lock()
	found := slices.Clone(es.refusals)
	if !req.OnlyRefusals {
		found = append(found, es.others...)
	}
	es.mu.Unlock()
	matches := search.For(req.Search)
	found = slices.DeleteFunc(found, func(e *clusterv1.Event) bool {
		return !matches(e.Network, e.Player, e.Address, e.RemoteAddress, e.Cause)
	})
	slices.SortFunc(found, func(a, b *clusterv1.Event) int { return b.Time.AsTime().Compare(a.Time.AsTime()) })
	return found[:min(len(found), int(req.Most))]
}
