package lan

import (
	"time"

	"github.com/lanyard-relay/lanyard/api/wire"
	"github.com/lanyard-relay/lanyard/dataplane/internal/drop"
)

// Limits bound what one member may send. Rates are per second, with a second's worth of burst; zero is no limit.
type Limits struct {
	Payload       int
	PacketRate    int
	BroadcastRate int
	ByteRate      int // counted once for each reader
}

// limiter is what a member has used of its limits.
type limiter struct{ packets, broadcasts, bytes, greetings bucket }

// bucket holds a second's worth. Those of x/time/rate, with their locks, would be a seventh of the relay's own work on a datagram.
type bucket struct {
	used int64 // in billionths, so that each nanosecond makes up for a whole number of them
	at   time.Duration
}

func (b *bucket) take(n, perSecond int, now time.Duration) bool {
	const billion = int64(time.Second)
	if elapsed := min(now-b.at, time.Second); elapsed > 0 {
		b.used, b.at = max(b.used-int64(elapsed)*int64(perSecond), 0), now
	}
	if perSecond == 0 {
		return true
	} else if int64(n) > int64(perSecond) || b.used+int64(n)*billion > int64(perSecond)*billion {
		return false
	}
	b.used += int64(n) * billion
	return true
}

// admitGreetingLocked charges UDP other than a datagram. That has a ration of its own, so that a client
// that sends too many datagrams keeps its path.
func (m *Member) admitGreetingLocked(now time.Time) bool {
	sw := m.network.sw
	admitted := m.limiter.greetings.take(1, sw.cfg.Limits.PacketRate, now.Sub(sw.epoch))
	if !admitted {
		sw.cfg.Drops.Add(drop.PacketRate, 1)
	}
	return admitted
}

// admitLocked charges a datagram to its sender, and counts it as dropped if that is over a limit.
func (m *Member) admitLocked(d wire.Datagram, now time.Time) bool {
	cfg, age := &m.network.sw.cfg, now.Sub(m.network.sw.epoch)
	broadcast, readers := m.broadcastsLocked(d), 1
	if broadcast {
		readers = max(len(m.network.byAddress)-1, 0)
	}
	switch {
	case len(d.Payload) > cfg.Limits.Payload:
		cfg.Drops.Add(drop.TooLarge, 1)
	case broadcast && !m.limiter.broadcasts.take(1, cfg.Limits.BroadcastRate, age):
		cfg.Drops.Add(drop.BroadcastRate, 1)
	case !m.limiter.packets.take(1, cfg.Limits.PacketRate, age):
		cfg.Drops.Add(drop.PacketRate, 1)
	case !m.limiter.bytes.take(len(d.Payload)*readers, cfg.Limits.ByteRate, age):
		cfg.Drops.Add(drop.ByteRate, 1)
	default:
		return true
	}
	return false
}
