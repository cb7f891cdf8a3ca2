//go:build cluster

package cluster

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"net/netip"
	"sync"
	"testing"
	"time"
)

const (
	// gameTick is a usual rate for a game, and fine enough to measure a gap by.
	gameTick   = 20 * time.Millisecond
	longestGap = 2 * time.Second
	matchPort  = 2301
)

// A match has each player send numbers to every other, both as datagrams and on a stream that lasts throughout.
type match struct {
	players []*player
	ctx     context.Context
	running sync.WaitGroup

	mu    sync.Mutex
	flows []*flow
}

type flow struct {
	name    string
	stream  bool
	heardAt time.Time
	gap     time.Duration // the longest since the last check
	next    uint32        // one more than the highest number to arrive
	missing map[uint32]bool
	err     error
}

// play starts a match that lasts as long as the test.
func play(t *testing.T, players []*player) *match {
	m := &match{players: players, ctx: t.Context()}
	t.Cleanup(m.running.Wait)
	for _, from := range players {
		for _, to := range players {
			if from != to {
				m.startDatagrams(t, from, to)
				m.startStream(t, from, to)
			}
		}
	}
	m.awaitEveryFlow(t)
	return m
}

func (m *match) startDatagrams(t *testing.T, from, to *player) {
	out, err := from.ListenUDP(0)
	must(t, err)
	in, err := to.ListenUDP(0)
	must(t, err)
	target := in.LocalAddr()
	m.start(&flow{name: fmt.Sprint("datagrams from ", from.name, " to ", to.name)}, in,
		func(b []byte) error { _, err := out.WriteTo(b, target); return err },
		func(b []byte) error { _, _, err := in.ReadFrom(b); return err })
}

func (m *match) startStream(t *testing.T, from, to *player) {
	listener, err := to.Listen(matchPort)
	must(t, err)
	defer listener.Close()
	var out, in net.Conn
	out, err = from.Dial(patient(t), netip.AddrPortFrom(to.address, matchPort))
	must(t, err)
	in, err = listener.Accept()
	must(t, err)
	m.start(&flow{name: fmt.Sprint("the stream from ", from.name, " to ", to.name), stream: true}, in,
		func(b []byte) error { _, err := out.Write(b); return err },
		func(b []byte) error { _, err := io.ReadFull(in, b); return err })
}

func (m *match) start(f *flow, reader io.Closer, write, read func([]byte) error) {
	f.heardAt, f.missing, m.flows = time.Now(), map[uint32]bool{}, append(m.flows, f)
	context.AfterFunc(m.ctx, func() { reader.Close() })
	m.running.Go(func() {
		for n := uint32(0); m.ctx.Err() == nil && write(binary.BigEndian.AppendUint32(nil, n)) == nil; n++ {
			time.Sleep(gameTick)
		}
	})
	m.running.Go(func() {
		for b, err := make([]byte, 4), error(nil); err == nil; {
			err = read(b)
			m.mu.Lock()
			f.hear(binary.BigEndian.Uint32(b), err)
			m.mu.Unlock()
		}
	})
}

func (f *flow) hear(n uint32, err error) {
	if err == nil && f.stream && n != f.next {
		err = fmt.Errorf("got %d in place of %d", n, f.next)
	}
	if f.gap, f.heardAt = max(f.gap, time.Since(f.heardAt)), time.Now(); f.err == nil {
		f.err = err
	}
	for ; f.err == nil && f.next <= n; f.next++ {
		f.missing[f.next] = true
	}
	delete(f.missing, n)
}

// awaitEveryFlow also ends any gap that is still open, so that it is counted.
func (m *match) awaitEveryFlow(t *testing.T) {
	t.Helper()
	start := time.Now()
	for _, f := range m.flows {
		eventually(t, f.name, func() bool {
			m.mu.Lock()
			defer m.mu.Unlock()
			return f.heardAt.After(start) || f.err != nil
		})
	}
}

// check fails the test if anyone has lost their membership or a stream or, since the last check, had too long a gap.
// It returns how many datagrams have been lost so far.
func (m *match) check(t *testing.T) (lost int) {
	t.Helper()
	for _, p := range m.players {
		if s := p.State(); s.ID != p.id || s.Address != p.address {
			t.Fatalf("%s joined as %d at %v, and is now %+v", p.name, p.id, p.address, s)
		}
	}
	m.awaitEveryFlow(t)
	m.mu.Lock()
	defer m.mu.Unlock()
	var longest time.Duration
	sent := 0
	for _, f := range m.flows {
		if f.err != nil || f.gap > longestGap {
			t.Errorf("%s: a gap of %v, and error %v", f.name, f.gap, f.err)
		}
		if longest, f.gap = max(longest, f.gap), 0; !f.stream {
			sent, lost = sent+int(f.next), lost+len(f.missing)
		}
	}
	t.Logf("longest gap: %v; %d of %d datagrams lost so far", longest.Round(time.Millisecond), lost, sent)
	return lost
}
