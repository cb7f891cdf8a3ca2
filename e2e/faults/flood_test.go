package faults

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/lanyard-relay/lanyard/api/wire"
	"github.com/lanyard-relay/lanyard/e2e/internal/testbed"
)

// Floods take the whole machine, so these tests and those of strangers run one at a time.

const (
	// delayGoal is what a flood may add to the others' mean delay, on a machine that also has to send the flood.
	delayGoal = 5 * time.Millisecond
	// heapBound is a client's stream buffer and queues, twice over for garbage, and as much again to spare.
	heapBound = 96 << 20
	// streamTimers are goroutines while they fire: one for each end of a client's streams, and of as many that are over.
	streamTimers = 2 * 2 * 256
)

// A siege is a match on two relays with the default limits, of which the first is abused.
type siege struct {
	cluster *testbed.Cluster
	match   *testbed.Match
	metrics []string // each relay's
	calm    time.Duration
}

func startSiege(t *testing.T, relayFlags ...string) *siege {
	address := func() string { return fmt.Sprint("127.0.0.1:", testbed.FreePort()) }
	s := &siege{metrics: []string{address(), address()}}
	s.cluster = testbed.StartCluster(t, testbed.Layout{ControlFlags: []string{"--open"}, RelayFlags: relayFlags})
	a, b := s.cluster.AddRelay(t, "--metrics", s.metrics[0]), s.cluster.AddRelay(t, "--metrics", s.metrics[1])
	s.match = testbed.StartMatch(t, "lan", seat(a, a), seat(a, nil), seat(b, b))
	time.Sleep(lasting(200*time.Millisecond, 3*time.Second))
	s.calm, _ = s.delay()
	t.Logf("the mean delay in peace: %v", s.calm)
	return s
}

func (s *siege) delay() (mean, longest time.Duration) {
	count := 0
	for from, to := range testbed.Pairs(s.match.Gamers) {
		flow := s.match.Flow(from, to)
		mean, longest, count = mean+flow.TotalDelay, max(longest, flow.MaxDelay), count+flow.Datagrams
	}
	return mean / time.Duration(max(count, 1)), longest
}

func (s *siege) drops(t *testing.T, relay int, reason string) int {
	t.Helper()
	return int(testbed.Metric(t, s.metrics[relay], `lanyard_relay_drops_total{reason="`+reason+`"}`))
}

// most is the higher of the two relays' values.
func (s *siege) most(t *testing.T, series string) int {
	t.Helper()
	return int(max(testbed.Metric(t, s.metrics[0], series), testbed.Metric(t, s.metrics[1], series)))
}

// withstand calls round again and again, and expects the match and the relays' memory to come to no harm.
// Each connection that the abuse may have open at once is allowed a goroutine and its buffer.
func (s *siege) withstand(t *testing.T, connections int, round func()) (rounds int) {
	t.Helper()
	const heapSeries = "go_memstats_heap_inuse_bytes"
	heap, goroutines := s.most(t, heapSeries), s.most(t, "go_goroutines")
	peakHeap, peakGoroutines := heap, goroutines
	s.match.Mark()
	for end := time.Now().Add(lasting(500*time.Millisecond, 5*time.Second)); time.Now().Before(end); {
		for look := time.Now().Add(250 * time.Millisecond); time.Now().Before(look); rounds++ {
			round()
		}
		peakHeap, peakGoroutines = max(peakHeap, s.most(t, heapSeries)), max(peakGoroutines, s.most(t, "go_goroutines"))
	}
	mean, longest := s.delay()
	s.match.ExpectUnharmed(t, s.match.Gamers...)
	t.Logf("%d rounds; the longest delay: %v; %d MiB more heap and %d more goroutines",
		rounds, longest.Round(time.Millisecond), (peakHeap-heap)>>20, peakGoroutines-goroutines)
	measure(t, "the mean delay", mean, s.calm+delayGoal)
	if peakHeap-heap > heapBound || peakGoroutines-goroutines > connections+streamTimers {
		t.Error("a relay has grown too much")
	}
	return rounds
}

