package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lanyard-relay/lanyard/e2e/internal/testbed"
)

const (
	stubPort   = ":7000"
	stubStatus = 7
)

// A family is a host for games that are started by testdata/stub, and a peer for them to play with.
type family struct {
	server, network string
	host            *testbed.WindowsHost
	bob             *probe
}

func TestWindowsProcessTree(t *testing.T) {
	f := family{server: serverName(testbed.StartServer(t, "--bind", "0.0.0.0").Relays[0].Port), network: "family"}
	f.host = testbed.NewWindowsHost(t, "alice")
	f.host.PreferNative(t, "version")
	f.bob = windowsMachine(testbed.NewWindowsHost(t, "bob"), 64).play(t, "probe", "--server", f.server, "--network", f.network, "--address", bobIP)
	f.bob.Stderr.Next(t, "over UDP")

	t.Run("EveryWayOfStartingKeepsTheAddress", f.everyWayOfStartingKeepsTheAddress)
	t.Run("EachProcessHasItsPortsAndTheChildTakesOver", f.eachProcessHasItsPortsAndTheChildTakesOver)
	t.Run("UnrelatedLaunchesDiffer", f.unrelatedLaunchesDiffer)
	t.Run("ProxyHooksChildrenWithWhatItHas", f.proxyHooksChildrenWithWhatItHas)
	t.Run("IdleProxyLeavesNoSettingsBehind", f.idleProxyLeavesNoSettingsBehind)
	t.Run("PlayOnLinuxUsesWine", f.playOnLinuxUsesWine)
}

func (f family) probe(program *testbed.Program) *probe {
	return &probe{program, machine{host: f.host.Host, wine: f.host}}
}

// play has lanyard.exe start a program of bin/probe.
func (f family) play(t *testing.T, address, command string) *probe {
	t.Helper()
	args := []string{"play", "--server", f.server, "--network", f.network, "--address", address, "--address-timeout", "120000", "--"}
	words := strings.Fields(command)
	words[0] = testbed.WindowsPath(testbed.Bin("probe/" + words[0]))
	return f.probe(f.host.Start(t, testbed.Bin("windows/lanyard.exe"), append(args, words...)...))
}

// playsToTheEnd checks that a game whose stub has gone is at Alice's address, and that its launcher is still there.
func (f family) playsToTheEnd(t *testing.T, game *probe) {
	t.Helper()
	game.expect(t, aliceIP+" "+aliceIP+" "+aliceIP, "own_name")
	f.awaitReachable(t, game)
	game.tell(t, "exit", "-", "3")
	if status := game.Status(t); status != stubStatus {
		t.Errorf("the status is %d, want the stub's %d", status, stubStatus)
	}
}

// awaitReachable outlasts a change of the link's owner, and then trades datagrams.
func (f family) awaitReachable(t *testing.T, game *probe) {
	t.Helper()
	_, port := f.bob.listening(t, anyIP)
	testbed.Eventually(t, "the game reaches Bob", func() bool {
		return game.ask(t, "connect", game.ask(t, "tcp"), "-", bobIP+port) == "ok"
	})
	b, _ := f.bob.bound(t, "udp", anyIP)
	exchange(t, game, game.ask(t, "udp"), f.bob, b)
}

// From the second stub on, the environment holds no settings, so only the tree can give the address.
func (f family) everyWayOfStartingKeepsTheAddress(t *testing.T) {
	game := f.play(t, aliceIP, "stub32.exe ansi stub64.exe unicode stub32.exe erased stub32.exe as_user stub64.exe suspended "+
		"stub64.exe win_exec stub64.exe shell stub64.exe spawn stub64.exe windowed probe32.exe")
	game.hear(t, "ansi "+aliceIP+" -")
	game.hear(t, "unicode "+aliceIP+" ansi")
	for _, way := range []string{"erased", "as_user", "suspended", "win_exec", "shell", "spawn", "windowed"} {
		game.hear(t, way+" "+aliceIP+" unicode")
	}
	f.awaitReachable(t, game)

	// Only a launcher that has outlived the stubs can pass this on.
	f.bob.play(t, "probe", "--server", f.server, "--network", f.network, "--name", "latecomer")
	game.Stderr.Next(t, "joined: latecomer")
	f.playsToTheEnd(t, game)
}

