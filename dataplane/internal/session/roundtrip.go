package session

import (
	"sync"
	"time"

	"github.com/lanyard-relay/lanyard/api/wire"
)

// measureEvery keeps many operators who are watching from costing a client more pings than one does.
const measureEvery = time.Second

// stopwatch times a client's round trip. That is done only on request, so a player whom nobody looks at costs nothing.
type stopwatch struct {
	mu       sync.Mutex
	nonce    uint32 // never zero, which is that of the relay's other pings
	sentAt   time.Time
	answered chan struct{} // nil while no ping is out
	last     time.Duration
}

// MeasureRoundTrip returns a channel that is closed when AddStats has a new figure, or nil if none is to be waited for.
func (s *Session) MeasureRoundTrip() <-chan struct{} {
	w := &s.roundTrip
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.answered != nil || time.Since(w.sentAt) < measureEvery {
		return nil
	}
	w.nonce, w.sentAt, w.answered = w.nonce+1, time.Now(), make(chan struct{})
	s.Send(wire.Ping{Nonce: w.nonce})
	return w.answered
}

func (w *stopwatch) stop(pong wire.Pong) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.answered != nil && pong.Nonce == w.nonce {
		close(w.answered)
		w.answered, w.last = nil, time.Since(w.sentAt)
	}
}

func (w *stopwatch) read() time.Duration {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.last
}
