package mesh

import (
	"bytes"
	"context"
	"iter"
	"net"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/lanyard-relay/lanyard/dataplane/internal/drop"
	"github.com/lanyard-relay/lanyard/internal/embedded"
)

func each(f func(Kind, []byte)) Handler {
	return func(_ RelayID, records iter.Seq2[Kind, []byte]) {
		for kind, body := range records {
			f(kind, body)
		}
	}
}

func TestRecordsShareMessagesAndKeepTheirOrder(t *testing.T) {
	server, err := embedded.StartNATS()
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	conn, err := nats.Connect("", append(Options(), server.InProcess())...)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()

	const count = 1000
	got := make(chan uint32, count)
	var running sync.WaitGroup
	defer running.Wait()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	sender, reader := New(1, conn, 2, new(drop.Counters)), New(2, conn, 2, new(drop.Counters))
	if err := reader.Subscribe(ctx); err != nil {
		t.Fatal(err)
	}
	for i := range uint32(count) {
		sender.Send(2, Segment, be.AppendUint32(nil, i), make([]byte, 200))
	}
	if messages := len(sender.remote.queue); messages != 2 {
		t.Fatalf("209,000 bytes take %d messages", messages)
	}
	running.Go(func() { reader.Run(ctx, each(func(_ Kind, body []byte) { got <- be.Uint32(body) })) })
	running.Go(func() { sender.Run(ctx, nil) })
	for want := range uint32(count) {
		select {
		case i := <-got:
			if i != want {
				t.Fatalf("record %d came in place of %d", i, want)
			}
		case <-ctx.Done():
			t.Fatalf("record %d never came", want)
		}
	}
}

func TestAFullOutboxDropsItsOldestBatch(t *testing.T) {
	var drops drop.Counters
	box, payload := newOutbox(&drops), make([]byte, batchSize)
	const extra = 10
	for i := range outboxSize/batchSize + extra - 1 {
		box.add(2, header{sent: time.Duration(i)}, Datagram, nil, payload)
	}
	h, _, _ := parseBatch(box.pop().bytes)
	if h.sent != extra || drops.Count(drop.MeshBacklog) != extra {
		t.Fatalf("batch %d is first, and %d are counted", h.sent, drops.Count(drop.MeshBacklog))
	}
}

func TestALateBatchLosesOnlyItsDatagrams(t *testing.T) {
	var drops drop.Counters
	m := New(1, nil, 2, &drops)
	var kinds []Kind
	for _, sent := range []time.Duration{time.Hour, time.Hour - 2*maxAge} {
		message := appendRecord(appendRecord(header{2, sent}.appendTo(nil), Datagram, nil, nil), Segment, nil, nil)
		m.receive(message, each(func(kind Kind, _ []byte) { kinds = append(kinds, kind) }))
	}
	if len(kinds) != 3 || kinds[2] != Segment || drops.Count(drop.MeshStale) != 1 {
		t.Fatalf("handled %v, and counted %d", kinds, drops.Count(drop.MeshStale))
	}
}

func TestClocksMayDisagreeAndDrift(t *testing.T) {
	a := ages{senders: map[RelayID]baseline{}}
	for now := time.Duration(0); now < 24*time.Hour; now += time.Minute {
		if late, _ := a.judge(header{2, 5*time.Hour + now - now/5000}, now); late {
			t.Fatalf("after %v a prompt batch is late", now)
		}
	}
}

// pass hands over all that one mesh has queued, after a delay, and returns how many datagrams were taken.
func pass(from, to *Mesh, delay time.Duration) (datagrams int) {
	time.Sleep(delay)
	for b := from.remote.pop(); b != nil; b = from.remote.pop() {
		to.receive(b.bytes, each(func(Kind, []byte) { datagrams++ }))
	}
	return datagrams
}

func TestAClockThatPausedIsTrustedAgainAndASlowLinkNever(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sender, reader := New(1, nil, 2, new(drop.Counters)), New(2, nil, 2, new(drop.Counters))
		var taken []int
		send := func(delay time.Duration) {
			sender.Send(2, Datagram, nil, nil)
			taken = append(taken, pass(sender, reader, delay))
			pass(reader, sender, 0)
			pass(sender, reader, delay)
		}
		send(0)
		time.Sleep(time.Minute)
		sender.epoch = sender.epoch.Add(time.Minute)
		send(0)
		send(0)
		for range 4 {
			send(2 * maxAge)
		}
		send(0)
		if want := []int{1, 0, 1, 0, 0, 0, 0, 1}; !slices.Equal(taken, want) {
			t.Fatalf("took %v, want %v", taken, want)
		}
	})
}

// stuckConn takes no more bytes once it is told so, like a socket whose buffer a frozen server has left full.
type stuckConn struct {
	net.Conn
	stuck atomic.Bool
}

func (c *stuckConn) Write(b []byte) (int, error) {
	if c.stuck.Load() {
		return 0, os.ErrDeadlineExceeded
	}
	return c.Conn.Write(b)
}

type connProvider func() (net.Conn, error)

func (f connProvider) InProcessConn() (net.Conn, error) { return f() }

func TestAWriteThatTimesOutEndsTheConnection(t *testing.T) {
	server, err := embedded.StartNATS()
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	var direct nats.Options
	_ = server.InProcess()(&direct)
	for _, size := range []int{1, batchSize} { // the client's flusher writes one, and Publish the other
		conns := make(chan *stuckConn, 2)
		conn, err := nats.Connect("", append(Options(), nats.PingInterval(time.Hour), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}),
			nats.InProcessServer(connProvider(func() (net.Conn, error) {
				pipe, err := direct.InProcessServer.InProcessConn()
				c := &stuckConn{Conn: pipe}
				conns <- c
				return c, err
			})))...)
		if err != nil {
			t.Fatal(err)
		}
		(<-conns).stuck.Store(true)
		New(1, conn, 2, new(drop.Counters)).publish(&batch{to: 2, bytes: make([]byte, size)})
		select {
		case <-conns:
		case <-time.After(30 * time.Second):
			t.Errorf("the connection was kept after a write of %d bytes", size)
		}
		conn.Close()
	}
}

func FuzzParseBatch(f *testing.F) {
	f.Add(appendRecord(header{1, 2}.appendTo(nil), Signal, []byte("a"), []byte("b")))
	f.Fuzz(func(t *testing.T, message []byte) {
		h, records, err := parseBatch(message)
		if err != nil {
			return
		}
		again := h.appendTo(nil)
		for kind, body := range records {
			again = appendRecord(again, kind, body, nil)
		}
		if !bytes.HasPrefix(message, again) {
			t.Fatalf("%x was read as %x", message, again)
		}
	})
}
