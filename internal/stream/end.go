// Package stream carries a byte stream exactly, or not at all, over a channel that loses messages.
//
// An End is a state machine with no I/O, goroutine or clock of its own. Its owner feeds it writes, segments
// and the time, sends whatever Poll returns, and polls again by Deadline. The receiver keeps only bytes that
// arrive in order and reports any gap, upon which the sender goes back to it. A sender that hears nothing
// asks instead of resending, so a slow channel is never made slower. It sends no further ahead than its peer's window
// and the way itself allow (flight.go).
package stream

import (
	"time"

	"github.com/lanyard-relay/lanyard/api/wire"
)

const (
	// firstAsk is far above a round trip between relays. It doubles up to lastAsk while nothing moves.
	firstAsk = 200 * time.Millisecond
	lastAsk  = time.Second
	// idleAsk finds out, on a stream with nothing to send, that the other end has given up.
	idleAsk = 5 * time.Second
	// Patience is the silence that a stream survives: the 30 s in which a client may resume, after the idleAsk
	// and the few seconds to notice that may come before them.
	Patience = 40 * time.Second
	// openPatience replaces it until the other end has answered at all: that may have no owner any more.
	openPatience = 5 * time.Second
	// orphanPatience replaces it once the other end's owner is known to have gone.
	orphanPatience = 2 * time.Second
)

// End is one end of a stream. It is not safe for concurrent use.
type End struct {
	window, grown uint64
	spare         *int // what the windows of the owner's streams may still grow by

	state, peerSeen wire.EndState // ours, and how much of it the peer has seen
	peer            wire.EndState
	reason          wire.StreamReason // ours, with Reset
	peerReason      wire.StreamReason

	// Sending. out.start is what the peer has acknowledged.
	out       buffer
	next      uint64 // the offset to send from
	limit     uint64 // the peer's window
	flight    flight
	unheard   bool // bytes were written that the peer will never read
	rewoundTo uint64
	rewoundAt time.Time

	// Receiving. in.start is what the owner has read.
	in         buffer
	peerLength uint64
	advertised uint64 // the Limit that was last sent
	growAt     uint64 // the offset from which the peer knows of the present window
	gap        bool
	roused     bool // the next segment asks for an answer, and for whatever is unacknowledged

	dirty      bool // the peer should get a segment, even one with no data
	orphan     bool
	waiting    bool      // for the peer to acknowledge something
	heardAt    time.Time // zero while the peer has no reason to speak
	progressAt time.Time
	askAt      time.Time
	askAfter   time.Duration
}

// NewEnd returns an end that lets its peer send window bytes beyond what has been read. While that is what holds the
// stream back, the window grows out of spare.
func NewEnd(window int, spare *int, now time.Time) *End {
	return &End{
		window: uint64(window), spare: spare, flight: newFlight(now),
		state: wire.EndOpened, peerReason: wire.StreamNoSuchPeer, dirty: true, heardAt: now, progressAt: now,
	}
}

// Release gives back what the window has grown by. It is the last call.
func (e *End) Release() { *e.spare, e.grown = *e.spare+int(e.grown), 0 }

func (e *End) set(bits wire.EndState) {
	e.dirty = e.dirty || e.state|bits != e.state
	e.state |= bits
}

// Accept tells the peer that the stream has found a listener.
func (e *End) Accept() { e.set(wire.EndAccepted) }

// Write queues a copy of p, however much is queued already. The owner bounds that with Unacknowledged.
func (e *End) Write(p []byte) {
	switch {
	case e.state.Has(wire.EndClosed | wire.EndReset):
	case e.peerDeaf():
		e.unheard = e.unheard || len(p) > 0
	default:
		e.out.write(p)
	}
}

// Close ends the sending direction after what has been written.
func (e *End) Close() {
	if !e.state.Has(wire.EndReset) {
		e.set(wire.EndClosed)
	}
}

// Reset cuts the stream after what has been written.
func (e *End) Reset(reason wire.StreamReason) {
	if !e.state.Has(wire.EndReset) {
		e.reason = reason
	}
	e.set(wire.EndReset)
	e.in.discard(e.in.end)
}

// Leave says that the owner is gone. As in TCP, that is a reset unless it had closed and read everything.
func (e *End) Leave() {
	if e.state.Has(wire.EndClosed) && e.in.len() == 0 {
		e.set(wire.EndLeft)
	} else {
		e.Reset(wire.StreamNoSuchPeer)
	}
}

