package e2e

import (
	"errors"
	"fmt"
	"net/netip"
	"testing"

	"github.com/lanyard-relay/lanyard/api/wire"
	"github.com/lanyard-relay/lanyard/e2e/internal/testbed"
)

// expectUsable expects an address that any game takes for an ordinary host of the subnet.
func expectUsable(t *testing.T, address wire.Addr, subnet string) {
	t.Helper()
	prefix := netip.MustParsePrefix(subnet)
	ip := address.IP()
	if !prefix.Contains(ip.Prev()) || !prefix.Contains(ip.Next()) || byte(address) == 0 || byte(address) == 255 {
		t.Fatalf("%v is no address for a host of %v", ip, prefix)
	}
}

// depart has a player hang up, and waits until a witness has heard of it.
func depart(t *testing.T, p, witness *testbed.Player) {
	t.Helper()
	p.Close()
	expectMessage(t, witness, wire.PeerLeft{ClientID: p.ClientID})
}

func TestAddresses(t *testing.T) {
	onEveryLayout(t, settings{},
		aFreeAddressIsGranted,
		anUnusableAddressIsReplaced,
		aLivePlayerKeepsItsAddress,
		anAddressWaitsForItsPlayer,
		aPlayerIsKnownByTheNameAsSent,
		aDeadConnectionYieldsToItsOwnPlayerOnly,
		aRushOfJoinsFillsANetworkExactly,
	)
}

func aFreeAddressIsGranted(t *testing.T, lan *lan) {
	for _, ip := range []string{"10.13.37.1", "10.13.37.99", "10.13.37.254"} {
		same(t, lan.joinAt(ip, virtual(ip)).Address, virtual(ip))
	}
}

func anUnusableAddressIsReplaced(t *testing.T, lan *lan) {
	for _, ip := range []string{"10.13.37.0", "10.13.37.255", "10.13.38.7", "127.0.0.1", "255.255.255.255"} {
		expectUsable(t, lan.joinAt(ip, virtual(ip)).Address, "10.13.37.0/24")
	}
}

func aLivePlayerKeepsItsAddress(t *testing.T, lan *lan) {
	holder := lan.join("Ada")
	for _, name := range []string{"Ada", "Bob", "Ada"} {
		rival := lan.joinAt(name, holder.Address)
		if rival.Address == holder.Address {
			t.Fatalf("%s was given %v too", name, holder.Address)
		}
		expectOverTCP(t, rival, holder)
	}
}

func anAddressWaitsForItsPlayer(t *testing.T, lan *lan) {
	witness, away := lan.pair()
	depart(t, away, witness)
	if lan.join("newcomer").Address == away.Address || lan.joinAt("squatter", away.Address).Address == away.Address {
		t.Fatalf("%v went to somebody else", away.Address)
	}

	back := lan.joinAt("p1", away.Address)
	same(t, back.Address, away.Address)
	if back.ClientID == away.ClientID {
		t.Fatalf("client id %d was used again", back.ClientID)
	}
	expectOverTCP(t, back, witness)
	expectOverTCP(t, witness, back)

	// A game that was restarted does not know what to ask for.
	depart(t, back, witness)
	same(t, lan.join("p1").Address, away.Address)
}

func aPlayerIsKnownByTheNameAsSent(t *testing.T, lan *lan) {
	witness := lan.join("witness")
	for name, lookalike := range map[string]string{"": " ", "Ada": " Ada "} {
		away := lan.join(name)
		expectOverTCP(t, away, witness)
		testbed.Expect[wire.PeerJoined](witness)
		depart(t, away, witness)
		if lan.joinAt(lookalike, away.Address).Address == away.Address {
			t.Fatalf("%q was given the address of %q", lookalike, name)
		}
		same(t, lan.joinAt(name, away.Address).Address, away.Address)
		testbed.Expect[wire.PeerJoined](witness)
		testbed.Expect[wire.PeerJoined](witness)
	}
}

func aDeadConnectionYieldsToItsOwnPlayerOnly(t *testing.T, lan *lan) {
	stale, witness := lan.pair()
	stale.Mute()
	if lan.joinAt("stranger", stale.Address).Address == stale.Address {
		t.Fatalf("a stranger took %v over", stale.Address)
	}
	testbed.Expect[wire.PeerJoined](witness)

	back := lan.joinAt("p0", stale.Address)
	same(t, back.Address, stale.Address)
	stale.ExpectClosed()
	// In this order, or a peer would have two members at one address.
	same[wire.Message](t, witness.ExpectMatch("PeerLeft", isOneOf[wire.PeerLeft, wire.PeerJoined]), wire.PeerLeft{ClientID: stale.ClientID})
	expectMessage(t, witness, wire.PeerJoined{ClientID: back.ClientID, Address: back.Address, Name: "p0"})
	expectOverTCP(t, witness, back)
}

