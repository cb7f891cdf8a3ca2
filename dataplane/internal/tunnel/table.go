package tunnel

import (
	"slices"
	"sync"
	"time"

	"github.com/lanyard-relay/lanyard/api/wire"
	"github.com/lanyard-relay/lanyard/dataplane/internal/lan"
	"github.com/lanyard-relay/lanyard/internal/stream"
	"github.com/lanyard-relay/lanyard/internal/wake"
)

// Table is one plain client's streams. Its lock is taken after the switch's, and before the hub's.
type Table struct {
	traffic Traffic

	hub    *Hub
	client Client
	self   lan.Peer
	member Member
	room   wake.Signal // signalled when buffered falls

	mu        sync.Mutex
	all       map[streamKey]*tunnel
	byID      map[uint32]*tunnel // those that the client knows
	ready     []*tunnel          // those with frames for the client, in turn
	spent     []streamKey        // of peers' latest streams, so that a late copy of an opening opens nothing
	buffered  int                // bytes taken from the client that no peer has yet
	spare     int                // what the streams' windows may still grow by
	opened    uint32
	delivered uint32
	leftAt    time.Time
}

// tunnel is one stream, and how much of it the client has been told.
type tunnel struct {
	peer lan.Peer
	name wire.StreamName // in its segments
	id   uint32          // in the client's frames, where it gets used again
	end  *stream.End

	toldAccept, toldClose, clientClosed bool
	released                            bool // the client is done with it, and its id is free
	queued                              bool // in Table.ready
	buffered                            int  // its part of Table.buffered
	timer                               *time.Timer
	timerAt                             time.Time // zero while the timer is not running
}

// streamKey tells apart one member's streams.
type streamKey struct {
	peer     uint64
	streamID uint32
}

func (t *tunnel) key() streamKey { return streamKey{t.peer.ID, t.name.StreamID} }

// NewTable returns a table that has no streams, and gets none until it is started.
func (h *Hub) NewTable(client Client) *Table {
	return &Table{hub: h, client: client, room: wake.New(), spare: h.limits.Buffer / 2, all: map[streamKey]*tunnel{}, byID: map[uint32]*tunnel{}}
}

// Start lets peers open streams to the member. Leave must follow.
func (tb *Table) Start(self lan.Peer, member Member) {
	tb.self, tb.member = self, member
	tb.hub.add(self.ID, tb)
}

// Traffic is the client's own.
func (tb *Table) Traffic() *Traffic { return &tb.traffic }

// receive takes a segment from a peer.
func (tb *Table) receive(from lan.Peer, segment wire.Segment) {
	opens := segment.Delivered() && segment.Opens()
	welcome := opens && tb.member.Learn(from)
	tb.mu.Lock()
	defer tb.mu.Unlock()
	now, key := time.Now(), streamKey{from.ID, segment.StreamID}
	t := tb.all[key]
	switch {
	case t != nil:
	case !welcome || !tb.leftAt.IsZero() || !tb.spendLocked(key):
		if opens || segment.WantsAnswer() {
			tb.hub.post(tb.self, from, segment.Gone())
		}
		return
	case tb.fullLocked():
		tb.hub.post(tb.self, from, segment.Refusal(wire.StreamLimit))
		return
	default:
		t = tb.addLocked(from, segment.StreamName, tb.nextDeliveredIDLocked(), now)
		tb.client.Send(wire.StreamOpen{StreamID: t.id, Peer: from.Address, PeerPort: segment.PeerPort, LocalPort: segment.LocalPort})
	}
	if from.Tenure > t.peer.Tenure { // the switch tells a departed client nothing
		t.peer = from
	}
	t.end.Receive(segment, now)
	tb.stepLocked(t, now)
}

func (tb *Table) has(key streamKey) bool {
	tb.mu.Lock()
	defer tb.mu.Unlock()
	return tb.all[key] != nil
}

// spendLocked reports whether an opening is new.
func (tb *Table) spendLocked(o streamKey) bool {
	if slices.Contains(tb.spent, o) {
		return false
	}
	if tb.spent = append(tb.spent, o); len(tb.spent) > tb.hub.limits.Streams {
		tb.spent = tb.spent[1:]
	}
	return true
}

func (tb *Table) nextDeliveredIDLocked() uint32 {
	for {
		id := wire.FirstDeliveredStream | tb.delivered
		if tb.delivered++; tb.byID[id] == nil {
			return id
		}
	}
}