func (f family) eachProcessHasItsPortsAndTheChildTakesOver(t *testing.T) {
	child, bob := f.play(t, aliceIP, "stub64.exe stay probe32.exe"), f.bob
	child.hear(t, "stay "+aliceIP+" -")
	f.awaitReachable(t, child)
	b, bobPort := bob.bound(t, "udp", anyIP)
	bob.do(t, "sendto", b, "parent", aliceIP+stubPort)
	bob.expect(t, "parent from "+aliceIP+stubPort, "recvfrom", b)
	caller := bob.ask(t, "tcp")
	bob.do(t, "connect", caller, "-", aliceIP+stubPort)
	talk(t, bob, caller, bob, caller)

	out, in := dial(t, child, bob)
	talk(t, child, out, bob, in)
	listener, port := child.listening(t, anyIP)
	bobCalls := func() {
		t.Helper()
		out := bob.ask(t, "tcp")
		bob.do(t, "connect", out, "-", aliceIP+port)
		in, from := child.accept(t, listener)
		bob.expect(t, from, "getsockname", out)
		talk(t, bob, out, child, in)
		talk(t, child, in, bob, out)
	}
	connected := child.ask(t, "udp")
	child.do(t, "connect", connected, "-", bobIP+bobPort)
	self := aliceIP + child.port(t, connected)
	childSends := func() {
		t.Helper()
		child.do(t, "send", connected, "ping")
		bob.expect(t, "ping from "+self, "recvfrom", b)
		bob.do(t, "sendto", b, "pong", self)
		child.expect(t, "pong", "recv", connected)
	}
	bobCalls()
	childSends()

	child.Stderr.Next(t, "joined as "+aliceIP)
	bob.do(t, "sendto", b, "die", aliceIP+stubPort)
	child.Stderr.Next(t, "joined as "+aliceIP)
	f.awaitReachable(t, child)
	bobCalls()
	childSends()
	bob.expect(t, refused, "connect", bob.ask(t, "tcp"), "-", aliceIP+stubPort)
	f.playsToTheEnd(t, child)
}

// talk sends a word down a stream.
func talk(t *testing.T, from *probe, out string, to *probe, in string) {
	t.Helper()
	from.do(t, "send", out, "word")
	to.expect(t, "word", "recv", in)
}

// The second game is started by a launcher that is itself in a tree.
func (f family) unrelatedLaunchesDiffer(t *testing.T) {
	first := f.play(t, aliceIP, "stub32.exe debugged probe32.exe")
	first.hear(t, "debugged "+aliceIP+" -")
	first.expect(t, aliceIP+" "+aliceIP+" "+aliceIP, "own_name")

	second := f.play(t, "10.13.37.20", `stub64.exe inherit ..\windows\lanyard.exe play --server `+f.server+
		" --network "+f.network+` --address 10.13.37.21 --address-timeout 120000 -- .\probe64.exe`)
	second.hear(t, "inherit 10.13.37.20 -")
	second.expect(t, "10.13.37.21 10.13.37.21 10.13.37.21", "own_name")
	f.playsToTheEnd(t, first)
}

func (f family) config() string {
	return "Logging: {Relay: true}\nNetworkRelay: {Enabled: true, Server: '" + f.server + "', Network: " + f.network +
		", Address: " + aliceIP + ", AddressTimeout: 120000}"
}

