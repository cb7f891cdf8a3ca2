package e2e

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/lanyard-relay/lanyard/api/wire"
	"github.com/lanyard-relay/lanyard/e2e/internal/testbed"
)

func TestHandshake(t *testing.T) {
	onEveryLayout(t, settings{},
		welcomeCarriesTheDefaults,
		helloMayComeInPieces,
		helloMayHaveLaterFields,
		framesMayFollowHelloAtOnce,
		aBadHelloIsRejectedWithItsCode,
		anythingButHelloIsClosedWithoutAReject,
		aNewcomerHearsOfEachMemberOnce,
		membersHearOfLeavesAndHangUps,
		playerNamesAreTidied,
		networkNamesIgnoreCase,
		networkNamesMayBeEmptyOrLong,
		similarNetworksAreApart,
		oddFramesAreIgnored,
		anEmptyFrameEndsOnlyItsOwnConnection,
	)
}

func welcomeCarriesTheDefaults(t *testing.T, lan *lan) {
	p := lan.join("Ada")
	expectUsable(t, p.Address, "10.13.37.0/24")
	same(t, p.Netmask, virtual("255.255.255.0"))
	same(t, p.IPXNetwork, 1)
	same(t, int(p.UDPPort), lan.relay(0).UDPPort)
	p.Sync()
}

func helloMayComeInPieces(t *testing.T, lan *lan) {
	p := lan.connect()
	pace := time.NewTicker(2 * time.Millisecond) // or the kernel would join the pieces again
	defer pace.Stop()
	for _, b := range wire.AppendFrame(nil, lan.hello("Ada")) {
		<-pace.C
		p.SendBytes([]byte{b})
	}
	noError(t, p.Answer())
}

// helloBody returns what follows the type in a Hello's frame.
func helloBody(hello wire.Hello) []byte { return wire.AppendFrame(nil, hello)[3:] }

func helloMayHaveLaterFields(t *testing.T, lan *lan) {
	directPaths := []byte{0x01, 192, 168, 1, 20, 0xC3, 0x50}
	p := lan.connect()
	p.Send(wire.Unknown{Type: wire.TypeHello, Body: append(helloBody(lan.hello("Ada")), directPaths...)})
	noError(t, p.Answer())
	p.Sync()
	testbed.ExpectNone[wire.Unknown](p)
}

func framesMayFollowHelloAtOnce(t *testing.T, lan *lan) {
	p := lan.connect()
	p.Send(lan.hello("Ada"), wire.Ping{Nonce: 0xFEEDFACE})
	noError(t, p.Answer())
	expectMessage(t, p, wire.Pong{Nonce: 0xFEEDFACE})
}

func aBadHelloIsRejectedWithItsCode(_ *testing.T, lan *lan) {
	lan.expectReject(wire.Hello{Version: 0, Network: lan.name}, wire.RejectProtocol)
	lan.expectReject(wire.Hello{Version: 2, Network: lan.name}, wire.RejectProtocol)
	lan.expectReject(wire.Hello{Version: 1, Network: strings.Repeat("n", 129)}, wire.RejectBadRequest)
	lan.expectReject(wire.Hello{Version: 1, Network: strings.Repeat("é", 65)}, wire.RejectBadRequest)
	body := helloBody(lan.hello("Ada"))
	for _, size := range []int{0, 1, 2, 10, len(body) - 4, len(body) - 1} {
		lan.expectReject(wire.Unknown{Type: wire.TypeHello, Body: body[:size]}, wire.RejectBadRequest)
	}
}

func anythingButHelloIsClosedWithoutAReject(t *testing.T, lan *lan) {
	for _, first := range [][]byte{
		wire.AppendFrame(nil, wire.Ping{}),
		wire.AppendFrame(nil, wire.Unknown{Type: 0x7E}),
		{0, 0},
	} {
		p := lan.connect()
		p.SendBytes(first)
		if err := p.Answer(); !errors.Is(err, testbed.ErrHungUp) {
			t.Errorf("% x was answered with %v", first, err)
		}
	}
}

func aNewcomerHearsOfEachMemberOnce(t *testing.T, lan *lan) {
	members := lan.members(3)
	newcomer := lan.join("玩家")
	got, want := map[wire.PeerJoined]bool{}, map[wire.PeerJoined]bool{}
	for i, p := range members {
		want[wire.PeerJoined{ClientID: p.ClientID, Address: p.Address, Name: fmt.Sprint("p", i)}] = true
		got[testbed.Expect[wire.PeerJoined](newcomer)] = true
		expectMessage(t, p, wire.PeerJoined{ClientID: newcomer.ClientID, Address: newcomer.Address, Name: "玩家"})
	}
	same(t, got, want)
	testbed.ExpectNone[wire.PeerJoined](append(members, newcomer)...)
}

