package registry

import (
	"context"
	"fmt"
	"sync"
	"testing"
)

func exposeAt(ctx context.Context, r *Registry, owner string, ports ...PublicPort) (Seat, error) {
	claim := Claim{Seat: Seat{Network: owner, Owner: owner, Relay: 1, PublicPorts: ports}, PortRange: PortRange{65516, 65535}}
	roster, err := r.Join(ctx, claim, func(context.Context, Seat, bool) bool { return true })
	if err != nil {
		return Seat{}, err
	}
	return roster.Members[len(roster.Members)-1], nil
}

func TestReplicasNeverGiveOnePublicPortTwice(t *testing.T) {
	etcd := startEtcd(t)
	replicas := []*Registry{run(t, open(t, etcd, testRules)), run(t, open(t, etcd, testRules))}
	var joins sync.WaitGroup
	var given sync.Map
	for n := range 24 {
		joins.Go(func() {
			if s, err := exposeAt(t.Context(), replicas[n%2], fmt.Sprint(n), PublicPort{Port: 1, UDP: true}); err == nil {
				if _, twice := given.Swap(s.PublicPorts[0].Public, s); twice {
					t.Errorf("%v was given twice", s.PublicPorts)
				}
			}
		})
	}
	joins.Wait()
	for port := 65516; port <= 65535; port++ {
		if _, found := given.Load(uint16(port)); !found {
			t.Errorf("%d was not given", port)
		}
	}
}

func TestAHeldPublicPortGoesToAnotherOnlyWhenNoneIsFree(t *testing.T) {
	r := run(t, open(t, startEtcd(t), testRules))
	expose := func(owner string, want uint16, ports ...PublicPort) Seat {
		t.Helper()
		s, err := exposeAt(t.Context(), r, owner, ports...)
		if must(t, err); s.PublicPorts[0].Public != want {
			t.Fatalf("%s got %v, want %d", owner, s.PublicPorts, want)
		}
		return s
	}
	leave := func(s Seat) {
		must(t, r.Leave(t.Context(), s.MemberKey(), 0, true))
		eventually(t, "the mirror has the leave", func() bool { return len(r.mirror.roster(s.NetworkID).Members) == 0 })
	}
	leave(expose("alice", 65530, PublicPort{Port: 65530})) // the game's own number
	var rest []PublicPort
	for port := range uint16(19) {
		rest = append(rest, PublicPort{Port: 65530 - port})
	}
	bob := expose("bob", 65516, rest...)
	expose("carol", 65530, PublicPort{Port: 1})
	leave(bob)
	expose("alice", 65516, PublicPort{Port: 65530})
}

func TestAPlayersGameDoesNotTakeTheSeatThatKeepsTheirPublicPorts(t *testing.T) {
	r := run(t, open(t, startEtcd(t), testRules))
	first, err := exposeAt(t.Context(), r, "alice", PublicPort{Port: 1, Public: 65530})
	must(t, err)
	must(t, r.Leave(t.Context(), first.MemberKey(), 0, true))
	eventually(t, "the mirror has the leave", func() bool { return len(r.mirror.roster(first.NetworkID).Members) == 0 })
	_, err = exposeAt(t.Context(), r, "alice")
	must(t, err)
	again, err := exposeAt(t.Context(), r, "alice", PublicPort{Port: 1})
	if must(t, err); again.PublicPorts[0].Public != 65530 {
		t.Errorf("she got %v", again.PublicPorts)
	}
}
