package e2e

import (
	"fmt"
	"io"
	"net"
	"sync"
	"testing"

	"github.com/lanyard-relay/lanyard/e2e/internal/testbed"
)

const (
	anyIP       = "0.0.0.0"
	aliceIP     = "10.13.37.5"
	bobIP       = "10.13.37.7"
	mapped      = "mapped/"     // before an IPv4 address, for a dual-stack socket
	unreachable = "error 10051" // WSAENETUNREACH, since the real network has no route to the virtual one
	refused     = "error 10061" // WSAECONNREFUSED
	wasReset    = "error 10054" // WSAECONNRESET
)

// A hookBed is two relays, and two hosts on which to run probes.
type hookBed struct {
	cluster    *testbed.Cluster
	alice, bob machine
}

// join starts a probe in a network of the test's own.
func (b hookBed) join(t *testing.T, m machine, port int, flags ...string) *probe {
	t.Helper()
	ticket := b.cluster.Ticket(t, t.Name(), m.host.Name)
	return m.play(t, "probe", append(flags, "--server", serverName(port), "--ticket", ticket)...)
}

// pair starts Alice's probe and Bob's on different relays, and waits until the network has settled.
func (b hookBed) pair(t *testing.T) (alice, bob *probe) {
	t.Helper()
	alice = b.join(t, b.alice, b.cluster.Relays[0].Port, "--address", aliceIP)
	alice.Stderr.Next(t, "over UDP")
	bob = b.join(t, b.bob, b.cluster.Relays[1].Port, "--address", bobIP)
	bob.Stderr.Next(t, "over UDP")
	alice.Stderr.Next(t, bobIP+" joined: bob")
	return alice, bob
}

// A pairTest shares its probes with the others, so any port that it names must be its own.
type pairTest func(t *testing.T, alice, bob *probe)

var everySystemsTests = map[string]pairTest{
	"BroadcastsReachPeerAndSenderOnce":     broadcastsReachPeerAndSenderOnce,
	"SocketsBoundToOneAddressAreReached":   socketsBoundToOneAddressAreReached,
	"ConnectedUDPSocketKnowsBothEnds":      connectedUDPSocketKnowsBothEnds,
	"BurstArrivesWholeAndInOrder":          burstArrivesWholeAndInOrder,
	"AliasLeadsBackToItsPeer":              aliasLeadsBackToItsPeer,
	"OtherTrafficIsUntouched":              otherTrafficIsUntouched,
	"StreamKnowsBothEndsAndHalfCloses":     streamKnowsBothEndsAndHalfCloses,
	"ResetIsNotAnOrderlyClose":             resetIsNotAnOrderlyClose,
	"GameReachesItselfAtItsOwnAddress":     gameReachesItselfAtItsOwnAddress,
	"OnlyTheGamesOpenPortsCanBeConnected":  onlyTheGamesOpenPortsCanBeConnected,
	"DualStackSocketsUseMappedAddresses":   dualStackSocketsUseMappedAddresses,
	"MulticastReachesEverySocketOnThePort": multicastReachesEverySocketOnThePort,
	"MulticastNeedsAJoin":                  multicastNeedsAJoin,
	"BroadcastNeedsPermission":             broadcastNeedsPermission,
	"OtherProgramOnThePortHearsNoPeer":     otherProgramOnThePortHearsNoPeer,
	"EachAdapterCanHaveThePort":            eachAdapterCanHaveThePort,
	"JoinMayNameASource":                   joinMayNameASource,
	"EveryWayOfWaitingIsWoken":             everyWayOfWaitingIsWoken,
	"EndOfStreamIsReadable":                endOfStreamIsReadable,
	"PeerSeesTheBoundPort":                 peerSeesTheBoundPort,
	"ReceiveGathersWhatFIONREADReported":   receiveGathersWhatFIONREADReported,
	"PortIsSharedAsOnTheRealNetwork":       portIsSharedAsOnTheRealNetwork,
	"RefusedBindKeepsItsError":             refusedBindKeepsItsError,
	"BurstOfConnectsIsTakenWhole":          burstOfConnectsIsTakenWhole,
	"BroadcastIsNotReplayed":               broadcastIsNotReplayed,
}

