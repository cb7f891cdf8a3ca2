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

type baseline struct{ offset, at time.Duration }

func (a *ages) of(h header, now time.Duration) time.Duration {
	a.mu.Lock()
	defer a.mu.Unlock()
	offset := now - h.sent
	onTime := offset
	if known, ok := a.senders[h.from]; ok {
		onTime = min(offset, known.offset+(now-known.at)/drift)
	} else if a.senders == nil {
		a.senders = map[RelayID]baseline{}
	} else {
		maps.DeleteFunc(a.senders, func(_ RelayID, b baseline) bool { return now-b.at > forgetAfter })
	}
	a.senders[h.from] = baseline{offset: onTime, at: now}
	return offset - onTime
}
