package registry

import (
	"errors"
	"slices"
	"testing"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
)

func TestLapsedHoldsAreDeleted(t *testing.T) {
	etcd, rules := startEtcd(t), testRules
	rules.Hold = 0
	r := run(t, open(t, etcd, rules))
	s := join(t, r, 1, "me", 0)
	must(t, r.Leave(t.Context(), s.MemberKey(), 0, true))
	eventually(t, "only the schema and the keyring are left", func() bool {
		resp, err := etcd.Get(t.Context(), root, clientv3.WithPrefix())
		return err == nil && resp.Count == 2
	})
}

func TestHoldsPastTheLimitGoLeastMissedFirst(t *testing.T) {
	etcd := startEtcd(t)
	r := run(t, open(t, etcd, testRules))
	join(t, r, 1, "stays", 0)
	holds := []Seat{
		{Network: "empty", Owner: "ticket", Subject: "s"},
		{Network: "lan", Owner: "among players"},
		{Network: "empty", Owner: "old"},
		{Network: "empty", Owner: "new"},
	}
	for _, s := range holds {
		s.Relay = 1
		roster, err := r.Join(t.Context(), Claim{Seat: s}, nil)
		must(t, err)
		s = roster.Members[len(roster.Members)-1]
		must(t, r.Leave(t.Context(), s.MemberKey(), 0, true))
	}
	order, rules := []string{"old", "new", "among players", "ticket"}, testRules
	for gone := range len(order) + 1 {
		rules.MaxHolds = len(order) - gone
		must(t, open(t, etcd, rules).sweepSpent(t.Context()))
		var left []string
		for _, s := range open(t, etcd, rules).mirror.seatsWhere(func(Seat) bool { return true }) {
			left = append(left, s.Owner)
		}
		want := append([]string{"stays"}, order[gone:]...)
		if slices.Sort(left); !slices.Equal(left, slices.Sorted(slices.Values(want))) {
			t.Fatalf("with a limit of %d, these are left: %q", rules.MaxHolds, left)
		}
	}
}

func TestHistoryIsCutToItsLength(t *testing.T) {
	etcd, rules := startEtcd(t), testRules
	rules.History = 10
	var last Seat
	for r := run(t, open(t, etcd, testRules)); last.Revision < 25; {
		last = join(t, r, 1, "me", last.Address)
	}
	run(t, open(t, etcd, rules))
	readBack := func(revisions int64) error {
		_, err := etcd.Get(t.Context(), schemaKey, clientv3.WithRev(last.Revision-revisions))
		return err
	}
	eventually(t, "etcd is compacted", func() bool { return errors.Is(readBack(11), rpctypes.ErrCompacted) })
	must(t, readBack(10))
}
