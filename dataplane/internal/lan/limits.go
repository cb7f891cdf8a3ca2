package lan

import (
	"time"

	"golang.org/x/time/rate"

	"github.com/lanyard-relay/lanyard/dataplane/internal/drop"
)

// MaxPayload is the most that fits in one UDP packet beside the protocol's headers.
const MaxPayload = 65507 - 19

// Limits bound what one member may send. Rates are per second, with a second's worth of burst; zero is no limit.
type Limits struct {
	Payload       int
	PacketRate    int
	BroadcastRate int
	ByteRate      int // counted once for each reader
}

type limiter struct{ packets, broadcasts, bytes *rate.Limiter }

func perSecond(n int) *rate.Limiter {
	if n == 0 {
		return rate.NewLimiter(rate.Inf, 0)
	}
	return rate.NewLimiter(rate.Limit(n), n)
}

// admitLocked charges a datagram to its sender.
func (m *Member) admitLocked(size, readers int, broadcast bool, now time.Time) (_ drop.Reason, ok bool) {
	limits := &m.network.sw.cfg.Limits
	if m.limiter == nil { // most members that a relay knows never send through it
		m.limiter = &limiter{perSecond(limits.PacketRate), perSecond(limits.BroadcastRate), perSecond(limits.ByteRate)}
	}
	switch {
	case size > limits.Payload:
		return drop.TooLarge, false
	case broadcast && !m.limiter.broadcasts.AllowN(now, 1):
		return drop.BroadcastRate, false
	case !m.limiter.packets.AllowN(now, 1):
		return drop.PacketRate, false
	case !m.limiter.bytes.AllowN(now, size*max(readers, 0)):
		return drop.ByteRate, false
	}
	return 0, true
}
