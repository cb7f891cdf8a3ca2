package stream

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/lanyard-relay/lanyard/api/wire"
)

const window = 64 << 10

// channel joins two ends, and has a clock of its own.
type channel struct {
	rng                 *rand.Rand
	loss, repeat, delay float64
	now                 time.Time
	ends                [2]*End
	flight              []flying
	read                [2][]byte
	paused              [2]bool
	dataSent            int
}

type flying struct {
	to    int
	at    time.Time
	bytes []byte
}

func body(s wire.Segment) []byte { return wire.Append(nil, s)[1:] }

func newChannel(seed uint64) *channel {
	now := time.Unix(1e9, 0)
	return &channel{rng: rand.New(rand.NewPCG(seed, 0)), now: now, ends: [2]*End{NewEnd(window, new(int), now), NewEnd(window, new(int), now)}}
}

func (c *channel) run(d time.Duration) { c.runUntil(d, func() bool { return false }) }

func (c *channel) runUntil(limit time.Duration, done func() bool) bool {
	for end := c.now.Add(limit); c.now.Before(end); c.now = c.now.Add(5 * time.Millisecond) {
		c.flight = slices.DeleteFunc(c.flight, func(f flying) bool {
			if f.at.After(c.now) {
				return false
			}
			s, _ := wire.ParseSegment(f.bytes)
			c.ends[f.to].Receive(s, c.now)
			return true
		})
		for i, e := range c.ends {
			for data := e.Peek(); len(data) > 0 && !c.paused[i]; data = e.Peek() {
				c.read[i] = append(c.read[i], data...)
				e.Consume(len(data))
			}
			for s, ok := e.Poll(c.now); ok; s, ok = e.Poll(c.now) {
				c.send(1-i, s)
			}
		}
		if done() {
			return true
		}
	}
	return false
}

func (c *channel) send(to int, s wire.Segment) {
	c.dataSent += len(s.Data)
	for again := c.rng.Float64() >= c.loss; again; again = c.rng.Float64() < c.repeat {
		at := c.now
		if c.rng.Float64() < c.delay {
			at = at.Add(time.Duration(c.rng.IntN(500)) * time.Millisecond)
		}
		c.flight = append(c.flight, flying{to, at, body(s)})
	}
}

func (c *channel) noise(size int) []byte {
	b := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(c.rng.Uint32()), byte(c.rng.Uint32())}).Read(b)
	return b
}

func cut(e *End) bool {
	_, cut := e.Cut()
	return cut
}

func TestBytesAreExactThroughLossRepeatsAndReordering(t *testing.T) {
	for seed := range uint64(100) {
		c := newChannel(seed)
		c.loss, c.repeat, c.delay = 0.4*c.rng.Float64(), 0.3*c.rng.Float64(), 0.3*c.rng.Float64()
		var written [2][]byte
		for range 10 {
			i, data := c.rng.IntN(2), c.noise(c.rng.IntN(50_000))
			c.ends[i].Write(data)
			written[i], c.paused[i] = append(written[i], data...), c.rng.IntN(3) == 0
			c.run(time.Duration(c.rng.IntN(100)) * time.Millisecond)
		}
		c.paused = [2]bool{}
		a, b := c.ends[0], c.ends[1]
		a.Close()
		b.Close()
		if !c.runUntil(10*time.Minute, func() bool { return a.Finished() && b.Finished() && a.Settled() && b.Settled() }) {
			t.Fatalf("seed %d: the stream did not finish", seed)
		}
		if !bytes.Equal(c.read[1], written[0]) || !bytes.Equal(c.read[0], written[1]) || cut(a) || cut(b) {
			t.Fatalf("seed %d: the bytes differ, or the stream was cut", seed)
		}
		if !a.Deadline().IsZero() || !b.Deadline().IsZero() {
			t.Fatalf("seed %d: a finished stream still wants its timer", seed)
		}
	}
}

func TestResetComesAfterTheBytesBeforeIt(t *testing.T) {
	for seed := range uint64(50) {
		c := newChannel(seed)
		c.loss = 0.3
		data := c.noise(200_000)
		c.ends[0].Write(data)
		c.ends[0].Reset(wire.StreamRefused)
		c.runUntil(time.Minute, func() bool { return cut(c.ends[1]) })
		if reason, cut := c.ends[1].Cut(); !cut || reason != wire.StreamRefused || c.ends[1].Finished() || !bytes.Equal(c.read[1], data) {
			t.Fatalf("seed %d: cut %v for %v after %d bytes", seed, cut, reason, len(c.read[1]))
		}
	}
}

