package e2e

import (
	"bufio"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/lanyard-relay/lanyard/api/lanyardv1"
	"github.com/lanyard-relay/lanyard/api/wire"
	"github.com/lanyard-relay/lanyard/e2e/internal/testbed"
)

// listed waits for the replica to list so many members of a network.
func (c *caller) listed(t *testing.T, network string, count int) (members []*lanyardv1.Member) {
	t.Helper()
	testbed.Eventually(t, fmt.Sprint(count, " members to be listed"), func() bool {
		resp, err := c.ListMembers(c.ctx, &lanyardv1.ListMembersRequest{Network: &network})
		noError(t, err)
		members = resp.Members
		return len(members) == count
	})
	return members
}

type memberWatch struct {
	lanyardv1.AdminService_WatchMembersClient
	t *testing.T
}

func (c *caller) watch(t *testing.T, network string) memberWatch {
	t.Helper()
	stream, err := c.WatchMembers(c.ctx, &lanyardv1.WatchMembersRequest{Network: &network})
	noError(t, err)
	return memberWatch{stream, t}
}

// expect checks the next event, which is about nobody if p is nil.
func (w memberWatch) expect(event lanyardv1.MemberEvent, p *testbed.Player) {
	w.t.Helper()
	got, err := w.Recv()
	noError(w.t, err)
	want := []any{event, uint32(0), ""}
	if p != nil {
		want = []any{event, p.ClientID, p.Address.String()}
	}
	same(w.t, []any{got.Event, uint32(got.Member.GetId()), got.Member.GetAddress()}, want)
}

func TestAdministration(t *testing.T) {
	onEveryRelayAndReplica(t,
		aMemberIsListedWithItsRelayPathAndTraffic,
		aPageOfMembersSurvivesALeave,
		aDisconnectedPlayerIsRefusedInThatNetworkAlone,
		aDisconnectedPlayerWithoutATicketIsKnownByName,
		aWatchGivesThePresentAndThenEachChange,
		aWatchStreamsAsJSON,
	)
}

func aMemberIsListedWithItsRelayPathAndTraffic(t *testing.T, l *lan) {
	start, issued := time.Now().Truncate(time.Second), l.issue("Al", "subject", "7")
	alice, bob := l.joinWith(issued["ticket"].(string), 0), l.join("Bob")
	awaitPeer(alice, bob)
	socket := l.udpAt(alice, 1)
	socket.Greet()
	socket.Send(numbered(bob.Address, 0, 100))
	testbed.Expect[wire.Datagram](bob)
	near, far := establish(t, alice, bob, 1)
	noError(t, near.finish(noise(1000)))
	far.drain()
	for n := range 2 {
		bob.Send(numbered(alice.Address, n, 30))
		socket.ExpectDatagram()
	}

	members := l.admin(1).listed(t, strings.ToUpper(l.name), 2)
	a, b := members[0], members[1]
	same(t, []any{uint32(a.Id), a.Network, a.Address, a.Player, a.Subject, a.TicketId, a.Path, a.UdpRelay},
		[]any{alice.ClientID, l.name, alice.Address.String(), "Al", "7", issued["id"], lanyardv1.Path_PATH_UDP, b.Relay})
	same(t, []any{uint32(b.Id), b.Player, b.Subject, b.TicketId, b.Path, b.UdpRelay},
		[]any{bob.ClientID, "Bob", "", "", lanyardv1.Path_PATH_TCP, ""})
	if since := a.Since.AsTime(); a.Relay == b.Relay || since.Before(start) || since.After(time.Now()) || !strings.HasPrefix(a.RemoteAddress, "127.0.0.1:") {
		t.Errorf("listed %v and %v", a, b)
	}
	var traffic [][3]uint64
	for _, counts := range []*lanyardv1.Traffic{a.Sent, b.Received, b.Sent, a.Received} {
		traffic = append(traffic, [3]uint64{counts.GetDatagrams(), counts.GetDatagramBytes(), counts.GetStreamBytes()})
	}
	same(t, traffic, [][3]uint64{{1, 100, 1000}, {1, 100, 1000}, {2, 60, 0}, {2, 60, 0}})
}

func aPageOfMembersSurvivesALeave(t *testing.T, l *lan) {
	players, admin := l.members(5), l.admin(0)
	admin.listed(t, l.name, 5)
	req := &lanyardv1.ListMembersRequest{Network: &l.name, PageSize: 2}
	next := func() (names []string) {
		resp, err := admin.ListMembers(admin.ctx, req)
		noError(t, err)
		for _, m := range resp.Members {
			names = append(names, m.Player)
		}
		req.PageToken = resp.NextPageToken
		return names
	}
	same(t, next(), []string{"p0", "p1"})
	players[1].Close()
	admin.listed(t, l.name, 4)
	same(t, [][]string{next(), next()}, [][]string{{"p2", "p3"}, {"p4"}})
	same(t, req.PageToken, "")
}

