package registry

import (
	"errors"
	"net/netip"
	"testing"
	"time"

	"github.com/lanyard-relay/lanyard/api/wire"
)

func TestPlacement(t *testing.T) {
	now := time.Now()
	const net = 0x0A0D2500
	live := func(host wire.Addr, owner, ticket string) Seat {
		return Seat{Address: net + host, Owner: owner, TicketID: ticket, Relay: 1}
	}
	held := func(host wire.Addr, owner, ticket string, minutes time.Duration) Seat {
		return Seat{Address: net + host, Owner: owner, TicketID: ticket, Since: now.Add(-minutes * time.Minute)}
	}
	for name, c := range map[string]struct {
		subnet         string
		seats          []Seat
		ask            wire.Addr
		fixed, expired bool
		want           wire.Addr
		refusal        wire.RejectCode
	}{
		"the lowest free address":              {seats: []Seat{live(1, "b", ""), held(2, "c", "", 1)}, want: 3},
		"a free address that is asked for":     {seats: []Seat{held(2, "me", "", 1)}, ask: 9, want: 9},
		"not one that waits for another":       {seats: []Seat{held(9, "b", "", 9)}, ask: 9, want: 1},
		"one that has waited long enough":      {seats: []Seat{held(9, "b", "", 10)}, ask: 9, want: 9},
		"one's own, unasked":                   {seats: []Seat{held(8, "me", "", 2), held(9, "me", "", 1)}, want: 9},
		"the one of one's own that is asked":   {seats: []Seat{held(8, "me", "", 2), held(9, "me", "", 1)}, ask: 8, want: 8},
		"not a namesake's":                     {seats: []Seat{live(9, "me", "")}, ask: 9, want: 1},
		"no .255 in a wide subnet":             {subnet: "10.13.36.0/22", seats: []Seat{held(9, "me", "", 1)}, ask: 255, want: 9},
		"no broadcast address in a narrow one": {subnet: "10.13.37.0/30", ask: 3, want: 1},
		"the oldest hold when nothing is free": {subnet: "10.13.37.0/30", seats: []Seat{held(1, "b", "", 1), held(2, "c", "", 2)}, want: 2},
		"nothing in a used-up subnet":          {subnet: "10.13.37.0/30", seats: []Seat{live(1, "b", ""), live(2, "c", "")}, refusal: 3},
		"nothing in a full network":            {seats: []Seat{live(1, "b", ""), live(2, "c", ""), live(3, "d", ""), held(4, "me", "", 1)}, refusal: 3},
		"nothing past a ticket's limit":        {seats: []Seat{live(1, "me", "t"), live(2, "me", "t")}, refusal: 2},
		"fixed: although it waits for another": {seats: []Seat{held(9, "b", "", 1), held(8, "me", "t", 1)}, ask: 9, fixed: true, want: 9},
		"fixed: not while another has it":      {seats: []Seat{live(9, "b", "")}, ask: 9, fixed: true, refusal: 3},
		"expired: only the held address":       {seats: []Seat{held(9, "me", "t", 1)}, ask: 5, expired: true, want: 9},
		"expired: not a lapsed one":            {seats: []Seat{held(9, "me", "t", 10)}, ask: 9, expired: true, refusal: 2},
		"expired: not a newer ticket's":        {seats: []Seat{held(9, "me", "newer", 1)}, ask: 9, expired: true, refusal: 2},
	} {
		t.Run(name, func(t *testing.T) {
			rules := Rules{Subnet: netip.MustParsePrefix("10.13.37.0/24"), MaxMembers: 3, MaxTicketMembers: 2, Hold: 10 * time.Minute}
			if c.subnet != "" {
				rules.Subnet = netip.MustParsePrefix(c.subnet)
			}
			seats := seating{}
			for _, s := range c.seats {
				seats[s.Address] = s
			}
			got, err := rules.place(Claim{Seat: Seat{Address: net + c.ask, Owner: "me", TicketID: "t"}, Fixed: c.fixed, ReclaimOnly: c.expired}, seats, now)
			reject, _ := errors.AsType[wire.Reject](err)
			if reject.Code != c.refusal || err == nil && got != net+c.want {
				t.Fatalf("got %v, %v", got, err)
			}
		})
	}
}
