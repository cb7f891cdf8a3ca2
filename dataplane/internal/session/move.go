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

// Dismiss takes the next step in sending the client to another relay, and reports whether there was one. A client with
// the extensions is asked to move first. The session is ended only if that cuts no stream.
func (s *Session) Dismiss() bool {
	switch {
	case s.ctx.Err() != nil || s.moved.Load():
		return false
	case s.extended() && s.toldToMove.IsZero():
		s.toldToMove = time.Now()
		s.Send(wire.Move{})
	case time.Since(s.toldToMove) < moveWait || !s.streams.Idle():
		return false
	default:
		s.end(errDrained)
	}
	return true
}
