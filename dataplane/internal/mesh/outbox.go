package mesh

import (
	"context"
	"sync"

	"github.com/lanyard-relay/lanyard/dataplane/internal/drop"
	"github.com/lanyard-relay/lanyard/internal/wake"
)

const (
	// batchSize is well under NATS's default limit of 1 MiB. A larger record travels alone.
	batchSize = 128 << 10
	// outboxSize is about what a relay forwards in maxAge at full load. More would only arrive stale.
	outboxSize = 64 << 20
)

type batch struct {
	to        RelayID
	bytes     []byte
	datagrams int
}

var batches = sync.Pool{New: func() any { return new(batch) }}

// outbox is batches in the order in which they were begun.
type outbox struct {
	drops *drop.Counters
	wake  wake.Signal

	mu    sync.Mutex
	queue []*batch
	open  map[RelayID]*batch // the last in the queue for each destination
	size  int
}

func newOutbox(drops *drop.Counters) *outbox {
	return &outbox{drops: drops, wake: wake.New(), open: map[RelayID]*batch{}}
}

// add appends a record to its destination's batch. The header is used if that is a new one.
func (o *outbox) add(to RelayID, h header, kind Kind, head, payload []byte) {
	o.mu.Lock()
	defer o.mu.Unlock()
	b := o.open[to]
	if b == nil || len(b.bytes)+recordHead+len(head)+len(payload) > batchSize {
		b = batches.Get().(*batch)
		*b = batch{to: to, bytes: h.appendTo(b.bytes[:0])}
		o.queue, o.open[to] = append(o.queue, b), b
		o.size += len(b.bytes)
	}
	o.size -= len(b.bytes)
	b.bytes = appendRecord(b.bytes, kind, head, payload)
	o.size += len(b.bytes)
	if kind.perishable() {
		b.datagrams++
	}
	for o.size > outboxSize {
		oldest := o.popLocked()
		o.drops.Add(drop.MeshBacklog, oldest.datagrams)
		batches.Put(oldest)
	}
	o.wake.Send()
}

func (o *outbox) pop() *batch {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.popLocked()
}

func (o *outbox) popLocked() *batch {
	if len(o.queue) == 0 {
		return nil
	}
	b := o.queue[0]
	o.queue[0], o.queue = nil, o.queue[1:]
	o.size -= len(b.bytes)
	if o.open[b.to] == b {
		delete(o.open, b.to)
	}
	return b
}

// drain hands each batch to send, until ctx has ended and none is left.
func (o *outbox) drain(ctx context.Context, send func(*batch)) {
	for last := false; !last; {
		select {
		case <-o.wake:
		case <-ctx.Done():
			last = true
		}
		for b := o.pop(); b != nil; b = o.pop() {
			send(b)
			batches.Put(b)
		}
	}
}
