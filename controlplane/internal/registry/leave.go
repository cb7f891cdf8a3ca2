package registry

import (
	"context"
	"errors"
	"slices"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/lanyard-relay/lanyard/api/wire"
)

// MemberKey finds a member without a search.
type MemberKey struct {
	Network NetworkID
	Address wire.Addr
	ID      int64
}

// member returns ErrNotFound for one that has left. It asks etcd, as the mirror may not have had the join yet.
func (r *Registry) member(ctx context.Context, key MemberKey) (Seat, error) {
	resp, err := r.get(ctx, Seat{NetworkID: key.Network, Address: key.Address}.key())
	if err != nil {
		return Seat{}, err
	}
	for _, kv := range resp.Kvs {
		if s, err := parseSeat(kv); err != nil || s.Live() && s.ID() == key.ID {
			return s, err
		}
	}
	return Seat{}, ErrNotFound
}

// Leave takes the end of a member's connection, unless the member has another by now; tenure 0 stands for any. One that
// can resume is away from then on, unless the end is final. Any other has left, and its address is held.
func (r *Registry) Leave(ctx context.Context, key MemberKey, tenure uint32, final bool) error {
	switch s, err := r.member(ctx, key); {
	case errors.Is(err, ErrNotFound):
		return nil
	case err != nil || tenure != 0 && s.Tenure != tenure || s.Away && !final:
		return err
	case final:
		return r.release(ctx, []Seat{s})
	default:
		return r.rewrite(ctx, nil, []Seat{s}, r.rules.cutOff)
	}
}

// held is the seat as its member leaves it.
func (s Seat) held(now time.Time) Seat {
	s.Since, s.Joined, s.Relay, s.Connection, s.Encrypted, s.Tenure, s.Away = now, 0, 0, 0, false, 0, false
	return s
}

// cutOff is the seat as its member loses its connection.
func (r Rules) cutOff(s Seat, now time.Time) Seat {
	if s.Tenure == 0 || r.ResumeWindow == 0 {
		return s.held(now)
	}
	s.Joined, s.Away = s.ID(), true
	return s
}

// release turns live seats into held ones, except those that have changed since they were read.
func (r *Registry) release(ctx context.Context, seats []Seat) error {
	return r.rewrite(ctx, nil, seats, Seat.held)
}

// seatsPerTxn stays under etcd's default of 128 operations in a transaction, with a stamp for each seat.
const seatsPerTxn = 60

func (r *Registry) rewrite(ctx context.Context, when []clientv3.Cmp, seats []Seat, change func(Seat, time.Time) Seat) error {
	now := time.Now().UTC()
	for batch := range slices.Chunk(seats, seatsPerTxn) {
		var ops []clientv3.Op
		stamped := map[NetworkID]bool{} // etcd refuses a transaction that writes a key twice
		for _, s := range batch {
			ops = append(ops, only(s.unchanged(), put(s.key(), change(s, now))))
			if !stamped[s.NetworkID] {
				ops, stamped[s.NetworkID] = append(ops, stamp{network: s.NetworkID}.renew()), true
			}
		}
		if _, err := r.commit(ctx, when, ops...); err != nil {
			return err
		}
	}
	return nil
}
