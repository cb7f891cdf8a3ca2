package e2e

import (
	"strings"
	"testing"
)

const (
	ioPending = "error 997" // WSA_IO_PENDING
	mapped    = "mapped/"   // before an IPv4 address, for a dual-stack socket
)

var completions = []string{
	"WSAGetOverlappedResult", "GetOverlappedResult", "GetOverlappedResultEx",
	"GetQueuedCompletionStatus", "GetQueuedCompletionStatusEx", "routine",
}

func overlappedReceivesShowTheSender(t *testing.T, alice, bob *probe) {
	a, alicePort := alice.bound(t, "udp", anyIP)
	for _, way := range completions {
		b, bobPort := bob.bound(t, "udp", anyIP)
		bob.expect(t, ioPending, "post", b, way)
		alice.do(t, "sendto", a, "later", bobIP+bobPort)
		bob.expect(t, "later from "+aliceIP+alicePort, "finish", b, way)

		b, bobPort = bob.bound(t, "udp", anyIP)
		alice.do(t, "sendto", a, "waiting", bobIP+bobPort)
		bob.do(t, "await_readable", b)
		bob.expect(t, "waiting from "+aliceIP+alicePort, "post", b, way)
		bob.expect(t, "waiting from "+aliceIP+alicePort, "finish", b, way)
	}
}

func messagesShowBothEnds(t *testing.T, alice, bob *probe) {
	a, alicePort := alice.bound(t, "udp", anyIP)
	b, bobPort := bob.bound(t, "udp", anyIP)
	for _, way := range []string{"export", "extension"} {
		bob.expect(t, ioPending, "post_WSARecvMsg", b)
		alice.do(t, "WSASendMsg", a, way, bobIP+bobPort)
		bob.expect(t, way+" from "+aliceIP+alicePort, "finish", b, "WSAGetOverlappedResult")
		bob.expect(t, bobIP, "destination")
	}
}

func everyWayOfConnectingKnowsBothEnds(t *testing.T, alice, bob *probe) {
	listener, port := bob.listening(t, anyIP)
	_, closed := bob.bound(t, "tcp", anyIP)
	for _, way := range [][3]string{
		{"WSAConnect", "WSAAccept", "-"}, {"ConnectEx", "AcceptEx", "extension"}, {"ConnectEx", "AcceptEx", "export"},
	} {
		a, _ := alice.bound(t, "tcp", anyIP)
		alice.expect(t, refused, way[0], a, "-", bobIP+closed)

		a, alicePort := alice.bound(t, "tcp", anyIP)
		alice.do(t, way[0], a, "-", bobIP+port)
		call, b, _ := strings.Cut(bob.ask(t, way[1], listener, way[2]), " as ")
		if want := aliceIP + alicePort + " to " + bobIP + port; call != want {
			t.Fatalf("%v saw a call from %s, want %s", way, call, want)
		}
		alice.expect(t, bobIP+port, "getpeername", a)
		bob.expect(t, aliceIP+alicePort, "getpeername", b)
		bob.expect(t, bobIP+port, "getsockname", b)
		alice.do(t, "send", a, "hello")
		bob.expect(t, "hello", "recv", b)
	}
}

func dualStackSocketsUseMappedAddresses(t *testing.T, alice, bob *probe) {
	for _, ip := range []string{anyIP, bobIP} {
		a := alice.ask(t, "udp6")
		b, bobPort := bob.bound(t, "udp6", mapped+ip)
		bob.expect(t, mapped+ip+bobPort, "getsockname", b)
		alice.do(t, "sendto", a, "ping", mapped+"255.255.255.255"+bobPort)
		self := mapped + aliceIP + alice.port(t, a)
		bob.expect(t, "ping from "+self, "recvfrom", b)
		bob.do(t, "sendto", b, "pong", self)
		alice.expect(t, "pong from "+mapped+bobIP+bobPort, "recvfrom", a)
	}

	listener, port := bob.bound(t, "tcp6", mapped+anyIP)
	bob.do(t, "listen", listener)
	a := alice.ask(t, "tcp6")
	alice.do(t, "connect", a, "-", mapped+bobIP+port)
	b, from := bob.accept(t, listener)
	alice.expect(t, mapped+aliceIP+alice.port(t, a), "getsockname", a)
	alice.expect(t, from, "getsockname", a)
	alice.expect(t, mapped+bobIP+port, "getpeername", a)
	bob.expect(t, mapped+bobIP+port, "getsockname", b)
}

// Minecraft announces a world like this, and several listeners may share its port.
func multicastReachesEverySocketOnThePort(t *testing.T, alice, bob *probe) {
	const group, port = "224.0.2.60", ":4445"
	listeners := []string{bob.ask(t, "udp"), bob.ask(t, "udp"), bob.ask(t, "udp")}
	for i, ip := range []string{anyIP, bobIP, bob.host.IP} {
		bob.do(t, "setsockopt", listeners[i], reuseAddress+"1")
		bob.do(t, "bind", listeners[i], "-", ip+port)
		bob.do(t, "join_group", listeners[i], group, bobIP)
	}
	a, alicePort := alice.bound(t, "udp", anyIP)
	alice.do(t, "multicast_from", a, "-", aliceIP)
	// A second copy of one would be read in place of the next.
	for _, to := range []string{group, "255.255.255.255", group} {
		alice.do(t, "sendto", a, to, to+port)
		for _, b := range listeners {
			bob.expect(t, to+" from "+aliceIP+alicePort, "recvfrom", b)
		}
	}
	bob.do(t, "leave_group", listeners[0], group, bobIP)
}

func (b hookBed) twoCopiesOnOneMachineUseOnePort(t *testing.T) {
	const port = ":27015"
	relay := b.cluster.Relays[0].Port
	first := b.join(t, b.alice, relay, "--address", aliceIP)
	first.Stderr.Next(t, "over UDP")
	second := startProbe(t, b.alice, b.bits, "--server", serverName(relay), "--address", bobIP,
		"--ticket", b.cluster.Ticket(t, t.Name(), "bob"))
	second.Stderr.Next(t, "over UDP")
	first.Stderr.Next(t, bobIP+" joined")

	var sockets, listeners [2]string
	for i, game := range []*probe{first, second} {
		sockets[i], listeners[i] = game.ask(t, "udp"), game.ask(t, "tcp")
		for _, socket := range []string{sockets[i], listeners[i]} {
			game.do(t, "bind", socket, "-", anyIP+port)
			game.expect(t, anyIP+port, "getsockname", socket)
		}
		game.do(t, "listen", listeners[i])
		game.expect(t, inUse, "bind", game.ask(t, "udp"), "-", anyIP+port)
	}
	exchange(t, first, sockets[0], second, sockets[1])
	second.do(t, "sendto", sockets[1], "myself", "127.0.0.1"+port)
	second.expect(t, "myself from 127.0.0.1"+port, "recvfrom", sockets[1])

	first.do(t, "connect", first.ask(t, "tcp"), "-", bobIP+port)
	accepted, _ := second.accept(t, listeners[1])
	second.expect(t, bobIP+port, "getsockname", accepted)
}