func TestHook(t *testing.T) {
	cluster := testbed.StartServer(t, "--relays", "2", "--bind", "0.0.0.0", "--require-tickets")
	for _, bits := range []int{32, 64} {
		t.Run(fmt.Sprint("Wine", bits), func(t *testing.T) {
			alice, bob := testbed.NewWindowsHost(t, "alice"), testbed.NewWindowsHost(t, "bob")
			hookBed{cluster, windowsMachine(alice, bits), windowsMachine(bob, bits)}.run(t, winsockTests)
		})
		t.Run(fmt.Sprint("Linux", bits), func(t *testing.T) {
			t.Parallel()
			alice, bob := testbed.NewHost(t, "alice"), testbed.NewHost(t, "bob")
			bed := hookBed{cluster, linuxMachine(alice, bits), linuxMachine(bob, bits)}
			bed.run(t, linuxTests)
			t.Run("FortifiedReceiveStillGuardsItsBuffer", bed.fortifiedReceiveStillGuardsItsBuffer)
		})
	}
}

func (b hookBed) run(t *testing.T, ownTests map[string]pairTest) {
	alice, bob := b.pair(t)
	for _, tests := range []map[string]pairTest{everySystemsTests, ownTests} {
		for name, test := range tests {
			t.Run(name, func(t *testing.T) { test(t, alice, bob) })
		}
	}
	t.Run("ThreadsBindAtOnceAsTheGameStarts", b.threadsBindAtOnceAsTheGameStarts)
	t.Run("BytesSentJustBeforeExitArrive", b.bytesSentJustBeforeExitArrive)
	t.Run("TwoCopiesOnOneMachineUseOnePort", b.twoCopiesOnOneMachineUseOnePort)
	t.Run("EachOptionTurnsOffOneThing", b.eachOptionTurnsOffOneThing)
	t.Run("PeersReachAnotherProgramOnlyOnAListedPort", b.peersReachAnotherProgramOnlyOnAListedPort)
	t.Run("ResumesOnABrokenConnection", b.resumesOnABrokenConnection)
	t.Run("PlaysWithoutTheExtensions", b.playsWithoutTheExtensions)
	t.Run("RejectedGameRunsOnTheRealNetwork", b.rejectedGameRunsOnTheRealNetwork)
	t.Run("ListenerFallsBackToTCP", b.listenerFallsBackToTCP)
}

func broadcastsReachPeerAndSenderOnce(t *testing.T, alice, bob *probe) {
	const port = ":27960"
	a, b := alice.ask(t, "udp"), bob.ask(t, "udp")
	alice.do(t, "bind", a, "-", anyIP+port)
	bob.do(t, "bind", b, "-", anyIP+port)
	alice.do(t, "join_group", a, group, anyIP)
	bob.do(t, "join_group", b, group, anyIP)
	// A second copy of one would be read in place of the next.
	for _, to := range []string{"255.255.255.255", "10.13.37.255", group, "255.255.255.255"} {
		alice.do(t, "sendto", a, to, to+port)
		bob.expect(t, to+" from "+aliceIP+port, "recvfrom", b)
		alice.expect(t, to+" from "+aliceIP+port, "recvfrom", a)
	}
}

// exchange sends a datagram from a socket of Alice's to one of Bob's, and one back.
func exchange(t *testing.T, alice *probe, a string, bob *probe, b string) {
	t.Helper()
	bobPort := bob.port(t, b)
	alice.do(t, "sendto", a, "ping", bobIP+bobPort)
	alicePort := alice.port(t, a)
	bob.expect(t, "ping from "+aliceIP+alicePort, "recvfrom", b)
	bob.do(t, "sendto", b, "pong", aliceIP+alicePort)
	alice.expect(t, "pong from "+bobIP+bobPort, "recvfrom", a)
}

func socketsBoundToOneAddressAreReached(t *testing.T, alice, bob *probe) {
	a, alicePort := alice.bound(t, "udp", aliceIP)
	alice.expect(t, aliceIP+alicePort, "getsockname", a)
	b, bobPort := bob.bound(t, "udp", bob.host.IP)
	bob.expect(t, bob.host.IP+bobPort, "getsockname", b)
	exchange(t, alice, a, bob, b)

	// Wine lets a UDP socket bind to any address, so only TCP shows that the bind was translated.
	for _, ip := range []string{bobIP, bob.host.IP} {
		listener, port := bob.listening(t, ip)
		caller, callerPort := alice.bound(t, "tcp", alice.host.IP)
		alice.do(t, "connect", caller, "-", bobIP+port)
		bob.expect(t, ip+port, "getsockname", listener)
		if _, from := bob.accept(t, listener); from != aliceIP+callerPort {
			t.Errorf("a listener on %s was called from %s, want %s", ip, from, aliceIP+callerPort)
		}
	}
}

func connectedUDPSocketKnowsBothEnds(t *testing.T, alice, bob *probe) {
	b, bobPort := bob.bound(t, "udp", anyIP)
	a := alice.ask(t, "udp")
	alice.do(t, "connect", a, "-", bobIP+bobPort)
	alice.expect(t, bobIP+bobPort, "getpeername", a)
	self := alice.ask(t, "getsockname", a)
	alice.do(t, "send", a, "ping")
	bob.expect(t, "ping from "+self, "recvfrom", b)
	bob.do(t, "sendto", b, "pong", self)
	alice.expect(t, "pong", "recv", a)
}