// fullLocked does not count streams that are over, for their peer may already see them as gone.
// As many again of those may be waiting to be cleared away.
func (tb *Table) fullLocked() bool {
	limit := tb.hub.limits.Streams
	if len(tb.all) < limit {
		return false
	}
	live := 0
	for _, t := range tb.byID {
		if !t.end.Over() {
			live++
		}
	}
	return live >= limit || len(tb.all) >= 2*limit
}

func (tb *Table) addLocked(peer lan.Peer, name wire.StreamName, id uint32, now time.Time) *tunnel {
	t := &tunnel{peer: peer, name: name, id: id, end: stream.NewEnd(tb.hub.limits.window(), &tb.spare, now)}
	tb.all[t.key()], tb.byID[id] = t, t
	tb.hub.count.Add(1)
	return t
}

func (tb *Table) releaseLocked(t *tunnel) {
	t.released = true
	delete(tb.byID, t.id)
}

// stepLocked does all that follows from a change to a tunnel.
func (tb *Table) stepLocked(t *tunnel, now time.Time) {
	if !tb.leftAt.IsZero() && !t.end.Settled() && tb.stuck(t, tb.leftAt, now) {
		t.end.Abandon(wire.StreamLimit)
	}
	for segment, ok := t.end.Poll(now); ok; segment, ok = t.end.Poll(now) {
		segment.StreamName = t.name
		tb.member.Tap(t.peer.Address, segment)
		tb.hub.post(tb.self, t.peer, segment)
	}
	tb.accountLocked(t)
	if !t.released {
		tb.tellLocked(t)
	}
	if t.released && t.end.Settled() {
		tb.removeLocked(t)
	} else {
		tb.scheduleLocked(t, now)
	}
}

// scheduleLocked leaves a timer that is due too early alone, which is cheaper than moving it for every segment.
func (tb *Table) scheduleLocked(t *tunnel, now time.Time) {
	deadline := t.end.Deadline()
	if deadline.IsZero() || !t.timerAt.IsZero() && !deadline.Before(t.timerAt) {
		return
	}
	if t.timerAt = deadline; t.timer != nil {
		t.timer.Reset(deadline.Sub(now))
		return
	}
	t.timer = time.AfterFunc(deadline.Sub(now), func() {
		tb.mu.Lock()
		defer tb.mu.Unlock()
		if t.timerAt = (time.Time{}); tb.all[t.key()] == t {
			tb.stepLocked(t, time.Now())
		}
	})
}

func (tb *Table) removeLocked(t *tunnel) {
	if t.timer != nil {
		t.timer.Stop()
	}
	t.end.Release()
	delete(tb.all, t.key())
	tb.hub.count.Add(-1)
	tb.retireLocked()
}

// retireLocked takes the table out of the hub once both its client and its streams are gone.
func (tb *Table) retireLocked() {
	if !tb.leftAt.IsZero() && len(tb.all) == 0 {
		tb.hub.remove(tb.self.ID, tb)
	}
}

// Idle reports whether the client has no streams.
func (tb *Table) Idle() bool {
	tb.mu.Lock()
	defer tb.mu.Unlock()
	return len(tb.byID) == 0
}

// PeerLeft shortens the patience with a member's streams. It does not end them: their last bytes may be under way.
func (tb *Table) PeerLeft(id uint64) {
	tb.mu.Lock()
	defer tb.mu.Unlock()
	now := time.Now()
	for _, t := range tb.all {
		if t.peer.ID == id {
			t.end.Orphan(now)
			tb.stepLocked(t, now)
		}
	}
}

// PeerMoved sends a member's streams to its new home.
func (tb *Table) PeerMoved(peer lan.Peer) {
	tb.mu.Lock()
	defer tb.mu.Unlock()
	now := time.Now()
	for _, t := range tb.all {
		if t.peer.ID == peer.ID && t.peer.Tenure < peer.Tenure {
			t.peer = peer
			t.end.Rouse(now)
			tb.stepLocked(t, now)
		}
	}
}

// Leave says that the client is gone. What it wrote is still delivered.
func (tb *Table) Leave() {
	tb.mu.Lock()
	defer tb.mu.Unlock()
	now := time.Now()
	tb.leftAt, tb.ready = now, nil
	tb.bequeathLocked(now)
	for _, t := range tb.byID {
		t.end.Leave()
		tb.releaseLocked(t)
		tb.stepLocked(t, now)
	}
	tb.retireLocked()
}

func (tb *Table) abandonAll() {
	tb.mu.Lock()
	defer tb.mu.Unlock()
	for _, t := range tb.all {
		t.end.Abandon(wire.StreamNoSuchPeer)
		tb.stepLocked(t, time.Now())
	}
}
