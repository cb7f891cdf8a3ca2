package session

import (
	"bytes"
	"testing"
	"time"

	"github.com/lanyard-relay/lanyard/api/wire"
	"github.com/lanyard-relay/lanyard/dataplane/internal/drop"
)

var start = time.Now()

func newOutbox() *outbox {
	return &outbox{env: &Env{Drops: new(drop.Counters), Limits: Limits{QueueBytes: 2 << 20, QueueAge: 2 * time.Second}}}
}

func TestControlFramesOvertakeDatagramsAndStaleOnesGo(t *testing.T) {
	o := newOutbox()
	stale, fresh := wire.Datagram{Payload: []byte("stale")}, wire.Datagram{Payload: []byte("fresh")}
	o.addDatagram(stale, start)
	o.addDatagram(fresh, start.Add(1))
	o.addControl(wire.Pong{Nonce: 1})
	got := o.appendFrames(nil, writeSize, start.Add(o.env.QueueAge+1))
	if want := wire.AppendFrame(wire.AppendFrame(nil, wire.Pong{Nonce: 1}), fresh); !bytes.Equal(got, want) || o.env.Drops.Count(drop.ReaderStale) != 1 {
		t.Fatalf("got %q, and counted %d", got, o.env.Drops.Count(drop.ReaderStale))
	}
}

func TestAFloodPushesOutTheOldestDatagrams(t *testing.T) {
	o := newOutbox()
	for i := range uint16(5000) {
		o.addDatagram(wire.Datagram{PeerPort: i, Payload: make([]byte, 1500)}, start)
	}
	first, err := wire.ParseDatagram(o.appendFrames(nil, 1, start)[3:])
	dropped := o.env.Drops.Count(drop.ReaderBacklog)
	if err != nil || uint64(first.PeerPort) != dropped || 5000-dropped < 1000 || o.datagrams.Len() > o.env.QueueBytes {
		t.Fatalf("datagram %d is first, %d are counted, %d bytes are queued: %v", first.PeerPort, dropped, o.datagrams.Len(), err)
	}
}

func TestControlFramesAreBounded(t *testing.T) {
	o := newOutbox()
	for o.addControl(wire.Pong{}) {
		if o.control.Len() > 2*controlBytes {
			t.Fatal("the queue takes any amount")
		}
	}
}

func TestDatagramsFillTheQueueToItsLastByte(t *testing.T) {
	for spare, want := range map[int]uint64{0: 0, -1: 1} {
		o := newOutbox()
		o.addDatagram(wire.Datagram{}, start)
		o.env.QueueBytes = 2*o.datagrams.Len() + spare
		if o.addDatagram(wire.Datagram{}, start); o.env.Drops.Count(drop.ReaderBacklog) != want {
			t.Errorf("with %d bytes to spare, %d were dropped", spare, o.env.Drops.Count(drop.ReaderBacklog))
		}
	}
}
