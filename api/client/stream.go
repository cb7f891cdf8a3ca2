package client

import (
	"bytes"
	"fmt"
	"net"
	"net/netip"
	"syscall"
	"time"

	"github.com/lanyard-relay/lanyard/api/wire"
)

// This file is the side of a Conn that faces the relay. conn.go has the side that faces the program.

const (
	// sendBuffer lets a writer prepare the next batch while one is being sent. The kernel holds the rest.
	sendBuffer = 2 * batchBytes
	// receiveBuffer lets a reader fall a level's download behind before other streams feel it.
	receiveBuffer = 1 << 20
	// stallTimeout is how long a full stream may hold up the link: as long as a relay lets one hold up a sender.
	stallTimeout = 20 * time.Second
	// lingerTimeout is how long a closed stream waits for its peer to close too, before it gives its place under
	// the relay's limit to another. Linux waits as long.
	lingerTimeout = time.Minute
)

var (
	errReset     = syscall.ECONNRESET
	errRelayLost = fmt.Errorf("lost the relay: %w", errReset)
	errStalled   = fmt.Errorf("left unread for %v: %w", stallTimeout, errReset)
)

// protocolState is how far a stream has come on the wire.
type protocolState struct {
	accepted     bool // StreamAccept was sent or received
	peerFinished bool // StreamClose was received
	finished     bool // StreamClose was sent
	resetting    bool // StreamReject follows the bytes that are left to send
	forgotten    bool // the id is free, and no more frames pass either way
	scheduled    bool // the stream is in the outbox
	linger       *time.Timer
}

func (l *link) newStreamLocked(id uint32, port uint16, remote netip.AddrPort) *Conn {
	s := &Conn{
		link: l, id: id, mu: &l.client.mu,
		local: netip.AddrPortFrom(l.welcome.Address.IP(), port), remote: remote,
	}
	s.changed.L = s.mu
	l.streams[id] = s
	return s
}

func (s *Conn) onAcceptLocked() {
	s.accepted = true
	s.changed.Broadcast()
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
	// After a failure bytes may have been discarded, and what is left must not read as the whole.
	s.peerFinished = s.peerFinished || s.failed == nil
	s.changed.Broadcast()
	if s.finished {
		s.forgetLocked()
	}
}

func (s *Conn) onRejectLocked(reason wire.StreamReason) {
	if s.accepted {
		s.dropLocked(errReset)
	} else {
		s.dropLocked(refusal(reason))
	}
}

// takeTurnLocked appends the stream's next frames to batch, and asks for another turn if bytes are left.
func (s *Conn) takeTurnLocked(batch []byte) []byte {
	if s.forgotten {
		return batch
	}
	if s.out.Len() > 0 {
		batch = wire.AppendFrame(batch, wire.StreamData{StreamID: s.id, Data: s.out.Next(batchBytes)})
		s.changed.Broadcast()
	}
	if s.out.Len() > 0 {
		s.link.outbox.schedule(s)
		return batch
	}
	if s.writeClosed && !s.finished {
		batch = wire.AppendFrame(batch, wire.StreamClose{StreamID: s.id})
		s.finished = true
	}
	switch {
	case s.finished && s.peerFinished:
		s.forgetLocked()
	case s.resetting:
		batch = wire.AppendFrame(batch, wire.StreamReject{StreamID: s.id, Reason: wire.StreamRefused})
		s.forgetLocked()
	}
	return batch
}

// finishLocked has a StreamClose follow what has been written, unless the stream has failed: a Write may then
// have been cut short.
func (s *Conn) finishLocked() {
	if s.failed == nil && !s.writeClosed {
		s.writeClosed = true
		s.link.outbox.schedule(s)
	}
	s.changed.Broadcast()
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

// failLocked ends the stream for the program. What it has written is still sent.
func (s *Conn) failLocked(cause error) {
	if s.failed == nil {
		s.failed = cause
		s.changed.Broadcast()
	}
}

// resetLocked ends the stream from our side, and tells the peer.
func (s *Conn) resetLocked(cause error) {
	s.failLocked(cause)
	s.resetting = true
	s.link.outbox.schedule(s)
}

// dropLocked ends a stream that is already gone at the relay.
func (s *Conn) dropLocked(cause error) {
	s.failLocked(cause)
	s.forgetLocked()
}

func (s *Conn) forgetLocked() {
	s.forgotten, s.out = true, bytes.Buffer{}
	delete(s.link.streams, s.id)
	if s.id < wire.FirstDeliveredStream {
		s.link.client.tcp.release(s.local.Port())
	}
	if s.linger != nil {
		s.linger.Stop()
	}
}