func TestAnOutageIsSurvivedOrEndsInAReset(t *testing.T) {
	for outage, survives := range map[time.Duration]bool{20 * time.Second: true, Patience + time.Second: false} {
		c := newChannel(1)
		data := c.noise(1 << 20)
		c.ends[0].Write(data)
		c.ends[0].Close()
		c.run(20 * time.Millisecond)
		c.loss = 1
		c.run(outage)
		c.loss = 0
		c.run(10 * time.Second)
		if b := c.ends[1]; b.Finished() != survives || cut(b) == survives || cut(c.ends[0]) == survives {
			t.Errorf("after %v: finished %v, cut %v and %v", outage, b.Finished(), cut(c.ends[0]), cut(b))
		}
		if got := c.read[1]; !bytes.HasPrefix(data, got) || (len(got) == len(data)) != survives {
			t.Errorf("after %v: read %d bytes", outage, len(got))
		}
	}
}

func TestAReaderWhoPausesIsSentOneWindowAndNothingTwice(t *testing.T) {
	c := newChannel(1)
	c.paused[1] = true
	c.ends[0].Write(c.noise(1 << 20))
	c.run(2 * Patience)
	if c.dataSent != window || cut(c.ends[0]) {
		t.Fatalf("sent %d bytes, cut %v", c.dataSent, cut(c.ends[0]))
	}
	c.paused[1] = false
	c.run(time.Second)
	if c.dataSent != 1<<20 || len(c.read[1]) != 1<<20 {
		t.Fatalf("sent %d bytes, and %d were read", c.dataSent, len(c.read[1]))
	}
}

func TestAHalfClosedStreamMayIdleForAnyTime(t *testing.T) {
	c := newChannel(1)
	c.ends[0].Close()
	c.run(time.Second)
	for range 3 * Patience / idleAsk { // only the end that has a deadline is polled, as by its owner
		c.now = c.now.Add(idleAsk)
		if s, ok := c.ends[0].Poll(c.now); ok {
			c.ends[1].Receive(s, c.now)
			answer, _ := c.ends[1].Poll(c.now)
			c.ends[0].Receive(answer, c.now)
		}
	}
	c.ends[1].Write([]byte("late"))
	c.run(time.Second)
	if string(c.read[0]) != "late" || cut(c.ends[0]) || cut(c.ends[1]) {
		t.Fatalf("read %q", c.read[0])
	}
}

func TestLeavingAfterCloseResetsOnlyAWriter(t *testing.T) {
	c := newChannel(1)
	c.ends[0].Write([]byte("bye"))
	c.ends[0].Close()
	c.ends[0].Leave()
	c.run(time.Second)
	if b := c.ends[1]; string(c.read[1]) != "bye" || !b.Finished() || cut(b) {
		t.Fatalf("read %q, finished %v, cut %v", c.read[1], b.Finished(), cut(b))
	}
	if c.ends[1].Write([]byte("hello?")); !cut(c.ends[1]) {
		t.Fatal("a write that nobody will read went unnoticed")
	}
}

func TestAnOrphanLastsOnlyWhileItsPeerAnswers(t *testing.T) {
	c := newChannel(1)
	c.run(time.Second)
	c.ends[0].Orphan(c.now)
	if c.run(3 * orphanPatience); cut(c.ends[0]) {
		t.Fatal("cut although the peer answers")
	}
	c.loss = 1
	if c.run(orphanPatience + firstAsk); !cut(c.ends[0]) {
		t.Fatal("not cut although the peer is silent")
	}
}

func FuzzReceive(f *testing.F) {
	f.Add(body(wire.Segment{State: wire.EndOpened | wire.EndClosed, Length: 2, Limit: 9, Data: []byte("hi")}), body(wire.Segment{Gap: true, Ack: 3}))
	f.Fuzz(func(t *testing.T, first, second []byte) {
		now := time.Unix(1e9, 0)
		e := NewEnd(window, new(int), now)
		e.Write([]byte("something to acknowledge"))
		for _, input := range [][]byte{first, second} {
			s, err := wire.ParseSegment(input)
			if err != nil {
				continue
			}
			e.Receive(s, now)
			for out, ok := e.Poll(now); ok; out, ok = e.Poll(now) {
				if out.Ack > window || out.Offset+uint64(len(out.Data)) > out.Length {
					t.Fatalf("sent %+v", out)
				}
			}
		}
	})
}