func aDisconnectedPlayerIsRefusedInThatNetworkAlone(t *testing.T, l *lan) {
	ticket, admin := l.ticket("Al"), l.admin(1)
	p, witness := l.joinWith(ticket, 0), l.join("Witness")
	req := &lanyardv1.DisconnectMemberRequest{Id: admin.listed(t, l.name, 2)[0].Id}
	_, err := admin.DisconnectMember(admin.ctx, req)
	noError(t, err)
	reason := l.expectRefusedEverywhere(bearing(ticket, p.Address))
	if wait, err := time.ParseDuration(reason[strings.LastIndex(reason, " ")+1:]); err != nil || wait > time.Minute || wait < time.Minute-testbed.Patience {
		t.Errorf("the reason is %q, and should end with what is left of a minute", reason)
	}
	expectDropped(witness, p)
	l.expectRefusedEverywhere(bearing(l.ticket("Renamed", "subject", "Al"), 0))
	l.joinWith(l.ticket("Al", "network", l.name+"2"), 0)
	_, err = admin.DisconnectMember(admin.ctx, req)
	expectCode(t, err, codes.NotFound)
}

func aDisconnectedPlayerWithoutATicketIsKnownByName(t *testing.T, l *lan) {
	witness, p := l.pair()
	l.api().Must(t, "POST", fmt.Sprintf("/v1/members/%d:disconnect", p.ClientID), nil)
	expectDropped(witness, p)
	l.expectRefusedEverywhere(l.hello("p1"))
	expectOverTCP(t, l.join("p2"), witness)
}

func aWatchGivesThePresentAndThenEachChange(t *testing.T, l *lan) {
	first, admin := l.join("First"), l.admin(1)
	admin.listed(t, l.name, 1)
	watch := admin.watch(t, l.name)
	watch.expect(lanyardv1.MemberEvent_MEMBER_EVENT_PRESENT, first)
	watch.expect(lanyardv1.MemberEvent_MEMBER_EVENT_CURRENT, nil)
	l.joinWith(l.ticket("Stranger", "network", l.name+"2"), 0)
	brief := l.join("Brief")
	awaitPeer(first, brief)
	depart(t, brief, first)
	back := l.join("Brief")
	watch.expect(lanyardv1.MemberEvent_MEMBER_EVENT_JOINED, brief)
	watch.expect(lanyardv1.MemberEvent_MEMBER_EVENT_LEFT, brief)
	watch.expect(lanyardv1.MemberEvent_MEMBER_EVENT_JOINED, back)

	back.Mute()
	replacement := l.joinAt("Brief", back.Address)
	watch.expect(lanyardv1.MemberEvent_MEMBER_EVENT_LEFT, back)
	watch.expect(lanyardv1.MemberEvent_MEMBER_EVENT_JOINED, replacement)
}

func aWatchStreamsAsJSON(t *testing.T, l *lan) {
	req, err := http.NewRequest(http.MethodGet, "http://"+l.api().Addr+"/v1/members:watch?network="+l.name, nil)
	noError(t, err)
	req.Header.Set("Authorization", "Bearer "+testbed.AdminKey)
	resp, err := (&http.Client{Timeout: testbed.Patience}).Do(req)
	noError(t, err)
	defer resp.Body.Close()
	lines := bufio.NewScanner(resp.Body)
	expect := func(event string) {
		if !lines.Scan() || !strings.Contains(lines.Text(), event) {
			t.Fatalf("got %q and %v, want %s", lines.Text(), lines.Err(), event)
		}
	}
	expect("MEMBER_EVENT_CURRENT")
	l.join("Al")
	expect("MEMBER_EVENT_JOINED")
}

// pagesOf follows a JSON list to its end, and gives the chosen fields of each item on each page.
func (l *lan) pagesOf(list string, size int, fields ...string) (pages [][]string) {
	l.t.Helper()
	for token := ""; token != "" || pages == nil; {
		answer := l.api().Must(l.t, "GET", fmt.Sprintf("/v1/%s?pageSize=%d&pageToken=%s", list, size, token), nil)
		var page []string
		for _, item := range answer[list].([]any) {
			var values []string
			for _, field := range fields {
				values = append(values, fmt.Sprint(item.(map[string]any)[field]))
			}
			page = append(page, strings.Join(values, " "))
		}
		pages, token = append(pages, page), answer["nextPageToken"].(string)
	}
	return pages
}

func TestNetworksAndRelaysAreListedInPages(t *testing.T) {
	t.Parallel()
	l := openCluster(t, 1, 2)
	for _, network := range []string{"Beta", "alpha", "BETA", "", "gamma"} {
		testbed.Join(t, l.nextRelay(), wire.Hello{Network: network, Player: "Al"})
	}
	same(t, l.pagesOf("networks", 3, "name", "members"), [][]string{{" 1", "alpha 1", "Beta 2"}, {"gamma 1"}})
	relays := func() []string {
		return slices.Sorted(slices.Values(slices.Concat(l.pagesOf("relays", 1, "members", "state")...)))
	}
	same(t, relays(), []string{"2 RELAY_STATE_SERVING", "3 RELAY_STATE_SERVING"})

	l.relay(1).Kill()
	same(t, relays(), []string{"2 RELAY_STATE_UNREACHABLE", "3 RELAY_STATE_SERVING"})
	same(t, l.pagesOf("members", 2, "path"), [][]string{{"PATH_TCP", "PATH_UNSPECIFIED"}, {"PATH_TCP", "PATH_UNSPECIFIED"}, {"PATH_TCP"}})
}
