package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/lanyard-relay/lanyard/api/wire"
)

const (
	// pingInterval is what version 1 relays expect. They drop a client after 45 s of silence.
	pingInterval = 10 * time.Second
	// silenceTimeout is three unanswered pings.
	silenceTimeout = 3 * pingInterval
	// suspicionTimeout is two heartbeats missed, after which another relay is tried.
	suspicionTimeout = 2500 * time.Millisecond
	// retirement is how long a link that has been replaced still takes the datagrams that were under way.
	retirement = 2 * time.Second
)

var errRetired = errors.New("moved to another relay")

// A link is one connection to a relay, from its Welcome on. It runs three goroutines: one reads frames and acts
// on them (here), one writes frames (outbox.go), and one minds the UDP path (path.go).
type link struct {
	client *Client
	admission

	// Guarded by client.mu.
	outbox     outbox
	udp        *udpSocket // set while datagrams travel over UDP
	pinger     *time.Timer
	pingNonce  uint32
	watchdog   *time.Timer // ends a suspicion's wait or, once the link is replaced, its retirement
	heardAt    time.Time
	toldToMove bool
	lost       error // set once the link is of no more use
}

func newLink(c *Client, a admission) *link {
	l := &link{client: c, admission: a, pingNonce: firstPing, heardAt: time.Now()}
	l.outbox.filled.L = &c.mu
	l.pinger = time.AfterFunc(pingInterval, l.keepAlive)
	l.watchdog = time.AfterFunc(suspicionTimeout, func() { wake(&c.changed) })
	return l
}

// serve runs the link until it is lost or ctx ends.
func (l *link) serve(ctx context.Context) {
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
}

// ailingLocked reports whether the client should resume elsewhere, though the link is not lost.
func (l *link) ailingLocked() bool {
	return l.extensions != nil && !l.outbox.leaveSent && (l.toldToMove || time.Since(l.heardAt) >= suspicionTimeout)
}

func (l *link) retireLocked() {
	l.watchdog.Stop()
	l.watchdog = time.AfterFunc(retirement, func() { l.fail(errRetired) })
}

// fail ends the link. The first cause stands, and never changes.
func (l *link) fail(cause error) {
	defer l.conn.Close()
	c := l.client
	c.mu.Lock()
	defer c.mu.Unlock()
	if l.lost != nil {
		return
	}
	l.lost = cause
	l.pinger.Stop()
	l.watchdog.Stop()
	l.outbox.filled.Signal()
	if c.link == l {
		c.detachLocked()
	}
}

// left reports whether the link ended with the relay hanging up on our Leave. Were we to hang up first, the next
// frame from the relay would draw a TCP reset, and that destroys whatever it has not yet read.
func (l *link) left() bool {
	return l.outbox.leaveSent && (errors.Is(l.lost, io.EOF) || errors.Is(l.lost, io.ErrUnexpectedEOF))
}

func (l *link) readFrames() (err error) {
	for kind, body := l.second.Type, l.second.Body; ; {
		l.client.mu.Lock()
		err = l.handleLocked(kind, body)
		l.client.mu.Unlock()
		if err != nil {
			return err
		}
		// A connection that refuses a deadline is closed, and the read says better how.
		_ = l.conn.SetReadDeadline(time.Now().Add(silenceTimeout))
		if kind, body, err = l.frames.Next(wire.MaxFrame); err != nil {
			return fmt.Errorf("reading from the relay: %w", err)
		}
	}
}

func (l *link) handleLocked(kind wire.Type, body []byte) error {
	c := l.client
	if c.link == l && l.extensions != nil {
		l.heardAt = time.Now()
		l.watchdog.Reset(suspicionTimeout)
	}
	if kind == wire.TypeDatagram {
		return c.deliverLocked(body)
	} else if c.link != l {
		return nil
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
	case wire.Move:
		l.toldToMove = true
		c.changed.Broadcast()
	default:
		c.member.handleLocked(m)
	}
	if len(l.outbox.frames) > maxControlBytes {
		return errors.New("the relay keeps asking, and does not read our answers")
	}
	return nil
}

func (l *link) keepAlive() {
	l.client.mu.Lock()
	current := l.client.link == l
	if current {
		l.pingNonce++
		l.pingedAt = time.Now()
		l.outbox.control(wire.Ping{Nonce: l.pingNonce})
		l.pinger.Reset(pingInterval)
	}
	l.client.mu.Unlock()
	if current {
		l.announcePath()
	}
}
