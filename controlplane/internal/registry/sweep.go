package registry

import (
	"context"
	"fmt"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/lanyard-relay/lanyard/internal/wake"
)

// sweepEvery is the step in which an absent relay's grace is counted.
const sweepEvery = time.Second

// sweep gives up absent relays and members that stay away, and deletes spent holds and bans. Every replica does so.
//
// Grace is counted in rounds in which etcd answered, not by the clock, and starts again after one in
// which it did not: a relay cannot be blamed for being absent while nobody could have registered it.
func (r *Registry) sweep(ctx context.Context) error {
	var absence map[RelayID]time.Duration
	var away map[int64]time.Duration
	var enforced stamp // of the bans whose members are known to be gone
	for wake.After(ctx, sweepEvery) {
		seen := r.mirror.currentRevision()
		resp, err := r.get(ctx, schemaKey)
		if err == nil && resp.Header.Revision < seen {
			return fmt.Errorf("etcd went back from revision %d to %d, so it was wiped or restored; start again to use it as it is now",
				seen, resp.Header.Revision)
		}
		if err == nil && r.full.Load() {
			// A full etcd answers reads, but can register no relay. Any harmless write shows when that is over.
			if _, err = r.commit(ctx, nil, stamp{network: allBans}.renew()); err == nil {
				r.full.Store(false)
			}
		}
		if err == nil {
			absence, err = r.sweepRelays(ctx, absence)
		}
		if err == nil {
			away, err = r.sweepAway(ctx, away)
		}
		if _, bans := r.mirror.network(allBans); err == nil && bans != enforced {
			// The replica that revoked them may have stopped half-way.
			if err = r.dropRevoked(ctx); err == nil {
				enforced = bans
			}
		}
		if err == nil {
			err = r.sweepSpent(ctx)
		}
		r.failing.Store(err != nil)
		if err != nil && ctx.Err() == nil {
			r.log.Warn("cannot use etcd; nobody can join, and those who have keep playing", "error", err)
			absence, away = nil, nil
		}
	}
	return nil
}

func (r *Registry) sweepRelays(ctx context.Context, before map[RelayID]time.Duration) (map[RelayID]time.Duration, error) {
	absence := map[RelayID]time.Duration{}
	for _, id := range r.mirror.absentRelays() {
		if absence[id] = before[id] + sweepEvery; absence[id] <= r.rules.RelayGrace {
			continue
		}
		r.log.Warn("releasing the members of an absent relay", "relay", id)
		if err := r.forget(ctx, id, []clientv3.Cmp{absent(leasePrefix + id.String())}); err != nil {
			return nil, err
		}
	}
	return absence, nil
}
