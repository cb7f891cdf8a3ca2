//go:build inside

package inside

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/lanyard-relay/lanyard/api/launcher"
)

const hookFolder, programSuffix = "windows", ".exe"

func copyFile(t *testing.T, from, to string) {
	t.Helper()
	data, err := os.ReadFile(from)
	if err != nil {
		t.Fatal(err)
	}
	writeFile(t, to, data)
}

// install puts the game in a folder with a proxy and a config.
func install(t *testing.T, config string) (program string) {
	dir, err := filepath.Abs("game") // Under Wine, Go cannot remove a TempDir.
	if err != nil {
		t.Fatal(err)
	}
	program = filepath.Join(dir, "game.exe")
	copyFile(t, steered(), program)
	copyFile(t, steered(), filepath.Join(dir, "version.dll"))
	if launcher.HasProxy(program) {
		t.Error("another maker's version.dll was taken for the hook")
	}
	copyFile(t, filepath.Join(*bin, "windows", "proxy"+*bits, "version.dll"), filepath.Join(dir, "version.dll"))
	if !launcher.HasProxy(program) {
		t.Error("the proxy was not noticed")
	}
	writeFile(t, filepath.Join(dir, ".lanyard", "Config.yml"), []byte(config))
	return program
}

func TestAGameWithAProxyHasOneHookHoweverItIsStarted(t *testing.T) {
	program := install(t, "NetworkRelay: {Network: proxied"+*bits+", Address: 10.13.37.9, Ticket: stale}\nFonts: {Title: Zoë's}")
	for _, start := range []func(*game) (*launcher.Game, error){
		func(g *game) (*launcher.Game, error) {
			return launcher.Launcher{HookDir: "nowhere"}.StartWithProxy(g.cmd, launcher.Options{Server: *server, Ticket: secret})
		},
		func(g *game) (*launcher.Game, error) {
			return newLauncher(t).Start(g.cmd, launcher.Options{Server: *server, Ticket: secret})
		},
	} {
		g := newGame(t, program)
		g.steer(start(g)).hear("ready")
		g.tell("copies").hear("1")
		if connected := g.awaitState(launcher.Connected); connected.Address.String() != "10.13.37.9" {
			t.Errorf("the config's address was not asked for: %+v", connected)
		}
		for path, want := range map[string]string{"fonts.title": "Zoë's", "Fonts.Body": ""} {
			if value, found, err := g.Config(g.ctx, path); err != nil || value != want || found != (want != "") {
				t.Errorf("%s is %q, %v, %v", path, value, found, err)
			}
		}
		g.must(g.tell("exit 0").Wait())
	}
}

func TestARunningGameIsReachedOnTheSocketsThatItHadAlready(t *testing.T) {
	alice := newGame(t, steered())
	alice.must(alice.cmd.Start())
	alice.hear("ready")
	alice.steer(newLauncher(t).Attach(alice.cmd.Process.Pid))
	alice.must(alice.Connect(alice.ctx, options(t, "Alice", aliceIP)))
	alice.awaitState(launcher.Connected)
	startBob(t).tell("call", aliceIP).hear("answered")

	alice.Close()
	alice.steer(newLauncher(t).Attach(alice.cmd.Process.Pid))
	if peer := await[launcher.PeerJoined](alice); peer.Address != bobIP {
		t.Errorf("a second launcher is told of %+v", peer)
	}
	alice.tell("copies").hear("1")
	alice.must(alice.tell("exit 0").Wait())
}
