package session

import (
	"bytes"
	"sync"
	"time"

	"github.com/lanyard-relay/lanyard/api/wire"
	"github.com/lanyard-relay/lanyard/dataplane/internal/drop"
	"github.com/lanyard-relay/lanyard/internal/backlog"
)

const (
	// controlBytes holds the largest roster many times over. Control frames cannot be dropped,
	// so a client that lets more pile up is.
	controlBytes = 1 << 20
	// keepBytes is the memory that their queue keeps while it is empty.
	keepBytes = 4 << 10
)

// outbox is the control frames and datagrams that wait for a client's connection.
type outbox struct {
	env *Env

	mu        sync.Mutex
	control   bytes.Buffer
	datagrams backlog.Queue
}

// addControl reports false if the client is hopelessly behind.
func (o *outbox) addControl(m wire.Message) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.control.Len() > controlBytes {
		return false
	}
	o.control.Write(wire.AppendFrame(o.control.AvailableBuffer(), m))
	return true
}

func (o *outbox) addDatagram(d wire.Datagram, now time.Time) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.env.Drops.Add(drop.ReaderStale, o.datagrams.Expire(o.env.QueueAge, now))
	o.env.Drops.Add(drop.ReaderBacklog, o.datagrams.Push(d, o.env.QueueBytes, now))
}

// appendFrames appends all control frames, and then datagrams until b has size bytes.
func (o *outbox) appendFrames(b []byte, size int, now time.Time) []byte {
	o.mu.Lock()
	defer o.mu.Unlock()
	if b = append(b, o.control.Next(o.control.Len())...); o.control.Cap() > keepBytes {
		o.control = bytes.Buffer{}
	}
	b, stale := o.datagrams.AppendFrames(b, size, o.env.QueueAge, now)
	o.env.Drops.Add(drop.ReaderStale, stale)
	o.datagrams.Trim()
	return b
}
