package registry

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/lanyard-relay/lanyard/api/wire"
)

func resumable(t *testing.T, window time.Duration) (*Registry, Seat) {
	rules := testRules
	rules.ResumeWindow = window
	r := run(t, open(t, startEtcd(t), rules))
	roster, err := r.Join(t.Context(), Claim{Seat: Seat{Network: "lan", Owner: "ada", TicketID: "t", Relay: 1, Tenure: 1}}, nil)
	must(t, err)
	return r, roster.Members[0]
}

func resume(t *testing.T, r *Registry, member Seat, relay RelayID) error {
	t.Helper()
	s, roster, err := r.Resume(t.Context(), member.MemberKey(), Seat{Relay: relay})
	if err == nil && (s.ID() != member.ID() || len(roster.Members) != 1 || roster.Members[0].Relay != relay || s.Away) {
		t.Fatalf("%+v resumed as %+v, in %+v", member, s, roster)
	}
	return err
}

func expectGone(t *testing.T, r *Registry, member Seat) {
	t.Helper()
	if err := resume(t, r, member, 9); !errors.Is(err, ErrNotFound) {
		t.Fatalf("resuming gave %v", err)
	}
}

func TestAMemberOutlivesItsConnectionsAndRelaysUnseen(t *testing.T) {
	r, ada := resumable(t, time.Hour)
	eventually(t, "the mirror has the join", func() bool { return len(r.Members()) == 1 })
	_, watch := r.Watch()
	must(t, r.Leave(t.Context(), ada.MemberKey(), 1, false))
	must(t, resume(t, r, ada, 2))
	must(t, r.Leave(t.Context(), ada.MemberKey(), 1, true)) // late word of the first connection
	must(t, r.Forget(t.Context(), 2))
	must(t, resume(t, r, ada, 3))
	must(t, r.Leave(t.Context(), ada.MemberKey(), 3, true))
	expectGone(t, r, ada)
	if changes, err := watch.Next(t.Context()); err != nil || len(changes) != 1 || changes[0].Joined || changes[0].Member.Tenure != 3 {
		t.Fatalf("a watch saw %+v, %v", changes, err)
	}
}

func TestAMemberThatStaysAwayLeavesItsAddressHeld(t *testing.T) {
	r, ada := resumable(t, time.Second)
	must(t, r.Leave(t.Context(), ada.MemberKey(), 1, false))
	eventually(t, "it is released", func() bool { return r.Census() == Census{Holds: 1} })
	expectGone(t, r, ada)
}

func TestAPlayerWhoJoinsAnewTakesTheSeatFromWhichTheyAreAway(t *testing.T) {
	r, ada := resumable(t, time.Hour)
	must(t, r.Leave(t.Context(), ada.MemberKey(), 1, false))
	eventually(t, "it is away", func() bool { return len(r.Members()) == 1 && r.Members()[0].Away })
	roster, err := r.Join(t.Context(), Claim{Seat: Seat{Network: "lan", Owner: "ada", Relay: 2}},
		func(context.Context, Seat, bool) bool { return true })
	if err != nil || len(roster.Members) != 1 || roster.Members[0].Address != ada.Address {
		t.Fatalf("got %+v, %v", roster, err)
	}
	expectGone(t, r, ada)
}

func TestAResumeDoesNotSlipPastABanOrOutOfEncryption(t *testing.T) {
	r, ada := resumable(t, time.Hour)
	if _, _, err := r.Resume(t.Context(), ada.MemberKey(), Seat{Relay: 2, Encrypted: true}); !errors.Is(err, ErrNotFound) {
		t.Fatalf("got %v", err)
	}
	// The replica that imposed it stopped before it had dropped anyone, unless a sweep has by now.
	must(t, r.impose(t.Context(), banTarget{banTicket, "t"}, ban{At: time.Now()}))
	if err := resume(t, r, ada, 2); !errors.As(err, new(wire.Reject)) && !errors.Is(err, ErrNotFound) {
		t.Fatalf("got %v", err)
	}
}
