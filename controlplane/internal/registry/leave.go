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

// MemberKey names the member of a live seat.
func (s Seat) MemberKey() MemberKey { return MemberKey{s.NetworkID, s.Address, s.ID()} }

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
	change := r.rules.cutOff
	if final {
		change = Seat.held
	}
	for {
		s, err := r.member(ctx, key)
		if errors.Is(err, ErrNotFound) {
			return nil
		} else if err != nil || tenure != 0 && s.Tenure != tenure || s.Away && !final {
			return err
		}
		if missed, err := r.rewrite(ctx, nil, []Seat{s}, change); err != nil || len(missed) == 0 {
			return err
		}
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

// expel ends memberships, whatever has become of their connections since the seats were read.
func (r *Registry) expel(ctx context.Context, seats []Seat) error {
	missed, err := r.rewrite(ctx, nil, seats, Seat.held)
	for i := 0; err == nil && i < len(missed); i++ {
		err = r.Leave(ctx, missed[i].MemberKey(), 0, true)
	}
	return err
}

// seatsPerTxn stays under etcd's default of 128 operations in a transaction, with a stamp for each seat.
const seatsPerTxn = 60

// rewrite changes seats if the conditions hold. It skips those that are no longer as they were read, and returns them.
func (r *Registry) rewrite(ctx context.Context, when []clientv3.Cmp, seats []Seat, change func(Seat, time.Time) Seat) (missed []Seat, _ error) {
	now := time.Now().UTC()
	for batch := range slices.Chunk(seats, seatsPerTxn) {
		var puts, stamps []clientv3.Op
		stamped := map[NetworkID]bool{} // etcd refuses a transaction that writes a key twice
		for _, s := range batch {
			puts = append(puts, only(s.unchanged(), put(s.key(), change(s, now))))
			if !stamped[s.NetworkID] {
				stamps, stamped[s.NetworkID] = append(stamps, stamp{network: s.NetworkID}.renew()), true
			}
		}
		resp, err := r.commit(ctx, when, slices.Concat(puts, stamps)...)
		if err != nil || !resp.Succeeded {
			return nil, err
		}
		for i, s := range batch {
			if !resp.Responses[i].GetResponseTxn().Succeeded {
				missed = append(missed, s)
			}
		}
	}
	return missed, nil
}
