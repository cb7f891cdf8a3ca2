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
	oldestFirst(roster.Members)
	return roster
}

func oldestFirst(members []Seat) []Seat {
	slices.SortFunc(members, func(a, b Seat) int { return cmp.Compare(a.ID(), b.ID()) })
	return members
}

// Prober reports whether a member is alive.
type Prober func(ctx context.Context, member Seat, ping bool) bool

// verdicts are whether members' connections were found alive.
type verdicts map[connection]bool

type connection struct{ member, revision int64 }

func (s Seat) connection() connection { return connection{s.ID(), s.Revision} }

// Join seats a player, and returns the roster with the new member last. A refusal is a wire.Reject.
//
// The player takes the place of an earlier connection of theirs that the prober finds dead. It is asked to
// ping the one whose address the player asks for. Before a refusal it is asked about others too, but only
// whether they are still connected: their leave may be on its way. One that is away counts as dead.
func (r *Registry) Join(ctx context.Context, c Claim, alive Prober) (Roster, error) {
	c.NetworkID, c.Netmask = NetworkIDOf(c.Network), r.rules.netmask()
	if c.Address == 0 && len(c.PublicPorts) > 0 {
		seats, _ := r.mirror.network(c.NetworkID)
		c.Address = c.earlierSeat(seats).Address
	}
	probed := verdicts{}
	for {
		roster, rival, err := r.tryJoin(ctx, c, probed)
		if rival == nil {
			return roster, err
		}
		probed[rival.connection()] = !rival.Away && alive(ctx, *rival, rival.Address == c.Address) // takes seconds, so not under the network's lock
	}
}

// tryJoin settles the claim, unless it first needs to know whether a rival is alive. It decides from the
// mirror, and etcd confirms that the network is still as the mirror had it.
func (r *Registry) tryJoin(ctx context.Context, c Claim, alive verdicts) (_ Roster, rival *Seat, _ error) {
	turn := &r.joining[c.NetworkID[0]]
	turn.Lock()
	defer turn.Unlock()
	if err := r.mirror.awaitRevision(ctx, turn.lastJoin); err != nil {
		return Roster{}, nil, err
	}
	for asked := c.Address; ; {
		seats, networkStamp := r.mirror.network(c.NetworkID)
		now := time.Now().UTC()
		banStamp, banned := r.mirror.banned(c.Seat, now)
		if banned != nil {
			return Roster{}, nil, banned
		}
		dead := seats.vacate(alive, now)
		if s, found := c.awayFrom(seats); found && asked == 0 && len(dead) == 0 {
			return Roster{}, &s, nil
		}
		if c.Address = asked; len(dead) > 0 && !c.Fixed && !slices.Contains(dead, asked) {
			c.Address = dead[0]
		}
		if s := seats[c.Address]; s.Live() && c.owns(s) && r.rules.Usable(s.Address) && !alive[s.connection()] {
			return Roster{}, &s, nil
		}
		address, refusal := r.rules.place(c, seats, now)
		seat := c.Seat
		seat.Address, seat.Since = address, now
		stamps, ops := []stamp{networkStamp, banStamp}, []clientv3.Op{networkStamp.renew()}
		if len(c.PublicPorts) > 0 && refusal == nil {
			exposers, portStamp := r.mirror.exposing()
			seat.PublicPorts, refusal = r.rules.newPortBook(c, exposers, seats, now).assign(c.PublicPorts)
			stamps, ops = append(stamps, portStamp), append(ops, portStamp.renew())
		}
		ops = append(ops, put(seat.key(), seat))
		for _, a := range dead {
			if a != address { // the limits were counted without it
				ops = append(ops, put(seats[a].key(), seats[a]))
			}
		}
		if refusal != nil {
			if s, found := c.unprobed(seats, alive); found {
				return Roster{}, &s, nil
			}
			ops = []clientv3.Op{clientv3.OpGet(networkStamp.key())} // without a read, etcd would not consult its leader
		}

		resp, err := r.commit(ctx, allUnchanged(stamps), ops...)
		switch {
		case err != nil:
			return Roster{}, nil, err
		case resp.Succeeded && refusal != nil:
			return Roster{}, nil, refusal
		case resp.Succeeded:
			seat.Revision, turn.lastJoin = resp.Header.Revision, resp.Header.Revision
			seats[address] = seat
			return seats.roster(c.NetworkID, seat.Revision), nil, nil
		}
		if err := r.mirror.awaitChange(ctx, stamps...); err != nil {
			return Roster{}, nil, err
		}
	}
}

// vacate turns the seats of the members that were found dead into held ones, and returns their addresses.
func (seats seating) vacate(alive verdicts, now time.Time) (dead []wire.Addr) {
	for a, s := range seats {
		if isAlive, known := alive[s.connection()]; known && !isAlive && s.Live() {
			seats[a], dead = s.held(now), append(dead, a)
		}
	}
	return dead
}

// awayFrom finds a seat that the claim's player has left without a goodbye, as a game that crashes does.
func (c Claim) awayFrom(seats seating) (Seat, bool) {
	for _, s := range seats {
		if s.Away && c.owns(s) {
			return s, true
		}
	}
	return Seat{}, false
}

// mostProbes bounds the cost of a refusal in a network whose members all have one name.
const mostProbes = 4

// unprobed finds a live member of the claim's player that nobody has asked about yet.
func (c Claim) unprobed(seats seating, probed verdicts) (Seat, bool) {
	for _, s := range seats {
		if _, known := probed[s.connection()]; !known && s.Live() && c.owns(s) && len(probed) < mostProbes {
			return s, true
		}
	}
	return Seat{}, false
}

// Members returns every live member as this replica last saw them, oldest first.
func (r *Registry) Members() []Seat { return oldestFirst(r.mirror.seatsWhere(Seat.Live)) }
