package registry

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/lanyard-relay/lanyard/api/wire"
)

var (
	seed      = flag.Uint64("seed", 1, "for the requests that are checked against the model")
	histories = flag.Int("histories", 8, "to check against the model, each in a network of its own")
)

// The model's network is so small that every limit is met all the time.
const (
	modelBase          = wire.Addr(0x0A0D2500)
	modelHosts         = 6
	modelMembers       = 4
	modelTicketMembers = 2
)

// A place is an address in the model: free without an owner, and held without a member.
type place struct {
	owner, ticket string
	member        int64
}

type places [1 + modelHosts]place

// A request is a join, or with a member, a leave.
type request struct {
	place
	host  wire.Addr // asked for, or zero; or left
	fixed bool
}

type outcome struct {
	dead    []int64 // as the prober told the registry
	refusal wire.RejectCode
	host    wire.Addr
	roster  []int64 // with the new member last
}

func (all places) members() (ids []int64) {
	for _, p := range all {
		if p.member != 0 {
			ids = append(ids, p.member)
		}
	}
	slices.Sort(ids)
	return ids
}

func (all places) hostsWhere(match func(place) bool) (hosts []wire.Addr) {
	for host := wire.Addr(1); host <= modelHosts; host++ {
		if match(all[host]) {
			hosts = append(hosts, host)
		}
	}
	return hosts
}

// join is the design's rules for one join that has the network to itself.
func (all places) join(r request, o outcome) (allowed bool, _ places) {
	before := all
	vacated := all.hostsWhere(func(p place) bool { return slices.Contains(o.dead, p.member) })
	for _, host := range vacated {
		if all[host].member = 0; all[host].owner != r.owner {
			return false, before
		}
	}
	var refusal wire.RejectCode
	switch {
	case len(all.hostsWhere(func(p place) bool { return p.member != 0 && p.ticket == r.ticket })) >= modelTicketMembers:
		refusal = wire.RejectUnauthorized
	case len(all.members()) >= modelMembers, r.fixed && all[r.host].member != 0:
		refusal = wire.RejectNetworkFull
	}
	if refusal != 0 || o.refusal != 0 {
		return refusal == o.refusal, before
	}

	own := all.hostsWhere(func(p place) bool { return p.member == 0 && p.owner == r.owner })
	free := all.hostsWhere(func(p place) bool { return p.owner == "" })
	choices := all.hostsWhere(func(p place) bool { return p.member == 0 })
	switch {
	case r.fixed, slices.Contains(vacated, r.host):
		choices = []wire.Addr{r.host}
	case len(vacated) > 0:
		choices = vacated
	case slices.Contains(own, r.host), slices.Contains(free, r.host):
		choices = []wire.Addr{r.host}
	case len(own) > 0:
		choices = own
	case len(free) > 0:
		choices = free[:1]
	}
	if !slices.Contains(choices, o.host) {
		return false, before
	}
	all[o.host] = place{r.owner, r.ticket, o.roster[len(o.roster)-1]}
	return slices.Equal(all.members(), o.roster), all
}

var model = porcupine.Model{
	Init: func() any { return places{} },
	Step: func(state, input, output any) (bool, any) {
		all, r := state.(places), input.(request)
		if r.member == 0 {
			return all.join(r, output.(outcome))
		}
		if all[r.host].member == r.member {
			all[r.host].member = 0
		}
		return true, all
	},
}

// A history is what happened in one network.
type history struct {
	network string
	began   time.Time

	mu         sync.Mutex
	operations []porcupine.Operation
}

func (h *history) record(r request, do func() outcome) outcome {
	called := time.Since(h.began)
	o := do()
	h.mu.Lock()
	defer h.mu.Unlock()
	h.operations = append(h.operations, porcupine.Operation{Input: r, Output: o, Call: int64(called), Return: int64(time.Since(h.began))})
	return o
}

// play joins and leaves through either replica. Its leaves may come late, after a takeover.
func (h *history) play(t *testing.T, random *rand.Rand, replicas []*Registry) {
	var joined []request
	for range 30 {
		replica := replicas[random.IntN(len(replicas))]
		if len(joined) > 0 && random.IntN(2) == 0 {
			r := joined[0]
			joined = joined[1:]
			h.record(r, func() outcome {
				if err := replica.Leave(t.Context(), MemberKey{NetworkIDOf(h.network), modelBase + r.host, r.member}, 0, true); err != nil {
					t.Error(err)
				}
				return outcome{}
			})
			continue
		}
		r := request{place: place{owner: fmt.Sprint("player", random.IntN(3))}, host: wire.Addr(random.IntN(1 + modelHosts))}
		r.ticket, r.fixed = fmt.Sprint(r.owner, "/", random.IntN(2)), r.host != 0 && random.IntN(4) == 0
		if o := h.record(r, func() outcome { return h.join(t, random, replica, r) }); o.host != 0 {
			r.host, r.member = o.host, o.roster[len(o.roster)-1]
			joined = append(joined, r)
		}
	}
}

func (h *history) join(t *testing.T, random *rand.Rand, replica *Registry, r request) (o outcome) {
	claim := Claim{Seat: Seat{Network: h.network, Address: modelBase + r.host, Owner: r.owner, TicketID: r.ticket, Relay: 1}, Fixed: r.fixed}
	roster, err := replica.Join(t.Context(), claim, func(_ context.Context, member Seat, _ bool) bool {
		alive := random.IntN(2) == 0
		if !alive {
			o.dead = append(o.dead, member.Revision)
		}
		return alive
	})
	reject, refused := errors.AsType[wire.Reject](err)
	if o.refusal = reject.Code; err != nil && !refused {
		t.Error(err)
	}
	for _, member := range roster.Members {
		o.host, o.roster = member.Address-modelBase, append(o.roster, member.Revision)
	}
	return o
}

func TestConcurrentJoinsLeavesAndTakeoversAreLinearizable(t *testing.T) {
	etcd, rules := startEtcd(t), testRules
	rules.Subnet, rules.MaxMembers, rules.MaxTicketMembers = netip.MustParsePrefix("10.13.37.0/29"), modelMembers, modelTicketMembers
	rules.MaxHolds = *histories * modelHosts
	replicas := []*Registry{run(t, open(t, etcd, rules)), run(t, open(t, etcd, rules))}
	seen := map[string]int{}
	for n := range *histories {
		h := &history{network: fmt.Sprint("lan", n), began: time.Now()}
		var clients sync.WaitGroup
		for client := range 5 {
			clients.Go(func() { h.play(t, rand.New(rand.NewPCG(*seed, uint64(n<<8+client))), replicas) })
		}
		clients.Wait()
		if t.Failed() || !porcupine.CheckOperations(model, h.operations) {
			t.Fatalf("no order of these keeps the rules: %+v", h.operations)
		}
		for _, op := range h.operations {
			switch o := op.Output.(outcome); {
			case o.refusal != 0:
				seen[fmt.Sprint("Reject ", uint8(o.refusal))]++
			case len(o.dead) > 0:
				seen["takeover"]++
			case o.host != 0:
				seen["join"]++
			default:
				seen["leave"]++
			}
		}
	}
	if t.Log(seen); len(seen) != 5 {
		t.Error("some outcome never came about")
	}
}
