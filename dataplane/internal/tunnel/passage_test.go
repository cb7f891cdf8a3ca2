package tunnel

import (
	"slices"
	"testing"

	"github.com/lanyard-relay/lanyard/api/wire"
	"github.com/lanyard-relay/lanyard/dataplane/internal/drop"
)

func startPassage(sent *[]wire.Segment) (*Passage, *lonelyClient) {
	client := new(lonelyClient)
	p := newHub(sent).NewPassage(client)
	p.Start(bob, client)
	return p, client
}

func dataOn(id uint32, size int) []byte {
	return record(wire.Segment{StreamName: wire.StreamName{StreamID: id}, State: wire.EndOpened, Seen: wire.EndOpened, Data: make([]byte, size)})
}

func TestAPassagesStreamsTakeTurnsWithinOneBound(t *testing.T) {
	p, _ := startPassage(nil)
	p.hub.limits.Buffer = 3000
	for _, id := range []uint32{1, 1, 2, 2} {
		p.hub.FromMesh(dataOn(id, 1000))
	}
	var order []uint32
	for frame := p.AppendFrames(nil, 1); frame != nil; frame = p.AppendFrames(nil, 1) {
		s, _ := wire.ParseSegment(frame[3:])
		order = append(order, s.StreamID-wire.FirstDeliveredStream)
	}
	if !slices.Equal(order, []uint32{1, 2, 1}) || p.hub.drops.Count(drop.ReaderBacklog) != 1 || p.queued != 0 {
		t.Fatalf("got %v, and %d bytes are left", order, p.queued)
	}
}

func TestAPassageAnswersADepartedMemberAndReachesNoStranger(t *testing.T) {
	var sent []wire.Segment
	p, client := startPassage(&sent) // whose switch knows nobody
	answer := wire.Segment{StreamName: wire.StreamName{PeerID: uint32(alice.ID), Peer: alice.Address, StreamID: 1}, Seen: wire.EndOpened}
	opening := wire.Segment{StreamName: wire.StreamName{Peer: alice.Address, StreamID: 2}, State: wire.EndOpened}
	p.Handle(answer)
	p.hub.FromMesh(dataOn(1, 1))
	p.Handle(answer)
	p.Handle(opening)
	if len(sent) != 1 || sent[0].PeerID != uint32(bob.ID) || len(client.sent) != 1 || client.sent[0].(wire.Segment).State != wire.EndGone {
		t.Fatalf("sent on %+v, and answered %+v", sent, client.sent)
	}
}

func TestTheEndOfAnOldConnectionLeavesTheNewOnesPassageAlone(t *testing.T) {
	old, client := startPassage(nil)
	next := old.hub.NewPassage(client)
	next.Start(bob, client)
	old.Leave()
	if old.hub.FromMesh(dataOn(1, 1)); next.AppendFrames(nil, 1) == nil {
		t.Fatal("the segment was lost")
	}
}