// The burst is what a socket buffer of Linux's default size holds, since only root may allow larger ones.
func burstArrivesWholeAndInOrder(t *testing.T, alice, bob *probe) {
	b, port := bob.bound(t, "udp", anyIP)
	alice.do(t, "burst", alice.ask(t, "udp"), "250", bobIP+port)
	bob.expect(t, "250", "count", b, "250")
}

func aliasLeadsBackToItsPeer(t *testing.T, alice, bob *probe) {
	b, bobPort := bob.bound(t, "udp", anyIP)
	a, alicePort := alice.bound(t, "udp", anyIP)
	alice.do(t, "sendto", a, "hello", "127.255.255.248"+bobPort)
	bob.expect(t, "hello from "+aliceIP+alicePort, "recvfrom", b)
}

func otherTrafficIsUntouched(t *testing.T, alice, _ *probe) {
	master, err := net.ListenPacket("udp", testbed.RelayIP+":0")
	if err != nil {
		t.Fatal(err)
	}
	defer master.Close()
	a, port := alice.bound(t, "udp", aliceIP)
	alice.do(t, "sendto", a, "heartbeat", master.LocalAddr().String())
	_, from, err := master.ReadFrom(make([]byte, 64))
	if err != nil || from.String() != alice.host.IP+port {
		t.Fatalf("the master server heard from %v, %v; want %s", from, err, alice.host.IP+port)
	}
	if _, err := master.WriteTo([]byte("listed"), from); err != nil {
		t.Fatal(err)
	}
	alice.expect(t, "listed from "+master.LocalAddr().String(), "recvfrom", a)
}

// dial connects a new socket of Alice's to Bob, and returns both ends.
func dial(t *testing.T, alice, bob *probe) (a, b string) {
	t.Helper()
	listener, port := bob.listening(t, anyIP)
	a = alice.ask(t, "tcp")
	alice.do(t, "connect", a, "-", bobIP+port)
	b, from := bob.accept(t, listener)
	alice.expect(t, aliceIP+alice.port(t, a), "getsockname", a)
	alice.expect(t, from, "getsockname", a)
	bob.expect(t, from, "getpeername", b)
	alice.expect(t, bobIP+port, "getpeername", a)
	bob.expect(t, bobIP+port, "getsockname", b)
	return a, b
}

func streamKnowsBothEndsAndHalfCloses(t *testing.T, alice, bob *probe) {
	a, b := dial(t, alice, bob)
	alice.do(t, "send", a, "request")
	alice.do(t, "shutdown", a)
	bob.expect(t, "request", "recv", b)
	bob.expect(t, "EOF", "recv", b)

	// More than every buffer on the way holds.
	bob.tell(t, "pour", b, "512")
	bob.tell(t, "close", b)
	alice.expect(t, "33554432 of 33554432 then ok", "drain", a)
	bob.Stdout.Next(t, "ok")
	bob.Stdout.Next(t, "ok")
}

func resetIsNotAnOrderlyClose(t *testing.T, alice, bob *probe) {
	a, b := dial(t, alice, bob)
	alice.do(t, "reset", a)
	bob.expect(t, wasReset, "recv", b)

	a, b = dial(t, alice, bob)
	bob.do(t, "reset", b)
	alice.expect(t, wasReset, "recv", a)
}

