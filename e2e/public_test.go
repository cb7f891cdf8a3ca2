package e2e

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/lanyard-relay/lanyard/api/client"
	"github.com/lanyard-relay/lanyard/api/wire"
	"github.com/lanyard-relay/lanyard/e2e/internal/testbed"
)

// publicLAN has two relays on different addresses, each with the same three public ports.
type publicLAN struct {
	*lan
	first   int
	metrics [2]string
}

var relayIPs = [2]string{"127.0.0.1", "127.0.0.2"}

func startPublic(t *testing.T, flags settings) *publicLAN {
	t.Parallel()
	l := &publicLAN{lan: &lan{t: t, name: "public"}, first: testbed.FreePorts(3)}
	l.cluster = testbed.StartCluster(t, testbed.Layout{
		ControlFlags: flags.control, RelayFlags: append([]string{"--public-ports", fmt.Sprint(l.first, "-", l.first+2)}, flags.relay...),
	})
	for i, ip := range relayIPs {
		l.metrics[i] = fmt.Sprint("127.0.0.1:", testbed.FreePort())
		relay := l.cluster.AddRelay(t, "--bind", ip, "--metrics", l.metrics[i])
		relay.Addr = net.JoinHostPort(ip, strconv.Itoa(relay.Port))
	}
	return l
}

func (l *publicLAN) exposeArgs(name string, args ...string) []string {
	return append([]string{"expose", "--server", l.relay(0).Addr, "--network", l.name, "--name", name}, args...)
}

// expose returns the first public port.
func (l *publicLAN) expose(name string, args ...string) (*testbed.Process, string) {
	l.t.Helper()
	p := testbed.Start(l.t, "lanyard", l.exposeArgs(name, args...)...)
	return p, p.Await(l.t, &p.Stdout, `\APUBLIC \w+ 127\.0\.0\.1:(\d+)\n`)[0]
}

func (l *publicLAN) metric(relay int, series string) float64 {
	return testbed.Metric(l.t, l.metrics[relay], "lanyard_relay_"+series)
}

func (l *publicLAN) awaitDrop(relay int, reason string) {
	l.t.Helper()
	testbed.Eventually(l.t, reason, func() bool { return l.metric(relay, `drops_total{reason="`+reason+`"}`) > 0 })
}

// awaitOpen waits until a relay has heard of a port, which takes a moment.
func (l *publicLAN) awaitOpen(relay int, count float64) {
	l.t.Helper()
	testbed.Eventually(l.t, "the relay to know the exposed ports", func() bool { return l.metric(relay, "exposed_ports") == count })
}

func (l *publicLAN) guest(network string, relay int, port string) net.Conn {
	l.t.Helper()
	return dialGuest(l.t, network, relayIPs[relay]+":"+port)
}

func dialGuest(t *testing.T, network, address string) net.Conn {
	t.Helper()
	conn, err := net.Dial(network, address)
	noError(t, err)
	t.Cleanup(func() { conn.Close() })
	noError(t, conn.SetDeadline(time.Now().Add(2*testbed.Patience)))
	return conn
}

func say(t *testing.T, conn net.Conn, text string) {
	t.Helper()
	_, err := io.WriteString(conn, text)
	noError(t, err)
}

func hear(t *testing.T, conn net.Conn) string {
	t.Helper()
	buffer := make([]byte, 1<<16)
	size, err := conn.Read(buffer)
	noError(t, err)
	return string(buffer[:size])
}

// expectReset allows for a reset that comes before the connection is even made.
func expectReset(t *testing.T, address string) {
	t.Helper()
	conn, err := net.Dial("tcp", address)
	if err == nil {
		defer conn.Close()
		noError(t, conn.SetDeadline(time.Now().Add(testbed.Patience)))
		_, err = io.ReadAll(conn)
	}
	expectError(t, err, syscall.ECONNRESET)
}

func expectFailure(t *testing.T, want string, args ...string) {
	t.Helper()
	p := testbed.Start(t, "lanyard", args...)
	if status, text := p.Wait(t), p.Stderr.String(); status != 1 || strings.Count(text, "\n") != 1 || !strings.Contains(text, want) || p.Stdout.String() != "" {
		t.Errorf("lanyard %v: status %d, want one line with %q, got:\n%s%s", args, status, want, p.Stdout.String(), text)
	}
}

