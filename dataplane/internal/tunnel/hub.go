// Package tunnel carries the segments of end-to-end streams between members' homes, and speaks their protocol on
// behalf of version 1 clients, which know nothing of loss.
//
// Such a client has a Table. A stream frame from it goes into a stream.End, whose segments go to the Hub of the
// peer's home relay, be that this one or another. There they go into the other End, from which the peer's
// connection pulls frames as fast as its client reads them. A client with the extensions has its own ends,
// and here only a Passage.
package tunnel

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/lanyard-relay/lanyard/api/wire"
	"github.com/lanyard-relay/lanyard/dataplane/internal/drop"
	"github.com/lanyard-relay/lanyard/dataplane/internal/lan"
	"github.com/lanyard-relay/lanyard/dataplane/internal/mesh"
	"github.com/lanyard-relay/lanyard/internal/cursor"
)

// Limits bound one client's streams.
type Limits struct {
	Streams int
	// Buffer is how many bytes are taken from a client ahead of its readers. As many again may wait for the
	// client itself: half in equal shares per stream, and half for those that need more.
	Buffer int
	// Stall is how long a stream may hold its sender up, or outlive it, without progress.
	Stall time.Duration
}

// window is one stream's share. Below the lower bound a stream would crawl, and few need more than the upper one.
func (l Limits) window() int { return min(max(l.Buffer/2/l.Streams, 16<<10), 1<<20) }

// Client is the connection that a table or passage serves. Its methods must not block, nor call back.
type Client interface {
	// Send queues a frame ahead of all stream data.
	Send(wire.Message)
	// AppendSent moves the frames that Send has queued to the end of b.
	AppendSent(b []byte) []byte
	// Wake says that AppendFrames has something.
	Wake()
}

// Member is a client's place on the LAN.
type Member interface {
	Find(wire.Addr) (lan.Peer, bool)
	// Learn reports false for a peer that has lost its address.
	Learn(lan.Peer) bool
	// Tap is shown each segment that the member sends.
	Tap(to wire.Addr, s wire.Segment)
}

// Hub is the tables and passages of one relay, including the tables of departed clients whose last bytes are under way.
type Hub struct {
	limits Limits
	drops  *drop.Counters
	send   func(to mesh.RelayID, kind mesh.Kind, head, payload []byte)

	Traffic    Traffic
	count      atomic.Int64
	bequeathed atomic.Int64 // buffered bytes whose writers have left

	mu        sync.RWMutex
	receivers map[uint32]receiver // by the id that clients know
}

// receiver is a table or a passage.
type receiver interface {
	receive(from lan.Peer, segment wire.Segment)
}

// Traffic counts the bytes that have come in from clients, and gone out to them.
type Traffic struct{ In, Out atomic.Uint64 }

// Count is the number of streams' ends here.
func (h *Hub) Count() int { return int(h.count.Load()) }

// NewHub returns a hub with no clients. send must not block, nor call the hub.
func NewHub(limits Limits, drops *drop.Counters, send func(to mesh.RelayID, kind mesh.Kind, head, payload []byte)) *Hub {
	return &Hub{limits: limits, drops: drops, send: send, receivers: map[uint32]receiver{}}
}

func (h *Hub) add(id uint64, r receiver) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.receivers[uint32(id)] = r
}

// remove leaves alone the passage of a member that has resumed here.
func (h *Hub) remove(id uint64, r receiver) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.receivers[uint32(id)] == r {
		delete(h.receivers, uint32(id))
	}
}

// FromMesh takes a segment's record.
func (h *Hub) FromMesh(body []byte) {
	from, to, segment, err := parseRecord(body)
	if err != nil {
		h.drops.Add(drop.Malformed, 1)
		return
	}
	h.mu.RLock()
	r := h.receivers[uint32(to.ID)]
	h.mu.RUnlock()
	switch {
	case to.Home == mesh.Everyone: // a passage's search, which could name a member of any network
		if table, ok := r.(*Table); ok && table.has(streamKey{from.ID, segment.StreamID}) {
			table.receive(from, segment)
		}
	case r != nil:
		r.receive(from, segment)
	case to.Extended() || segment.Opens():
		// The member may resume, or be one whose join has yet to be answered here. The sender asks again,
		// and the roster tells it if the member has left.
	case segment.WantsAnswer():
		h.post(to, from, segment.Gone())
	}
}

// post takes a segment as its sender sees it, and sends it as its reader does. A record is both members, and then that.
func (h *Hub) post(from, to lan.Peer, s wire.Segment) {
	data := s.Data
	s.Data, s.StreamName = nil, wire.StreamName{
		PeerID: uint32(from.ID), Peer: from.Address, PeerPort: s.LocalPort, LocalPort: s.PeerPort, StreamID: s.StreamID ^ wire.FirstDeliveredStream,
	}
	h.send(to.Home, mesh.Segment, wire.Append(to.AppendTo(from.AppendTo(make([]byte, 0, 128))), s), data)
}

func parseRecord(body []byte) (from, to lan.Peer, _ wire.Segment, _ error) {
	c := cursor.New(body)
	from, to, _ = lan.ReadPeer(&c), lan.ReadPeer(&c), c.U8()
	segment, err := wire.ParseSegment(c.Rest())
	if len(segment.Data) > wire.MaxSegmentData {
		err = wire.ErrFrameTooLarge
	}
	return from, to, segment, err
}

// Close abandons the streams that are left, once every client has gone.
func (h *Hub) Close() {
	h.mu.Lock()
	receivers := h.receivers
	h.receivers = map[uint32]receiver{}
	h.mu.Unlock()
	for _, r := range receivers {
		if table, ok := r.(*Table); ok {
			table.abandonAll()
		}
	}
}
