package e2e

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/lanyard-relay/lanyard/api/client"
	"github.com/lanyard-relay/lanyard/api/wire"
	"github.com/lanyard-relay/lanyard/e2e/internal/testbed"
)

// A balanced network has relays behind one port.
type balanced struct {
	*lan
	balancer *testbed.Balancer
}

func startBalanced(t *testing.T, relays int, relayFlags ...string) balanced {
	b := balanced{openCluster(t, 1, 0), testbed.NewBalancer(t)}
	for range relays {
		b.addRelay(relayFlags...)
	}
	return b
}

func (b balanced) addRelay(flags ...string) {
	b.cluster.AddRelay(b.t, append(b.balancer.Flags(), flags...)...)
	b.balancer.Route(b.cluster.Relays...)
}

// player joins through the balancer, and waits until it is on the path that it will stay on.
func (b balanced) player(config client.Config) *goClient {
	b.t.Helper()
	config.Server = b.balancer.Addr
	c := b.start(config, &goClient{})
	if !config.DisableUDP {
		c.awaitPath(client.PathUDP)
	}
	return c
}

func (b balanced) encrypted(player string) client.Config {
	return client.Config{Player: player, Fingerprint: b.cluster.Fingerprint(b.t)}
}

// witness joins at a relay of its own, and returns a check that it has seen nobody come or go since.
func (b balanced) witness(members int) (_ *testbed.Player, sawNothing func()) {
	relay := b.cluster.AddRelay(b.t)
	b.cluster.Relays = b.cluster.Relays[:len(b.cluster.Relays)-1] // out of the balancer's and the test's way
	p := testbed.Join(b.t, relay.Addr, b.hello("witness"))
	for range members {
		testbed.Expect[wire.PeerJoined](p)
	}
	return p, func() {
		b.t.Helper()
		testbed.ExpectNone[wire.PeerLeft](p)
		testbed.ExpectNone[wire.PeerJoined](p)
	}
}

// leave is for clients that have moved to a relay that was started after them, and so is stopped before them.
func leave(t *testing.T, clients ...*goClient) {
	for _, c := range clients {
		noError(t, c.Close())
	}
}

func TestATransferOutlivesEveryRelay(t *testing.T) {
	t.Parallel()
	b := startBalanced(t, 3)
	host, guest := b.player(client.Config{Player: "host"}), b.player(b.encrypted("guest"))
	defer leave(t, host, guest)
	ids := []uint32{host.State().ID, guest.State().ID}
	_, sawNothing := b.witness(2)
	d, v := startDownload(t, host, guest, 100e6), startVolley(t, guest, host)
	d.read(20e6)
	for i := range 3 {
		v.awaitFlow()
		if b.relay(i).Kill(); i == 2 { // which was the last
			b.addRelay()
		}
		t.Logf("kill %d: the stream paused for %v, and datagrams for %v", i+1, d.read(20e6), v.awaitFlow())
	}
	d.finish()
	sawNothing()
	same(t, []uint32{host.State().ID, guest.State().ID}, ids)
}

func TestAStreamOutlivesALoneServer(t *testing.T) {
	t.Parallel()
	l := &lan{t: t, name: "lan", cluster: testbed.StartServer(t, "--port", fmt.Sprint(testbed.FreePort()))}
	host, guest := l.goClient("host"), l.start(client.Config{Fingerprint: l.cluster.Fingerprint(t)}, &goClient{})
	defer leave(t, host, guest)
	d := startDownload(t, host, guest, 12e6)
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM} {
		d.read(4e6)
		l.api().Signal(signal)
		l.api().Wait(t)
		l.api().Restart(t)
	}
	d.finish()
}

func TestAFrozenRelayIsLeftAndDoesNoHarmWhenItThaws(t *testing.T) {
	t.Parallel()
	b := startBalanced(t, 2)
	host, guest := b.player(client.Config{Player: "host"}), b.player(client.Config{Player: "guest"})
	_, sawNothing := b.witness(2)
	d, v := startDownload(t, host, guest, 12e6), startVolley(t, guest, host)
	v.awaitFlow()
	b.relay(0).Signal(syscall.SIGSTOP)
	b.balancer.Route(b.relay(1))
	t.Logf("the stream paused for %v, and datagrams for %v", d.read(6e6), v.awaitFlow())
	b.relay(0).Signal(syscall.SIGCONT)
	b.relay(0).Await(t, &b.relay(0).Stderr, "connection ended")
	d.finish()
	v.awaitFlow()
	sawNothing()
}