// startGame answers each datagram, unless it says "hush", with its source and itself. It gives each connection to serve.
func startGame(t *testing.T, ip string, serve func(*net.TCPConn)) (port string) {
	port = strconv.Itoa(testbed.FreePort())
	udp, err := net.ListenPacket("udp", ip+":"+port)
	noError(t, err)
	tcp, err := net.Listen("tcp", ip+":"+port)
	noError(t, err)
	var tasks sync.WaitGroup
	t.Cleanup(func() { udp.Close(); tcp.Close(); tasks.Wait() })
	tasks.Go(func() {
		buffer := make([]byte, 1<<16)
		for size, from, err := udp.ReadFrom(buffer); err == nil; size, from, err = udp.ReadFrom(buffer) {
			if string(buffer[:size]) != "hush" {
				_, _ = udp.WriteTo(fmt.Appendf(nil, "%v %s", from, buffer[:size]), from)
			}
		}
	})
	tasks.Go(func() {
		for conn, err := tcp.Accept(); err == nil; conn, err = tcp.Accept() {
			tasks.Go(func() { defer conn.Close(); serve(conn.(*net.TCPConn)) })
		}
	})
	return port
}

func echoStream(conn *net.TCPConn) { _, _ = io.Copy(conn, conn) }

// sourceOf returns where the game sees a guest's datagrams come from.
func sourceOf(t *testing.T, guest net.Conn, text string) string {
	t.Helper()
	say(t, guest, text)
	source, echo, _ := strings.Cut(hear(t, guest), " ")
	same(t, echo, text)
	return source
}

func TestEachGuestGetsOnlyItsOwnRepliesAndADownloadIsExact(t *testing.T) {
	l := startPublic(t, settings{control: []string{"--open", "--max-members", "1"}})
	file := noise(8 << 20)
	game := startGame(t, "127.0.0.5", func(conn *net.TCPConn) {
		request, _ := io.ReadAll(conn)
		if _, _ = conn.Write(file); string(request) == "cut" {
			_ = conn.SetLinger(0)
		}
	})
	host, port := l.expose("host", "--to", "127.0.0.5", "--udp", game, "--tcp", game)
	host.Await(t, &host.Stdout, `\APUBLIC udp 127.0.0.1:`+port+`\nPUBLIC tcp 127.0.0.1:`+port+`\n\z`)
	l.awaitOpen(0, 1)
	l.awaitOpen(1, 1)

	guests, sources := make([]net.Conn, 32), map[string]int{}
	for i := range guests {
		guests[i] = l.guest("udp", i%2, port)
	}
	for round := range 10 {
		for i, guest := range guests {
			say(t, guest, fmt.Sprint(i, "/", round))
		}
		for i, guest := range guests {
			source, echo, _ := strings.Cut(hear(t, guest), " ")
			same(t, echo, fmt.Sprint(i, "/", round))
			sources[source]++
		}
	}
	same(t, len(sources), len(guests))
	sourceOf(t, guests[1], string(noise(8<<10)))

	download := func(relay int, request string) ([]byte, error) {
		conn := l.guest("tcp", relay, port)
		say(t, conn, request)
		noError(t, conn.(*net.TCPConn).CloseWrite())
		return io.ReadAll(conn)
	}
	for relay := range 2 {
		if got, err := download(relay, "all"); err != nil || !bytes.Equal(got, file) {
			t.Fatalf("got %d bytes: %v", len(got), err)
		}
	}
	_, err := download(1, "cut")
	expectError(t, err, syscall.ECONNRESET)

	var list struct {
		Members []struct {
			Gateway     bool
			PublicPorts []int
		}
	}
	l.toolJSON(&list, "member", "list")
	same(t, fmt.Sprint(list.Members), "[{false ["+port+"]} {true []} {true []}]")
}

