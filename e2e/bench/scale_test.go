package bench

import (
	"context"
	"fmt"
	"maps"
	"slices"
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

// fill has a crowd join with tickets, in networks of eight. Nothing is pinned: servers and players share the machine.
func fill(b *testing.B, cluster *testbed.Cluster, perSecond float64, encrypts bool, what string, g goal) []player {
	tickets, players := make([]string, crowd), make([]player, crowd)
	for n := range tickets {
		tickets[n] = cluster.Ticket(b, fmt.Sprint("network", n%(crowd/8)), fmt.Sprint("player", n))
	}
	parts := map[string]*testbed.Process{"the server": cluster.Relays[0].Process}
	if cluster.Etcd != nil {
		parts = map[string]*testbed.Process{"etcd": cluster.Etcd.Process, "the replica": cluster.Controls[0].Process, "the relay": cluster.Relays[0].Process}
	}
	var times load.Histogram
	before, start := map[string]time.Duration{}, time.Now()
	for name, p := range parts {
		before[name] = p.CPU(b)
	}
	must(b, load.Joins(b.Context(), crowd, perSecond, &times, func(_ context.Context, n int) (err error) {
		players[n], err = join(b, cluster.Relays[0], wire.Hello{Ticket: tickets[n]}, encrypts)
		return err
	}))
	from := fmt.Sprintf("%.0f a second reached, median %d ms; CPU µs each", crowd/time.Since(start).Seconds(), times.Quantile(0.5).Milliseconds())
	for _, name := range slices.Sorted(maps.Keys(parts)) {
		from += fmt.Sprintf(", %s %d", name, (parts[name].CPU(b)-before[name]).Microseconds()/crowd)
	}
	report(b, fmt.Sprintf("99th percentile of %.0f joins a second, %s", perSecond, what), times.Quantile(0.99).Seconds()*1000, "ms", g, "%s", from)
	return players
}

func startSeparately(b *testing.B) *testbed.Cluster {
	return testbed.StartCluster(b, testbed.Layout{Relays: 1, EtcdFlags: usualEtcd, RelayFlags: []string{"--client-timeout", "1h"}})
}

func BenchmarkJoins(b *testing.B) {
	b.Run("together", func(b *testing.B) {
		fill(b, testbed.StartServer(b), 1000, false, "`lanyard-server`", goal{atMost: 250})
	})
	b.Run("separately", func(b *testing.B) { fill(b, startSeparately(b), 1000, false, "separate processes", goal{atMost: 250}) })
}

func BenchmarkMemory(b *testing.B) {
	for _, c := range []struct {
		how       string
		perSecond float64
	}{{"clear", 400}, {"encrypted", 200}} {
		b.Run(c.how, func(b *testing.B) {
			const idle = 5 * time.Second
			cluster := startSeparately(b)
			relay := cluster.Relays[0]
			empty := relay.Memory(b)
			for _, p := range fill(b, cluster, c.perSecond, c.how == "encrypted", "separate processes, "+c.how, noGoal) {
				p.findUDP(b, p.Address).close()
			}
			used := relay.CPU(b)
			time.Sleep(idle)
			report(b, "A relay's memory for each of 10,000 players, "+c.how, float64(relay.Memory(b)-empty)/crowd/1000, "KB", goal{atMost: 30},
				"resident. Idle, they take %.0f %% of a core; the replica has %d MB, and etcd %d",
				100*(relay.CPU(b)-used).Seconds()/idle.Seconds(), cluster.Controls[0].Memory(b)/1e6, cluster.Etcd.Memory(b)/1e6)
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