func TestADrainResetsNoStreamAndLosesNoDatagram(t *testing.T) {
	t.Parallel()
	b := startBalanced(t, 1, "--drain-timeout", "1h", "--drain-delay", "300ms", "--drain-spread", "300ms")
	players := []*goClient{b.player(client.Config{}), b.player(client.Config{DisableUDP: true}), b.player(b.encrypted(""))}
	defer leave(t, players...)
	_, sawNothing := b.witness(len(players))
	var volleys []*volley
	var downloads []*download
	for i, p := range players {
		next := players[(i+1)%len(players)]
		volleys, downloads = append(volleys, startVolley(t, p, next)), append(downloads, startDownload(t, p, next, 3e6))
	}
	b.addRelay()
	b.relay(0).Signal(syscall.SIGTERM)
	same(t, b.relay(0).Wait(t), 0)
	for i := range players {
		volleys[i].expectEachOnce()
	}
	for i := range players {
		downloads[i].finish()
	}
	sawNothing()
}

func TestStreamsWithAPlainClientOutliveTheOtherEndsRelay(t *testing.T) {
	t.Parallel()
	b := startBalanced(t, 2)
	ours := b.player(client.Config{})
	plain, sawNothing := b.witness(1)
	listener, err := ours.Listen(80)
	noError(t, err)
	plain.Send(wire.StreamOpen{StreamID: 1, Peer: wire.AddrFrom(ours.State().Address), PeerPort: 80})
	testbed.Expect[wire.StreamAccept](plain)
	accepted, err := listener.Accept()
	noError(t, err)
	answered := inBackground(t, func() error {
		return plain.TrySend(wire.StreamAccept{StreamID: testbed.Expect[wire.StreamOpen](plain).StreamID})
	})
	dialled, err := ours.Dial(ours.patience(), netip.AddrPortFrom(plain.Address.IP(), 80))
	noError(t, errors.Join(err, <-answered))

	b.relay(0).Kill()
	for id, conn := range map[uint32]net.Conn{1: accepted, wire.FirstDeliveredStream: dialled} {
		far, down, up := end{plain, id}, noise(3<<20), noise(50_000)
		noError(t, errors.Join(far.finish(down), conn.SetDeadline(time.Now().Add(testbed.Patience))))
		got, err := io.ReadAll(conn)
		same(t, []any{err, got}, []any{nil, down})
		_, err = conn.Write(up)
		noError(t, errors.Join(err, conn.Close()))
		got, finished := far.drain()
		same(t, []any{finished, got}, []any{true, up})
	}
	sawNothing()
}

func TestTheExtensions(t *testing.T) {
	onEveryLayout(t, settings{},
		aStalledStreamHoldsUpNoOther,
		aDepartedPlainClientsBytesReachOurs,
		aBrokenConnectionIsResumedOnAnExpiredTicket,
		aSecretResumesOnlyItsOwnMemberAndOnlyUntilItIsRevoked,
		aGameThatCrashesGetsItsAddressBack,
	)
}

func aStalledStreamHoldsUpNoOther(t *testing.T, l *lan) {
	host, guest := l.goPair()
	stalled := startDownload(t, host, guest, 5e6)
	startDownload(t, host, guest, 3e6).finish()
	select {
	case err := <-stalled.written:
		t.Fatalf("the writer was not slowed: %v", err)
	default:
	}
	stalled.finish()
}

func aDepartedPlainClientsBytesReachOurs(t *testing.T, l *lan) {
	ours, plain, want := l.goClient("ours"), l.join("plain"), noise(3<<20)
	listener, err := ours.Listen(80)
	noError(t, err)
	plain.Send(wire.StreamOpen{StreamID: 1, Peer: wire.AddrFrom(ours.State().Address), PeerPort: 80})
	conn, err := listener.Accept()
	noError(t, errors.Join(err, end{plain, 1}.finish(want)))
	ours.awaitPeers(1)
	plain.Send(wire.Leave{})
	ours.awaitPeers(0)
	got, err := io.ReadAll(conn)
	same(t, []any{err, got}, []any{nil, want})
}

// offer joins with the extensions, or resumes, as a third client would.
func (l *lan) offer(hello wire.Hello) (*testbed.Player, wire.Hello) {
	l.t.Helper()
	hello.Extended = true
	p := testbed.Join(l.t, l.nextRelay(), hello)
	hello.Address, hello.Secret = p.Address, testbed.Expect[wire.Extensions](p).Secret
	return p, hello
}

func aBrokenConnectionIsResumedOnAnExpiredTicket(t *testing.T, l *lan) {
	ticket := l.ticket("Ada", "lifetime", "3s")
	first, hello := l.offer(bearing(ticket, 0))
	bob := l.join("Bob")
	testbed.Expect[wire.PeerJoined](bob)
	testbed.Expect[wire.Heartbeat](first)
	first.Close()
	awaitExpiry(t, ticket)
	second, _ := l.offer(hello)
	same(t, []any{second.ClientID, second.Address}, []any{first.ClientID, first.Address})
	expectMessage(t, second, wire.Roster{ClientIDs: []uint32{bob.ClientID}})
	expectOverTCP(t, second, bob)
	testbed.ExpectNone[wire.PeerLeft](bob)
	second.Send(wire.Leave{})
	expectMessage(t, bob, wire.PeerLeft{ClientID: first.ClientID})
}

