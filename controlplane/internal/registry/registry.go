// Package registry keeps in etcd who has which address, which relays are alive, and the cluster's keys.
//
// Every change is a transaction that compares what it read, so replicas need no leader. Each replica
// also mirrors the data in memory, from one watch, and serves rosters from there.
package registry

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/singleflight"

	"github.com/lanyard-relay/lanyard/internal/wake"
)

const (
	// etcdTimeout ends a call to an etcd that is down, which the client would otherwise wait out.
	etcdTimeout = 5 * time.Second
	// retryPause keeps a failing etcd from being called in a tight loop.
	retryPause = 500 * time.Millisecond
	// leaderPause is short, as the next member may well have a leader.
	leaderPause = 25 * time.Millisecond
)

// Rules are the settings that all replicas should agree on.
type Rules struct {
	Subnet           netip.Prefix
	MaxMembers       int           // per network
	MaxTicketMembers int           // live members per ticket
	Hold             time.Duration // how long an address waits for its player
	MaxHolds         int           // addresses that wait, in all networks together
	RelayGrace       time.Duration // how long an absent relay keeps its members
	ResumeWindow     time.Duration // how long a member that can resume is kept without a connection
	History          int           // revisions that a compaction leaves; 0 for no compaction
}

// Registry is one replica's handle on the cluster's state.
type Registry struct {
	etcd    *clientv3.Client
	rules   Rules
	log     *slog.Logger
	mirror  *mirror
	failing atomic.Bool // etcd did not answer the last sweep
	full    atomic.Bool // etcd has refused a write for its quota, and no sweep has got one through since

	joining      [256]turn // by the first byte of a network's id
	keyringReads singleflight.Group
}

// turn spares etcd the conflicts among one replica's own joins. Correctness does not rest on it.
type turn struct {
	sync.Mutex
	lastJoin int64 // the revision that the mirror should reach before the next one
}

// Open sets etcd up if this is the cluster's first start, and loads the mirror.
func Open(ctx context.Context, etcd *clientv3.Client, rules Rules, log *slog.Logger) (*Registry, error) {
	r := &Registry{etcd: etcd, rules: rules, log: log, mirror: newMirror(log)}
	if err := r.initialize(ctx); err != nil {
		return nil, err
	}
	if err := r.mirror.load(ctx, etcd); err != nil {
		return nil, err
	}
	return r, nil
}

// Run keeps the mirror current and clears out what has run out, until ctx ends.
func (r *Registry) Run(ctx context.Context) error {
	g, ctx := errgroup.WithContext(ctx)
	g.Go(func() error { r.mirror.follow(ctx, r.etcd); return nil })
	g.Go(func() error { return r.sweep(ctx) })
	g.Go(func() error { r.compact(ctx); return nil })
	return g.Wait()
}

// Healthy reports whether etcd answers.
func (r *Registry) Healthy() bool { return !r.failing.Load() }

func (r *Registry) initialize(ctx context.Context) error {
	resp, err := call(ctx, r, "Txn", func(ctx context.Context) (*clientv3.TxnResponse, error) {
		return r.etcd.Txn(ctx).
			If(absent(schemaKey)).
			Then(clientv3.OpPut(schemaKey, schemaVersion), put(keyringKey, newKeyring())).
			Else(clientv3.OpGet(schemaKey)).
			Commit()
	})
	if err != nil || resp.Succeeded {
		return err
	}
	if found := string(resp.Responses[0].GetResponseRange().Kvs[0].Value); found != schemaVersion {
		return fmt.Errorf("its data has schema version %q, and this release reads version %s: use a newer release",
			found, schemaVersion)
	}
	return nil
}

// commit runs one transaction.
func (r *Registry) commit(ctx context.Context, when []clientv3.Cmp, then ...clientv3.Op) (*clientv3.TxnResponse, error) {
	return call(ctx, r, "Txn", func(ctx context.Context) (*clientv3.TxnResponse, error) {
		return r.etcd.Txn(ctx).If(when...).Then(then...).Commit()
	})
}

// get is a linearizable read.
func (r *Registry) get(ctx context.Context, key string, opts ...clientv3.OpOption) (*clientv3.GetResponse, error) {
	return call(ctx, r, "Get", func(ctx context.Context) (*clientv3.GetResponse, error) { return r.etcd.Get(ctx, key, opts...) })
}

// call gives up after etcdTimeout, and adds a span to the caller's trace if there is one.
//
// The client deals calls out to all members in turn, even to one that is cut off from the others. That one is told to
// refuse them, which it does before anything is applied, so even a write can be sent again. No other failed write is.
func call[T any](ctx context.Context, r *Registry, operation string, f func(context.Context) (T, error)) (T, error) {
	ctx, span := trace.SpanFromContext(ctx).TracerProvider().Tracer("github.com/lanyard-relay/lanyard").Start(ctx, "etcd "+operation,
		trace.WithSpanKind(trace.SpanKindClient),
		trace.WithAttributes(attribute.String("db.system.name", "etcd"), attribute.String("db.operation.name", operation)))
	defer span.End()
	ctx, cancel := context.WithTimeout(clientv3.WithRequireLeader(ctx), etcdTimeout)
	defer cancel()
	resp, err := f(ctx)
	for errors.Is(err, rpctypes.ErrNoLeader) && wake.After(ctx, leaderPause) {
		resp, err = f(ctx)
	}
	if errors.Is(err, rpctypes.ErrNoSpace) {
		r.full.Store(true)
	}
	if err != nil {
		span.SetStatus(codes.Error, err.Error())
		err = fmt.Errorf("etcd: %w", err)
	}
	return resp, err
}

func unchanged(key string, revision int64) clientv3.Cmp {
	return clientv3.Compare(clientv3.ModRevision(key), "=", revision)
}

func absent(key string) clientv3.Cmp { return unchanged(key, 0) }

// only makes one operation of a transaction depend on a condition of its own.
func only(when clientv3.Cmp, op clientv3.Op) clientv3.Op {
	return clientv3.OpTxn([]clientv3.Cmp{when}, []clientv3.Op{op}, nil)
}
