package dataplane

import (
	"slices"
	"testing"

	"github.com/lanyard-relay/lanyard/internal/clusterv1"
)

func TestAJoinWhoseAnswerIsLostLeavesNoMemberBehind(t *testing.T) {
	var left []uint64
	cs := connections{relay: 1, limit: 9, open: map[uint64]*connection{}, leave: func(r *clusterv1.LeaveRequest) { left = append(left, r.Member) }}
	givenUp, waiting, playing := cs.add(false), cs.add(false), cs.add(false)
	cs.remove(givenUp, nil)
	cs.reconcile(&clusterv1.Roster{Members: []*clusterv1.Member{
		{Id: 10, Relay: 1, Connection: givenUp.number},
		{Id: 11, Relay: 1, Connection: waiting.number},
		{Id: 12, Relay: 1, Connection: playing.number},
		{Id: 14, Relay: 1, Connection: 98, Away: true},
		{Id: 13, Relay: 2, Connection: 99},
	}})
	cs.remove(waiting, nil)
	if !slices.Equal(left, []uint64{10, 11}) {
		t.Fatalf("left: %v", left)
	}
}
