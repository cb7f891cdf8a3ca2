package control

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/lanyard-relay/lanyard/internal/clusterv1"
	"github.com/lanyard-relay/lanyard/internal/wake"
)

const (
	// leavesAtOnce lets etcd put many leaves into each write to its disk.
	leavesAtOnce = 32
	leaveTimeout = 10 * time.Second
	// mostLeaves is the backlog at which joins have to wait. More of them run at once, so they could outrun leaves for good.
	mostLeaves = 4096
)

// leaves is the memberships that have ended here, and that the control plane has yet to hear of.
type leaves struct {
	client clusterv1.ControlServiceClient
	wake   wake.Signal

	mu      sync.Mutex
	pending map[tenure]*clusterv1.LeaveRequest
}

// tenure is one connection of one member, or with a count of zero, any.
type tenure struct {
	member uint64
	count  uint32
}

func newLeaves(client clusterv1.ControlServiceClient) *leaves {
	return &leaves{client: client, wake: wake.New(), pending: map[tenure]*clusterv1.LeaveRequest{}}
}

func (l *leaves) add(req *clusterv1.LeaveRequest) {
	l.mu.Lock()
	defer l.mu.Unlock()
	key := tenure{req.Member, req.Tenure}
	if l.pending[key] == nil && l.pending[tenure{member: req.Member}] == nil { // only the first knows whether it is final
		l.pending[key] = req
	}
	l.wake.Send()
}

func (l *leaves) behind() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.pending) >= mostLeaves
}

func (l *leaves) run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-l.wake:
		}
		for l.flush(ctx) != nil {
			if !wake.After(ctx, retryPause) {
				return
			}
		}
	}
}

func (l *leaves) flush(ctx context.Context) error {
	l.mu.Lock()
	batch := slices.Collect(maps.Values(l.pending))
	l.mu.Unlock()

	g, ctx := errgroup.WithContext(ctx)
	g.SetLimit(leavesAtOnce)
	for _, req := range batch {
		if ctx.Err() != nil {
			break
		}
		g.Go(func() error { return l.send(ctx, req) })
	}
	return g.Wait()
}

func (l *leaves) send(ctx context.Context, req *clusterv1.LeaveRequest) error {
	ctx, cancel := context.WithTimeout(ctx, leaveTimeout)
	defer cancel()
	if _, err := l.client.Leave(ctx, req); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.pending, tenure{req.Member, req.Tenure})
	return nil
}
