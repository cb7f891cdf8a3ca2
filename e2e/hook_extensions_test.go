package e2e

import (
	"bytes"
	"fmt"
	"net/netip"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/lanyard-relay/lanyard/api/wire"
	"github.com/lanyard-relay/lanyard/e2e/internal/testbed"
)

// Each of these has a Windows program and a Linux one, of which at least Alice's encrypts.
func TestHookedProgramsUseTheExtensions(t *testing.T) {
	wine, host := testbed.NewWindowsHost(t, "windows"), testbed.NewHost(t, "linux")
	windows32, windows64 := windowsMachine(wine, 32), windowsMachine(wine, 64)
	linux32, linux64 := linuxMachine(host, 32), linuxMachine(host, 64)
	for name, c := range map[string]struct {
		test       func(t *testing.T, alice, bob machine)
		alice, bob machine
	}{
		"TransferOutlivesEveryRelay":          {transferOutlivesEveryRelay, windows32, linux64},
		"TransferOutlivesALoneServer":         {transferOutlivesALoneServer, linux32, windows64},
		"DrainLosesNothing":                   {drainLosesNothing, linux64, windows32},
		"StreamsWithAPlainPeerOutliveARelay":  {streamsWithAPlainPeerOutliveARelay, windows64, linux32},
		"LargeDatagramNeedsNoIPFragments":     {largeDatagramNeedsNoIPFragments, windows32, linux32},
		"WatcherSeesNeitherTicketNorPayloads": {watcherSeesNeitherTicketNorPayloads, windows32, linux64},
	} {
		t.Run(name, func(t *testing.T) { c.test(t, c.alice, c.bob) })
	}
}

// hookedPair joins Alice, encrypted, and Bob at a port, and waits until both are on UDP.
func (l *lan) hookedPair(port int, a, b machine) (alice, bob *probe) {
	l.t.Helper()
	join := func(m machine, address string, flags ...string) *probe {
		p := m.play(l.t, "probe", append(flags, "--server", serverName(port), "--network", l.name, "--name", m.host.Name, "--address", address)...)
		p.Stderr.Next(l.t, "travel over UDP")
		return p
	}
	return join(a, aliceIP, "--fingerprint", l.cluster.Fingerprint(l.t)), join(b, bobIP)
}

func (b balanced) hooked(alice, bob machine) (_, _ *probe) {
	b.t.Helper()
	b.balancer.Face(b.t, alice.host, bob.host)
	return b.hookedPair(b.balancer.Port, alice, bob)
}

// transfer sends 100 MiB from Alice to Bob in equal parts, with a fault in each but the first.
func transfer(t *testing.T, alice, bob *probe, faults ...func()) {
	t.Helper()
	const blocks, blockBytes = 1600, 64 << 10
	part := blocks / (len(faults) + 1)
	a, b := dial(t, alice, bob)
	alice.tell(t, "pour", a, strconv.Itoa(blocks))
	for i, fault := range append([]func(){func() {}}, faults...) {
		bob.tell(t, "take", b, strconv.Itoa(part))
		fault()
		good, pause, _ := strings.Cut(bob.Stdout.Next(t, ""), " after a pause of ")
		same(t, good, strconv.Itoa(part*blockBytes))
		t.Logf("after %d faults, the longest pause was %s", i, pause)
	}
	alice.hear(t, "ok")
	alice.do(t, "close", a)
	bob.expect(t, "EOF", "recv", b)
}

func transferOutlivesEveryRelay(t *testing.T, aliceOn, bobOn machine) {
	b := startBalanced(t, 4)
	alice, bob := b.hooked(aliceOn, bobOn)
	_, sawNothing := b.witness(2)
	kill := func(relay int) func() {
		return func() {
			b.balancer.Route(b.relay(relay + 1)) // so that each kill finds somebody there
			b.relay(relay).Kill()
		}
	}
	transfer(t, alice, bob, kill(0), kill(1), kill(2))
	sawNothing()
}

func transferOutlivesALoneServer(t *testing.T, aliceOn, bobOn machine) {
	port := testbed.FreePort()
	l := &lan{t: t, name: "lan", cluster: testbed.StartServer(t, "--bind", "0.0.0.0", "--port", strconv.Itoa(port))}
	alice, bob := l.hookedPair(port, aliceOn, bobOn)
	transfer(t, alice, bob, func() {
		l.api().Kill()
		l.api().Restart(t)
	})
}

func drainLosesNothing(t *testing.T, aliceOn, bobOn machine) {
	b := startBalanced(t, 1, "--drain-timeout", "1h", "--drain-delay", "100ms", "--drain-spread", "100ms")
	alice, bob := b.hooked(aliceOn, bobOn)
	caller, callee := dial(t, alice, bob)
	a, alicePort := alice.bound(t, "udp", anyIP)
	s, bobPort := bob.bound(t, "udp", anyIP)
	exchange(t, alice, a, bob, s)
	b.addRelay()

	// A round is what a socket's buffer holds, since each reads only when it has sent.
	const round = "100"
	aliceOut, bobOut := alice.ask(t, "udp"), bob.ask(t, "udp")
	b.relay(0).Signal(syscall.SIGTERM)
	drained := inBackground(t, func() error { b.relay(0).Wait(t); return nil })
	for len(drained) == 0 {
		alice.tell(t, "trickle", aliceOut, round, bobIP+bobPort)
		bob.do(t, "trickle", bobOut, round, aliceIP+alicePort)
		alice.hear(t, "ok")
		alice.expect(t, round, "tally", a, round)
		bob.expect(t, round, "tally", s, round)
	}
	for p, socket := range map[*probe]string{alice: caller, bob: callee} {
		p.Stderr.Next(t, "draining")
		p.Stderr.Next(t, "resumed as")
		p.do(t, "send", socket, "still-here")
	}
	alice.expect(t, "still-here", "recv", caller)
	bob.expect(t, "still-here", "recv", callee)
}

