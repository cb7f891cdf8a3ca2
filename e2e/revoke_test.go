package e2e

import (
	"errors"
	"strconv"
	"testing"

	"github.com/lanyard-relay/lanyard/api/lanyardv1"
	"github.com/lanyard-relay/lanyard/api/wire"
	"github.com/lanyard-relay/lanyard/e2e/internal/testbed"
)

// expectRefusedEverywhere expects Reject 2 from each relay, and returns its reason.
func (l *lan) expectRefusedEverywhere(hello wire.Hello) (reason string) {
	l.t.Helper()
	for range l.cluster.Relays {
		reason = l.expectReject(hello, wire.RejectUnauthorized)
	}
	return reason
}

// awaitPeer waits until a member has heard of a newcomer. Until then its relay may not know where that one is.
func awaitPeer(p, newcomer *testbed.Player) {
	p.ExpectMatch("a PeerJoined", func(m wire.Message) bool {
		joined, _ := m.(wire.PeerJoined)
		return joined.ClientID == newcomer.ClientID
	})
}

// expectDropped expects the players' connections to end, and the witness to hear of it.
func expectDropped(witness *testbed.Player, players ...*testbed.Player) {
	for _, p := range players {
		p.ExpectClosed()
		witness.ExpectMatch("a PeerLeft", func(m wire.Message) bool { return m == wire.PeerLeft{ClientID: p.ClientID} })
	}
}

// revoke calls the ith replica, and returns how many members that dropped.
func (l *lan) revoke(i int, req *lanyardv1.RevokeTicketsRequest) uint32 {
	l.t.Helper()
	admin := l.admin(i)
	resp, err := admin.RevokeTickets(admin.ctx, req)
	noError(l.t, err)
	return resp.Disconnected
}

func TestRevoking(t *testing.T) {
	onEveryRelayAndReplica(t,
		aRevokedTicketIsDroppedEverywhereAndOthersAreNot,
		aRevokedSubjectLosesOnlyItsEarlierTickets,
		aTicketCanBeRevokedBeforeItsFirstUse,
		anExpiredTicketThatIsRevokedReclaimsNothing,
		aJoinThatRacesARevocationDoesNotLast,
	)
}

func aRevokedTicketIsDroppedEverywhereAndOthersAreNot(t *testing.T, l *lan) {
	for replica := range 2 {
		issued := l.issue("Al", "subject", l.name)
		ticket := issued["ticket"].(string)
		first, second, spared := l.joinWith(ticket, 0), l.joinWith(ticket, 0), l.joinWith(l.ticket("Al", "subject", l.name), 0)
		awaitPeer(first, spared)
		socket := first.UDP()
		moveToUDP(t, first, socket, spared)

		same(t, l.revoke(replica, &lanyardv1.RevokeTicketsRequest{Id: issued["id"].(string)}), 2)
		l.expectRefusedEverywhere(bearing(ticket, first.Address))
		expectDropped(spared, first, second)
		socket.Send(datagramTo(spared.Address))
		testbed.ExpectNone[wire.Datagram](spared)
		spared.Sync()
	}
}

func aRevokedSubjectLosesOnlyItsEarlierTickets(t *testing.T, l *lan) {
	subject := l.name + "/ö 1"
	here, elsewhere := l.ticket("Al", "subject", subject), l.ticket("Alias", "subject", subject, "network", l.name+"2")
	first, second, namesake := l.joinWith(here, 0), l.joinWith(elsewhere, 0), l.joinWith(l.ticket("Al", "subject", subject+"2"), 0)

	same(t, l.revoke(1, &lanyardv1.RevokeTicketsRequest{Subject: subject}), 2)
	later := l.ticket("Al", "subject", subject)
	expectDropped(namesake, first)
	second.ExpectClosed()
	expectOverTCP(t, l.joinWith(later, 0), namesake)
	l.expectRefusedEverywhere(bearing(here, 0))
	l.expectRefusedEverywhere(bearing(elsewhere, 0))

	same(t, l.revoke(0, &lanyardv1.RevokeTicketsRequest{Subject: subject}), 1)
	l.expectRefusedEverywhere(bearing(later, 0))
}

func aTicketCanBeRevokedBeforeItsFirstUse(t *testing.T, l *lan) {
	issued := l.issue("Al")
	for replica := range 2 {
		same(t, l.revoke(replica, &lanyardv1.RevokeTicketsRequest{Id: issued["id"].(string)}), 0)
		l.expectRefusedEverywhere(bearing(issued["ticket"].(string), 0))
	}
}

func anExpiredTicketThatIsRevokedReclaimsNothing(t *testing.T, l *lan) {
	issued := l.issue("Al", "lifetime", "4s")
	ticket := issued["ticket"].(string)
	p := l.joinWith(ticket, 0)
	awaitExpiry(t, ticket)
	l.revoke(1, &lanyardv1.RevokeTicketsRequest{Id: issued["id"].(string)})
	p.ExpectClosed()
	l.expectRefusedEverywhere(bearing(ticket, p.Address))
}

func aJoinThatRacesARevocationDoesNotLast(t *testing.T, l *lan) {
	for round := range 10 {
		issued := l.issue("Al")
		racers := []*testbed.Player{l.connect(), l.connect()}
		for _, p := range racers {
			p.Send(bearing(issued["ticket"].(string), 0))
		}
		l.revoke(round, &lanyardv1.RevokeTicketsRequest{Id: issued["id"].(string)})
		for _, p := range racers {
			if err := p.Answer(); err == nil {
				p.ExpectClosed()
			} else if reject, _ := errors.AsType[wire.Reject](err); reject.Code != wire.RejectUnauthorized && !errors.Is(err, testbed.ErrHungUp) {
				t.Fatal(err)
			}
		}
	}
}

func TestRevocationsAndKeysOutliveARestart(t *testing.T) {
	t.Parallel()
	port := strconv.Itoa(testbed.FreePort())
	l := &lan{t: t, cluster: testbed.StartServer(t, "--port", port), name: "lan"}
	byID, bySubject, key := l.issue("Al"), l.ticket("Bob"), l.newKey(lanyardv1.Scope_SCOPE_LAUNCHER, "").Key
	l.revoke(0, &lanyardv1.RevokeTicketsRequest{Id: byID["id"].(string)})
	l.revoke(0, &lanyardv1.RevokeTicketsRequest{Subject: "Bob"})
	later := l.ticket("Bob")

	server := l.api()
	server.Kill()
	server.Restart(t)
	server.Await(t, &server.Stdout, "LISTENING")
	l.expectRefusedEverywhere(bearing(byID["ticket"].(string), 0))
	l.expectRefusedEverywhere(bearing(bySubject, 0))
	ticket, err := callerWith(t, server, key).issue(l.name)
	noError(t, err)
	bob := l.joinWith(later, 0)
	expectOverTCP(t, l.joinWith(ticket, 0), bob)
}
