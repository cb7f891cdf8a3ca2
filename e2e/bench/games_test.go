package bench

import (
	"flag"
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/lanyard-relay/lanyard/e2e/internal/testbed"
)

var (
	congestion = flag.String("congestion", "cubic", "TCP's algorithm on the emulated lines")
	buffer     = flag.Float64("buffer", 1, "what an emulated line queues before it drops, in round trips")
)

const listenerIP = "10.13.37.9"

// A starter is a host of either system.
type starter interface {
	Start(t testing.TB, program string, args ...string) *testbed.Program
}

func startServer(b *testing.B, flags ...string) *testbed.Cluster {
	return testbed.StartServer(b, append(flags, "--relays", "2", "--bind", "0.0.0.0")...)
}

// play starts a program under the hook. Its port names its network, and so keeps each pair apart.
func play(b *testing.B, on starter, relay *testbed.Relay, port, address string, program ...string) *testbed.Program {
	launcher := "lanyard"
	if _, ok := on.(*testbed.WindowsHost); ok {
		launcher = "windows/lanyard.exe"
	}
	return on.Start(b, testbed.Bin(launcher), slices.Concat([]string{
		"play", "--server", fmt.Sprint(testbed.RelayIP, ":", relay.Port), "--network", port, "--name", address, "--address", address, "--",
	}, program)...)
}

func BenchmarkRoundTrip(b *testing.B) {
	relay := startServer(b).Relays[0]
	for _, system := range []struct {
		name, program string
		host          starter
		styles        []string
		goal          goal
	}{
		{"Linux", testbed.Bin("probe/pingpong"), testbed.NewHost(b, "linux"), []string{"blocking", "select", "poll", "epoll"}, goal{atMost: 5}},
		{"Wine", testbed.WindowsPath(testbed.Bin("probe/pingpong.exe")), testbed.NewWindowsHost(b, "wine"), []string{"blocking", "select", "event", "completion"}, noGoal},
	} {
		for _, style := range system.styles {
			b.Run(system.name+"/"+style, func(b *testing.B) {
				direct, hooked := strconv.Itoa(testbed.FreePort()), strconv.Itoa(testbed.FreePort())
				system.host.Start(b, system.program, style, direct).Stdout.Next(b, "ready")
				play(b, system.host, relay, hooked, listenerIP, system.program, style, hooked).Stderr.Next(b, "over UDP")
				trips := inTurns([]string{direct, hooked}, func(port string) float64 {
					var p *testbed.Program
					if port == direct {
						p = system.host.Start(b, system.program, style, port, "127.0.0.1")
					} else {
						p = play(b, system.host, relay, port, "10.13.37.1", system.program, style, port, listenerIP)
					}
					defer p.Status(b)
					seconds, err := strconv.ParseFloat(p.Stdout.Next(b, ""), 64)
					must(b, err)
					return seconds * 1e6
				})
				report(b, fmt.Sprintf("Round trip between hooked games, %s, %s", system.name, style), trips[hooked]/trips[direct], "× loopback", system.goal,
					"%.0f µs against %.0f", trips[hooked], trips[direct])
			})
		}
	}
}

// A transfer is between a player beyond a line and one beside the relays.
type transfer struct {
	relays int    // 0 for plain TCP
	sends  string // the sender's role
	upload bool   // by the distant player
}

type figures struct{ megabits, messageMs, datagramMs float64 }

