package session

import (
	"time"

	"github.com/lanyard-relay/lanyard/api/wire"
)

const (
	// heartbeatEvery lets a client with the extensions take a few seconds of silence for a lost relay.
	heartbeatEvery = time.Second
	// moveWait is how long a client that is moving keeps its connection: until it has another, or after that,
	// for the datagrams that are still under way in both directions.
	moveWait = 5 * time.Second
)

func (s *Session) beat() {
	if s.extended() && !s.moved.Load() {
		s.Send(wire.Heartbeat{})
	}
}

// Moved winds the session down. A client that is still relying on it, having given up the attempt that
// succeeded, is told to try again.
func (s *Session) Moved() {
	s.moved.Store(true)
	s.Send(wire.Move{})
	time.AfterFunc(moveWait, func() { s.end(errMoved) })
}

// AskToMove reports whether the client has the extensions, and had not been asked before.
func (s *Session) AskToMove() bool {
	first := s.extended() && s.toldToMove.CompareAndSwap(nil, new(time.Now()))
	if first {
		s.Send(wire.Move{})
	}
	return first
}

// Dismiss takes the next step in sending the client to another relay, and reports whether there was one. The client is
// asked to move, if it can be. Failing that, the session is ended once that cuts no stream.
func (s *Session) Dismiss() bool {
	if s.ctx.Err() != nil || s.moved.Load() {
		return false
	}
	if s.AskToMove() {
		return true
	}
	if s.extended() && time.Since(*s.toldToMove.Load()) < moveWait || !s.streams.Idle() {
		return false
	}
	s.end(errDrained)
	return true
}