func TestAHostKeepsItsPortsAndNobodyElseGetsThem(t *testing.T) {
	l := startPublic(t, settings{control: []string{"--max-public-ports", "2"}})
	ticket := func(player string) string {
		return l.tool("ticket", "issue", "--network", player, "--player", player, "--subject", player, "--expose")
	}
	alice, bob := ticket("alice"), ticket("bob")
	game, ports := startGame(t, "127.0.0.1", echoStream), []string{strconv.Itoa(l.first), strconv.Itoa(l.first + 1), strconv.Itoa(l.first + 2)}
	refused := func(want, ticket string, args ...string) {
		t.Helper()
		expectFailure(t, want, l.exposeArgs("", append(args, "--ticket", ticket)...)...)
	}
	refused("does not allow exposing", l.cluster.Ticket(t, "lan", "carol"), "--udp", game)
	refused("is not one of this server's public ports", alice, "--udp", game+"=80")
	refused("the limit is 2", alice, "--udp", "1,2,3")
	refused("no port is given", alice)
	refused("is no port", alice, "--tcp", "65536")
	refused("has one public port", alice, "--udp", "5=6", "--tcp", "5=7")
	refused("without a port", alice, "--udp", "5", "--to", "127.0.0.1:5")

	host, port := l.expose("", "--ticket", alice, "--udp", game+"="+ports[1])
	same(t, port, ports[1])
	refused("is taken", bob, "--tcp", game+"="+port)
	for _, end := range []func(){func() { same(t, host.Stop(t), 0) }, func() { host.Kill() }, func() { host.Signal(syscall.SIGSTOP) }} {
		end()
		refused("is taken", bob, "--tcp", game+"="+port)
		host, port = l.expose("", "--ticket", alice, "--udp", game)
		same(t, port, ports[1])
	}
	other, _ := l.expose("", "--ticket", bob, "--udp", "1", "--tcp", "2")
	other.Await(t, &other.Stdout, fmt.Sprintf(`udp .*:%s\nPUBLIC tcp .*:%s\n`, ports[0], ports[2]))
	refused("too few of the public ports", ticket("dave"), "--udp", "1")

	l.awaitOpen(1, 3)
	guest := l.guest("udp", 1, port)
	source := sourceOf(t, guest, "before")
	l.relay(0).Kill()
	host.Await(t, &host.Stderr, "lost the relay")
	l.cluster.AddRelay(t, "--port", strconv.Itoa(l.relay(0).Port))
	host.Await(t, &host.Stderr, "lost the relay.*\n.*joined as")
	testbed.Eventually(t, "the guest's relay to find the host", func() bool {
		say(t, guest, "after")
		noError(t, guest.SetReadDeadline(time.Now().Add(time.Second)))
		answer := make([]byte, 100)
		size, err := guest.Read(answer)
		if err == nil {
			same(t, string(answer[:size]), source+" after")
		}
		return err == nil
	})
	same(t, strings.Count(host.Stdout.String(), "\n"), 1)

	l.tool("ticket", "revoke", "subject", "alice")
	same(t, host.Wait(t), 1)
	expectText(t, host.Stderr.String(), "revoked")
	l.awaitOpen(1, 2)
}

func TestGuestsReachOnlyWhatWasExposed(t *testing.T) {
	l := startPublic(t, settings{control: []string{"--open"}})
	host := l.start(client.Config{Server: l.relay(0).Addr, Network: l.name, PublicPorts: []wire.PublicPort{{Port: 7, UDP: true}, {Port: 8, TCP: true}}}, &goClient{t: t})
	udpOnly, tcpOnly := strconv.Itoa(int(host.PublicPorts()[0].Public)), strconv.Itoa(int(host.PublicPorts()[1].Public))
	exposed, hidden, bystander := host.socket(7), host.socket(8), l.goClient("bystander").socket(7)
	_, err := host.Listen(7)
	noError(t, err)
	l.awaitOpen(1, 2)

	for _, port := range []string{tcpOnly, strconv.Itoa(l.first + 2)} {
		say(t, l.guest("udp", 1, port), "anyone")
	}
	for _, port := range []string{udpOnly, tcpOnly, strconv.Itoa(l.first + 2)} { // at the second, nothing listens
		expectReset(t, relayIPs[1]+":"+port)
	}
	testbed.Eventually(t, "four drops", func() bool { return l.metric(1, `drops_total{reason="not_exposed"}`) == 4 })

	guest := l.guest("udp", 1, udpOnly)
	say(t, guest, "hello")
	_, from, err := exposed.ReadFrom(nil)
	noError(t, err)
	sendTo(t, hidden, "from another port", from)
	sendTo(t, bystander, "from another member", from)
	expectReachable(t, bystander, exposed)
	sendTo(t, exposed, "welcome", from)
	same(t, hear(t, guest), "welcome")
}

func TestGuestsAreCappedAndTimeOut(t *testing.T) {
	l := startPublic(t, settings{
		control: []string{"--open"},
		relay:   []string{"--max-port-guests", "2", "--max-guests", "3", "--guest-packet-rate", "50"},
	})
	game := startGame(t, "127.0.0.1", echoStream)
	_, port := l.expose("host", "--udp", game, "--tcp", game)
	l.awaitOpen(0, 1)
	l.awaitOpen(1, 1)

	for range 5 { // which give way, as the game does not answer them
		say(t, l.guest("udp", 0, port), "hush")
	}
	first, second := l.guest("udp", 0, port), l.guest("udp", 0, port)
	source := sourceOf(t, first, "first")
	sourceOf(t, second, "second")
	say(t, l.guest("udp", 0, port), "third")
	l.awaitDrop(0, "too_many_guests")
	same(t, sourceOf(t, first, "still here"), source)
	say(t, first, string(noise(16<<10+1)))
	l.awaitDrop(0, "too_large")
	testbed.Eventually(t, "a flood to be cut", func() bool {
		for range 60 {
			say(t, first, "hush")
		}
		return l.metric(0, `drops_total{reason="packet_rate"}`) > 0
	})
	for relay, room := range []int{1, 2} {
		for range room {
			conn := l.guest("tcp", relay, port)
			say(t, conn, "in")
			same(t, hear(t, conn), "in")
		}
		expectReset(t, relayIPs[relay]+":"+port)
	}

	l.metrics[1] = fmt.Sprint("127.0.0.1:", testbed.FreePort())
	l.relay(1).Stop(t)
	l.cluster.AddRelay(t, "--bind", relayIPs[1], "--metrics", l.metrics[1], "--guest-timeout", "2s", "--guest-tcp-timeout", "1s")
	l.awaitOpen(1, 1)
	sourceOf(t, l.guest("udp", 1, port), "once")
	expectReset(t, relayIPs[1]+":"+port)
	testbed.Eventually(t, "the guests to be forgotten", func() bool { return l.metric(1, "guests") == 0 })
}

