// Package tunnel speaks the stream protocol on behalf of version 1 clients, which know nothing of loss.
//
// Each client has a Table. A stream frame from the client goes into a stream.End, whose segments go to the
// Hub of the peer's home relay, be that this one or another. There they go into the other End, from which
// the peer's connection pulls frames as fast as its client reads them.
package tunnel

import (
	"encoding/binary"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lanyard-relay/lanyard/api/wire"
	"github.com/lanyard-relay/lanyard/dataplane/internal/drop"
	"github.com/lanyard-relay/lanyard/dataplane/internal/lan"
	"github.com/lanyard-relay/lanyard/dataplane/internal/mesh"
	"github.com/lanyard-relay/lanyard/dataplane/internal/stream"
	"github.com/lanyard-relay/lanyard/internal/cursor"
)

// Limits bound one client's streams.
type Limits struct {
	Streams int
	// Buffer is how many bytes are taken from a client ahead of its readers. As many again may wait for the
	// client itself, in equal shares per stream.
	Buffer int
	// Stall is how long a stream may hold its sender up, or outlive it, without progress.
	Stall time.Duration
}

// window is one stream's share. Below the lower bound a stream would crawl, and past the upper one it gains nothing.
func (l Limits) window() int { return min(max(l.Buffer/l.Streams, 16<<10), 1<<20) }

// Hub is the tables of one relay, including those of departed clients whose last bytes are under way.
type Hub struct {
	limits Limits
	drops  *drop.Counters
	send   func(to mesh.RelayID, kind mesh.Kind, head, payload []byte)

	Traffic    Traffic
	count      atomic.Int64
	bequeathed atomic.Int64 // buffered bytes whose writers have left

	mu     sync.RWMutex
	tables map[uint64]*Table // by member id
}

// Traffic counts the bytes that have come in from clients, and gone out to them.
type Traffic struct{ In, Out atomic.Uint64 }

// Count is the number of streams' ends here.
func (h *Hub) Count() int { return int(h.count.Load()) }

// NewHub returns a hub with no tables. send must not block, nor call the hub.
func NewHub(limits Limits, drops *drop.Counters, send func(to mesh.RelayID, kind mesh.Kind, head, payload []byte)) *Hub {
	return &Hub{limits: limits, drops: drops, send: send, tables: map[uint64]*Table{}}
}

// FromMesh takes a segment's record.
func (h *Hub) FromMesh(body []byte) {
	env, segment, err := parseRecord(body)
	if err != nil {
		h.drops.Add(drop.Malformed, 1)
		return
	}
	h.mu.RLock()
	table := h.tables[env.to.ID]
	h.mu.RUnlock()
	switch {
	case table != nil:
		table.receive(env, segment)
	case segment.Opens():
		// The member may be one whose join has yet to be answered here. The opener asks again,
		// and the roster tells it if the member has left.
	case segment.WantsAnswer():
		h.answer(env, stream.Segment{State: stream.Gone})
	}
}

// answer replies for a stream of which nothing is kept.
func (h *Hub) answer(to envelope, segment stream.Segment) { h.post(to.reversed(), segment) }

func (h *Hub) post(env envelope, segment stream.Segment) {
	h.send(env.to.Home, mesh.Segment, segment.AppendHead(env.appendTo(make([]byte, 0, 96))), segment.Data)
}

// Close abandons the streams that are left, once every table's client has gone.
func (h *Hub) Close() {
	h.mu.Lock()
	tables := h.tables
	h.tables = map[uint64]*Table{}
	h.mu.Unlock()
	for _, table := range tables {
		table.abandonAll()
	}
}

// envelope says which stream a segment belongs to. In a record the segment follows it.
type envelope struct {
	from, to         lan.Peer
	fromPort, toPort uint16
	serial           uint64 // the opener's own count of its streams; clients' ids get used again
	fromOpener       bool
}

func (e envelope) reversed() envelope {
	return envelope{from: e.to, to: e.from, fromPort: e.toPort, toPort: e.fromPort, serial: e.serial, fromOpener: !e.fromOpener}
}

func (e envelope) appendTo(b []byte) []byte {
	be := binary.BigEndian
	b = e.to.AppendTo(e.from.AppendTo(b))
	b = be.AppendUint64(be.AppendUint16(be.AppendUint16(b, e.fromPort), e.toPort), e.serial)
	if e.fromOpener {
		return append(b, 1)
	}
	return append(b, 0)
}

func parseRecord(body []byte) (envelope, stream.Segment, error) {
	c := cursor.New(body)
	env := envelope{
		from: lan.ReadPeer(&c), to: lan.ReadPeer(&c), fromPort: c.U16(), toPort: c.U16(), serial: c.U64(), fromOpener: c.U8() != 0,
	}
	segment := stream.ReadSegment(&c)
	if c.Short() {
		return envelope{}, stream.Segment{}, wire.ErrTruncated
	}
	return env, segment, nil
}
