// Package backlog holds the datagrams that wait for a TCP connection or a reader. A burst waits whole, and an overload does not.
package backlog

import (
	"bytes"
	"encoding/binary"
	"time"

	"github.com/lanyard-relay/lanyard/api/wire"
)

const (
	// A queue is overloaded once it has not run empty for overloadTime, and twice a burst of datagrams have had to
	// wait longer than lateAge. It then drops all that do, until it is empty with no drop for calmTime.
	lateAge       = 25 * time.Millisecond
	overloadTime  = time.Second
	calmTime      = 200 * time.Millisecond
	overloadCount = 2 * 1000
	overloadBytes = 2 * 256 << 10

	// stampSize is that of the time before each frame, and frameHead the most that a frame adds to its payload.
	stampSize, frameHead = 8, 16
	// keepBytes is the memory that Trim leaves.
	keepBytes = 4 << 10
)

var (
	be = binary.BigEndian
	// epoch lets a monotonic time be stored as a number.
	epoch = time.Now()
)

// Queue takes no memory until it is used, and does not allocate for each datagram. The zero value is empty.
type Queue struct {
	records bytes.Buffer

	lateSince, shedAt    time.Time
	lateCount, lateBytes int
}

// Len is in bytes.
func (q *Queue) Len() int { return q.records.Len() }

// Push copies d into the queue, and returns how many of the oldest made way so that it has at most limit bytes.
func (q *Queue) Push(d wire.Datagram, limit int, now time.Time) (shed int) {
	q.settle(now)
	q.records.Grow(stampSize + frameHead + len(d.Payload))
	q.records.Write(wire.AppendFrame(be.AppendUint64(q.records.AvailableBuffer(), uint64(now.Sub(epoch))), d))
	for ; q.Len() > limit; shed++ {
		q.Pop()
	}
	return shed
}

// Pop takes the oldest frame of a queue that is not empty. It is valid until the next Push.
func (q *Queue) Pop() (frame []byte) {
	q.records.Next(stampSize)
	return q.records.Next(2 + int(be.Uint16(q.records.Bytes())))
}

func (q *Queue) age(now time.Time) time.Duration {
	return now.Sub(epoch) - time.Duration(be.Uint64(q.records.Bytes()))
}

// Expire drops the datagrams that have waited longer than maxAge, and returns their number.
func (q *Queue) Expire(maxAge time.Duration, now time.Time) (stale int) {
	for ; q.Len() > 0 && q.age(now) > maxAge; stale++ {
		q.Pop()
	}
	return stale
}

// AppendFrames moves frames to b until that has size bytes, and returns how many it dropped as stale.
func (q *Queue) AppendFrames(b []byte, size int, maxAge time.Duration, now time.Time) (_ []byte, stale int) {
	for stale = q.Expire(maxAge, now); q.Len() > 0 && len(b) < size; {
		late := q.age(now) > lateAge
		if frame := q.Pop(); late && q.overloadedBy(len(frame), now) {
			q.shedAt, stale = now, stale+1
		} else {
			b = append(b, frame...)
		}
	}
	return b, stale
}

func (q *Queue) settle(now time.Time) {
	if q.Len() == 0 && q.lateCount > 0 && now.Sub(q.shedAt) > calmTime {
		q.lateCount, q.lateBytes = 0, 0
	}
}

func (q *Queue) overloadedBy(lateSize int, now time.Time) bool {
	if q.lateCount == 0 {
		q.lateSince = now
	}
	q.lateCount, q.lateBytes = min(q.lateCount, overloadCount)+1, min(q.lateBytes, overloadBytes)+lateSize
	return q.lateCount > overloadCount && q.lateBytes > overloadBytes && now.Sub(q.lateSince) > overloadTime
}

// Trim frees what a burst has left behind, if the queue is empty.
func (q *Queue) Trim() {
	if q.Len() == 0 && q.records.Cap() > keepBytes {
		q.records = bytes.Buffer{}
	}
}
