// Package control is a relay's side of the control plane: it keeps the relay attached to some replica,
// and gets every leave through, however long the control plane is away.
package control

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/lanyard-relay/lanyard/dataplane/internal/lan"
	"github.com/lanyard-relay/lanyard/internal/clusterv1"
	"github.com/lanyard-relay/lanyard/internal/link"
	"github.com/lanyard-relay/lanyard/internal/wake"
)

const (
	// retryPause is the wait between attempts to attach or to leave.
	retryPause = 100 * time.Millisecond
	// joinWaits is how many of those a join waits for an attachment.
	joinWaits = 10
	// mostSilence is several of a replica's heartbeats. gRPC's keep-alive would take 13 s, by when
	// the other replicas are about to release the relay's members.
	mostSilence = 4 * time.Second
)

// errNewCluster ends a relay, whose members' ids and tokens would clash with those of the new cluster.
var errNewCluster = errors.New("the control plane has another token key than before, so its etcd was wiped; start the relay again")

var errSilent = status.Error(codes.Aborted, "the replica does not answer")

var errBehind = errors.New("the control plane has yet to hear of thousands of leaves")

// Link is a relay's connection to the control plane.
type Link struct {
	conn         grpc.ClientConnInterface
	client       clusterv1.ControlServiceClient
	registration *clusterv1.Registration
	log          *slog.Logger
	leaves       *leaves

	attached    chan struct{}                   // closed at the first attachment
	tokenKey    []byte                          // set before that
	certificate atomic.Pointer[tls.Certificate] // likewise, and replaced if the cluster key is

	mu       sync.Mutex
	lastErr  error
	followed map[lan.NetworkID]bool
	unsent   map[lan.NetworkID]bool // what the current replica has yet to be told
	wake     wake.Signal
}

// NewLink returns a link that does nothing until it is run.
func NewLink(conn grpc.ClientConnInterface, registration *clusterv1.Registration, log *slog.Logger) *Link {
	client := clusterv1.NewControlServiceClient(conn)
	return &Link{
		conn: conn, client: client, registration: registration, log: log, leaves: newLeaves(client),
		attached: make(chan struct{}), wake: wake.New(),
		followed: map[lan.NetworkID]bool{}, unsent: map[lan.NetworkID]bool{},
	}
}

// Run passes each of the control plane's messages to onNews until ctx ends.
func (l *Link) Run(ctx context.Context, onNews func(*clusterv1.AttachResponse)) error {
	g, ctx := errgroup.WithContext(ctx)
	g.Go(func() error { l.leaves.run(ctx); return nil })
	g.Go(func() error {
		for {
			err := l.attach(ctx, onNews)
			if errors.Is(err, errNewCluster) {
				return err
			}
			if conn, canMove := l.conn.(interface{ Move() }); canMove && status.Code(err) == codes.Aborted {
				conn.Move()
			}
			if ctx.Err() == nil {
				l.setError(err)
			}
			if !wake.After(ctx, retryPause) {
				return nil
			}
		}
	})
	return g.Wait()
}

// setError logs the loss of the control plane and its return, but not each attempt in between.
func (l *Link) setError(err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.tokenKey != nil && l.lastErr == nil && err != nil {
		l.log.Warn("lost the control plane; nobody can join, and those who have keep playing", "error", err)
	} else if l.tokenKey != nil && l.lastErr != nil && err == nil {
		l.log.Info("attached to the control plane again")
	}
	l.lastErr = err
}

// Attached reports whether some replica is sending the relay its rosters.
func (l *Link) Attached() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.tokenKey != nil && l.lastErr == nil
}

