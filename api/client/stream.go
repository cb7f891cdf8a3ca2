package client

import (
	"bytes"
	"fmt"
	"net/netip"
	"syscall"

	"github.com/lanyard-relay/lanyard/api/wire"
)

// This file is the side of a Conn that faces the network, and conn.go the side that faces the program. Between them
// are the Conn's two buffers. The bytes travel in frames (plain.go) or, with the extensions, in segments (tunnel.go).

// sendBuffer lets a writer prepare the next batch while one is being sent.
const sendBuffer = 2 * batchBytes

var (
	errReset     = syscall.ECONNRESET
	errRelayLost = fmt.Errorf("lost the relay: %w", errReset)
)

// protocolState is how far a stream has come on the wire.
type protocolState struct {
	accepted     bool // by either side
	peerFinished bool // the peer has closed, and all its bytes are in the Conn
	resetting    bool // a reset follows the bytes that are left to send
	forgotten    bool // nothing more passes either way
	scheduled    bool // the stream is waiting for its turn
	plainState
	tunnel *tunnel // nil with a plain server
}

func (m *membership) newStreamLocked(key streamKey, port uint16, remote netip.AddrPort) *Conn {
	s := &Conn{
		member: m, key: key, mu: &m.client.mu,
		local: netip.AddrPortFrom(m.welcome.Address.IP(), port), remote: remote,
	}
	s.changed.L = s.mu
	m.streams[key] = s
	return s
}

// scheduleLocked gives the stream a turn, unless it is waiting for one.
func (s *Conn) scheduleLocked() {
	if !s.scheduled && !s.forgotten {
		s.scheduled, s.member.turns = true, append(s.member.turns, s)
		s.member.wakeWriterLocked()
	}
}

func (s *Conn) onAcceptLocked() {
	s.accepted = true
	s.changed.Broadcast()
}

func (s *Conn) onPeerFinishedLocked() {
	// After a failure bytes may have been discarded, and what is left must not read as the whole.
	s.peerFinished = s.peerFinished || s.failed == nil
	s.changed.Broadcast()
}

func (s *Conn) rejection(reason wire.StreamReason) error {
	if s.accepted {
		return errReset
	}
	return refusal(reason)
}

// finishLocked has a close follow what has been written, unless the stream has failed: a Write may then
// have been cut short.
func (s *Conn) finishLocked() {
	s.writeClosed = s.writeClosed || s.failed == nil
	s.scheduleLocked()
	s.changed.Broadcast()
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
	s.scheduleLocked()
}

// dropLocked ends a stream without a word.
func (s *Conn) dropLocked(cause error) {
	s.failLocked(cause)
	s.forgetLocked()
}

func (s *Conn) forgetLocked() {
	if s.tunnel != nil {
		s.pullLocked()
		s.tunnel.timer.Stop()
		s.tunnel.Release()
	} else if s.linger != nil {
		s.linger.Stop()
	}
	s.forgotten, s.out = true, bytes.Buffer{}
	delete(s.member.streams, s.key)
	if s.key.streamID < wire.FirstDeliveredStream {
		s.member.client.tcp.release(s.local.Port())
	}
}