func gameReachesItselfAtItsOwnAddress(t *testing.T, alice, _ *probe) {
	server, serverPort := alice.bound(t, "udp", anyIP)
	client, clientPort := alice.bound(t, "udp", anyIP)
	alice.do(t, "sendto", client, "hello", aliceIP+serverPort)
	alice.expect(t, "hello from "+aliceIP+clientPort, "recvfrom", server)

	listener, port := alice.listening(t, aliceIP)
	client = alice.ask(t, "tcp")
	alice.do(t, "connect", client, "-", aliceIP+port)
	alice.expect(t, aliceIP+port, "getpeername", client)
	if _, from := alice.accept(t, listener); from != aliceIP+alice.port(t, client) {
		t.Errorf("the game was called from %s, want its own address", from)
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

func onlyTheGamesOpenPortsCanBeConnected(t *testing.T, alice, bob *probe) {
	_, open := bob.listening(t, anyIP)
	_, private := bob.listening(t, "127.0.0.1")
	socket, closed := bob.listening(t, anyIP)
	bob.do(t, "close", socket)
	unhooked := bob.unhooked(t)
	_, foreign := unhooked.listening(t, anyIP)

	// A socket that was writable before its peer had answered would have no error yet.
	for way, connect := range map[string]string{"-": "connect", "select": "connect_and_wait", "poll": "connect_and_wait"} {
		alice.do(t, connect, alice.ask(t, "tcp"), way, bobIP+open)
		for _, to := range []string{bobIP + private, bobIP + closed, bobIP + foreign, "10.13.37.99" + open} {
			alice.expect(t, refused, connect, alice.ask(t, "tcp"), way, to)
		}
	}
}

func (b hookBed) resumesOnABrokenConnection(t *testing.T) {
	alice, bob, cut := b.pairWithCable(t)
	caller, callee := dial(t, alice, bob)
	a, _ := alice.bound(t, "udp", aliceIP)
	s, _ := bob.bound(t, "udp", anyIP)

	cut()
	alice.do(t, "send", caller, "request")
	bob.expect(t, "request", "recv", callee)
	alice.Stderr.Next(t, "resumed as "+aliceIP)
	alice.Stderr.Next(t, "travel over UDP")
	exchange(t, alice, a, bob, s)
}

// pairWithCable is pair, with a way to break Alice's connection.
func (b hookBed) pairWithCable(t *testing.T) (alice, bob *probe, cut func()) {
	t.Helper()
	port, cut := forward(t, b.cluster.Relays[0].Addr)
	bob = b.join(t, b.bob, b.cluster.Relays[1].Port, "--address", bobIP)
	bob.Stderr.Next(t, "over UDP")
	alice = b.join(t, b.alice, port, "--address", aliceIP)
	alice.Stderr.Next(t, "over UDP")
	bob.Stderr.Next(t, "joined: alice")
	return alice, bob, cut
}

func (b hookBed) playsWithoutTheExtensions(t *testing.T) {
	b.cluster = testbed.StartServer(t, "--relays", "2", "--bind", "0.0.0.0", "--no-extensions")
	alice, bob, cut := b.pairWithCable(t)
	streamKnowsBothEndsAndHalfCloses(t, alice, bob)
	resetIsNotAnOrderlyClose(t, alice, bob)
	caller, callee := dial(t, alice, bob)
	a, _ := alice.bound(t, "udp", aliceIP)
	s, _ := bob.bound(t, "udp", anyIP)

	cut()
	alice.expect(t, wasReset, "recv", caller)
	bob.expect(t, wasReset, "recv", callee)
	alice.Stderr.Next(t, "joined as "+aliceIP)
	alice.Stderr.Next(t, "over UDP")
	bob.Stderr.Next(t, "joined: alice")
	exchange(t, alice, a, bob, s)
}

// forward passes TCP connections on to a relay. Calling cut breaks the one that is open.
func forward(t *testing.T, relay string) (port int, cut func()) {
	t.Helper()
	listener, err := net.Listen("tcp", testbed.RelayIP+":0")
	if err != nil {
		t.Fatal(err)
	}
	var workers sync.WaitGroup
	t.Cleanup(func() {
		listener.Close()
		workers.Wait()
	})
	clients := make(chan net.Conn, 64)
	pass := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		to.Close()
	}
	workers.Go(func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			server, err := net.Dial("tcp", relay)
			if err != nil {
				t.Error(err)
				return
			}
			clients <- client
			workers.Go(func() { pass(server, client) })
			workers.Go(func() { pass(client, server) })
		}
	})
	return listener.Addr().(*net.TCPAddr).Port, func() { (<-clients).Close() }
}

func (b hookBed) rejectedGameRunsOnTheRealNetwork(t *testing.T) {
	alice := b.alice.play(t, "probe", "--server", serverName(b.cluster.Relays[0].Port), "--ticket", "forged")
	alice.Stderr.Next(t, "rejected by the relay (code 2)")
	alice.expect(t, unreachable, "sendto", alice.ask(t, "udp"), "lost", bobIP+":9")
	if alice.wine != nil {
		alice.expect(t, alice.host.IP+"/24", "GetAdaptersInfo")
	}
}

// Bob sends nothing, so only his hook can tell the relay that the path has changed.
func (b hookBed) listenerFallsBackToTCP(t *testing.T) {
	alice, bob := b.pair(t)
	a, _ := alice.bound(t, "udp", anyIP)
	s, _ := bob.bound(t, "udp", anyIP)
	b.bob.host.BlockUDP(t)
	bob.Stderr.Next(t, "over TCP")
	dial(t, alice, bob) // Once Bob has answered over TCP, his relay has read what he sent there before.
	exchange(t, alice, a, bob, s)

	b.bob.host.UnblockUDP(t)
	bob.Stderr.Next(t, "travel over UDP")
	exchange(t, alice, a, bob, s)
}
