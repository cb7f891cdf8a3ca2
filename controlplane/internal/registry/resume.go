package registry

import (
	"context"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// Resume gives a member the connection of to, whether or not the last one is known to be lost. It returns the member
// and a roster that is at least as new. The error is ErrNotFound if there is nothing to resume, and a refusal is a wire.Reject.
func (r *Registry) Resume(ctx context.Context, key MemberKey, to Seat) (Seat, Roster, error) {
	for {
		s, err := r.member(ctx, key)
		if err != nil {
			return Seat{}, Roster{}, err
		} else if s.Tenure == 0 || s.Encrypted != to.Encrypted {
			return Seat{}, Roster{}, ErrNotFound
		}
		banStamp, banned := r.mirror.banned(s, time.Now())
		if banned != nil {
			return Seat{}, Roster{}, banned
		}
		s.Joined, s.Tenure, s.Away, s.Relay, s.Connection = s.ID(), s.Tenure+1, false, to.Relay, to.Connection

		// The stamp is renewed so that no join takes the place of a member that it found dead a moment ago.
		resp, err := r.commit(ctx, []clientv3.Cmp{s.unchanged(), banStamp.unchanged()}, put(s.key(), s), stamp{network: s.NetworkID}.renew())
		if err == nil && resp.Succeeded {
			s.Revision = resp.Header.Revision
			err = r.mirror.awaitRevision(ctx, s.Revision)
			return s, r.mirror.roster(s.NetworkID), err
		} else if err == nil {
			err = r.mirror.await(ctx, func() bool {
				return r.mirror.networks[s.NetworkID][s.Address].Revision != s.Revision || r.mirror.stamps[allBans] != banStamp.revision
			})
		}
		if err != nil {
			return Seat{}, Roster{}, err
		}
	}
}

// sweepAway releases the members that have been away for too long. Like a relay's grace, that is counted in rounds in
// which they could have resumed. The counts are by the revision at which members went away.
func (r *Registry) sweepAway(ctx context.Context, before map[int64]time.Duration) (map[int64]time.Duration, error) {
	away := map[int64]time.Duration{}
	overdue := r.mirror.seatsWhere(func(s Seat) bool {
		if s.Away {
			away[s.Revision] = before[s.Revision] + sweepEvery
		}
		return s.Away && away[s.Revision] > r.rules.ResumeWindow
	})
	_, err := r.rewrite(ctx, nil, overdue, Seat.held) // which spares one that has just resumed
	return away, err
}