func (f family) proxyHooksChildrenWithWhatItHas(t *testing.T) {
	dir := newFolder(t, "probe/stub32.exe", "windows/proxy32/version.dll")
	dir.write(t, ".lanyard/Config.yml", f.config())
	for name, files := range map[string][]string{
		"bare":    {"probe/stub32.exe"},
		"proxied": {"probe/stub64.exe", "windows/proxy64/version.dll"},
		"beyond":  {"probe/probe32.exe", "probe/early32.dll"},
	} {
		noError(t, os.Rename(string(newFolder(t, files...)), dir.path(name)))
	}
	game := f.probe(f.host.Start(t, dir.path("stub32.exe"),
		"ansi", `bare\stub32.exe`, "unicode", `..\proxied\stub64.exe`, "inherit", `..\beyond\probe32.exe`))
	game.hear(t, "ansi "+aliceIP+" -")
	game.hear(t, "unicode "+aliceIP+" ansi")
	game.hear(t, "inherit "+aliceIP+" unicode")
	game.expect(t, f.host.IP+"/24", "GetAdaptersInfo")
	game.tell(t, "exit")
	game.Status(t)
	logs := ""
	for _, name := range []string{"Lanyard.log", "Lanyard2.log", "Lanyard3.log"} {
		log, _ := os.ReadFile(dir.path(".lanyard/" + name)) // How many there are depends on how the stubs overlapped.
		logs += string(log)
	}
	if want := "cannot hook probe32.exe, which the game has started: lanyard32.dll is not beside the hook"; !strings.Contains(logs, want) {
		t.Errorf("the logs lack %q:\n%s", want, logs)
	}
}

func (f family) idleProxyLeavesNoSettingsBehind(t *testing.T) {
	dir, plugins := newFolder(t, "probe/proxied32.exe", "windows/proxy32/version.dll"), newFolder(t, "windows/proxy32/lanyard.asi")
	plugins.write(t, ".lanyard/Config.yml", f.config())
	noError(t, os.Rename(string(plugins), dir.path("plugins")))
	expectProxiedGame(t, f.host.StartNative(t, "env", "LANYARD_TREE=named", "wine", dir.path("proxied32.exe"), `plugins\lanyard.asi`), aliceIP)
}

func (f family) playOnLinuxUsesWine(t *testing.T) {
	games := newFolder(t, "probe/stub32.exe", "probe/probe64.exe", "probe/early64.dll")
	noError(t, os.Chmod(games.path("stub32.exe"), 0o600))
	dir := newFolder(t, "lanyard")
	dir.write(t, ".lanyard/Config.yml", f.config())
	play := func(wine string) *probe {
		return f.probe(f.host.StartNative(t, "env", "--chdir", string(games), "WINE="+wine,
			dir.path("lanyard"), "play", "stub32.exe", "windowed", "probe64.exe"))
	}
	for wine, want := range map[string]string{"no-such-wine": "install Wine, or set WINE", "": "windows/lanyard32.dll is missing"} {
		failed := play(wine)
		failed.Stderr.Next(t, want)
		same(t, failed.Status(t), 1)
	}

	hook := newFolder(t, "windows/lanyard32.dll", "windows/lanyard64.dll", "windows/lanyard-inject32.exe", "windows/lanyard-inject64.exe")
	noError(t, os.Rename(string(hook), dir.path("windows")))
	same(t, f.host.StartNative(t, "sh", "-c", "wineserver --kill; wineserver --wait").Status(t), 0)
	game := play("")
	game.hear(t, "windowed "+aliceIP+" -")
	game.Stderr.Next(t, "joined as "+aliceIP)
	if environment := wineserverEnvironment(t, f.host); strings.Contains(environment, "LANYARD_LAUNCHER") {
		t.Error("wineserver, which outlives the game, has its environment")
	}
	f.playsToTheEnd(t, game)
}

func wineserverEnvironment(t *testing.T, host *testbed.WindowsHost) string {
	t.Helper()
	processes, _ := filepath.Glob("/proc/[0-9]*")
	for _, process := range processes {
		if name, _ := os.ReadFile(process + "/comm"); strings.HasPrefix(string(name), "wineserver") {
			if environment, _ := os.ReadFile(process + "/environ"); strings.Contains(string(environment), "WINEPREFIX="+host.Dir) {
				return string(environment)
			}
		}
	}
	t.Fatal("the host has no wineserver")
	return ""
}