func TestADrainingRelayWaitsForItsGuests(t *testing.T) {
	l := startPublic(t, settings{control: []string{"--open"}, relay: []string{"--drain-timeout", "10m"}})
	game := startGame(t, "127.0.0.1", echoStream)
	_, port := l.expose("host", "--tcp", game)
	l.awaitOpen(1, 1)
	guest := l.guest("tcp", 1, port)
	say(t, guest, "before")
	same(t, hear(t, guest), "before")

	l.relay(1).Signal(syscall.SIGTERM)
	testbed.Eventually(t, "the relay to stop listening", func() bool {
		conn, err := net.Dial("tcp", l.relay(1).Addr)
		return errors.Is(err, syscall.ECONNREFUSED) || err == nil && conn.Close() != nil
	})
	expectReset(t, relayIPs[1]+":"+port)
	say(t, guest, "after")
	same(t, hear(t, guest), "after")
	guest.Close()
	same(t, l.relay(1).Wait(t), 0)
	l.relay(0).Kill()
}

func TestThereAreNoPublicPortsUnlessTheyAreTurnedOn(t *testing.T) {
	t.Parallel()
	for want, flags := range map[string][]string{"can open some with --public-ports": nil, "has no public ports": {"--no-extensions"}} {
		expectFailure(t, want, "expose", "--server", testbed.StartServer(t, flags...).Relays[0].Addr, "--udp", "1")
	}
	for want, flags := range map[string]string{
		"want up to 1000 ports": "--public-ports 2000-3000", "contradicts --public-ports": "--public-ports 2000 --no-extensions",
		"go together": "--pair-port 6060", "not in base64": "--pair-port 6060 --pair-key secret!",
	} {
		p := testbed.Start(t, "lanyard-server", strings.Fields(flags)...)
		if status, text := p.Wait(t), p.Stderr.String(); status != 1 || !strings.Contains(text, want) || strings.Contains(text, "secret!") {
			t.Errorf("%s: status %d: %s", flags, status, text)
		}
	}
}

func TestAnUnhookedDoomJoinsAnExposedHost(t *testing.T) {
	wad, port := testbed.Cached(t, "doom", "scripts/build-doom")+"/freedoom1.wad", strconv.Itoa(testbed.FreePort())
	// The first relay has the public ports, on all of its addresses.
	cluster := testbed.StartServer(t, "--relays", "2", "--bind", "::", "--public-ports", port)
	alice, bob := testbed.NewHost(t, "alice"), testbed.NewHost(t, "bob")
	doom := func(host *testbed.Host, args ...string) *testbed.Program {
		return host.Start(t, "env", slices.Concat(
			[]string{"SDL_VIDEODRIVER=dummy", "SDL_AUDIODRIVER=dummy", "HOME=" + host.Dir, "/usr/games/chocolate-doom"}, doomFlags(wad), args)...)
	}
	exposing := alice.Start(t, testbed.Bin("lanyard"), "expose", "--server", fmt.Sprint(testbed.RelayIP, ":", cluster.Relays[1].Port), "--udp", "2342")
	address := strings.TrimPrefix(exposing.Stdout.Next(t, ""), "PUBLIC udp ")
	hosting := doom(alice, "-server", "-privateserver", "-nodes", "2", "-deathmatch", "-warp", "1", "1")
	testbed.Eventually(t, "Alice's game to listen", func() bool {
		sockets, _ := alice.Command("ss", "-Hunl", "sport", "2342").Output()
		return len(sockets) > 0
	})
	doom(bob, "-connect", address).Status(t)
	hosting.Status(t)
	expectOneMatch(t, alice, bob)
}
