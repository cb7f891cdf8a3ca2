package client

import (
	"sync"
	"time"

	"github.com/lanyard-relay/lanyard/api/wire"
	"github.com/lanyard-relay/lanyard/internal/backlog"
)

const (
	// batchBytes is where a write stops taking more. It fills a system call well, and is the most that a
	// datagram can find ahead of it here.
	batchBytes = 32 << 10
	// maxControlBytes is thousands of answers: far more than a relay's limit on streams lets peers ask for.
	maxControlBytes = 256 << 10
	// maxQueueBytes holds a burst of 1,000 datagrams of Ethernet's full size, with room to spare.
	maxQueueBytes = 2 << 20
	// maxDatagramWait outlasts a TCP retransmission or two. No game has a use for a datagram that is older.
	maxDatagramWait = 2 * time.Second
)

// An outbox is what waits for the TCP connection, in order of precedence, ahead of the streams. The client's lock guards it.
type outbox struct {
	filled sync.Cond

	frames    []byte // control frames, encoded
	datagrams backlog.Queue
	leaveSent bool
}

func (o *outbox) control(m wire.Message) {
	o.frames = wire.AppendFrame(o.frames, m)
	o.filled.Signal()
}

// answer sends a segment for a stream of which nothing is kept. A peer can ask for any number, and asks again.
func (o *outbox) answer(s wire.Segment) {
	if len(o.frames) < maxControlBytes/2 {
		o.control(s)
	}
}

// takeLocked appends the next frames to batch. A Leave follows once all else is out.
func (l *link) takeLocked(batch []byte) []byte {
	c, o := l.client, &l.outbox
	batch, o.frames = append(batch, o.frames...), o.frames[:0]
	batch, stale := o.datagrams.AppendFrames(batch, batchBytes, maxDatagramWait, time.Now())
	c.drops.SendQueue += uint64(stale)
	if c.link != l {
		return batch
	}
	if batch = c.member.appendTurnsLocked(batch); len(batch) == 0 && c.ended != nil && !c.member.unfinishedLocked() {
		o.leaveSent = true
		batch = wire.AppendFrame(batch, wire.Leave{})
	}
	return batch
}

// writeFrames empties the outbox into the connection. After a failed write it leaves the link to the reader,
// which has the relay's last frames still to take before it meets the same fault.
func (l *link) writeFrames() {
	for batch := l.nextBatch(nil); batch != nil; batch = l.nextBatch(batch[:0]) {
		if _, err := l.writer.Write(batch); err != nil {
			return
		}
	}
}

// nextBatch waits for frames and appends them to batch. It returns nil when there will be no more.
func (l *link) nextBatch(batch []byte) []byte {
	l.client.mu.Lock()
	defer l.client.mu.Unlock()
	for l.lost == nil && !l.outbox.leaveSent {
		if batch = l.takeLocked(batch); len(batch) > 0 {
			return batch
		}
		l.outbox.filled.Wait()
	}
	return nil
}
