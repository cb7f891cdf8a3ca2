package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/lanyard-relay/lanyard/api/lanyardv1"
	"github.com/lanyard-relay/lanyard/api/wire"
	"github.com/lanyard-relay/lanyard/e2e/internal/testbed"
)

func TestWhatAnOperatorSees(t *testing.T) {
	onEveryRelayAndReplica(t, joinsLeavesAndRefusalsAreListedWithTheirCauses, aSearchFindsMembersAndNetworks, aMembersRoundTripIsMeasured, relaysTellOfTrafficAndDrops)
}

func joinsLeavesAndRefusalsAreListedWithTheirCauses(t *testing.T, l *lan) {
	await := func(req *lanyardv1.ListEventsRequest, want ...string) {
		t.Helper()
		req.Search = strings.ToLower(l.name)
		testbed.Eventually(t, fmt.Sprintf("the events %q", want), func() bool {
			resp, err := l.admin(1).ListEvents(t.Context(), req)
			noError(t, err)
			var got []string
			for _, e := range resp.Events {
				got = append(got, fmt.Sprint(e.Kind.String()[len("EVENT_KIND_"):], "|", e.Player, "|", e.Address, "|", e.Cause))
			}
			return slices.Equal(got, want)
		})
	}
	const joined, left = "JOINED|Al|10.13.37.1|", "LEFT|Al|10.13.37.1|the client said goodbye"
	l.join("Al").Send(wire.Leave{})
	await(&lanyardv1.ListEventsRequest{}, left, joined)
	hello := l.hello("Eve\x1b\xff")
	hello.Ticket = l.ticket("Eve") + "x"
	refused := "REFUSED|Eve\x1b\uFFFD||" + l.expectReject(hello, wire.RejectUnauthorized)
	await(&lanyardv1.ListEventsRequest{}, refused, left, joined)
	await(&lanyardv1.ListEventsRequest{PageSize: 2}, refused, left)
	await(&lanyardv1.ListEventsRequest{OnlyRefusals: true}, refused)
	expectText(t, l.tool("event", "list", l.name), `joined .*\n.* left .*goodbye\n.* refused +%s +Eve\\x1b.* the ticket`, l.name)
}

func aSearchFindsMembersAndNetworks(t *testing.T, l *lan) {
	for _, name := range []string{"Zoë", "Al", "ZOË II"} {
		l.join(name)
	}
	admin := l.admin(0)
	admin.listed(t, l.name, 3)
	members, err := admin.ListMembers(t.Context(), &lanyardv1.ListMembersRequest{Network: &l.name, Search: " zoë", PageSize: 1})
	noError(t, err)
	same(t, []any{members.TotalSize, len(members.Members), members.Members[0].Player}, []any{uint32(2), 1, "Zoë"})
	networks, err := admin.ListNetworks(t.Context(), &lanyardv1.ListNetworksRequest{Search: l.name[2:]})
	noError(t, err)
	same(t, []uint32{networks.TotalSize, networks.Networks[0].Members}, []uint32{1, 3})
}

func aMembersRoundTripIsMeasured(t *testing.T, l *lan) {
	l.join("silent").Mute()
	l.join("plain")
	l.goClient("ours")
	var members []*lanyardv1.Member
	testbed.Eventually(t, "two round trips", func() bool {
		members = l.admin(0).listed(t, l.name, 3)
		return members[1].RoundTrip.AsDuration() > 0 && members[2].RoundTrip.AsDuration() > 0
	})
	same(t, members[0].RoundTrip, nil)
}

func relaysTellOfTrafficAndDrops(t *testing.T, l *lan) {
	p, q := l.pair()
	p.Send(numbered(virtual("10.13.37.99"), 0, 100), numbered(q.Address, 1, 2000))
	testbed.Expect[wire.Datagram](q)
	resp, err := l.admin(0).ListRelays(t.Context(), new(lanyardv1.ListRelaysRequest))
	noError(t, err)
	var sent, received, dropped uint64
	for _, relay := range resp.Relays {
		sent, received, dropped = sent+relay.Sent.DatagramBytes, received+relay.Received.DatagramBytes, dropped+relay.Drops["no_such_member"]
		same(t, relay.MaxMembers > 0, true)
	}
	same(t, []uint64{sent, received, dropped}, []uint64{2100, 2000, 1})
}
