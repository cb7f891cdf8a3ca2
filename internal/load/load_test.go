package load

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func near(got, want time.Duration) bool { return (got - want).Abs() <= want/100 }

func TestQuantilesAreWithinOnePerCent(t *testing.T) {
	var h Histogram
	if h.Quantile(0.5) != 0 {
		t.Error("an empty histogram has a median")
	}
	for i := range time.Duration(1000) {
		h.Add((i + 1) * time.Millisecond)
	}
	if median, top := h.Quantile(0.5), h.Quantile(0.99); !near(median, 500*time.Millisecond) || !near(top, 990*time.Millisecond) {
		t.Errorf("got %v and %v", median, top)
	}
}

// sluggish takes a second over its first send, and delivers everything at once.
type sluggish struct {
	datagrams *Datagrams
	turns     [3]int
}

func (s *sluggish) Senders() int       { return len(s.turns) }
func (*sluggish) Wait(until time.Time) { time.Sleep(time.Until(until)) }

func (s *sluggish) Send(sender int, payloads [][]byte) {
	if s.turns[sender]++; s.turns == [3]int{1} {
		time.Sleep(time.Second)
	}
	for _, payload := range payloads {
		s.datagrams.Arrive(payload)
	}
}

func TestALoadThatFallsBehindCatchesUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 3*time.Second-time.Millisecond)
		defer cancel()
		s := &sluggish{datagrams: &Datagrams{Rate: 100, Burst: 2, Size: LeastSize}}
		s.datagrams.Send(ctx, s)
		if d := s.datagrams; s.turns != [3]int{50, 50, 50} || d.Sent.Load() != 300 || !near(d.Delays.Quantile(1), time.Second) {
			t.Errorf("turns %v, %d sent, longest delay %v", s.turns, d.Sent.Load(), d.Delays.Quantile(1))
		}
	})
}

func TestJoinsDoNotWaitForEachOtherAndStopAtAnError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var times Histogram
		refused, start := errors.New("refused"), time.Now()
		err := Joins(t.Context(), 100, 10, &times, func(_ context.Context, n int) error {
			if n == 20 {
				return refused
			}
			time.Sleep(time.Second)
			return nil
		})
		if !errors.Is(err, refused) || times.Count() != 20 || !near(times.Quantile(1), time.Second) || time.Since(start) > 3*time.Second {
			t.Errorf("%v after %d joins in %v", err, times.Count(), time.Since(start))
		}
	})
}
