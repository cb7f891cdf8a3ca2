package stream

import (
	"slices"
	"testing"
	"time"

	"github.com/lanyard-relay/lanyard/api/wire"
)

// way is a link with a rate, a delay and a buffer without end, over which downloads run.
type way struct {
	bytesPerSecond int
	trip           time.Duration
	now, freeAt    time.Time
	spare          int
	downloads      [][2]*End
	there, back    []travelling
}

type travelling struct {
	to      *End
	at      time.Time
	segment wire.Segment
}

func newWay(megabits int, trip time.Duration) *way {
	return &way{bytesPerSecond: megabits * 1e6 / 8, trip: trip, now: time.Unix(1e9, 0), spare: 32 << 20}
}

func (w *way) start() {
	w.downloads = append(w.downloads, [2]*End{NewEnd(window, new(int), w.now), NewEnd(window, &w.spare, w.now)})
}

var plenty = make([]byte, 1<<20)

// run returns the share of the link's rate that was used, and the longest queue.
func (w *way) run(d time.Duration) (used float64, queue time.Duration) {
	read := 0
	for end := w.now.Add(d); w.now.Before(end); w.now = w.now.Add(time.Millisecond) {
		for _, direction := range []*[]travelling{&w.there, &w.back} {
			for ; len(*direction) > 0 && !(*direction)[0].at.After(w.now); *direction = (*direction)[1:] {
				to := (*direction)[0].to
				to.Receive((*direction)[0].segment, w.now)
				for data := to.Peek(); len(data) > 0; data = to.Peek() {
					read += len(data)
					to.Consume(len(data))
				}
			}
		}
		for _, ends := range w.downloads {
			if ends[0].Unsent() < len(plenty) {
				ends[0].Write(plenty)
			}
			for s, ok := ends[0].Poll(w.now); ok; s, ok = ends[0].Poll(w.now) {
				s.Data = plenty[:len(s.Data)]
				w.freeAt = slices.MaxFunc([]time.Time{w.freeAt, w.now}, time.Time.Compare).Add(time.Duration(len(s.Data) * 1e9 / w.bytesPerSecond))
				w.there, queue = append(w.there, travelling{ends[1], w.freeAt.Add(w.trip / 2), s}), max(queue, w.freeAt.Sub(w.now))
			}
			if s, ok := ends[1].Poll(w.now); ok {
				w.back = append(w.back, travelling{ends[0], w.now.Add(w.trip / 2), s})
			}
		}
	}
	return float64(read) / d.Seconds() / float64(w.bytesPerSecond), queue
}

func (w *way) expect(t *testing.T, d, longestQueue time.Duration) {
	t.Helper()
	least := 0.99 - 2*w.trip.Seconds()/remeasureEvery.Seconds() // each drain of the queue costs up to two round trips
	if used, queue := w.run(d); used < least || queue > longestQueue {
		t.Errorf("at %d bytes a second and %v, %.2f of the link was used, with a queue of %v", w.bytesPerSecond, w.trip, used, queue)
	}
}

func TestADownloadFillsItsLinkAndKeepsTheQueueShort(t *testing.T) {
	for _, w := range []*way{newWay(20, 40*time.Millisecond), newWay(200, 100*time.Millisecond), newWay(100, 2*time.Millisecond), newWay(10, 300*time.Millisecond)} {
		w.start()
		w.run(4 * time.Second)
		w.expect(t, 25*time.Second, max(w.trip, 70*time.Millisecond))
	}
}

func TestDownloadsThatShareALinkDoNotPushEachOthersQueueUp(t *testing.T) {
	w := newWay(20, 40*time.Millisecond)
	for range 3 {
		w.start()
		w.run(7 * time.Second)
	}
	w.expect(t, 2*time.Minute, 120*time.Millisecond)
}

func TestADownloadFollowsAChangeOfItsWay(t *testing.T) {
	w := newWay(50, 20*time.Millisecond)
	w.start()
	w.run(5 * time.Second)
	w.bytesPerSecond, w.trip = w.bytesPerSecond/2, 100*time.Millisecond
	w.run(remeasureEvery)
	w.expect(t, remeasureEvery, 100*time.Millisecond)
}

func TestWindowsGrowOnlyOutOfWhatIsSpareAndGiveItBack(t *testing.T) {
	w := newWay(200, 100*time.Millisecond)
	w.spare = 3 * window
	w.start()
	w.start()
	w.run(2 * time.Second)
	a, b := w.downloads[0][1], w.downloads[1][1]
	if a.window+b.window != 5*window {
		t.Errorf("the windows are %d and %d", a.window, b.window)
	}
	a.Release()
	if b.Release(); w.spare != 3*window {
		t.Errorf("%d are spare", w.spare)
	}
}
