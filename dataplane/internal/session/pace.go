package session

import (
	"time"

	"golang.org/x/time/rate"

	"github.com/lanyard-relay/lanyard/api/wire"
)

// A client that floods its connection is read more slowly, or it would have one of the relay's cores to itself.
// Three kinds of frame count towards that, and Limits.FrameRate is in the cost of the dearest.
const (
	// A small frame other than a datagram cannot be dropped. It may cost an answer, or a record to another relay
	// that is a hundred times its size.
	smallFrame     = 1 << 10
	smallFrameCost = 10
	// A segment with no data is cheap, as it is for a client's peers to say how many of those it needs.
	answerCost = 2
	// A datagram that is over a limit costs one, and one more for each droppedBytes. That is cheap, so that
	// the datagrams of a game that is merely too eager do not grow stale in its connection.
	droppedBytes = 2 << 10
	dearest      = 1 + (1<<16)/droppedBytes
)

// segmentBurst goes with Limits.SegmentRate, which is all that bounds a client that heeds no window.
const segmentBurst = 1 << 20

func (s *Session) paceDropped(size int) { s.pace(1 + size/droppedBytes) }

func (s *Session) paceFrame(m wire.Message, size int) {
	segment, isSegment := m.(wire.Segment)
	if isSegment {
		s.charge(&s.segmentBudget, s.env.SegmentRate, segmentBurst, size)
	}
	switch {
	case isSegment && len(segment.Data) == 0 && !segment.Opens():
		s.pace(answerCost)
	case size < smallFrame:
		s.pace(smallFrameCost)
	}
}

func (s *Session) pace(cost int) {
	perSecond := min(s.env.FrameRate, 1<<27) * smallFrameCost // which fits in 32 bits
	s.charge(&s.budget, perSecond, max(perSecond, dearest), cost)
}

// charge waits until a budget, which it makes if need be, covers the cost.
func (s *Session) charge(budget **rate.Limiter, perSecond, burst, cost int) {
	if s.env.FrameRate == 0 || perSecond == 0 {
		return
	}
	if *budget == nil {
		*budget = rate.NewLimiter(rate.Limit(perSecond), burst)
	}
	// Waits are gathered, as a timer for each frame would cost more than the frame.
	now := time.Now()
	if wait := (*budget).ReserveN(now, cost).DelayFrom(now); wait >= time.Millisecond {
		select {
		case <-time.After(wait):
		case <-s.unwritable: // a connection that has failed is read to its end
		}
	}
}
