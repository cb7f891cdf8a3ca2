package bench

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/lanyard-relay/lanyard/api/wire"
	"github.com/lanyard-relay/lanyard/e2e/internal/testbed"
	"github.com/lanyard-relay/lanyard/internal/load"
)

const crowd = 10_000

func allProcesses(c *testbed.Cluster) []*testbed.Process {
	all := []*testbed.Process{c.Etcd.Process, c.NATS.Process, c.Controls[0].Process}
	for _, r := range c.Relays {
		all = append(all, r.Process)
	}
	return all
}

// Nothing is pinned: etcd, the control plane, the relay and the players share the machine.
func BenchmarkCrowd(b *testing.B) {
	for _, encrypts := range []bool{false, true} {
		how := map[bool]string{false: "clear", true: "encrypted"}[encrypts]
		b.Run(how, func(b *testing.B) {
			cluster := testbed.StartCluster(b, testbed.Layout{Relays: 1, EtcdFlags: usualEtcd, RelayFlags: []string{"--client-timeout", "1h"}})
			relay, tickets, players := cluster.Relays[0], make([]string, crowd), make([]player, crowd)
			for n := range tickets {
				tickets[n] = cluster.Ticket(b, fmt.Sprint("network", n%(crowd/8)), fmt.Sprint("player", n))
			}
			var times load.Histogram
			parts := []*testbed.Process{cluster.Etcd.Process, cluster.Controls[0].Process, relay.Process}
			empty, before, start := relay.Memory(b), make([]time.Duration, len(parts)), time.Now()
			for i, p := range parts {
				before[i] = p.CPU(b)
			}
			must(b, load.Joins(b.Context(), crowd, 1000, &times, func(_ context.Context, n int) (err error) {
				players[n], err = join(b, relay, wire.Hello{Ticket: tickets[n]}, encrypts)
				return err
			}))
			each := func(i int) int64 { return (parts[i].CPU(b) - before[i]).Microseconds() / crowd }
			joinGoal := map[bool]goal{false: {atMost: 250}}[encrypts]
			report(b, "99th percentile of 1,000 joins a second, "+how, times.Quantile(0.99).Seconds()*1000, "ms", joinGoal,
				"median %d ms, 10,000 in %.1f s; CPU for each: etcd %d µs, control plane %d, relay %d",
				times.Quantile(0.5).Milliseconds(), time.Since(start).Seconds(), each(0), each(1), each(2))

			for _, p := range players {
				p.findUDP(b, p.Address).close()
			}
			const idle = 5 * time.Second
			used := relay.CPU(b)
			time.Sleep(idle)
			report(b, "A relay's memory for each of 10,000 players, "+how, float64(relay.Memory(b)-empty)/crowd/1000, "KB", goal{atMost: 30},
				"resident; idle, they take %.0f %% of a core. The replica has %d MB, etcd %d",
				100*(relay.CPU(b)-used).Seconds()/idle.Seconds(), parts[1].Memory(b)/1e6, parts[0].Memory(b)/1e6)
		})
	}
}

func BenchmarkTenfold(b *testing.B) {
	for _, c := range []struct {
		what         string
		small, large scene
		rate         float64
	}{
		{"players, 200 to 2,000", scene{relays: 1, players: 200, networkSize: 8}, scene{relays: 1, players: 2000, networkSize: 8}, steadyRate},
		{"networks, 50 to 500", scene{relays: 1, players: 1000, networkSize: 20}, scene{relays: 1, players: 1000, networkSize: 2}, steadyRate},
		{"relays, 2 to 20", scene{relays: 2, players: 400, networkSize: 4}, scene{relays: 20, players: 400, networkSize: 4}, lightRate},
	} {
		b.Run(c.what, func(b *testing.B) {
			small, large := c.small.start(b), c.large.start(b)
			packet := inTurns([]carrier{small, large}, cost(b, c.rate, 1))
			report(b, "CPU per datagram with ten times the "+c.what, packet[large]/packet[small], "×", goal{atMost: 1.3},
				"%.1f µs and %.1f, at %.0f a second among all players", packet[small], packet[large], c.rate)
			joined := inTurns([]*running{small, large}, func(r *running) float64 { return r.joinCost(b) })
			report(b, "The same, per join and leave", joined[large]/joined[small], "×", goal{atMost: 1.3}, "%.0f µs and %.0f in all processes", joined[small], joined[large])
		})
	}
}

// joinCost has visitors join the scene's networks and leave again, and returns the CPU microseconds for each.
func (r *running) joinCost(b *testing.B) float64 {
	const count, perSecond = 400, 200
	all := allProcesses(r.cluster)
	before := cpuOf(b, all)
	must(b, load.Joins(b.Context(), count, perSecond, new(load.Histogram), func(_ context.Context, n int) error {
		hello := wire.Hello{Network: r.hello(n * r.networkSize).Network, Player: fmt.Sprint("visitor", n)}
		visitor := testbed.Connect(b, r.cluster.Relays[n%r.relays].Addr)
		defer visitor.Close()
		return visitor.Hello(hello)
	}))
	return float64((cpuOf(b, all) - before).Microseconds()) / count
}
