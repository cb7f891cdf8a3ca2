package bench

import (
	"testing"
	"time"

	"github.com/lanyard-relay/lanyard/e2e/internal/testbed"
)

const steadyRate, lightRate, burst = 20_000, 2_000, 32

type carrier interface {
	carry(b testing.TB, rate float64, burst int) outcome
}

func cost(b *testing.B, rate float64, burst int) func(carrier) float64 {
	return func(c carrier) float64 { return c.carry(b, rate, burst).microsecondsEach() }
}

func BenchmarkDatagrams(b *testing.B) {
	floor, coturn := startFloor(b), startCoturn(b)
	one := scene{name: "one relay", relays: 1, players: 2 * pairs, networkSize: 2}.start(b)
	sealed := scene{name: "one relay, encrypted", relays: 1, players: 2 * pairs, networkSize: 2, encrypted: true}.start(b)
	two := scene{name: "two relays and NATS", relays: 2, players: 2 * pairs, networkSize: 2}.start(b)
	all := []carrier{floor, coturn, one, sealed, two}

	steady := inTurns(all, cost(b, steadyRate, 1))
	report(b, "CPU per datagram, 20,000 a second", steady[one]/steady[floor], "× the floor", goal{atMost: 1.15},
		"%.1f µs; the floor %.1f, coturn %.1f", steady[one], steady[floor], steady[coturn])
	report(b, "The same, encrypted", steady[sealed]/steady[one], "× clear", goal{atMost: 1.2}, "%.1f µs", steady[sealed])
	report(b, "The same, across two relays and NATS", steady[two]/steady[coturn], "× coturn", noGoal, "%.1f µs", steady[two])

	busy := map[carrier]float64{}
	overloaded := inTurns(all, func(c carrier) float64 {
		o := c.carry(b, 0, burst)
		busy[c] = 100 * o.cpu.Seconds() / o.took.Seconds()
		return o.microsecondsEach()
	})
	report(b, "CPU per datagram, overloaded with bursts of 32", overloaded[one]/overloaded[floor], "× the floor", goal{atMost: 0.7},
		"%.2f µs, %.0f %% busy; the floor %.2f, coturn %.2f", overloaded[one], busy[one], overloaded[floor], overloaded[coturn])
	report(b, "The same, encrypted", overloaded[sealed]/overloaded[one], "× clear", goal{atMost: 1.2}, "%.2f µs, %.0f %% busy", overloaded[sealed], busy[sealed])
	report(b, "The same, across two relays and NATS", overloaded[two]/overloaded[coturn], "× coturn", goal{atMost: 1}, "%.2f µs, %.0f %% busy", overloaded[two], busy[two])

	delay := inTurns([]carrier{floor, coturn, one, two}, func(c carrier) float64 {
		return float64(c.carry(b, lightRate, 1).Delays.Quantile(0.5)) / float64(time.Microsecond)
	})
	report(b, "Median delay, 2,000 a second", delay[one]/delay[floor], "× the floor", goal{atMost: 1.2},
		"%.0f µs; the floor %.0f, coturn %.0f", delay[one], delay[floor], delay[coturn])
	report(b, "The same, across two relays and NATS", delay[two]/delay[floor], "× the floor", goal{atMost: 4}, "%.0f µs", delay[two])

	// Both loads open the same sockets, last as long and read the count. They differ only in their datagrams.
	type pace struct {
		rate  float64
		burst int
	}
	light, heavy := pace{lightRate, 1}, pace{0, burst}
	arrived := map[pace]float64{}
	made := inTurns([]pace{light, heavy}, func(p pace) float64 {
		before := testbed.Metric(b, one.metrics, "go_memstats_mallocs_total")
		arrived[p] = float64(one.carry(b, p.rate, p.burst).Delays.Count())
		return testbed.Metric(b, one.metrics, "go_memstats_mallocs_total") - before
	})
	report(b, "Allocations per datagram", max(made[heavy]-made[light], 0)/(arrived[heavy]-arrived[light]), "", goal{atMost: 0.01},
		"%.0f in the whole relay during %.0f datagrams, and %.0f during %.0f", made[heavy], arrived[heavy], made[light], arrived[light])

	names := []string{"C forwarder (the floor)", "coturn", "Lanyard", "Lanyard, encrypted", "Lanyard, two relays and NATS"}
	panels := []panel{{title: "20,000 datagrams a second"}, {title: "Overloaded, in bursts of 32"}}
	for i, c := range all {
		ours := c != floor && c != coturn
		panels[0].bars, panels[1].bars = append(panels[0].bars, bar{names[i], steady[c], ours}), append(panels[1].bars, bar{names[i], overloaded[c], ours})
	}
	save(b, "performance.svg", plot("CPU microseconds per delivered datagram (less is better)", panels))
}

func BenchmarkBroadcast(b *testing.B) {
	for _, s := range []scene{{name: "on one relay", relays: 1}, {name: "across two relays and NATS", relays: 2}} {
		s.players, s.networkSize, s.broadcasts = 64, 64, true
		r := s.start(b)
		var o outcome
		each := inTurns([]carrier{r}, func(c carrier) float64 {
			o = c.carry(b, 64*10, 1)
			return o.microsecondsEach()
		})
		report(b, "CPU per copy of a broadcast among 64 players, "+s.name, each[r], "µs", noGoal, "10 a second from each; median delay %d µs, %.1f %% arrived",
			o.Delays.Quantile(0.5).Microseconds(), 100*float64(o.Delays.Count())/float64(63*o.Sent.Load()))
	}
}