// A rogue is a member that keeps nothing of what it is sent.
type rogue struct {
	wire.Welcome
	tcp, udp net.Conn
}

// joinDeaf joins the match's network, and reads no further than the Welcome.
func joinDeaf(t *testing.T, relay *testbed.Relay) *rogue {
	t.Helper()
	return joinDeafWith(t, relay, false)
}

func joinDeafWith(t *testing.T, relay *testbed.Relay, extensions bool) *rogue {
	t.Helper()
	r := &rogue{tcp: dial(t, "tcp", relay.Addr), udp: dial(t, "udp", seat(relay, relay).UDP)}
	send(t, r.tcp, frames(1, wire.Hello{Version: wire.Version, Network: "lan", Player: "rogue", Extended: extensions}))
	kind, body, err := wire.NewFrameReader(r.tcp).Next(wire.MaxFrame)
	answer, _ := wire.Parse(kind, body)
	welcome, ok := answer.(wire.Welcome)
	if err != nil || !ok {
		t.Fatalf("the rogue got %+v, %v", answer, err)
	}
	r.Welcome = welcome
	return r
}

func joinRogue(t *testing.T, relay *testbed.Relay) *rogue {
	t.Helper()
	var reading sync.WaitGroup
	t.Cleanup(reading.Wait)
	r := joinDeaf(t, relay)
	reading.Go(func() { _, _ = io.Copy(io.Discard, r.tcp) })
	return r
}

// push writes what the relay will take in a moment, and goes on from there the next time.
func (r *rogue) push(t *testing.T, flood []byte) func() {
	rest := flood
	return func() {
		t.Helper()
		_ = r.tcp.SetWriteDeadline(time.Now().Add(50 * time.Millisecond)) // a closed connection fails the write too
		n, err := r.tcp.Write(rest)
		if err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Fatal(err)
		}
		if rest = rest[n:]; len(rest) == 0 {
			rest = flood
		}
	}
}

// spray sends UDP as fast as the relay reads it, which a member's greeting shows. Any faster, and it is the
// kernel that drops packets.
func spray(t *testing.T, relay *testbed.Relay, socket net.Conn, packets ...[]byte) func() {
	pacer := testbed.Join(t, relay.Addr, wire.Hello{Network: "pacer"}).UDP()
	return func() {
		for i := range sprayRound {
			send(t, socket, packets[i%len(packets)])
		}
		pacer.Greet()
	}
}

const sprayRound = 600

func (r *rogue) packet(m wire.Message) []byte {
	return wire.AppendPacket(nil, r.ClientID, r.UDPToken, m)
}

func dial(t *testing.T, network, address string) net.Conn {
	t.Helper()
	conn, err := net.DialTimeout(network, address, testbed.Patience)
	if err == nil {
		t.Cleanup(func() { conn.Close() })
		err = conn.SetDeadline(time.Now().Add(2 * testbed.Patience))
	}
	if err != nil {
		t.Fatal(err)
	}
	return conn
}

func send(t *testing.T, conn net.Conn, b []byte) {
	t.Helper()
	if _, err := conn.Write(b); err != nil {
		t.Fatal(err)
	}
}

func frames(times int, messages ...wire.Message) (b []byte) {
	for _, m := range messages {
		b = wire.AppendFrame(b, m)
	}
	return bytes.Repeat(b, times)
}

// onStreams makes a frame for each stream that a client may have.
func onStreams(frame func(id uint32) wire.Message) (b []byte) {
	for id := range uint32(256) {
		b = wire.AppendFrame(b, frame(id))
	}
	return b
}

