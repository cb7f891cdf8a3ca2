package client

import (
	"sync"
	"time"

	"github.com/lanyard-relay/lanyard/api/wire"
)

const (
	// batchBytes is where a write stops taking more. It fills a system call well, and is the most that a
	// datagram can find ahead of it here.
	batchBytes = 32 << 10
	// maxControlBytes is thousands of answers: far more than a relay's limit on streams lets peers ask for.
	maxControlBytes = 256 << 10
	// maxDatagramWait outlasts a TCP retransmission or two. No game has a use for a datagram that is older.
	maxDatagramWait = 2 * time.Second
)

// An outbox is what waits for the TCP connection, in order of precedence. The client's lock guards it.
type outbox struct {
	filled sync.Cond

	frames    []byte // control frames, encoded
	datagrams datagramQueue
	streams   []*Conn // those with something to send, which take turns
	leaving   bool    // a Leave follows once all else is out
	leaveSent bool
}

func (o *outbox) control(m wire.Message) {
	o.frames = wire.AppendFrame(o.frames, m)
	o.filled.Signal()
}

// schedule gives a stream a turn, unless it is waiting for one.
func (o *outbox) schedule(s *Conn) {
	if !s.scheduled {
		s.scheduled = true
		o.streams = append(o.streams, s)
		o.filled.Signal()
	}
}

// take appends the next frames to batch, and counts the datagrams that it finds stale.
func (o *outbox) take(batch []byte, drops *Drops) []byte {
	batch, o.frames = append(batch, o.frames...), o.frames[:0]
	for len(batch) < batchBytes && !o.datagrams.empty() {
		if d, age := o.datagrams.pop(); age > maxDatagramWait {
			drops.SendQueue++
		} else {
			batch = wire.AppendFrame(batch, d)
		}
	}
	for len(batch) < batchBytes && len(o.streams) > 0 {
		s := o.streams[0]
		o.streams[0], o.streams = nil, o.streams[1:]
		s.scheduled = false
		batch = s.takeTurnLocked(batch)
	}
	if len(batch) == 0 && o.leaving {
		o.leaveSent = true
		batch = wire.AppendFrame(batch, wire.Leave{})
	}
	return batch
}

// writeFrames empties the outbox into the connection. After a failed write it leaves the link to the reader,
// which has the relay's last frames still to take before it meets the same fault.
func (l *link) writeFrames() {
	for batch := l.nextBatch(nil); batch != nil; batch = l.nextBatch(batch[:0]) {
		if _, err := l.conn.Write(batch); err != nil {
			return
		}
	}
}

// nextBatch waits for frames and appends them to batch. It returns nil when there will be no more.
func (l *link) nextBatch(batch []byte) []byte {
	l.client.mu.Lock()
	defer l.client.mu.Unlock()
	for l.lost == nil && !l.outbox.leaveSent {
		if batch = l.outbox.take(batch, &l.client.drops); len(batch) > 0 {
			return batch
		}
		l.outbox.filled.Wait()
	}
	return nil
}
