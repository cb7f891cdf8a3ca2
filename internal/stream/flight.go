package stream

import "time"

const (
	// leastFlight is two segments, so that one can travel while the other is acknowledged.
	leastFlight = 2 * blockSize
	// mostFlight keeps 400 Mbit/s going over a round trip of 100 ms.
	mostFlight = 8 << 20
	// leastQueue covers the jitter of a home's link, and is too short for a player to mind.
	leastQueue = 25 * time.Millisecond
	// together is how close in time segments must leave to be timed as one.
	together = time.Millisecond
	// remeasureEvery is how long the quickest round trip is believed.
	remeasureEvery = 10 * time.Second
)

// flight bounds the bytes that are sent and not yet acknowledged, to what the way holds and a short queue. Any more would
// only wait in some buffer, ahead of the next message and of whatever else shares the link.
//
// One round trip is timed after another. What was under way, divided by that time, is the rate of the way.
type flight struct {
	limit    uint64
	resume   uint64        // the limit to go on with, once quickest is known
	quickest time.Duration // zero while unknown
	period   int64         // of the clock, in which quickest was measured

	timedAt            time.Time // zero while nothing is being timed
	timedFrom, timedTo uint64
}

func newFlight(now time.Time) flight { return flight{limit: 2 * leastFlight, period: periodOf(now)} }

func periodOf(now time.Time) int64 { return now.UnixNano() / int64(remeasureEvery) }

// sent notes that the bytes between two offsets are now under way.
func (f *flight) sent(from, to uint64, now time.Time) {
	if f.timedAt.IsZero() {
		f.timedAt = now
	} else if now.Sub(f.timedAt) >= together {
		return
	}
	f.timedFrom, f.timedTo = from, to
}

// lost says that what is under way will be sent again.
func (f *flight) lost() { f.timedAt = time.Time{} }

func (f *flight) acknowledged(offset uint64, now time.Time) {
	if periodOf(now) != f.period {
		// The way may have changed. Only an empty queue shows how, so all streams let theirs drain at the same moment.
		*f = flight{limit: leastFlight, resume: max(f.limit, f.resume) / 2, period: periodOf(now)}
	}
	if f.timedAt.IsZero() || offset < f.timedTo {
		return
	}
	trip := max(now.Sub(f.timedAt), together)
	if f.timedAt = (time.Time{}); f.quickest == 0 {
		f.quickest, f.limit, f.resume = trip, max(f.limit, f.resume), 0
	}
	f.quickest = min(f.quickest, trip)
	wanted := f.quickest + max(leastQueue, f.quickest/2)
	if fitting := (f.timedTo - f.timedFrom) * uint64(wanted) / uint64(trip); trip <= wanted {
		f.limit = min(max(f.limit, fitting), mostFlight) // never less, as the writer may have had little to send
	} else {
		f.limit = max(min(f.limit, fitting), f.limit/2, leastFlight)
	}
}