func TestAMembersFloodHarmsNobodyElse(t *testing.T) {
	s := startSiege(t)
	home := s.cluster.Relays[0]
	broadcast := wire.Datagram{Peer: wire.Broadcast, Payload: make([]byte, 100)}
	run := func(name string, flood func(*testing.T, *rogue) func()) {
		t.Run(name, func(t *testing.T) {
			r := joinRogue(t, home)
			s.withstand(t, 0, flood(t, r))
			_ = r.tcp.(*net.TCPConn).SetLinger(0) // so that the next flood does not share the relay with the rest of this one
		})
	}
	// However slow the machine, this shows that such a flood is one that the relay has to act on.
	reaches := func(relay int, reason string, flood func(*testing.T, *rogue) func()) {
		t.Run("a flood reaches "+reason, func(t *testing.T) {
			more := flood(t, joinRogue(t, home))
			testbed.Eventually(t, "a drop", func() bool { more(); return s.drops(t, relay, reason) > 0 })
		})
	}
	large := func(to wire.Addr) []byte { return frames(10, wire.Datagram{Peer: to, Payload: make([]byte, 60_000)}) }
	run("broadcasts over TCP", func(t *testing.T, r *rogue) func() { return r.push(t, frames(1000, broadcast)) })
	run("broadcasts over UDP", func(t *testing.T, r *rogue) func() { return spray(t, home, r.udp, r.packet(broadcast)) })
	run("pings over TCP", func(t *testing.T, r *rogue) func() { return r.push(t, frames(1000, wire.Ping{})) })
	run("pings over UDP", func(t *testing.T, r *rogue) func() { return spray(t, home, r.udp, r.packet(wire.UDPHello{})) })

	// Each of the other floods is aimed at a member who has stopped reading.
	for i, where := range []string{"on one relay", "across two"} {
		deaf := func(t *testing.T) wire.Addr { return joinDeaf(t, s.cluster.Relays[i]).Address }
		opens := func(to wire.Addr) []byte {
			return onStreams(func(id uint32) wire.Message { return wire.StreamOpen{StreamID: id, Peer: to} })
		}
		writes := func(size int) func(*testing.T, *rogue) func() {
			return func(t *testing.T, r *rogue) func() {
				send(t, r.tcp, opens(deaf(t)))
				return r.push(t, onStreams(func(id uint32) wire.Message { return wire.StreamData{StreamID: id, Data: make([]byte, size)} }))
			}
		}
		run("datagrams over TCP "+where, func(t *testing.T, r *rogue) func() {
			return r.push(t, large(deaf(t)))
		})
		run("datagrams over UDP "+where, func(t *testing.T, r *rogue) func() {
			return spray(t, home, r.udp, r.packet(wire.Datagram{Peer: deaf(t), Payload: make([]byte, 1400)}))
		})
		run("stream opens "+where, func(t *testing.T, r *rogue) func() {
			resets := onStreams(func(id uint32) wire.Message { return wire.StreamReject{StreamID: id, Reason: wire.StreamRefused} })
			return r.push(t, slices.Concat(opens(deaf(t)), resets))
		})
		run("one-byte writes "+where, writes(1))
		run("large writes "+where, writes(16<<10))
		run("segments past any window "+where, func(t *testing.T, _ *rogue) func() {
			to := wire.StreamName{Peer: joinDeafWith(t, s.cluster.Relays[i], true).Address, StreamID: 1}
			return joinDeafWith(t, home, true).push(t, frames(10, wire.Segment{StreamName: to, Data: make([]byte, wire.MaxSegmentData)}))
		})
		reaches(i, "reader_backlog", func(t *testing.T, r *rogue) func() { return r.push(t, large(deaf(t))) })
	}
	reaches(0, "broadcast_rate", func(t *testing.T, r *rogue) func() { return r.push(t, frames(1000, broadcast)) })
	reaches(0, "byte_rate", func(t *testing.T, r *rogue) func() {
		return r.push(t, bytes.Repeat(large(joinDeaf(t, home).Address), 10))
	})
	testbed.Eventually(t, "the rogues' streams to be cleared away", func() bool { return s.most(t, "lanyard_relay_streams") <= 4 })
}

// Answers cannot be dropped, so they must not pile up.
func TestAClientThatAsksAndDoesNotReadIsClosed(t *testing.T) {
	t.Parallel()
	relay := testbed.StartServer(t, "--client-packet-rate", "0").Relays[0]
	r, pings := joinDeaf(t, relay), frames(10_000, wire.Ping{})
	for sent := 0; sent < 64<<20; sent += len(pings) {
		if _, err := r.tcp.Write(pings); err != nil {
			break
		}
	}
	relay.Await(t, &relay.Stderr, "the client does not read")
}
