package e2e

import (
	"debug/elf"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/lanyard-relay/lanyard/api/client"
	"github.com/lanyard-relay/lanyard/e2e/internal/testbed"
)

func serverOption(port int) string { return "NetworkRelay.Server=" + serverName(port) }

func TestClientLibrary(t *testing.T) {
	t.Parallel()
	cluster := testbed.StartServer(t, "--relays", "2", "--bind", "0.0.0.0")
	linux, wine := testbed.NewHost(t, "linux"), testbed.NewWindowsHost(t, "wine")
	machines := []machine{linuxMachine(linux, 32), linuxMachine(linux, 64), windowsMachine(wine, 32), windowsMachine(wine, 64)}

	t.Run("ExamplesTalkToEachOther", func(t *testing.T) { examplesTalkToEachOther(t, cluster, linux, machines) })
	t.Run("ExampleTalksToAHookedGame", func(t *testing.T) { exampleTalksToAHookedGame(t, cluster, linuxMachine(linux, 64)) })
	// This freezes the server, and so comes last.
	t.Run("EnginePassesItsScenes", func(t *testing.T) { enginePassesItsScenes(t, cluster, machines) })
}

func examplesTalkToEachOther(t *testing.T, cluster *testbed.Cluster, host *testbed.Host, machines []machine) {
	example := filepath.Join(t.TempDir(), "example")
	build := exec.Command("go", "build", "-buildvcs=false", "-o", example, "./api/client/example")
	build.Dir, build.Env = testbed.Root(), append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("building the Go example: %v\n%s", err, out)
	}
	bob := linuxMachine(host, 64).start(t, example, "-server", serverName(cluster.Relays[1].Port), "-network", "chat", "-name", "Bob")
	bob.hear(t, "in the lobby")

	for _, m := range machines {
		alice := m.start(t, m.program("lobby"), serverOption(cluster.Relays[0].Port), "NetworkRelay.Network=chat",
			"Player.Username=Alice", "NetworkRelay.Address="+aliceIP)
		bobs, _, _ := strings.Cut(alice.Stdout.Next(t, "joined: Bob"), " ")
		bob.hear(t, aliceIP+" joined: Alice")
		alice.tell(t, "hello from C")
		bob.hear(t, aliceIP+" says: hello from C")
		bob.tell(t, "hello from Go")
		alice.hear(t, bobs+" says: hello from Go")
		noError(t, alice.Stdin.Close())
		same(t, alice.Status(t), 0)
		bob.hear(t, aliceIP+" left: Alice")
	}
	noError(t, bob.Stdin.Close())
	same(t, bob.Status(t), 0)
}

func exampleTalksToAHookedGame(t *testing.T, cluster *testbed.Cluster, m machine) {
	const port = ":7777"
	game := m.play(t, "probe", "--server", serverName(cluster.Relays[1].Port), "--network", "game", "--address", bobIP)
	socket := game.ask(t, "udp")
	game.do(t, "bind", socket, "-", anyIP+port)
	lobby := m.start(t, m.program("lobby"), serverOption(cluster.Relays[0].Port), "NetworkRelay.Network=game",
		"NetworkRelay.Address="+aliceIP)
	lobby.Stdout.Next(t, bobIP+" joined")
	game.Stderr.Next(t, aliceIP+" joined")
	lobby.tell(t, "ping")
	game.expect(t, "ping from "+aliceIP+port, "recvfrom", socket)
	game.do(t, "sendto", socket, "pong", aliceIP+port)
	lobby.hear(t, bobIP+" says: pong")
}

// The scenes and their checks are in testdata/linked.
func enginePassesItsScenes(t *testing.T, cluster *testbed.Cluster, machines []machine) {
	var engines []*probe
	for i, m := range machines {
		engines = append(engines, m.start(t, m.program("linked"),
			serverOption(cluster.Relays[0].Port), serverOption(cluster.Relays[1].Port), serverOption(testbed.FreePort()),
			"NetworkRelay.Fingerprint="+cluster.Fingerprint(t), fmt.Sprint(i)))
	}
	for i, engine := range engines {
		engine.Stdout.Next(t, "ready to be visited")
		engine.tell(t)
		visitEngine(t, cluster.Relays[0], fmt.Sprint(i, "frozen"))
		engine.hear(t, "ready to be frozen")
	}
	server := cluster.Relays[0].Process
	server.Signal(syscall.SIGSTOP)
	defer server.Signal(syscall.SIGCONT)
	for _, engine := range engines {
		engine.tell(t)
	}
	for _, engine := range engines {
		engine.hear(t, "passed calls_return_while_the_server_is_frozen")
		same(t, engine.Status(t), 0)
	}
}

// visitEngine finds the engine's second client among the members, is refused a stream, and has a datagram echoed.
func visitEngine(t *testing.T, relay *testbed.Relay, network string) {
	t.Helper()
	visitor, err := client.Join(t.Context(), client.Config{Server: relay.Addr, Network: network})
	noError(t, err)
	defer visitor.Close()
	testbed.Eventually(t, "both of the engine's clients are listed", func() bool { return len(visitor.Peers()) == 2 })
	peers := visitor.Peers()
	bob := netip.AddrPortFrom(peers[slices.IndexFunc(peers, func(p client.Peer) bool { return p.Name == "bob" })].Address, 7000)
	if _, err := visitor.Dial(t.Context(), bob); !errors.Is(err, syscall.ECONNREFUSED) {
		t.Fatalf("dialling the library's client: %v, want a refusal", err)
	}

	socket, err := visitor.ListenUDP(0)
	noError(t, err)
	noError(t, socket.SetDeadline(time.Now().Add(time.Minute)))
	_, err = socket.WriteTo([]byte("ping"), net.UDPAddrFromAddrPort(bob))
	noError(t, err)
	echo := make([]byte, 10)
	n, from, err := socket.ReadFrom(echo)
	noError(t, err)
	same(t, fmt.Sprintf("%s from %v", echo[:n], from), "ping from "+bob.String())
}

func TestClientLibraryExportsOnlyItsOwnNames(t *testing.T) {
	for _, bits := range []string{"32", "64"} {
		library, err := elf.Open(testbed.Bin("client/linux" + bits + "/liblanyard_client.so"))
		noError(t, err)
		defer library.Close()
		symbols, err := library.DynamicSymbols()
		noError(t, err)
		for _, symbol := range symbols {
			if symbol.Section != elf.SHN_UNDEF && !strings.HasPrefix(symbol.Name, "lanyard_client_") {
				t.Errorf("the %s-bit library exports %s", bits, symbol.Name)
			}
		}
	}
}
