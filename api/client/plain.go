package client

import (
	"fmt"
	"net"
	"net/netip"
	"time"

	"github.com/lanyard-relay/lanyard/api/wire"
)

// This file carries streams in version 1's frames, for a server that lacks the extensions.

const (
	// receiveBuffer lets a reader fall a level's download behind before other streams feel it.
	receiveBuffer = 1 << 20
	// stallTimeout is how long a full stream may hold up the link: as long as a relay lets one hold up a sender.
	stallTimeout = 20 * time.Second
	// lingerTimeout is how long a closed stream waits for its peer to close too, before it gives its place under
	// the relay's limit to another. Linux waits as long.
	lingerTimeout = time.Minute
)

var errStalled = fmt.Errorf("left unread for %v: %w", stallTimeout, errReset)

type plainState struct {
	finished bool // StreamClose was sent
	linger   *time.Timer
}

func (m *membership) onStreamFrameLocked(message wire.Message) {
	switch f := message.(type) {
	case wire.StreamOpen:
		m.onOpenLocked(f)
	case wire.StreamAccept:
		m.withStreamLocked(f.StreamID, (*Conn).onAcceptLocked)
	case wire.StreamData:
		m.withStreamLocked(f.StreamID, func(s *Conn) { s.onDataLocked(f.Data) })
	case wire.StreamClose:
		m.withStreamLocked(f.StreamID, (*Conn).onCloseLocked)
	case wire.StreamReject:
		m.withStreamLocked(f.StreamID, func(s *Conn) { s.dropLocked(s.rejection(f.Reason)) })
	}
}

// withStreamLocked ignores an unknown id, as frames may have been under way when we reset their stream.
func (m *membership) withStreamLocked(id uint32, handle func(*Conn)) {
	if s := m.streams[streamKey{streamID: id}]; s != nil {
		handle(s)
	}
}

func (m *membership) onOpenLocked(open wire.StreamOpen) {
	outbox, listener := &m.client.link.outbox, m.client.listenerLocked(open.LocalPort)
	if listener == nil || open.StreamID < wire.FirstDeliveredStream {
		outbox.control(wire.StreamReject{StreamID: open.StreamID, Reason: wire.StreamRefused})
		return
	}
	// A relay reuses an id only when it is done with the stream that had it.
	m.withStreamLocked(open.StreamID, func(old *Conn) { old.dropLocked(errReset) })
	outbox.control(wire.StreamAccept{StreamID: open.StreamID})
	listener.takeLocked(m.newStreamLocked(streamKey{streamID: open.StreamID}, open.LocalPort, netip.AddrPortFrom(open.Peer.IP(), open.PeerPort)))
}

func (s *Conn) onDataLocked(data []byte) {
	s.awaitRoomLocked()
	switch {
	case s.failed != nil || s.peerFinished:
	case s.closed:
		s.resetLocked(net.ErrClosed)
	default:
		s.in.Write(data)
		s.changed.Broadcast()
	}
}

// awaitRoomLocked holds up the link's reader while the stream is full. Version 1 has no window, so that is the
// only way to slow a sender.
func (s *Conn) awaitRoomLocked() {
	for s.in.Len() >= receiveBuffer && s.failed == nil {
		var stall deadline
		stall.set(time.Now().Add(stallTimeout), &s.changed)
		for unread := s.in.Len(); s.in.Len() == unread && s.failed == nil; s.changed.Wait() {
			if stall.passed() {
				s.resetLocked(errStalled)
				return
			}
		}
		stall.clear()
	}
}

func (s *Conn) onCloseLocked() {
	if s.onPeerFinishedLocked(); s.finished {
		s.forgetLocked()
	}
}

// appendFramesLocked appends the stream's next frames to batch, and asks for another turn if bytes are left.
func (s *Conn) appendFramesLocked(batch []byte) []byte {
	id := s.key.streamID
	if s.out.Len() > 0 {
		batch = wire.AppendFrame(batch, wire.StreamData{StreamID: id, Data: s.out.Next(batchBytes)})
		s.changed.Broadcast()
	}
	if s.out.Len() > 0 {
		s.scheduleLocked()
		return batch
	}
	if s.writeClosed && !s.finished {
		batch = wire.AppendFrame(batch, wire.StreamClose{StreamID: id})
		s.finished = true
	}
	switch {
	case s.finished && s.peerFinished:
		s.forgetLocked()
	case s.resetting:
		batch = wire.AppendFrame(batch, wire.StreamReject{StreamID: id, Reason: wire.StreamRefused})
		s.forgetLocked()
	}
	return batch
}

func (s *Conn) lingerLocked() {
	if s.forgotten || s.peerFinished {
		return
	}
	s.linger = time.AfterFunc(lingerTimeout, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.resetLocked(net.ErrClosed)
	})
}
