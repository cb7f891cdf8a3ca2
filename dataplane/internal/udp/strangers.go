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
	// heldBytes bounds the waiting packets, and heldBytesEach is a burst of them from one client.
	heldBytes     = 32 << 20
	heldBytesEach = 2 << 20
	// heldOverhead is charged for each packet beyond its body.
	heldOverhead = 128
)

// stranger is a client with a good token whom the switch does not know.
type stranger struct {
	askedAt time.Time
	packets []packet
	held    int64
}

func (l *lane) holdLocked(p packet) {
	s, now := l.strangers[p.route.ClientID], l.now
	if s == nil && len(l.strangers) < mostStrangers/len(l.lanes) {
		s = &stranger{askedAt: now}
		l.strangers[p.route.ClientID] = s
		l.lan.Locate(p.route.ClientID)
	}
	size := int64(len(p.body) + heldOverhead)
	if s == nil || now.Sub(s.askedAt) > locateWait || s.held+size > heldBytesEach || l.held.Load()+size > heldBytes {
		l.drops.Add(drop.UnknownClient, 1)
		return
	}
	p.whole = bytes.Clone(p.whole)
	p.body = p.whole[len(p.whole)-len(p.body):]
	s.packets, s.held = append(s.packets, p), s.held+size
	l.held.Add(size)
}

func (l *lane) located(clientID uint32) {
	l.lock()
	defer l.unlock()
	l.releaseLocked(clientID)
}

// releaseLocked forwards a client's waiting packets, and reports whether none is left.
func (l *lane) releaseLocked(clientID uint32) bool {
	s := l.strangers[clientID]
	if s == nil {
		return true
	}
	for ; len(s.packets) > 0; s.packets = s.packets[1:] {
		if !l.forwardLocked(s.packets[0]) {
			return false
		}
	}
	l.emptyLocked(s)
	return true
}

func (l *lane) emptyLocked(s *stranger) {
	if s.held > 0 {
		l.held.Add(-s.held)
		s.held, s.packets = 0, nil
	}
}

func (l *lane) expireStrangersLocked(now time.Time) {
	for id, s := range l.strangers {
		age := now.Sub(s.askedAt)
		if age > locateWait {
			l.drops.Add(drop.UnknownClient, len(s.packets))
			l.emptyLocked(s)
		}
		if age > refusalMemory {
			delete(l.strangers, id)
		}
	}
}