// start returns a function that waits for the figures.
func (tr transfer) start(b *testing.B, cluster *testbed.Cluster, line testbed.Line) func() figures {
	far, port, bulk := testbed.NewHost(b, "far"), strconv.Itoa(testbed.FreePort()), testbed.Bin("probe/bulk")
	far.UseLine(b, line)
	nearRole, farRole := tr.sends, "receive"
	if tr.upload {
		nearRole, farRole = farRole, nearRole
	}
	var fromNear func() string
	var distant *testbed.Program
	if tr.relays == 0 {
		near := testbed.Start(b, bulk, nearRole, port)
		near.Await(b, &near.Stdout, "ready")
		fromNear = func() string { return near.Await(b, &near.Stdout, `ready\n(.+)\n`)[0] }
		distant = far.Start(b, bulk, farRole, port, testbed.RelayIP)
	} else {
		near := play(b, testbed.NewHost(b, "near"), cluster.Relays[0], port, listenerIP, bulk, nearRole, port)
		near.Stdout.Next(b, "ready")
		near.Stderr.Next(b, "joined as")
		fromNear = func() string { return near.Stdout.Next(b, "") }
		distant = play(b, far, cluster.Relays[tr.relays-1], port, "10.13.37.1", bulk, farRole, port, listenerIP)
	}
	return func() (f figures) {
		result := map[bool]func() string{true: fromNear, false: func() string { return distant.Stdout.Next(b, "") }}[tr.upload]()
		_, err := fmt.Sscan(result, &f.megabits, &f.messageMs, &f.datagramMs)
		must(b, err)
		return figures{f.megabits / 1e6, f.messageMs * 1000, f.datagramMs * 1000}
	}
}

func lineOf(megabits int, roundTrip time.Duration) testbed.Line {
	return testbed.Line{Megabits: megabits, RoundTrip: roundTrip, Buffer: time.Duration(*buffer * float64(roundTrip)), Congestion: *congestion}
}

var ways = map[bool]string{false: "down", true: "up"}

func reportRates(b *testing.B, line testbed.Line, upload bool, plain, one, two figures) {
	report(b, fmt.Sprintf("Stream %s %d Mbit/s with a round trip of %d ms", ways[upload], line.Megabits, line.RoundTrip.Milliseconds()),
		min(one.megabits, two.megabits)/plain.megabits, "× TCP", goal{atLeast: 0.95},
		"%.1f Mbit/s on one relay and %.1f across two, against %.1f", one.megabits, two.megabits, plain.megabits)
}

// The transfers are light enough to run at once, each on a line of its own.
func BenchmarkSlowLine(b *testing.B) {
	const twiceTheRate = "flood=4167" // of 1,200 bytes each
	cluster, line := startServer(b, "--no-udp"), lineOf(20, 40*time.Millisecond)
	for _, upload := range []bool{false, true} {
		b.Run(ways[upload], func(b *testing.B) {
			var waits []func() figures
			for _, tr := range []transfer{{0, "send", upload}, {1, "send", upload}, {2, "send", upload}, {1, twiceTheRate, upload}} {
				waits = append(waits, tr.start(b, cluster, line))
			}
			plain, one, two, flood := waits[0](), waits[1](), waits[2](), waits[3]()
			reportRates(b, line, upload, plain, one, two)
			report(b, "A message behind it, on the same stream", max(one.messageMs, two.messageMs)/plain.messageMs, "× TCP", goal{atMost: 0.5},
				"%.0f ms and %.0f, against %.0f", one.messageMs, two.messageMs, plain.messageMs)
			report(b, "A datagram over TCP beside it", max(one.datagramMs, two.datagramMs), "ms", goal{atMost: 150}, "real UDP beside plain TCP: %.0f ms", plain.datagramMs)
			report(b, "Datagrams over TCP at twice the line's rate", flood.datagramMs, "ms", goal{atMost: 150}, "of those that arrive")
		})
	}
}

func BenchmarkFastLine(b *testing.B) {
	cluster, line := startServer(b, "--no-udp"), lineOf(200, 100*time.Millisecond)
	for _, upload := range []bool{false, true} {
		b.Run(ways[upload], func(b *testing.B) {
			run := func(relays int) figures { return transfer{relays, "send", upload}.start(b, cluster, line)() }
			reportRates(b, line, upload, run(0), run(1), run(2))
		})
	}
}
