package session

import (
	"context"
	"time"

	"github.com/lanyard-relay/lanyard/api/wire"
)

// heldUpEvery is how often a client that is not being read is pinged, as its own pings go unanswered.
const heldUpEvery = time.Second

// Heard restarts the count of the client's silence.
func (s *Session) Heard(at time.Time) { s.heardAt.Store(int64(at.Sub(s.epoch))) }

func (s *Session) heardFrame() {
	now := int64(time.Since(s.epoch))
	s.heardAt.Store(now)
	s.frameAt.Store(now)
}

func (s *Session) heardPong(pong wire.Pong) {
	s.roundTrip.stop(pong)
	if signal := s.nextPong.Swap(nil); signal != nil {
		close(*signal)
	}
}

// watchSilence ends the session of a client that says nothing, until the function that it returns is called.
func (s *Session) watchSilence() (stop func() bool) {
	var timer *time.Timer
	timer = time.AfterFunc(time.Duration(1<<62), func() {
		silence := time.Since(s.epoch) - time.Duration(s.heardAt.Load())
		if s.heldUp.Load() {
			silence = 0
		}
		if silence >= s.env.Silence {
			s.end(errSilent)
		} else if s.ctx.Err() == nil {
			timer.Reset(s.env.Silence - silence)
		}
	})
	timer.Reset(s.env.Silence) // only now, when the function can safely use the variable
	return timer.Stop
}

// waitForRoom slows a client down in the only way that version 1 has: by not reading it.
// A connection that has failed is read to its end regardless.
func (s *Session) waitForRoom() {
	if s.table == nil || !s.table.Overfull() {
		return
	}
	s.heldUp.Store(true)
	defer s.heldUp.Store(false)
	defer s.heardFrame()
	for s.table.Overfull() {
		// A slow reader makes many short waits, which are one hold-up.
		now := time.Now()
		if now.Sub(s.holdUp.last) > 2*heldUpEvery {
			s.holdUp = holdUp{since: now, pingAt: now.Add(heldUpEvery)}
		}
		if s.holdUp.last = now; !now.Before(s.holdUp.pingAt) {
			s.holdUp.pingAt = now.Add(heldUpEvery)
			s.Send(wire.Ping{})
			s.table.ResetStuck(s.holdUp.since)
		}
		select {
		case <-s.unwritable:
			return
		case <-s.table.Room():
		case <-time.After(s.holdUp.pingAt.Sub(now)):
		}
	}
}

type holdUp struct{ since, last, pingAt time.Time }

// Probe reports whether the client answers a ping within wait, and ends the session if it does not. Another frame
// is no answer, as it may be a dead client's last. But one that is not being read, or whose frames are still
// coming late in the wait, may have its Pong behind them, and gets the benefit of the doubt.
func (s *Session) Probe(ctx context.Context, wait time.Duration) (alive bool) {
	answered := s.pongSignal()
	if s.heldUp.Load() {
		return true
	}
	s.Send(wire.Ping{})
	select {
	case <-answered:
		return true
	case <-ctx.Done():
		return true
	case <-s.ctx.Done():
		return false
	case <-time.After(wait):
	}
	if s.heldUp.Load() || time.Since(s.epoch)-time.Duration(s.frameAt.Load()) < wait/2 {
		return true
	}
	s.end(errReplaced)
	return false
}

// pongSignal returns a channel that is closed when the next Pong arrives.
func (s *Session) pongSignal() <-chan struct{} {
	for {
		signal := make(chan struct{})
		if s.nextPong.CompareAndSwap(nil, &signal) {
			return signal
		}
		if shared := s.nextPong.Load(); shared != nil {
			return *shared
		}
	}
}
