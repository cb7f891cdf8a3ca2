package registry

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/lanyard-relay/lanyard/api/wire"
	"github.com/lanyard-relay/lanyard/internal/embedded"
)

var testRules = Rules{
	Subnet: netip.MustParsePrefix("10.13.37.0/24"), MaxMembers: 250, MaxTicketMembers: 4,
	Hold: time.Minute, MaxHolds: 1000, RelayGrace: time.Hour,
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func startEtcd(t *testing.T) *clientv3.Client {
	etcd, err := embedded.StartEtcd(t.Context(), t.TempDir())
	must(t, err)
	t.Cleanup(etcd.Close)
	return etcd.Client
}

func open(t *testing.T, etcd *clientv3.Client, rules Rules) *Registry {
	r, err := Open(t.Context(), etcd, rules, slog.New(slog.DiscardHandler))
	must(t, err)
	return r
}

func background(t *testing.T, f func(context.Context)) {
	var running sync.WaitGroup
	running.Go(func() { f(t.Context()) })
	t.Cleanup(running.Wait)
}

func run(t *testing.T, r *Registry) *Registry {
	background(t, func(ctx context.Context) {
		if err := r.Run(ctx); err != nil {
			t.Error(err)
		}
	})
	return r
}

func join(t *testing.T, r *Registry, relay RelayID, owner string, ask wire.Addr) Seat {
	t.Helper()
	roster, err := r.Join(t.Context(), Claim{Seat: Seat{Network: "lan", Owner: owner, Relay: relay, Address: ask}},
		func(context.Context, Seat, bool) bool { return false })
	must(t, err)
	return roster.Members[len(roster.Members)-1]
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for start := time.Now(); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Since(start) > 30*time.Second {
			t.Fatal("gave up waiting until", what)
		}
	}
}

func TestALateLeaveDoesNotEndTheNextMembership(t *testing.T) {
	etcd := startEtcd(t)
	r := run(t, open(t, etcd, testRules))
	stale := join(t, r, 1, "me", 0)
	fresh := join(t, r, 2, "me", stale.Address)
	must(t, r.Leave(t.Context(), stale.MemberKey(), 0, true))
	if members := open(t, etcd, testRules).Members(); len(members) != 1 || members[0].Revision != fresh.Revision {
		t.Fatalf("%+v", members)
	}
}

func TestAFullNetworkHasRoomForAPlayerWhoseLeaveIsOnItsWay(t *testing.T) {
	rules := testRules
	rules.MaxMembers = 1
	r := run(t, open(t, startEtcd(t), rules))
	first := join(t, r, 1, "me", 0x0A0D2509)
	if again := join(t, r, 2, "me", 0); again.Address != first.Address {
		t.Fatalf("came back at %v", again.Address)
	}
}

func TestOnlyAnAbsentRelaysMembersAreReleased(t *testing.T) {
	etcd := startEtcd(t)
	r := run(t, open(t, etcd, testRules))
	lease, err := r.Register(t.Context(), 1, Relay{})
	must(t, err)
	kept := join(t, r, 1, "kept", 0)
	for i := range 2 * seatsPerTxn {
		join(t, r, 2, string(rune(i)), 0)
	}
	_, err = etcd.Revoke(t.Context(), lease.id)
	must(t, err)
	background(t, func(ctx context.Context) { _ = lease.Keep(ctx) })

	strict := testRules
	strict.RelayGrace = 3 * time.Second
	replica := run(t, open(t, etcd, strict))
	eventually(t, "the members are released", func() bool { return len(replica.Members()) <= 1 })
	if members := replica.Members(); len(members) != 1 || members[0].Revision != kept.Revision {
		t.Fatalf("left: %+v", members)
	}
}

func TestAFeedCatchesUpAfterACompaction(t *testing.T) {
	etcd := startEtcd(t)
	behind, other := open(t, etcd, testRules), run(t, open(t, etcd, testRules))
	feed := behind.Feed(1)
	defer feed.Close()
	join(t, other, 1, "a", 0)
	last := join(t, other, 2, "b", 0)
	_, err := etcd.Compact(t.Context(), last.Revision)
	must(t, err)
	run(t, behind)
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	rosters, err := feed.Next(ctx)
	if err != nil || len(rosters) != 1 || len(rosters[0].Members) != 2 || rosters[0].Revision != last.Revision {
		t.Fatalf("%+v, %v", rosters, err)
	}
}

func TestARevocationThatAReplicaLeftHalfDoneIsFinished(t *testing.T) {
	etcd := startEtcd(t)
	r := run(t, open(t, etcd, testRules))
	_, err := r.Join(t.Context(), Claim{Seat: Seat{Network: "lan", Relay: 1, Subject: "s", TicketID: "t"}}, nil)
	must(t, err)
	eventually(t, "the member is seen", func() bool { return len(r.Members()) == 1 })
	must(t, r.impose(t.Context(), banTarget{banSubject, "s"}, ban{At: time.Now()}))
	eventually(t, "the member is dropped", func() bool { return len(r.Members()) == 0 })
}

func TestADisconnectedPlayerMayReturnAfterAWhile(t *testing.T) {
	r := run(t, open(t, startEtcd(t), testRules))
	first := join(t, r, 1, "me", 0)
	eventually(t, "the member is seen", func() bool { return len(r.Members()) == 1 })
	must(t, r.Disconnect(t.Context(), first.Revision, 3*time.Second))
	if _, err := r.Join(t.Context(), Claim{Seat: first}, nil); !errors.As(err, new(wire.Reject)) {
		t.Fatalf("at once: %v", err)
	}
	eventually(t, "the ban is deleted", func() bool {
		resp, err := r.get(t.Context(), banPrefix, clientv3.WithPrefix())
		return err == nil && resp.Count == 0
	})
	if again := join(t, r, 1, "me", 0); again.Address != first.Address {
		t.Fatalf("came back at %v", again.Address)
	}
}

func TestASubjectIsRevokedAlthoughItsIssuersClockIsAhead(t *testing.T) {
	r := run(t, open(t, startEtcd(t), testRules))
	claim := Claim{Seat: Seat{Network: "lan", Relay: 1, Subject: "s", IssuedAt: time.Now().Add(time.Minute)}}
	_, err := r.Join(t.Context(), claim, nil)
	must(t, err)
	eventually(t, "the member is seen", func() bool { return len(r.Members()) == 1 })
	dropped, err := r.RevokeSubject(t.Context(), "s")
	must(t, err)
	if _, err := r.Join(t.Context(), claim, nil); dropped != 1 || !errors.As(err, new(wire.Reject)) {
		t.Fatalf("dropped %d, and a return got %v", dropped, err)
	}
}

func TestTheLargestReleaseFitsEtcdsDefaultLimits(t *testing.T) {
	r := run(t, open(t, startEtcd(t), testRules))
	longest := func(bytes int) string { return strings.Repeat("\x01", bytes) } // JSON makes six of each
	for i := range seatsPerTxn + 1 {
		seat := Seat{Network: fmt.Sprint(i, longest(1022)), Name: longest(128), Subject: longest(256), TicketID: longest(256), Relay: 1}
		_, err := r.Join(t.Context(), Claim{Seat: seat}, nil)
		must(t, err)
	}
	eventually(t, "the members are seen", func() bool { return r.Census() == Census{Members: seatsPerTxn + 1, Networks: seatsPerTxn + 1} })
	must(t, r.Forget(t.Context(), 1))
	eventually(t, "they are released", func() bool { return r.Census() == Census{Holds: seatsPerTxn + 1} })
}