func streamsWithAPlainPeerOutliveARelay(t *testing.T, aliceOn, bobOn machine) {
	b := startBalanced(t, 1)
	alice, bob := b.hooked(aliceOn, bobOn)
	plain, sawNothing := b.witness(2)

	listener, port := alice.listening(t, anyIP)
	at := netip.MustParseAddrPort(aliceIP + port)
	plain.Send(wire.StreamOpen{StreamID: 1, Peer: wire.AddrFrom(at.Addr()), PeerPort: at.Port()})
	testbed.Expect[wire.StreamAccept](plain)
	accepted, _ := alice.accept(t, listener)
	dialled := bob.ask(t, "tcp")
	bob.expectAfter(t, func() {
		plain.Send(wire.StreamAccept{StreamID: testbed.Expect[wire.StreamOpen](plain).StreamID})
	}, "ok", "connect", dialled, "-", plain.Address.String()+":80")

	b.addRelay()
	b.relay(0).Kill()
	pattern := make([]byte, 2<<20)
	for i := range pattern {
		pattern[i] = byte(i % 251)
	}
	for _, c := range []struct {
		*probe
		socket string
		far    end
	}{{alice, accepted, end{plain, 1}}, {bob, dialled, end{plain, wire.FirstDeliveredStream}}} {
		noError(t, c.far.finish(pattern))
		c.expect(t, fmt.Sprintf("%d of %[1]d then ok", len(pattern)), "drain", c.socket)
		c.do(t, "pour", c.socket, "32")
		c.do(t, "close", c.socket)
		c.far.expectFinished(t, pattern)
	}
	sawNothing()
}

func largeDatagramNeedsNoIPFragments(t *testing.T, aliceOn, bobOn machine) {
	b := startBalanced(t, 2)
	b.balancer.DropFragments()
	alice, bob := b.hooked(aliceOn, bobOn)
	a, alicePort := alice.bound(t, "udp", anyIP)
	s, bobPort := bob.bound(t, "udp", anyIP)
	exchange(t, alice, a, bob, s)
	b.balancer.Record()
	alice.do(t, "send_pattern", a, "8192", bobIP+bobPort)
	bob.expect(t, "8192 of 8192", "recv_pattern", s)
	bob.do(t, "send_pattern", s, "8192", aliceIP+alicePort)
	alice.expect(t, "8192 of 8192", "recv_pattern", a)
	overTCP, packets := b.balancer.Recording()
	for _, p := range packets {
		overTCP = overTCP[len(p.Bytes):]
	}
	if len(overTCP) >= 8192 {
		t.Fatalf("%d bytes went over TCP", len(overTCP))
	}
}

func watcherSeesNeitherTicketNorPayloads(t *testing.T, aliceOn, bobOn machine) {
	b := startBalanced(t, 1)
	b.balancer.Record()
	fingerprint, ticket := b.cluster.Fingerprint(t), b.ticket("anybody")
	b.balancer.Face(t, aliceOn.host, bobOn.host)
	play := func(m machine, flags ...string) *probe {
		return m.play(t, "probe", append(flags, "--server", serverName(b.balancer.Port), "--ticket", ticket)...)
	}
	for _, m := range []machine{aliceOn, bobOn} {
		deceived := play(m, "--fingerprint", wrongFingerprint)
		deceived.Stderr.Next(t, "cannot trust the relay: its fingerprint is "+fingerprint+", not the one given")
		deceived.Stderr.Next(t, "Failed")
	}
	alice, bob := play(aliceOn, "--fingerprint", fingerprint, "--address", aliceIP), play(bobOn, "--fingerprint", fingerprint, "--address", bobIP)
	alice.Stderr.Next(t, "travel over UDP")
	bob.Stderr.Next(t, "travel over UDP")
	a, alicePort := alice.bound(t, "udp", anyIP)
	s, bobPort := bob.bound(t, "udp", anyIP)
	alice.do(t, "sendto", a, marker, bobIP+bobPort)
	bob.expect(t, marker+" from "+aliceIP+alicePort, "recvfrom", s)
	caller, callee := dial(t, alice, bob)
	bob.do(t, "send", callee, marker)
	alice.expect(t, marker, "recv", caller)

	sees := func(secret string) bool {
		seen, _ := b.balancer.Recording()
		return bytes.Contains(seen, []byte(secret))
	}
	same(t, []bool{sees(ticket), sees(marker)}, []bool{false, false})

	// The watcher would have seen them.
	careless := play(bobOn)
	careless.do(t, "sendto", careless.ask(t, "udp"), marker, bobIP+bobPort)
	bob.expect(t, marker, "recv", s)
	same(t, []bool{sees(ticket), sees(marker)}, []bool{true, true})
}
