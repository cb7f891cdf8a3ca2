package mesh

import (
	"maps"
	"sync"
	"time"
)

const (
	// maxAge is how late a datagram may be. By then a game has sent newer state, or given up.
	maxAge = time.Second
	// drift allows two clocks to part by one part in this many, far more than real ones do.
	drift = 1000
	// stepAfter is how long every batch may be late before the sender's clock is taken to have paused.
	stepAfter = 3 * time.Second
	// forgetAfter clears out relays that are gone.
	forgetAfter = time.Hour
)

// ages tells how late a batch is without trusting any two clocks to agree. The difference between a
// batch's time stamp and its arrival is the clocks' offset plus its delay, so the smallest difference seen
// from a relay stands for "on time".
type ages struct {
	mu      sync.Mutex
	senders map[RelayID]baseline
}

type baseline struct {
	offset, at time.Duration
	lateSince  time.Duration // zero if the last batch was on time
}

func (a *ages) of(h header, now time.Duration) time.Duration {
	a.mu.Lock()
	defer a.mu.Unlock()
	offset := now - h.sent
	b, known := a.senders[h.from]
	if !known {
		b = baseline{offset: offset, at: now}
		maps.DeleteFunc(a.senders, func(_ RelayID, other baseline) bool { return now-other.at > forgetAfter })
	}
	b.offset, b.at = min(offset, b.offset+(now-b.at)/drift), now
	switch {
	case offset-b.offset <= maxAge:
		b.lateSince = 0
	case b.lateSince == 0:
		b.lateSince = now
	case now-b.lateSince > stepAfter:
		b.offset, b.lateSince = offset, 0
	}
	a.senders[h.from] = b
	return offset - b.offset
}