// TokenKey waits for the first attachment. If ctx ends first, the error is that of the last attempt.
func (l *Link) TokenKey(ctx context.Context) ([]byte, error) {
	select {
	case <-l.attached:
		return l.tokenKey, nil
	case <-ctx.Done():
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.lastErr != nil {
		return nil, l.lastErr
	}
	return nil, errors.New("it did not answer")
}

func (l *Link) attach(ctx context.Context, onNews func(*clusterv1.AttachResponse)) (err error) {
	var sender sync.WaitGroup
	defer sender.Wait()
	ctx, cancel := context.WithCancelCause(ctx)
	silence := time.AfterFunc(2*mostSilence, func() { cancel(errSilent) }) // to connect and to register
	defer func() {
		silence.Stop()
		if cancel(nil); status.Code(err) == codes.Canceled {
			err = context.Cause(ctx)
		}
	}()
	stream, err := l.client.Attach(ctx)
	if err != nil {
		return err
	}
	sender.Go(func() { l.sendRequests(ctx, stream) })

	first, err := stream.Recv()
	if err != nil {
		return err
	}
	if err := l.takeClusterKey(first); err != nil {
		return err
	}
	l.setError(nil)
	if l.tokenKey == nil {
		l.mu.Lock()
		l.tokenKey = first.GetTokenKey()
		l.mu.Unlock()
		close(l.attached)
	} else if !bytes.Equal(l.tokenKey, first.GetTokenKey()) {
		return errNewCluster
	}
	for {
		silence.Reset(mostSilence)
		resp, err := stream.Recv()
		if err != nil {
			return err
		}
		onNews(resp)
		if err := l.takeClusterKey(resp); err != nil {
			return err
		}
	}
}

func (l *Link) takeClusterKey(resp *clusterv1.AttachResponse) error {
	if resp.ClusterKey == nil {
		return nil
	}
	certificate, err := link.ClusterKey(resp.ClusterKey).Certificate()
	if err == nil {
		l.certificate.Store(certificate)
	}
	return err
}

// Certificate is the cluster's own, for players' TLS.
func (l *Link) Certificate() *tls.Certificate { return l.certificate.Load() }

// sendRequests stops at the first error, whose cause the stream's reader gets.
func (l *Link) sendRequests(ctx context.Context, stream clusterv1.ControlService_AttachClient) {
	requests := []*clusterv1.AttachRequest{{Message: &clusterv1.AttachRequest_Registration{Registration: l.registration}}}
	requests = append(requests, l.takeFollows(true)...)
	for {
		for _, req := range requests {
			if stream.Send(req) != nil {
				return
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-l.wake:
			requests = l.takeFollows(false)
		}
	}
}

func (l *Link) takeFollows(all bool) (requests []*clusterv1.AttachRequest) {
	l.mu.Lock()
	defer l.mu.Unlock()
	networks := l.unsent
	if all {
		networks = l.followed
	}
	for network, on := range networks {
		req := &clusterv1.AttachRequest{Message: &clusterv1.AttachRequest_Unfollow{Unfollow: network[:]}}
		if on {
			req.Message = &clusterv1.AttachRequest_Follow{Follow: network[:]}
		}
		requests = append(requests, req)
	}
	clear(l.unsent)
	return requests
}

// Follow starts or stops the rosters of a network. It never blocks.
func (l *Link) Follow(network lan.NetworkID, on bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.followed[network], l.unsent[network] = true, on; !on {
		delete(l.followed, network)
	}
	l.wake.Send()
}

// Join asks for a decision on a Hello. While the relay is between replicas or behind with its leaves, it waits a moment,
// which is less than the client would wait before it tried again.
func (l *Link) Join(ctx context.Context, req *clusterv1.JoinRequest) (*clusterv1.JoinResponse, error) {
	for range joinWaits {
		if l.Attached() && !l.leaves.behind() || !wake.After(ctx, retryPause) {
			break
		}
	}
	if l.leaves.behind() {
		return nil, errBehind
	}
	return l.client.Join(ctx, req)
}

// Leave ends a membership as soon as the control plane can be told. It never blocks.
func (l *Link) Leave(req *clusterv1.LeaveRequest) { l.leaves.add(req) }

// Detach releases all of the relay's members. It is for after Run has returned.
func (l *Link) Detach(ctx context.Context) error {
	_, err := l.client.Detach(ctx, &clusterv1.DetachRequest{Relay: l.registration.Relay})
	return err
}