func aSecretResumesOnlyItsOwnMemberAndOnlyUntilItIsRevoked(t *testing.T, l *lan) {
	issued := l.issue("Ada")
	ada, hello := l.offer(bearing(fmt.Sprint(issued["ticket"]), 0))
	_, forged := l.offer(l.hello("Eve"))
	forged.Secret, forged.Address = hello.Secret[:28]+forged.Secret[28:], 0
	if eve, _ := l.offer(forged); eve.ClientID == ada.ClientID {
		t.Fatal("a forged secret was taken")
	}
	ada.Close()
	l.api().Must(t, "POST", "/v1/tickets:revoke", map[string]any{"id": issued["id"]})
	hello.Version = wire.Version
	l.expectReject(hello, wire.RejectUnauthorized)
}

func aGameThatCrashesGetsItsAddressBack(t *testing.T, l *lan) {
	crashed, _ := l.offer(l.hello("Ada"))
	crashed.Close()
	testbed.Eventually(t, "the member to be away", func() bool {
		return slices.ContainsFunc(l.api().Must(t, "GET", "/v1/members?network="+l.name, nil)["members"].([]any),
			func(m any) bool { return m.(map[string]any)["away"] == true })
	})
	again, _ := l.offer(l.hello("Ada"))
	same(t, []any{again.Address, again.ClientID == crashed.ClientID}, []any{crashed.Address, false})
}

func TestAMemberThatStaysAwayPastItsWindowHasLeft(t *testing.T) {
	t.Parallel()
	l := &lan{t: t, name: "lan", cluster: testbed.StartServer(t, "--resume-window", "1s")}
	witness := l.join("witness")
	first, hello := l.offer(l.hello("Ada"))
	first.Close()
	expectMessage(t, witness, wire.PeerLeft{ClientID: first.ClientID})
	second, _ := l.offer(hello)
	same(t, []any{second.Address, second.ClientID == first.ClientID}, []any{first.Address, false})
}

func TestLargeDatagramsCrossAPathThatDropsFragments(t *testing.T) {
	t.Parallel()
	b := startBalanced(t, 2)
	b.balancer.DropFragments()
	players := []*goClient{b.player(client.Config{}), b.player(b.encrypted(""))}
	sockets := []*client.PacketConn{players[0].socket(0), players[1].socket(0)}
	expectReachable(t, sockets[0], sockets[1])
	expectReachable(t, sockets[1], sockets[0])
	b.balancer.Record()
	for i, from := range sockets {
		to := sockets[1-i]
		noError(t, to.SetDeadline(time.Now().Add(testbed.Patience)))
		sizes := []int{10, 1174, 1175, 8 << 10, 10, 60_000, 10}
		for _, size := range sizes {
			sendTo(t, from, fmt.Sprintf("%*d", size, size), to.LocalAddr())
		}
		for _, size := range sizes {
			expectFrom(t, to, fmt.Sprintf("%*d", size, size), from.LocalAddr())
		}
		same(t, players[i].State().Path, client.PathUDP)
	}
	all, packets := b.balancer.Recording()
	overUDP := 0
	for _, p := range packets {
		overUDP += len(p.Bytes)
	}
	if overTCP := len(all) - overUDP; overTCP > 8<<10 {
		t.Fatalf("%d bytes went over TCP", overTCP)
	}
}

func TestTheLastBytesOfAPlainPeerThatHasLeftFollowAResume(t *testing.T) {
	t.Parallel()
	b := startBalanced(t, 1)
	guest := b.player(client.Config{Player: "guest"})
	defer leave(t, guest)
	plain, _ := b.witness(1)
	listener, err := guest.Listen(80)
	noError(t, err)
	plain.Send(wire.StreamOpen{StreamID: 1, Peer: wire.AddrFrom(guest.State().Address), PeerPort: 80})
	conn, err := listener.Accept()
	noError(t, err)
	defer conn.Close()
	data := make([]byte, 4<<20) // more than the guest takes before it reads
	noError(t, end{plain, 1}.finish(data))
	plain.Sync()
	plain.Close()
	testbed.Eventually(t, "the peer to have left", func() bool { return len(guest.Peers()) == 0 })

	b.addRelay()
	b.relay(0).Kill()
	noError(t, conn.SetDeadline(time.Now().Add(testbed.Patience)))
	got, err := io.ReadAll(conn)
	same(t, []any{len(got), err}, []any{len(data), nil})
}