func membersHearOfLeavesAndHangUps(t *testing.T, lan *lan) {
	members := lan.members(3)
	stays, leaves, vanishes := members[0], members[1], members[2]
	leaves.Send(wire.Leave{})
	leaves.ExpectClosed()
	expectMessage(t, stays, wire.PeerLeft{ClientID: leaves.ClientID})
	vanishes.Close()
	expectMessage(t, stays, wire.PeerLeft{ClientID: vanishes.ClientID})
	testbed.ExpectNone[wire.PeerLeft](stays)
	testbed.ExpectNone[wire.PeerJoined](stays)
}

func playerNamesAreTidied(t *testing.T, lan *lan) {
	witness := lan.join("Ada")
	for want, sent := range map[string]string{
		"Ada":                   "Ada",
		"Zoë":                   " \tZoë \n",
		"a\uFFFDb":              "a\xffb",
		strings.Repeat("é", 64): strings.Repeat("é", 65),
	} {
		lan.join(sent)
		same(t, testbed.Expect[wire.PeerJoined](witness).Name, want)
	}
	for _, blank := range []string{"", "  "} {
		id := lan.join(blank).ClientID
		same(t, testbed.Expect[wire.PeerJoined](witness).Name, fmt.Sprint("Player ", id))
	}
}

// expectOneNetwork expects two names to lead to the same network.
func expectOneNetwork(t *testing.T, lan *lan, first, second string) {
	t.Helper()
	a := testbed.Join(t, lan.nextRelay(), wire.Hello{Network: first, Player: "a"})
	b := testbed.Join(t, lan.nextRelay(), wire.Hello{Network: second, Player: "b"})
	same(t, testbed.Expect[wire.PeerJoined](a).ClientID, b.ClientID)
}

func networkNamesIgnoreCase(t *testing.T, lan *lan) {
	expectOneNetwork(t, lan, strings.ToLower(lan.name)+"-été", strings.ToUpper(lan.name)+"-ÉTÉ")
}

func networkNamesMayBeEmptyOrLong(t *testing.T, lan *lan) {
	expectOneNetwork(t, lan, "", "")
	longest := fmt.Sprintf("%128s", lan.name)
	expectOneNetwork(t, lan, longest, longest)
}

// The endings mean something in a NATS subject or an etcd key, or would be lost to trimming.
func similarNetworksAreApart(t *testing.T, lan *lan) {
	ours, theirs := virtual("10.13.37.20"), virtual("10.13.37.21")
	insider := lan.joinAt("insider", ours)
	everyone := []*testbed.Player{insider}
	for _, ending := range []string{" ", ".a", ".*", ".>", "/", "/a", "\x00", "\r\n"} {
		outsider := testbed.Join(t, lan.nextRelay(), wire.Hello{Network: lan.name + ending, Address: theirs})
		same(t, outsider.Address, theirs)
		outsider.Send(wire.Datagram{Peer: wire.Broadcast}, wire.Datagram{Peer: ours})
		everyone = append(everyone, outsider)
	}
	insider.Send(wire.Datagram{Peer: wire.Broadcast}, wire.Datagram{Peer: theirs}, wire.StreamOpen{StreamID: 1, Peer: theirs})
	expectMessage(t, insider, wire.StreamReject{StreamID: 1, Reason: wire.StreamNoSuchPeer})
	testbed.ExpectNone[wire.Datagram](everyone...)
	testbed.ExpectNone[wire.PeerJoined](everyone...)
}

func oddFramesAreIgnored(t *testing.T, lan *lan) {
	a, b := lan.pair()
	a.Send(
		wire.Unknown{Type: 0x08, Body: []byte{1, 2, 3}}, wire.Unknown{Type: 0x43}, wire.Unknown{Type: 0x44},
		wire.Unknown{Type: 0x7E, Body: make([]byte, wire.MaxFrame-1)},
		wire.StreamAccept{StreamID: 9}, wire.StreamData{StreamID: 9, Data: []byte("stray")},
		wire.StreamClose{StreamID: 9}, wire.StreamReject{StreamID: 9},
		wire.Pong{Nonce: 1}, wire.PeerLeft{ClientID: b.ClientID},
	)
	expectOverTCP(t, a, b)
	expectOverTCP(t, b, a)
}

func anEmptyFrameEndsOnlyItsOwnConnection(t *testing.T, lan *lan) {
	members := lan.members(3)
	members[2].SendBytes([]byte{0, 0})
	members[2].ExpectClosed()
	expectMessage(t, members[0], wire.PeerLeft{ClientID: members[2].ClientID})
	expectOverTCP(t, members[0], members[1])
}

func TestSharedSecret(t *testing.T) {
	onEveryLayout(t, settings{control: []string{"--secret", "let me in"}}, onlyTheSecretItselfAdmits)
}

func onlyTheSecretItselfAdmits(t *testing.T, lan *lan) {
	hello := lan.hello("Ada")
	for _, hello.Ticket = range []string{"", "let me i", "let me in ", "LET ME IN"} {
		if reason := lan.expectReject(hello, wire.RejectUnauthorized); strings.Contains(strings.ToLower(reason), "let me") {
			t.Errorf("the Reject gives a ticket away: %q", reason)
		}
	}
	hello.Ticket = "let me in"
	noError(t, lan.connect().Hello(hello))
}
