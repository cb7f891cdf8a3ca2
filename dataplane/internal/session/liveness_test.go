package session

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lanyard-relay/lanyard/api/wire"
)

func TestAProbeTellsTheLivingFromLastWords(t *testing.T) {
	const wait, ms = 2 * time.Second, time.Millisecond
	frame := (*Session).heardFrame
	packet := func(s *Session) { s.Heard(time.Now()) }
	pong := func(s *Session) {
		s.heardFrame()
		if err := s.handle(wire.TypePong, make([]byte, 4)); err != nil {
			t.Error(err)
		}
	}
	for name, c := range map[string]struct {
		arrive   func(*Session)
		at, took time.Duration
		alive    bool
	}{
		"a Pong":                       {pong, ms, ms, true},
		"a Pong just in time":          {pong, wait - ms, wait - ms, true},
		"a frame that was on its way":  {frame, ms, wait, false},
		"frames that stop early":       {frame, wait/2 - ms, wait, false},
		"frames that go on":            {frame, wait/2 + ms, wait, true},
		"UDP beside a dead connection": {packet, wait - ms, wait, false},
	} {
		synctest.Test(t, func(t *testing.T) {
			s := &Session{env: new(Env), epoch: time.Now()}
			s.wakes.Store(1) // so that no writer starts
			s.ctx, s.end = context.WithCancelCause(t.Context())
			time.AfterFunc(c.at, func() { c.arrive(s) })
			alive, took := s.Probe(t.Context(), wait), time.Since(s.epoch)
			if replaced := errors.Is(context.Cause(s.ctx), errReplaced); alive != c.alive || replaced == alive || took != c.took {
				t.Errorf("%s: after %v, alive is %v and replaced is %v", name, took, alive, replaced)
			}
		})
	}
}
