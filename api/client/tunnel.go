package client

import (
	"net/netip"
	"slices"
	"time"

	"github.com/lanyard-relay/lanyard/api/wire"
	"github.com/lanyard-relay/lanyard/internal/stream"
)

// This file carries streams from end to end, so that they outlive any relay.

const (
	// window is what each stream starts with. All of them together may grow by spareWindow.
	window, spareWindow = 1 << 20, 32 << 20
	// readAhead is what is taken out of the window before the program reads it.
	readAhead = 64 << 10
	// mostSpent is the openings that are remembered.
	mostSpent = 256
)

type tunnel struct {
	*stream.End
	name  wire.StreamName
	timer *time.Timer // gives the stream a turn at its End's deadline
}

func (s *Conn) startTunnelLocked(name wire.StreamName) {
	s.tunnel = &tunnel{End: stream.NewEnd(window, &s.member.spare, time.Now()), name: name, timer: time.AfterFunc(stream.Patience, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.scheduleLocked()
	})}
	s.scheduleLocked()
}

// fullLocked does not count streams that are over, for their peer may already see them as gone.
// As many again of those may be waiting to be forgotten.
func (m *membership) fullLocked() bool {
	limit := uint64(m.extensions.MaxStreams)
	if uint64(len(m.streams)) < limit {
		return false
	}
	var live uint64
	for _, s := range m.streams {
		if !s.tunnel.Over() && !s.closed {
			live++
		}
	}
	return live >= limit || uint64(len(m.streams)) >= 2*limit
}

func (m *membership) onSegmentLocked(segment wire.Segment) {
	key := streamKey{streamID: segment.StreamID}
	if segment.Delivered() {
		key.peerID = segment.PeerID
	}
	s := m.streams[key]
	switch opens := segment.Delivered() && segment.Opens(); {
	case s != nil && s.tunnel.isWith(segment.StreamName):
		s.tunnel.name.PeerID = segment.PeerID
	case opens && !slices.Contains(m.spent, key):
		if s = m.acceptLocked(key, segment); s == nil {
			return
		}
	default:
		if opens || segment.WantsAnswer() {
			m.client.link.outbox.answer(segment.Gone())
		}
		return
	}
	s.tunnel.Receive(segment, time.Now())
	s.pullLocked()
	s.scheduleLocked()
}

// isWith keeps other members out of a stream, and whoever has its peer's address next.
func (t *tunnel) isWith(name wire.StreamName) bool {
	return name.Peer == t.name.Peer && (name.PeerID == t.name.PeerID || t.name.PeerID == 0)
}

// acceptLocked answers an opening, and returns its stream unless it has refused it.
func (m *membership) acceptLocked(key streamKey, opening wire.Segment) *Conn {
	listener := m.client.listenerLocked(opening.LocalPort)
	if listener == nil || m.fullLocked() {
		reason := wire.StreamLimit
		if listener == nil {
			reason = wire.StreamRefused
		}
		m.client.link.outbox.answer(opening.Refusal(reason))
		return nil
	}
	m.spent = append(m.spent[max(len(m.spent)+1-mostSpent, 0):], key)
	s := m.newStreamLocked(key, opening.LocalPort, netip.AddrPortFrom(opening.Peer.IP(), opening.PeerPort))
	s.startTunnelLocked(opening.StreamName)
	s.tunnel.Accept()
	listener.takeLocked(s)
	return s
}

// pullLocked brings the Conn up to date with its End, and reports whether that has freed any of the window.
func (s *Conn) pullLocked() (freed bool) {
	t := s.tunnel
	all := s.closed || s.failed != nil || t.ReceivedAll()
	for data := t.Peek(); len(data) > 0 && (all || s.in.Len() < readAhead); data = t.Peek() {
		if !s.closed {
			s.in.Write(data)
		}
		t.Consume(len(data))
		s.changed.Broadcast()
		freed = true
	}
	if t.Accepted() && !s.accepted {
		s.onAcceptLocked()
	}
	if t.Finished() {
		s.onPeerFinishedLocked()
	}
	if reason, cut := t.Cut(); cut {
		s.failLocked(s.rejection(reason))
	}
	return freed
}

// pushLocked brings the End up to date with its Conn.
func (s *Conn) pushLocked() {
	t := s.tunnel
	last := s.writeClosed || s.failed != nil
	if s.out.Len() > 0 && (last || t.Unsent() == 0) {
		t.Write(s.out.Next(s.out.Len()))
		s.changed.Broadcast()
	}
	if s.writeClosed {
		t.Close()
	}
	if s.pullLocked(); s.resetting {
		t.Reset(wire.StreamRefused)
	} else if s.closed || s.failed != nil {
		t.Leave()
	}
}

// appendSegmentLocked appends the stream's next segment to batch. A stream that has none waits, or is forgotten.
func (s *Conn) appendSegmentLocked(batch []byte) []byte {
	t, now := s.tunnel, time.Now()
	s.pushLocked()
	if segment, ok := t.Poll(now); ok {
		segment.StreamName = t.name
		s.scheduleLocked()
		return wire.AppendFrame(batch, segment)
	}
	done := s.closed || s.failed != nil || s.peerFinished && s.writeClosed
	// Our leaving resets a stream too, so there is no need to wait for a peer to hear of that.
	needless := s.member.client.ended != nil && !s.writeClosed && t.Unacknowledged() == 0
	if done && t.Settled() || needless {
		s.forgetLocked()
	} else if deadline := t.Deadline(); !deadline.IsZero() {
		t.timer.Reset(deadline.Sub(now))
	}
	return batch
}
