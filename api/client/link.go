package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"github.com/lanyard-relay/lanyard/api/wire"
)

const (
	// pingInterval is what version 1 relays expect. They drop a client after 45 s of silence.
	pingInterval = 10 * time.Second
	// silenceTimeout is three unanswered pings.
	silenceTimeout = 3 * pingInterval
)

// A link is one connection to a relay, from its Welcome on. It runs three goroutines: one reads frames and acts
// on them (here), one writes frames (outbox.go), and one minds the UDP path (path.go).
type link struct {
	client *Client
	admission

	// Guarded by client.mu.
	outbox    outbox
	udp       net.Conn // set while datagrams travel over UDP
	streams   map[uint32]*Conn
	lastID    uint32 // of the streams that we opened
	pinger    *time.Timer
	pingNonce uint32
	pingedAt  time.Time
	lost      error // set once the link is of no more use
}

func newLink(c *Client, a admission) *link {
	l := &link{client: c, admission: a, streams: map[uint32]*Conn{}}
	l.outbox.filled.L = &c.mu
	l.pingLocked()
	l.pinger = time.AfterFunc(pingInterval, l.keepAlive)
	return l
}

// serve runs the link until it is lost or ctx ends, and returns the cause.
func (l *link) serve(ctx context.Context) error {
	var workers sync.WaitGroup
	defer workers.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(ctx, func() { l.fail(context.Cause(ctx)) })()

	workers.Go(l.writeFrames)
	if l.dialUDP != nil {
		workers.Go(func() { l.mindUDP(ctx) })
	}
	l.fail(l.readFrames())
	return l.lost
}

// fail ends the link and resets its streams. The first cause stands, and never changes.
func (l *link) fail(cause error) {
	defer l.conn.Close()
	l.client.mu.Lock()
	defer l.client.mu.Unlock()
	if l.lost == nil {
		l.lost = cause
		l.pinger.Stop()
		l.outbox.filled.Signal()
		for _, s := range l.streams {
			s.dropLocked(errRelayLost)
		}
	}
}

// leaveLocked lets the outbox drain and end in a Leave, at which the relay hangs up. Were we to hang up first,
// the next frame from the relay would draw a TCP reset, and that destroys whatever it has not yet read.
func (l *link) leaveLocked() {
	for _, s := range l.streams {
		s.failLocked(net.ErrClosed)
	}
	l.outbox.leaving = true
	l.outbox.filled.Signal()
}

// left reports whether a link that has been served ended with the relay hanging up on our Leave.
func (l *link) left() bool {
	return l.outbox.leaveSent && (errors.Is(l.lost, io.EOF) || errors.Is(l.lost, io.ErrUnexpectedEOF))
}

func (l *link) readFrames() error {
	for {
		// A connection that refuses a deadline is closed, and the read says better how.
		_ = l.conn.SetReadDeadline(time.Now().Add(silenceTimeout))
		kind, body, err := l.frames.Next(wire.MaxFrame)
		if err != nil {
			return fmt.Errorf("reading from the relay: %w", err)
		}
		l.client.mu.Lock()
		err = l.handleLocked(kind, body)
		l.client.mu.Unlock()
		if err != nil {
			return err
		}
	}
}

func (l *link) handleLocked(kind wire.Type, body []byte) error {
	c := l.client
	if kind == wire.TypeDatagram {
		return c.deliverLocked(body)
	}
	m, err := wire.Parse(kind, body)
	if err != nil {
		return fmt.Errorf("a frame from the relay: %w", err)
	}
	switch m := m.(type) {
	case wire.Reject:
		return m
	case wire.Ping:
		l.outbox.control(wire.Pong(m))
	case wire.Pong:
		if m.Nonce == l.pingNonce && c.ended == nil {
			c.state.RoundTrip = time.Since(l.pingedAt)
		}
	case wire.PeerJoined:
		if c.ended == nil {
			c.peers[m.ClientID] = Peer{ID: m.ClientID, Address: m.Address.IP(), Name: m.Name}
			c.changed.Broadcast()
		}
	case wire.PeerLeft:
		delete(c.peers, m.ClientID)
		c.changed.Broadcast()
	case wire.StreamOpen:
		l.incomingLocked(m)
	case wire.StreamAccept:
		l.withStreamLocked(m.StreamID, (*Conn).onAcceptLocked)
	case wire.StreamData:
		l.withStreamLocked(m.StreamID, func(s *Conn) { s.onDataLocked(m.Data) })
	case wire.StreamClose:
		l.withStreamLocked(m.StreamID, (*Conn).onCloseLocked)
	case wire.StreamReject:
		l.withStreamLocked(m.StreamID, func(s *Conn) { s.onRejectLocked(m.Reason) })
	}
	if len(l.outbox.frames) > maxControlBytes {
		return errors.New("the relay keeps asking, and does not read our answers")
	}
	return nil
}

// withStreamLocked ignores an unknown id, as frames may have been under way when we reset their stream.
func (l *link) withStreamLocked(id uint32, handle func(*Conn)) {
	if s := l.streams[id]; s != nil {
		handle(s)
	}
}

func (l *link) keepAlive() {
	l.client.mu.Lock()
	if l.lost == nil {
		l.pingLocked()
		l.pinger.Reset(pingInterval)
	}
	l.client.mu.Unlock()
	l.announcePath()
}

func (l *link) pingLocked() {
	l.pingNonce++
	l.pingedAt = time.Now()
	l.outbox.control(wire.Ping{Nonce: l.pingNonce})
}
