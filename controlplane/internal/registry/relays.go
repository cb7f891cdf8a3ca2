package registry

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/lanyard-relay/lanyard/internal/wake"
)

const (
	// leaseTTL is how soon a relay counts as absent once no replica vouches for it.
	leaseTTL = 5 * time.Second
	// renewEvery is also how long an attempt may take, so that another member of etcd is tried in time.
	renewEvery = time.Second
	// grantTimeout leaves a relay time to try other replicas within its grace.
	grantTimeout = 3 * time.Second
)

// Lease says that a relay is alive. Nothing else hangs on it.
type Lease struct {
	registry *Registry
	relay    RelayID
	record   Relay
	id       clientv3.LeaseID
}

// Register records a relay as alive. It stays so for as long as somebody calls Keep.
func (r *Registry) Register(ctx context.Context, relay RelayID, record Relay) (*Lease, error) {
	l := &Lease{registry: r, relay: relay, record: record}
	return l, l.grant(ctx)
}

func (l *Lease) grant(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, grantTimeout)
	defer cancel()
	lease, err := call(ctx, l.registry, "Grant", func(ctx context.Context) (*clientv3.LeaseGrantResponse, error) {
		return l.registry.etcd.Grant(ctx, int64(leaseTTL.Seconds()))
	})
	if err != nil {
		return err
	}
	l.id = lease.ID
	resp, err := l.registry.commit(ctx, nil,
		put(relayPrefix+l.relay.String(), l.record),
		clientv3.OpPut(leasePrefix+l.relay.String(), "", clientv3.WithLease(l.id)))
	if err != nil {
		return err
	}
	return l.registry.mirror.awaitRevision(ctx, resp.Header.Revision)
}

// Keep renews the lease, and replaces it whenever etcd has lost it. It returns when ctx ends or etcd cannot
// be reached. The lease is then left to run out, as the relay may only be moving to another replica.
func (l *Lease) Keep(ctx context.Context) error {
	for {
		l.renew(ctx)
		if err := l.grant(ctx); err != nil {
			return err
		}
	}
}

// renew returns once the lease may have run out, or the relay's key has gone with the lease of an earlier attachment.
//
// It does not use the client's KeepAlive, which stays with one member of etcd although that is frozen,
// and waits for its first answer for as long as the replica would wait to start.
func (l *Lease) renew(ctx context.Context) {
	for renewed := time.Now(); time.Since(renewed) < leaseTTL && wake.After(ctx, renewEvery); {
		attempt, cancel := context.WithTimeout(ctx, renewEvery)
		_, err := l.registry.etcd.KeepAliveOnce(clientv3.WithRequireLeader(attempt), l.id)
		cancel()
		if errors.Is(err, rpctypes.ErrLeaseNotFound) || !l.registry.mirror.relay(l.relay).leased {
			return
		} else if err == nil {
			renewed = time.Now()
		}
	}
}

// Relay returns a relay's record, or false for a relay that has been forgotten.
func (r *Registry) Relay(id RelayID) (Relay, bool) {
	state := r.mirror.relay(id)
	return state.record, state.recorded
}

// RelayStatus is a relay as this replica last saw it.
type RelayStatus struct {
	Relay
	ID      RelayID
	Members int
	Leased  bool
}

// Relays returns the relays that have a record, in order of id.
func (r *Registry) Relays() []RelayStatus {
	relays := r.mirror.recordedRelays()
	slices.SortFunc(relays, func(a, b RelayStatus) int { return cmp.Compare(a.ID, b.ID) })
	return relays
}

// Forget cuts off the members of a relay that is known to have stopped, and deletes its record.
func (r *Registry) Forget(ctx context.Context, id RelayID) error { return r.forget(ctx, id, nil) }

func (r *Registry) forget(ctx context.Context, id RelayID, when []clientv3.Cmp) error {
	members := r.mirror.seatsWhere(func(s Seat) bool { return s.Relay == id && !s.Away })
	if _, err := r.rewrite(ctx, when, members, r.rules.cutOff); err != nil {
		return err
	}
	_, err := r.commit(ctx, when, clientv3.OpDelete(relayPrefix+id.String()), clientv3.OpDelete(leasePrefix+id.String()))
	return err
}
