package udp

import (
	"bytes"
	"time"

	"github.com/lanyard-relay/lanyard/dataplane/internal/drop"
)

const (
	// locateWait is how long an answer may take. No relay says no, so silence is the refusal.
	locateWait = time.Second
	// refusalMemory is how long after asking about a client the relay does not ask again.
	refusalMemory = 5 * time.Second
	// mostStrangers allows for all of a failed relay's flows arriving here at once.
	mostStrangers = 32 << 10
	// heldBytes bounds all waiting packets, and heldBytesEach is a burst of them from one client.
	heldBytes     = 32 << 20
	heldBytesEach = 2 << 20
	// heldOverhead is charged for each packet beyond its body.
	heldOverhead = 128
)

// stranger is a client with a good token whom the switch does not know.
type stranger struct {
	askedAt time.Time
	packets []packet
	held    int
}

func (e *Edge) holdLocked(p packet) {
	s, now := e.strangers[p.route.ClientID], time.Now()
	if s == nil && len(e.strangers) < mostStrangers {
		s = &stranger{askedAt: now}
		e.strangers[p.route.ClientID] = s
		e.lan.Locate(p.route.ClientID)
	}
	size := len(p.body) + heldOverhead
	if s == nil || now.Sub(s.askedAt) > locateWait || s.held+size > heldBytesEach || e.held+size > heldBytes {
		e.drops.Add(drop.UnknownClient, 1)
		return
	}
	p.whole = bytes.Clone(p.whole)
	p.body = p.whole[len(p.whole)-len(p.body):]
	s.packets, s.held, e.held = append(s.packets, p), s.held+size, e.held+size
}

// Located forwards the packets that were waiting for a client.
func (e *Edge) Located(clientID uint32) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.releaseLocked(clientID)
}

// releaseLocked forwards a client's waiting packets, and reports whether none is left.
func (e *Edge) releaseLocked(clientID uint32) bool {
	s := e.strangers[clientID]
	if s == nil {
		return true
	}
	for ; len(s.packets) > 0; s.packets = s.packets[1:] {
		if !e.forwardLocked(s.packets[0]) {
			return false
		}
	}
	e.held, s.held = e.held-s.held, 0
	return true
}

func (e *Edge) expireStrangersLocked(now time.Time) {
	for id, s := range e.strangers {
		age := now.Sub(s.askedAt)
		if age > locateWait {
			e.drops.Add(drop.UnknownClient, len(s.packets))
			e.held, s.held, s.packets = e.held-s.held, 0, nil
		}
		if age > refusalMemory {
			delete(e.strangers, id)
		}
	}
}
