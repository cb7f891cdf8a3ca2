package registry

import (
	"cmp"
	"context"
	"slices"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/lanyard-relay/lanyard/api/wire"
)

// Roster is the members of a network at one revision, oldest first.
type Roster struct {
	Network  NetworkID
	Revision int64
	Members  []Seat
}

func (seats seating) roster(network NetworkID, revision int64) Roster {
	roster := Roster{Network: network, Revision: revision}
	for _, s := range seats {
		if s.Live() {
			roster.Members = append(roster.Members, s)
		}
	}
	slices.SortFunc(roster.Members, func(a, b Seat) int { return cmp.Compare(a.Revision, b.Revision) })
	return roster
}

// Join seats a player, and returns the roster with the new member last. A refusal is a wire.Reject.
//
// When the player asks for an address that an earlier connection of theirs still has, alive is asked
// about that member. If it is dead, the player takes its place.
func (r *Registry) Join(ctx context.Context, c Claim, alive func(context.Context, Seat) bool) (Roster, error) {
	c.NetworkID, c.Netmask = NetworkIDOf(c.Network), r.rules.netmask()
	probed := map[int64]bool{}
	for {
		roster, rival, err := r.tryJoin(ctx, c, probed)
		if rival == nil {
			return roster, err
		}
		probed[rival.Revision] = alive(ctx, *rival) // takes seconds, so not under the network's lock
	}
}

// tryJoin settles the claim, unless it first needs to know whether a rival is alive.
func (r *Registry) tryJoin(ctx context.Context, c Claim, alive map[int64]bool) (_ Roster, rival *Seat, _ error) {
	lock := &r.joining[c.NetworkID[0]]
	lock.Lock()
	defer lock.Unlock()
	for {
		seats, revision, err := r.readSeats(ctx, c.NetworkID)
		if err != nil {
			return Roster{}, nil, err
		}
		now := time.Now().UTC()
		if s := seats[c.Address]; s.Live() && c.owns(s) && r.rules.usable(s.Address) {
			if isAlive, known := alive[s.Revision]; !known {
				return Roster{}, &s, nil
			} else if !isAlive {
				seats[s.Address] = s.held(now)
			}
		}
		seat := c.Seat
		seat.Since = now
		if seat.Address, err = r.rules.place(c, seats, now); err != nil {
			return Roster{}, nil, err
		}
		// A deletion escapes this comparison, but only lapsed holds are deleted, and they count as free.
		noSeatChanged := clientv3.Compare(clientv3.ModRevision(networkPrefix(c.NetworkID)), "<", revision+1).WithPrefix()
		resp, err := r.commit(ctx, []clientv3.Cmp{noSeatChanged}, put(seat.key(), seat))
		if err != nil {
			return Roster{}, nil, err
		}
		if resp.Succeeded {
			seat.Revision = resp.Header.Revision
			seats[seat.Address] = seat
			return seats.roster(c.NetworkID, seat.Revision), nil, nil
		}
	}
}

func (r *Registry) readSeats(ctx context.Context, network NetworkID) (seating, int64, error) {
	resp, err := r.get(ctx, networkPrefix(network), clientv3.WithPrefix())
	if err != nil {
		return nil, 0, err
	}
	seats := make(seating, len(resp.Kvs))
	for _, kv := range resp.Kvs {
		s, err := parseSeat(kv)
		if err != nil {
			return nil, 0, err
		}
		seats[s.Address] = s
	}
	return seats, resp.Header.Revision, nil
}

// Leave ends a membership and holds its address. It does nothing if the member is already gone.
func (r *Registry) Leave(ctx context.Context, network NetworkID, address wire.Addr, member int64) error {
	resp, err := r.get(ctx, Seat{NetworkID: network, Address: address}.key())
	if err != nil || len(resp.Kvs) == 0 {
		return err
	}
	s, err := parseSeat(resp.Kvs[0])
	if err != nil || s.Revision != member || !s.Live() {
		return err
	}
	return r.release(ctx, nil, []Seat{s})
}

// held is the seat as its member leaves it.
func (s Seat) held(now time.Time) Seat {
	s.Since, s.Relay, s.Connection = now, 0, 0
	return s
}

// release turns live seats into held ones.
func (r *Registry) release(ctx context.Context, when []clientv3.Cmp, seats []Seat) error {
	now := time.Now().UTC()
	return r.changeEach(ctx, when, seats, func(s Seat) clientv3.Op { return put(s.key(), s.held(now)) })
}

// seatsPerTxn stays under etcd's default of 128 operations in a transaction, nested ones included.
const seatsPerTxn = 100

// changeEach applies change to those of the seats that nobody has written to since they were read.
func (r *Registry) changeEach(ctx context.Context, when []clientv3.Cmp, seats []Seat, change func(Seat) clientv3.Op) error {
	for batch := range slices.Chunk(seats, seatsPerTxn) {
		ops := make([]clientv3.Op, len(batch))
		for i, s := range batch {
			ops[i] = clientv3.OpTxn([]clientv3.Cmp{s.unchanged()}, []clientv3.Op{change(s)}, nil)
		}
		if _, err := r.commit(ctx, when, ops...); err != nil {
			return err
		}
	}
	return nil
}

// Members returns every live member as this replica last saw them, by network and then by address.
func (r *Registry) Members() []Seat {
	members := r.mirror.seatsWhere(Seat.Live)
	slices.SortFunc(members, func(a, b Seat) int {
		return cmp.Or(slices.Compare(a.NetworkID[:], b.NetworkID[:]), cmp.Compare(a.Address, b.Address))
	})
	return members
}
