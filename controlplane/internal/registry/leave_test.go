package registry

import (
	"context"
	"errors"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// overtaken lets another write in ahead of one of its transactions, after that one's seats have been read.
type overtaken struct {
	clientv3.KV
	countdown int
	by        func()
}

func (kv *overtaken) Txn(ctx context.Context) clientv3.Txn {
	if kv.countdown--; kv.countdown == 0 {
		kv.by()
	}
	return kv.KV.Txn(ctx)
}

func TestAMemberGoesAlthoughItsSeatChangesMeanwhile(t *testing.T) {
	type step func(*Registry, Seat) error
	leave := func(tenure uint32, final bool) step {
		return func(r *Registry, s Seat) error { return r.Leave(t.Context(), s.MemberKey(), tenure, final) }
	}
	goodbye, silence, hangUp := leave(0, true), leave(1, true), leave(1, false)
	move := func(r *Registry, s Seat) error { return resume(t, r, s, 2) }
	disconnect := func(r *Registry, s Seat) error { return r.Disconnect(t.Context(), s.ID(), time.Hour) }
	revoke := func(r *Registry, s Seat) error {
		_, err := r.RevokeTicket(t.Context(), s.TicketID, time.Time{})
		return err
	}
	etcd, rules := startEtcd(t), testRules
	rules.ResumeWindow = time.Hour
	replica := func(etcd *clientv3.Client) *Registry { // with no sweep, which might finish the job
		r := open(t, etcd, rules)
		background(t, func(ctx context.Context) { r.mirror.follow(ctx, etcd) })
		return r
	}
	slow := clientv3.NewCtxClient(t.Context())
	slow.KV, slow.Watcher = etcd.KV, etcd.Watcher
	here, there := replica(slow), replica(etcd)

	for name, c := range map[string]struct {
		end, meanwhile step
		transaction    int // the one of end that writes the seat
		want           error
	}{
		"goodbye and hang-up":    {goodbye, hangUp, 1, ErrNotFound},
		"goodbye and move":       {goodbye, move, 1, ErrNotFound},
		"silence and hang-up":    {silence, hangUp, 1, ErrNotFound},
		"silence and move":       {silence, move, 1, nil},
		"disconnect and hang-up": {disconnect, hangUp, 2, ErrNotFound},
		"revocation and hang-up": {revoke, hangUp, 2, ErrNotFound},
	} {
		roster, err := there.Join(t.Context(), Claim{Seat: Seat{Network: name, Owner: "ada", TicketID: name, Relay: 1, Tenure: 1}}, nil)
		must(t, err)
		ada := roster.Members[0]
		must(t, here.mirror.awaitRevision(t.Context(), roster.Revision))
		kv := &overtaken{etcd.KV, c.transaction, func() { must(t, c.meanwhile(there, ada)) }}
		slow.KV = kv
		must(t, c.end(here, ada))
		if _, err := there.member(t.Context(), ada.MemberKey()); !errors.Is(err, c.want) || kv.countdown > 0 {
			t.Errorf("%s: looking for the member gave %v, with the countdown at %d", name, err, kv.countdown)
		}
	}
}
