// Package mesh carries records between relays over core NATS.
//
// A record goes from Send into the open batch for its destination. One goroutine publishes batches as
// fast as NATS takes them, so they are as large as the load makes them and never wait to fill. At the far
// end (inbox.go) the batch is cut up again for the Handler. Records from one relay to another
// keep their order, and any of them may be lost.
package mesh

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math/rand/v2"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/lanyard-relay/lanyard/dataplane/internal/drop"
)

// RelayID names one run of one relay.
type RelayID uint64

// Everyone addresses all other relays.
const Everyone RelayID = 0

func (id RelayID) String() string { return fmt.Sprintf("%016x", uint64(id)) }

func (id RelayID) subject() string {
	if id == Everyone {
		return "lanyard.relays"
	}
	return "lanyard.relay." + id.String()
}

// Kind says what a record holds. Relays skip kinds that they do not know.
type Kind uint8

// The kinds of record.
const (
	Datagram Kind = 1
	Segment  Kind = 2
	Signal   Kind = 3
	Pairing  Kind = 7

	beacon   Kind = 4 // empty: its batch's time stamp is the news
	askTime  Kind = 5 // u64 the asker's time
	tellTime Kind = 6 // u64 the same again, u64 the answerer's time
)

// perishable records are dropped for being late, and counted when they are lost.
func (k Kind) perishable() bool { return k == Datagram || k == Pairing }

// Handler takes a batch's records, which are valid until it returns. It is called from several goroutines,
// but from the same one for all batches of a relay.
type Handler func(from RelayID, records iter.Seq2[Kind, []byte])

// Mesh is one relay's end of the mesh.
type Mesh struct {
	self  RelayID
	nats  *nats.Conn
	drops *drop.Counters
	epoch time.Time

	// Records to this relay itself have their own queue, so that they flow whatever state NATS is in.
	remote, local *outbox
	inboxes       []chan []byte
	stopped       chan struct{} // closed when nothing reads those any more
	ages          ages
	echoed        atomic.Int64 // when the latest beacon that came back was sent

	mu            sync.Mutex // Run may start before Subscribe
	subscriptions []*nats.Subscription
}

// Options are what a connection needs for use by a Mesh.
func Options() []nats.Option {
	return []nats.Option{
		nats.ReconnectBufSize(-1), // what could not be sent during an outage is stale after it
		nats.MaxReconnects(-1),
		nats.IgnoreAuthErrorAbort(),
		nats.CustomReconnectDelay(reconnectDelay),
		// A frozen server is given up on within about six seconds. A write that blocks holds up the pings too,
		// so its failure has to end the connection by itself.
		nats.PingInterval(2 * time.Second),
		nats.MaxPingsOutstanding(2),
		nats.FlusherTimeout(5 * time.Second),
		nats.ReconnectOnFlusherError(),
	}
}

// reconnectDelay starts small. With one URL the client waits even before its first attempt, though behind
// that name another server is usually ready.
func reconnectDelay(attempt int) time.Duration {
	delay := min(time.Duration(attempt)*20*time.Millisecond, 200*time.Millisecond)
	return delay + rand.N(delay/2+1)
}

// New returns a mesh that queues what it is sent until it is run, and then takes batches on that many goroutines.
func New(self RelayID, conn *nats.Conn, readers int, drops *drop.Counters) *Mesh {
	m := &Mesh{
		self: self, nats: conn, drops: drops, epoch: time.Now(), stopped: make(chan struct{}),
		remote: newOutbox(drops), local: newOutbox(drops), ages: ages{senders: map[RelayID]baseline{}},
	}
	for range readers {
		m.inboxes = append(m.inboxes, make(chan []byte, inboxBatches))
	}
	return m
}

// Send queues a copy of the record made of head and payload. It never blocks.
func (m *Mesh) Send(to RelayID, kind Kind, head, payload []byte) {
	box := m.remote
	if to == m.self {
		box = m.local
	}
	box.add(to, m.header(), kind, head, payload)
}

func (m *Mesh) now() time.Duration { return time.Since(m.epoch) }
func (m *Mesh) header() header     { return header{from: m.self, sent: m.now()} }

// Subscribe makes the relay reachable by the time it returns. It fails if NATS would not carry the relay's records.
func (m *Mesh) Subscribe(ctx context.Context) error {
	if limit := m.nats.MaxPayload(); limit < batchSize {
		return fmt.Errorf("its max_payload is %d, and must be at least %d", limit, batchSize)
	}
	for _, id := range []RelayID{m.self, Everyone} {
		sub, err := m.nats.Subscribe(id.subject(), m.sort)
		if err != nil {
			return err
		}
		m.mu.Lock()
		m.subscriptions = append(m.subscriptions, sub)
		m.mu.Unlock()
	}
	// The first batch from a relay is taken to be on time, so have one from each before any carries a datagram.
	hello := appendRecord(m.header().appendTo(nil), askTime, appendTime(nil, m.now()), nil)
	if err := m.nats.Publish(Everyone.subject(), hello); err != nil {
		return err
	}
	if err := m.nats.FlushWithContext(ctx); err != nil {
		return err
	}
	m.echoed.Store(int64(m.now()))
	return m.nats.LastError() // a lack of permission fails neither call
}

func (m *Mesh) subscribed() []*nats.Subscription {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.subscriptions
}

// Run sends batches until ctx ends, and then those that are left.
func (m *Mesh) Run(ctx context.Context, handle Handler) {
	var tasks sync.WaitGroup
	tasks.Go(func() { m.local.drain(ctx, func(b *batch) { m.receive(b.bytes, handle) }) })
	for _, inbox := range m.inboxes {
		tasks.Go(func() { m.read(ctx, inbox, handle) })
	}
	tasks.Go(func() { m.countOverruns(ctx) })
	tasks.Go(func() { m.sendBeacons(ctx) })
	m.remote.drain(ctx, m.publish)
	tasks.Wait()
	close(m.stopped)
	for _, sub := range m.subscribed() {
		_ = sub.Unsubscribe() // fails only on a closed connection
	}
}

func (m *Mesh) publish(b *batch) {
	err := m.nats.Publish(b.to.subject(), b.bytes)
	if errors.Is(err, nats.ErrMaxPayload) {
		m.drops.Add(drop.TooLarge, b.datagrams)
	} else if err != nil {
		m.drops.Add(drop.MeshDown, b.datagrams)
	}
	// A large batch is written by Publish itself, and the client does nothing about its failure.
	if errors.Is(err, os.ErrDeadlineExceeded) {
		_ = m.nats.ForceReconnect() // fails only on a closed connection
	}
}