// Abandon cuts the stream at once, dropping what the peer has not yet taken.
func (e *End) Abandon(reason wire.StreamReason) {
	e.set(wire.EndGone)
	e.losePeer(reason)
}

// Orphan says that the peer's owner is gone. The peer may still have bytes to deliver, but must keep answering.
func (e *End) Orphan(now time.Time) {
	if e.peer == 0 {
		e.Abandon(wire.StreamNoSuchPeer)
		return
	}
	e.orphan, e.heardAt, e.askAt = true, now, now
}

// Rouse says that the way to the peer has changed, so that all that was under way may be lost. It makes up
// for that in one round trip, and forgives the silence so far.
func (e *End) Rouse(now time.Time) {
	e.roused, e.waiting, e.heardAt, e.rewoundAt = !e.quiet(), false, now, time.Time{}
	e.flight = newFlight(now)
}

func (e *End) losePeer(reason wire.StreamReason) {
	if !e.peer.Has(wire.EndReset) {
		e.peerReason = reason
	}
	if !e.ReceivedAll() {
		e.peer, e.peerLength = e.peer&^wire.EndClosed|wire.EndReset, e.in.end
	}
	e.peer |= wire.EndGone
	e.stopSending()
}

func (e *End) stopSending() {
	e.unheard = e.unheard || e.out.len() > 0
	e.out.discard(e.out.end)
	e.next = e.out.end
}

func (e *End) peerDeaf() bool { return e.peer.Has(wire.EndReset | wire.EndLeft | wire.EndGone) }

// ReceivedAll reports whether no more bytes will come.
func (e *End) ReceivedAll() bool {
	return e.peer.Has(wire.EndClosed|wire.EndReset) && e.in.end == e.peerLength
}

// Receive takes a segment from the peer.
func (e *End) Receive(s wire.Segment, now time.Time) {
	e.dirty = e.dirty || s.WantsAnswer()
	switch {
	case e.peer.Has(wire.EndGone):
		return
	case s.State.Has(wire.EndGone):
		e.losePeer(wire.StreamNoSuchPeer)
		return
	case s.Ack > e.out.end || s.Offset > s.Length || uint64(len(s.Data)) > s.Length-s.Offset:
		e.Abandon(wire.StreamNoSuchPeer) // it is not the end that this stream began with
		return
	}
	e.heardAt = now
	if s.State.Has(wire.EndReset) {
		e.peerReason = s.Reason
	}
	e.dirty = e.dirty || e.peer|s.State != e.peer
	e.peer |= s.State
	e.peerLength = max(e.peerLength, s.Length)
	e.receiveAck(s, now)
	if !e.state.Has(wire.EndReset | wire.EndLeft) {
		e.receiveData(s)
	}
}

func (e *End) receiveAck(s wire.Segment, now time.Time) {
	if s.Ack > e.out.start || e.peerSeen|s.Seen != e.peerSeen {
		e.waiting = false // so that Poll starts the wait afresh
	}
	if s.Ack > e.out.start {
		e.out.discard(s.Ack)
		e.flight.acknowledged(s.Ack, now)
		e.next, e.progressAt = max(e.next, s.Ack), now
	}
	e.peerSeen |= s.Seen
	e.limit = max(e.limit, s.Limit)
	// Each segment that was already under way reports the same gap again.
	if s.Gap && s.Ack == e.out.start && (s.Ack != e.rewoundTo || now.Sub(e.rewoundAt) >= firstAsk) {
		e.next, e.rewoundTo, e.rewoundAt = s.Ack, s.Ack, now
		e.flight.lost()
	}
	if e.peerDeaf() {
		e.stopSending()
	}
}

func (e *End) receiveData(s wire.Segment) {
	end := min(s.Offset+uint64(len(s.Data)), e.in.start+e.window)
	switch {
	case s.Offset > e.in.end:
		e.dirty, e.gap = e.dirty || !e.gap, true
	case end > e.in.end:
		if s.Blocked && end > e.growAt && uint64(e.in.len()) <= e.window/2 {
			e.grow()
		}
		e.in.write(s.Data[e.in.end-s.Offset : end-s.Offset])
		e.gap = false
	}
}

func (e *End) grow() {
	more := min(e.window, mostFlight-min(e.window, mostFlight), uint64(*e.spare))
	e.window, e.grown, e.growAt, *e.spare = e.window+more, e.grown+more, e.advertised, *e.spare-int(more)
}

