package mesh

import (
	"bytes"
	"context"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/lanyard-relay/lanyard/dataplane/internal/drop"
	"github.com/lanyard-relay/lanyard/internal/embedded"
)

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
	sender, reader := New(1, conn, new(drop.Counters)), New(2, conn, new(drop.Counters))
	if err := reader.Subscribe(ctx, func(_ RelayID, _ Kind, body []byte) { got <- be.Uint32(body) }); err != nil {
		t.Fatal(err)
	}
	for i := range uint32(count) {
		sender.Send(2, Segment, be.AppendUint32(nil, i), make([]byte, 200))
	}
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
	if messages := conn.Stats().OutMsgs; messages != 2 {
		t.Fatalf("209,000 bytes took %d messages", messages)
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
	m := New(1, nil, &drops)
	var kinds []Kind
	for _, sent := range []time.Duration{time.Hour, time.Hour - 2*maxAge} {
		message := appendRecord(appendRecord(header{2, sent}.appendTo(nil), Datagram, nil, nil), Segment, nil, nil)
		m.receive(message, func(_ RelayID, kind Kind, _ []byte) { kinds = append(kinds, kind) })
	}
	if len(kinds) != 3 || kinds[2] != Segment || drops.Count(drop.MeshStale) != 1 {
		t.Fatalf("handled %v, and counted %d", kinds, drops.Count(drop.MeshStale))
	}
}

func TestClocksMayDisagreeAndDrift(t *testing.T) {
	a := ages{senders: map[RelayID]baseline{}}
	for now := time.Duration(0); now < 24*time.Hour; now += time.Minute {
		if age := a.of(header{2, 5*time.Hour + now - now/5000}, now); age != 0 {
			t.Fatalf("after %v a prompt batch is %v old", now, age)
		}
	}
}

func TestAClockThatPausedIsTrustedAgain(t *testing.T) {
	a := ages{senders: map[RelayID]baseline{}}
	a.of(header{2, 0}, 0)
	const pause = time.Minute
	if first, later := a.of(header{2, 0}, pause), a.of(header{2, stepAfter + 1}, pause+stepAfter+1); first < maxAge || later != 0 {
		t.Fatalf("the batches are %v and %v old", first, later)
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
