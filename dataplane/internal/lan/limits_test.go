package lan

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/lanyard-relay/lanyard/api/wire"
	"github.com/lanyard-relay/lanyard/dataplane/internal/drop"
)

func TestEachRateAllowsASecondsWorthAndNotOneMore(t *testing.T) {
	broadcast := func(_ *Switch, p *player) bool {
		return p.Send(wire.Datagram{Peer: wire.Broadcast, Payload: []byte("12345")})
	}
	greet := func(s *Switch, p *player) bool {
		return s.FromUDP(Route{ClientID: uint32(p.ID)}, nil, time.Now(), nil) == Welcome
	}
	for _, c := range []struct {
		limits Limits
		send   func(*Switch, *player) bool
		reason drop.Reason
	}{
		{Limits{Payload: 5, PacketRate: 10}, broadcast, drop.PacketRate},
		{Limits{Payload: 5, BroadcastRate: 10}, broadcast, drop.BroadcastRate},
		{Limits{Payload: 5, ByteRate: 10 * 5 * 2}, broadcast, drop.ByteRate},
		{Limits{PacketRate: 10}, greet, drop.PacketRate},
	} {
		synctest.Test(t, func(t *testing.T) {
			b := newBench(t, c.limits)
			sender := b.join(1, 1)
			b.join(1, 2)
			b.join(2, 3)
			for second := range uint64(2) {
				for n := 1; n <= 11; n++ {
					if taken := c.send(b.switches[1], sender); taken != (n <= 10) {
						t.Errorf("%+v: number %d was taken: %t", c.limits, n, taken)
					}
				}
				if count := b.drops.Count(c.reason); count != second+1 {
					t.Errorf("%+v: %d were counted as %v", c.limits, count, c.reason)
				}
				time.Sleep(time.Second)
			}
		})
	}
}