// Peek returns the next bytes for the owner. They are valid until Consume.
func (e *End) Peek() []byte { return e.in.slice(e.in.start, e.in.end) }

// Consume marks n of the bytes from Peek as read.
func (e *End) Consume(n int) {
	e.in.discard(e.in.start + uint64(n))
	e.dirty = e.dirty || !e.ReceivedAll() && e.in.start+e.window-e.advertised >= e.window/4
}

// Accepted reports whether the peer has accepted the stream.
func (e *End) Accepted() bool { return e.peer.Has(wire.EndAccepted) }

// Finished reports whether the peer has closed, and all that it wrote has been read.
func (e *End) Finished() bool { return e.peer.Has(wire.EndClosed) && e.in.start == e.peerLength }

// Cut reports whether the stream was reset, and all that arrived before has been read.
func (e *End) Cut() (_ wire.StreamReason, cut bool) {
	return e.peerReason, (e.peer.Has(wire.EndReset) || e.unheard) && e.in.start == e.peerLength
}

// Over reports whether neither side will write any more, though bytes may remain to be read.
func (e *End) Over() bool {
	return (e.state | e.peer).Has(wire.EndReset) || (e.state & e.peer).Has(wire.EndClosed)
}

// Unacknowledged is the number of written bytes that the end still holds.
func (e *End) Unacknowledged() int { return e.out.len() }

// Unsent is the number of written bytes that wait for Poll, or for room to send them.
func (e *End) Unsent() int { return int(e.out.end - e.next) }

// ProgressAt is when the peer last took bytes.
func (e *End) ProgressAt() time.Time { return e.progressAt }

// Settled reports whether the peer has all that it will take from this end.
func (e *End) Settled() bool { return e.peerDeaf() || e.out.len() == 0 && e.peerSeen == e.state }

// quiet reports whether the end needs nothing more from its peer.
func (e *End) quiet() bool {
	return e.Settled() && (e.state.Has(wire.EndReset|wire.EndLeft) || e.ReceivedAll())
}

// Poll returns the next segment to send, if any. Its data is valid until the next call of another method.
func (e *End) Poll(now time.Time) (wire.Segment, bool) {
	ask := e.runTimers(now) || e.roused
	var data []byte
	if e.next-e.out.start < e.flight.limit {
		data = e.out.slice(e.next, e.limit)
	}
	if !ask && !e.dirty && len(data) == 0 {
		return wire.Segment{}, false
	}
	s := wire.Segment{
		State: e.state, Seen: e.peer, Reason: e.reason, Ask: ask, Gap: e.gap || e.roused,
		Length: e.out.end, Ack: e.in.end, Limit: e.in.start + e.window, Offset: e.next, Data: data,
	}
	e.next, e.advertised, e.dirty = e.next+uint64(len(data)), s.Limit, false
	if e.roused = false; len(data) > 0 {
		s.Blocked = e.next == e.limit
		e.flight.sent(e.out.start, e.next, now)
	}
	return s, true
}

// runTimers gives up on a silent peer, and reports whether it is time to ask for an answer.
func (e *End) runTimers(now time.Time) (ask bool) {
	if e.quiet() {
		e.waiting, e.heardAt = false, time.Time{}
		return false
	}
	if e.heardAt.IsZero() {
		e.heardAt = now
	}
	if !now.Before(e.giveUpAt()) {
		e.Abandon(wire.StreamNoSuchPeer)
		return false
	}
	if waiting := e.orphan || !e.Settled(); waiting && !e.waiting {
		e.waiting, e.askAfter, e.askAt = true, firstAsk, now.Add(firstAsk)
	} else if !waiting {
		e.waiting, e.askAfter = false, lastAsk
		if idle := e.heardAt.Add(idleAsk); idle.After(e.askAt) {
			e.askAt = idle
		}
	}
	if now.Before(e.askAt) {
		return false
	}
	if !e.orphan {
		e.askAfter = min(2*e.askAfter, lastAsk)
	}
	e.askAt = now.Add(e.askAfter)
	return true
}

func (e *End) giveUpAt() time.Time {
	switch {
	case e.orphan:
		return e.heardAt.Add(orphanPatience)
	case e.peer == 0:
		return e.heardAt.Add(openPatience)
	}
	return e.heardAt.Add(Patience)
}

// Deadline is when to poll again if nothing else happens. It is zero if there is no need.
func (e *End) Deadline() time.Time {
	if e.quiet() {
		return time.Time{}
	}
	return e.askAt
}
