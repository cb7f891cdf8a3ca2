package control

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"

	"github.com/lanyard-relay/lanyard/internal/clusterv1"
)

// slowLeaves answers joins at once, and leaves only after it is told to.
type slowLeaves struct {
	grpc.ClientConnInterface
	answering atomic.Bool
}

func (c *slowLeaves) Invoke(_ context.Context, method string, _, _ any, _ ...grpc.CallOption) error {
	if method == clusterv1.ControlService_Leave_FullMethodName && !c.answering.Load() {
		return errors.New("not now")
	}
	return nil
}

func TestJoinsCannotOutrunLeaves(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		conn := new(slowLeaves)
		link := NewLink(conn, nil, slog.New(slog.DiscardHandler))
		go link.leaves.run(t.Context())
		expectJoin := func(when string, want error) {
			if _, err := link.Join(t.Context(), nil); !errors.Is(err, want) {
				t.Fatalf("%s, a join got %v", when, err)
			}
		}
		for member := range uint64(mostLeaves - 1) {
			link.Leave(&clusterv1.LeaveRequest{Member: member})
		}
		expectJoin("just under the limit", nil)
		link.Leave(&clusterv1.LeaveRequest{Member: mostLeaves})
		expectJoin("at the limit", errBehind)
		time.AfterFunc(3*retryPause, func() { conn.answering.Store(true) })
		expectJoin("with the leaves about to get through", nil)
	})
}

func TestAGoodbyeIsTheLastWordOnAMember(t *testing.T) {
	leaves, goodbye := newLeaves(nil), &clusterv1.LeaveRequest{Member: 7, Final: true}
	leaves.add(goodbye)
	leaves.add(&clusterv1.LeaveRequest{Member: 7, Tenure: 1}) // as for a roster that still lists it
	if len(leaves.pending) != 1 || leaves.pending[tenure{member: 7}] != goodbye {
		t.Fatalf("pending: %v", leaves.pending)
	}
}
