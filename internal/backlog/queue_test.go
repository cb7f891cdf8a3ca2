package backlog

import (
	"testing"
	"time"

	"github.com/lanyard-relay/lanyard/api/wire"
)

// link takes two datagrams of 1,250 bytes from its queue each millisecond, which is 20 Mbit/s.
type link struct {
	Queue
	now     time.Time
	dropped int
	wait    time.Duration // of the latest datagram that it took
}

func (l *link) offer(count int) {
	for range count {
		payload := be.AppendUint64(make([]byte, 1229, 1237), uint64(l.now.UnixNano()))
		l.dropped += l.Push(wire.Datagram{Payload: payload}, 2<<20, l.now)
	}
}

func (l *link) run(d time.Duration, offeredEachMillisecond int) {
	for range d.Milliseconds() {
		l.offer(offeredEachMillisecond)
		l.now = l.now.Add(time.Millisecond)
		frames, stale := l.AppendFrames(nil, 2500, 2*time.Second, l.now)
		if l.dropped += stale; len(frames) > 0 {
			l.wait = time.Duration(l.now.UnixNano() - int64(be.Uint64(frames[len(frames)-8:])))
		}
	}
}

func TestBurstsWaitWholeAndAnOverloadDoesNot(t *testing.T) {
	l := &link{now: time.Now()}
	expectBurstsWhole := func() {
		t.Helper()
		l.dropped = 0
		for range 5 {
			l.offer(1000)
			l.run(1100*time.Millisecond, 1)
		}
		if l.dropped > 0 {
			t.Fatalf("%d were dropped", l.dropped)
		}
	}
	expectBurstsWhole()
	if l.run(2*time.Second, 4); l.wait > lateAge || l.wait < lateAge/2 {
		t.Fatalf("under overload, datagrams wait %v", l.wait)
	}
	l.run(2*calmTime, 1)
	expectBurstsWhole()
}

func TestQueueingADatagramDoesNotAllocate(t *testing.T) {
	var q Queue
	d := wire.Datagram{Payload: []byte("a tick's worth of moves")}
	if allocations := testing.AllocsPerRun(100, func() { q.Push(d, 1000, epoch); q.Pop() }); allocations != 0 {
		t.Fatalf("%v allocations for each", allocations)
	}
}
