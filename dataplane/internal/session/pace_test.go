package session

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/lanyard-relay/lanyard/api/wire"
)

func TestOnlyAFloodIsSlowed(t *testing.T) {
	frameOf := func(m wire.Message) func(*Session, int) { return func(s *Session, size int) { s.paceFrame(m, size) } }
	frame, dropped := frameOf(wire.Ping{}), (*Session).paceDropped
	answer, data := frameOf(wire.Segment{Seen: wire.EndOpened}), frameOf(wire.Segment{Data: []byte{1}})
	for name, c := range map[string]struct {
		pace              func(*Session, int)
		rate, count, size int
		want              time.Duration
	}{
		"small frames at the limit":      {frame, 100, 100, smallFrame - 1, 0},
		"one more":                       {frame, 100, 101, smallFrame - 1, 10 * time.Millisecond},
		"many more":                      {frame, 100, 300, 0, 2 * time.Second},
		"large frames":                   {frame, 100, 300, smallFrame, 0},
		"no limit":                       {frame, 0, 300, 0, 0},
		"answers at the limit":           {answer, 100, 500, 0, 0},
		"one more answer":                {answer, 100, 501, 0, 2 * time.Millisecond},
		"a burst of segments":            {data, 100, 64, segmentBurst / 64, 0},
		"a second's worth more":          {data, 100, 128, segmentBurst / 64, time.Second},
		"dropped datagrams at the limit": {dropped, 10, 100, 1500, 0},
		"one more of those":              {dropped, 10, 101, 1500, 10 * time.Millisecond},
		"the largest at the lowest rate": {dropped, 1, 1, wire.MaxFrame, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			s, start := &Session{env: &Env{Limits: Limits{FrameRate: c.rate, SegmentRate: segmentBurst}}}, time.Now()
			for range c.count {
				c.pace(s, c.size)
			}
			if took := time.Since(start).Round(time.Millisecond); took != c.want {
				t.Errorf("%s: took %v, want %v", name, took, c.want)
			}
		})
	}
}
