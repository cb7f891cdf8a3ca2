package tunnel

import (
	"bytes"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lanyard-relay/lanyard/api/wire"
	"github.com/lanyard-relay/lanyard/dataplane/internal/drop"
	"github.com/lanyard-relay/lanyard/dataplane/internal/lan"
	"github.com/lanyard-relay/lanyard/dataplane/internal/mesh"
)

type lonelyClient struct{ sent []wire.Message }

func (c *lonelyClient) Send(m wire.Message)           { c.sent = append(c.sent, m) }
func (*lonelyClient) AppendSent(b []byte) []byte      { return b }
func (*lonelyClient) Wake()                           {}
func (*lonelyClient) Find(wire.Addr) (lan.Peer, bool) { return lan.Peer{}, false }
func (*lonelyClient) Tap(wire.Addr, wire.Segment)     {}
func (*lonelyClient) Learn(lan.Peer) bool             { return true }

var (
	alice   = lan.Peer{ID: 5, Address: 0x0A0D2505, Home: 1}
	bob     = lan.Peer{ID: 6, Address: 0x0A0D2506, Home: 2}
	opening = wire.Segment{State: wire.EndOpened, Ask: true}
)

// recordTo is a segment of a stream that alice has opened.
func recordTo(to lan.Peer, s wire.Segment) []byte {
	s.StreamName = wire.StreamName{PeerID: 5, Peer: alice.Address, PeerPort: 50000, LocalPort: 80, StreamID: wire.FirstDeliveredStream + max(s.StreamID, 1)}
	return wire.Append(to.AppendTo(alice.AppendTo(nil)), s)
}

func record(s wire.Segment) []byte { return recordTo(bob, s) }

// newHub is for a synctest bubble, where no stream's timer fires behind the test's back.
func newHub(answers *[]wire.Segment) *Hub {
	return NewHub(Limits{Streams: 1, Buffer: 1 << 20, Stall: time.Minute}, new(drop.Counters),
		func(_ mesh.RelayID, _ mesh.Kind, head, _ []byte) {
			_, _, s, _ := parseRecord(head)
			*answers = append(*answers, s)
		})
}

func TestAnOpeningThatOutrunsAJoinSucceedsWhenRepeated(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var answers []wire.Segment
		hub, client := newHub(&answers), new(lonelyClient)
		defer hub.Close()
		if hub.FromMesh(record(opening)); len(answers) != 0 {
			t.Fatalf("answered %+v", answers)
		}
		table := hub.NewTable(client)
		table.Start(bob, client)
		defer table.Leave()
		hub.FromMesh(record(opening))
		hub.FromMesh(record(opening))
		want := wire.StreamOpen{StreamID: wire.FirstDeliveredStream, Peer: alice.Address, PeerPort: 50000, LocalPort: 80}
		if len(client.sent) != 1 || client.sent[0] != want {
			t.Fatalf("the client got %+v", client.sent)
		}
	})
}

func TestAForgottenStreamIsSaidToBeGoneUnlessItsMemberMayResume(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var answers []wire.Segment
		hub := newHub(&answers)
		hub.FromMesh(recordTo(lan.Peer{ID: 9, Tenure: 1}, wire.Segment{State: wire.EndOpened, Seen: wire.EndOpened, Ask: true}))
		hub.FromMesh(record(wire.Segment{State: wire.EndOpened, Seen: wire.EndOpened}))
		hub.FromMesh(record(wire.Segment{State: wire.EndOpened, Seen: wire.EndOpened, Ask: true}))
		if len(answers) != 1 || answers[0].State != wire.EndGone {
			t.Fatalf("answered %+v", answers)
		}
	})
}

func FuzzFromMesh(f *testing.F) {
	f.Add(record(opening), append(record(wire.Segment{State: wire.EndOpened | wire.EndClosed, Seen: wire.EndOpened, Length: 2}), "hi"...))
	f.Fuzz(func(t *testing.T, first, second []byte) {
		hub := NewHub(Limits{Streams: 1, Buffer: 1, Stall: time.Minute}, new(drop.Counters), func(mesh.RelayID, mesh.Kind, []byte, []byte) {})
		client := new(lonelyClient)
		table := hub.NewTable(client)
		table.Start(bob, client)
		hub.FromMesh(first)
		hub.FromMesh(second)
		table.AppendFrames(nil, 1<<20)
		table.Leave()
		if hub.Close(); len(table.all) != 0 || table.buffered != 0 {
			t.Fatalf("%d streams and %d bytes are left", len(table.all), table.buffered)
		}
	})
}

func TestACloseDoesNotHideTheResetBehindIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hub, client := newHub(new([]wire.Segment)), new(lonelyClient)
		defer hub.Close()
		table := hub.NewTable(client)
		table.Start(bob, client)
		defer table.Leave()
		hub.FromMesh(record(opening))
		table.Handle(wire.StreamData{StreamID: wire.FirstDeliveredStream, Data: []byte("unread")})
		table.Handle(wire.StreamClose{StreamID: wire.FirstDeliveredStream})
		hub.FromMesh(record(wire.Segment{State: wire.EndOpened | wire.EndClosed | wire.EndReset, Seen: wire.EndOpened, Reason: 2}))
		want := wire.AppendFrame(nil, wire.StreamReject{StreamID: wire.FirstDeliveredStream, Reason: 2})
		if got := table.AppendFrames(nil, 100); !bytes.Equal(got, want) {
			t.Fatalf("the client got %x", got)
		}
	})
}

func TestDepartedClientsShareOneBound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hub := newHub(new([]wire.Segment))
		hub.limits = Limits{Streams: 256, Buffer: 1 << 20, Stall: time.Minute}
		to := bob
		for range 3 * bequests {
			client := new(lonelyClient)
			table := hub.NewTable(client)
			to.ID++
			table.Start(to, client)
			hub.FromMesh(recordTo(to, opening))
			table.Handle(wire.StreamData{StreamID: wire.FirstDeliveredStream, Data: make([]byte, 1<<20)})
			table.Leave()
		}
		held := hub.bequeathed.Load()
		if hub.Close(); held != bequests<<20 || hub.bequeathed.Load() != 0 {
			t.Fatalf("held %d bytes, and %d at the end", held, hub.bequeathed.Load())
		}
	})
}