func isOneOf[A, B wire.Message](m wire.Message) bool {
	_, a := m.(A)
	_, b := m.(B)
	return a || b
}

func aRushOfJoinsFillsANetworkExactly(t *testing.T, lan *lan) {
	players := make([]*testbed.Player, 72)
	for i := range players {
		players[i] = lan.connect()
	}
	for i, p := range players {
		p.Send(lan.hello(fmt.Sprint("p", i)))
	}
	addresses, ids, refused := map[wire.Addr]bool{}, map[uint32]bool{}, 0
	for _, p := range players {
		err := p.Answer()
		if reject := new(wire.Reject); errors.As(err, reject) && reject.Code == wire.RejectNetworkFull {
			refused++
			continue
		}
		noError(t, err)
		expectUsable(t, p.Address, "10.13.37.0/24")
		addresses[p.Address], ids[p.ClientID] = true, true
	}
	same(t, []int{len(addresses), len(ids), refused}, []int{64, 64, 8})
}

func TestSmallestSubnet(t *testing.T) {
	onEveryLayout(t, settings{control: []string{"--subnet", "192.168.7.4/30"}},
		aSubnetRunsOutOfAddresses,
		aWaitingAddressIsGivenAwayWhenNoOtherIsFree,
	)
}

func aSubnetRunsOutOfAddresses(t *testing.T, lan *lan) {
	a, b := lan.pair()
	expectUsable(t, a.Address, "192.168.7.4/30")
	expectUsable(t, b.Address, "192.168.7.4/30")
	same(t, a.Netmask, virtual("255.255.255.252"))
	lan.expectReject(lan.hello("third"), wire.RejectNetworkFull)

	a.Send(wire.Datagram{Peer: virtual("192.168.7.255")}, wire.Datagram{Peer: virtual("192.168.7.7"), Payload: []byte("all")})
	same(t, string(testbed.Expect[wire.Datagram](b).Payload), "all")
}

func aWaitingAddressIsGivenAwayWhenNoOtherIsFree(t *testing.T, lan *lan) {
	witness, away := lan.pair()
	depart(t, away, witness)
	same(t, lan.join("newcomer").Address, away.Address)
}

func TestLargestSubnet(t *testing.T) {
	flags := []string{"--subnet", "10.0.0.0/8", "--ipx-network", "4242", "--max-members", "3", "--address-hold", "1s"}
	onEveryLayout(t, settings{control: flags},
		addressesNeverEndInZeroOr255,
		aFullNetworkHasRoomOnceAMemberLeaves,
		aFullNetworkLetsAPlayerReplaceItsDeadConnection,
		anAddressDoesNotWaitForever,
	)
}

func addressesNeverEndInZeroOr255(t *testing.T, lan *lan) {
	expectUsable(t, lan.joinAt("a", virtual("10.1.2.0")).Address, "10.0.0.0/8")
	expectUsable(t, lan.joinAt("b", virtual("10.1.2.255")).Address, "10.0.0.0/8")
	p := lan.joinAt("c", virtual("10.200.0.9"))
	same(t, p.Address, virtual("10.200.0.9"))
	same(t, p.Netmask, virtual("255.0.0.0"))
	same(t, p.IPXNetwork, 4242)
}

func aFullNetworkHasRoomOnceAMemberLeaves(t *testing.T, lan *lan) {
	members := lan.members(3)
	lan.expectReject(lan.hello("fourth"), wire.RejectNetworkFull)
	depart(t, members[1], members[0])
	lan.join("fourth")
}

func aFullNetworkLetsAPlayerReplaceItsDeadConnection(t *testing.T, lan *lan) {
	holder := lan.members(3)[0]
	hello := lan.hello("p0")
	hello.Address = holder.Address
	lan.expectReject(hello, wire.RejectNetworkFull)
	holder.Mute()
	same(t, lan.joinAt("p0", holder.Address).Address, holder.Address)
	holder.ExpectClosed()
}

func anAddressDoesNotWaitForever(t *testing.T, lan *lan) {
	witness, away := lan.pair()
	depart(t, away, witness)
	testbed.Eventually(t, "the address to be free for anyone", func() bool {
		p := lan.joinAt("newcomer", away.Address)
		testbed.Expect[wire.PeerJoined](witness)
		depart(t, p, witness)
		return p.Address == away.Address
	})
}
