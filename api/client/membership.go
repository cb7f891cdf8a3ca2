package client

import (
	"slices"
	"time"

	"github.com/lanyard-relay/lanyard/api/wire"
	"github.com/lanyard-relay/lanyard/internal/stream"
)

// A membership is the client under one id, and so holds its streams. With the extensions it outlives its links.
// The client's lock guards it.
type membership struct {
	client     *Client
	welcome    wire.Welcome
	extensions *wire.Extensions // nil with a plain server

	streams map[streamKey]*Conn
	turns   []*Conn     // those that may have something to send
	lastID  uint32      // of the streams that we opened
	spent   []streamKey // peers' latest openings, so that a late copy of one opens nothing
	spare   int         // of spareWindow
	offline *time.Timer // runs between links
}

// streamKey tells streams apart. Peers count their end-to-end streams each for themselves, so those need the peer's id too.
type streamKey struct{ peerID, streamID uint32 }

func newMembership(c *Client) *membership {
	return &membership{client: c, streams: map[streamKey]*Conn{}, spare: spareWindow}
}

func (m *membership) extended() bool { return m.extensions != nil }

func (m *membership) resumedBy(a admission) bool {
	return m.extended() && a.extensions != nil && a.welcome.ClientID == m.welcome.ClientID && a.welcome.UDPToken == m.welcome.UDPToken
}

func (m *membership) attachLocked(a admission) {
	m.welcome, m.extensions = a.welcome, a.extensions
	m.stopWaitingLocked()
	for _, s := range m.streams {
		s.tunnel.Rouse(time.Now())
		s.scheduleLocked()
	}
}

// detachLocked keeps the streams and peers for as long as the peers keep the streams. Ends run no timers meanwhile.
func (m *membership) detachLocked() {
	if !m.extended() {
		m.endLocked(errRelayLost)
		return
	}
	var timer *time.Timer
	timer = time.AfterFunc(stream.Patience, func() {
		m.client.mu.Lock()
		defer m.client.mu.Unlock()
		if m.offline == timer {
			m.endLocked(errRelayLost)
			m.client.stopIfOverLocked()
		}
	})
	m.offline = timer
}

func (m *membership) stopWaitingLocked() {
	if m.offline != nil {
		m.offline.Stop()
		m.offline = nil
	}
}

// endLocked resets the streams, and forgets the peers.
func (m *membership) endLocked(cause error) {
	if m.client.ended != nil && m.unfinishedLocked() && m.client.untidy == nil {
		m.client.untidy = cause
	}
	m.stopWaitingLocked()
	m.dropStreamsLocked(cause)
	clear(m.client.peers)
	m.client.changed.Broadcast()
}

func (m *membership) dropStreamsLocked(cause error) {
	for _, s := range m.streams {
		s.dropLocked(cause)
	}
	m.turns = nil
	m.wakeWriterLocked()
}

// leaveLocked lets the streams finish what has been written, after which the link sends a Leave.
func (m *membership) leaveLocked() {
	for _, s := range m.streams {
		if s.failLocked(m.client.ended); m.extended() {
			s.scheduleLocked()
		}
	}
	m.wakeWriterLocked()
}

// unfinishedLocked reports whether a Leave would cut streams short. A plain server finishes them for the client.
func (m *membership) unfinishedLocked() bool { return m.extended() && len(m.streams) > 0 }

func (m *membership) wakeWriterLocked() {
	if l := m.client.link; l != nil {
		l.outbox.filled.Signal()
	}
}

// appendTurnsLocked gives each stream that has something to send a frame in turn, until the batch is full.
func (m *membership) appendTurnsLocked(batch []byte) []byte {
	for len(batch) < batchBytes && len(m.turns) > 0 {
		s := m.turns[0]
		m.turns[0], m.turns = nil, m.turns[1:]
		switch s.scheduled = false; {
		case s.forgotten:
		case m.extended():
			batch = s.appendSegmentLocked(batch)
		default:
			batch = s.appendFramesLocked(batch)
		}
	}
	return batch
}

func (m *membership) peerJoinedLocked(news wire.PeerJoined) {
	if c := m.client; c.ended == nil {
		c.peers[news.ClientID] = Peer{ID: news.ClientID, Address: news.Address.IP(), Name: news.Name}
		c.changed.Broadcast()
	}
}

// peersLeftLocked does not end the peers' streams, whose last bytes may be under way.
func (m *membership) peersLeftLocked(left func(id uint32) bool) {
	for id := range m.client.peers {
		if left(id) {
			delete(m.client.peers, id)
		}
	}
	m.client.changed.Broadcast()
	for _, s := range m.streams {
		if t := s.tunnel; t != nil && t.name.PeerID != 0 && left(t.name.PeerID) {
			t.Orphan(time.Now())
			s.scheduleLocked()
		}
	}
}

func (m *membership) handleLocked(message wire.Message) {
	switch news := message.(type) {
	case wire.PeerJoined:
		m.peerJoinedLocked(news)
	case wire.PeerLeft:
		m.peersLeftLocked(func(id uint32) bool { return id == news.ClientID })
	case wire.Roster:
		slices.Sort(news.ClientIDs)
		m.peersLeftLocked(func(id uint32) bool {
			_, present := slices.BinarySearch(news.ClientIDs, id)
			return !present
		})
	case wire.Segment:
		if m.extended() {
			m.onSegmentLocked(news)
		}
	default:
		if !m.extended() {
			m.onStreamFrameLocked(message)
		}
	}
}
