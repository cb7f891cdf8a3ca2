package e2e

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/lanyard-relay/lanyard/e2e/internal/testbed"
)

// A recording is a header, four bytes for each player in each tic, and an end marker.
const (
	demoHeader   = 13
	demoRecorder = 8 // the byte that says who recorded it
	demoPlayers  = 9 // four bytes, each 1 if that player is in the game
	demoMove     = 4
	// Each copy stops when its 2 KiB are nearly full, and may see the other leave a few tics before its own end.
	demoBytes = 1600
)

func playDoom(t *testing.T, cluster *testbed.Cluster, port int, host *testbed.Host, program, wad string) []string {
	return append([]string{"play", "--server", serverName(port), "--ticket", cluster.Ticket(t, "doom", host.Name), "--", program}, doomFlags(wad)...)
}

func doomFlags(wad string) []string {
	return []string{
		"-iwad", wad, "-config", "doom.cfg", "-extraconfig", "chocolate.cfg", "-savedir", ".",
		"-nosound", "-nogui", "-record", "match", "-maxdemo", "2",
	}
}

func startWindowsDoom(t *testing.T, cluster *testbed.Cluster, port int, host *testbed.WindowsHost, args ...string) *testbed.Program {
	doom := testbed.WindowsPath(testbed.Cached(t, "doom", "scripts/build-doom"))
	play := playDoom(t, cluster, port, host.Host, doom+`\chocolate-doom.exe`, doom+`\freedoom1.wad`)
	return host.Start(t, testbed.Bin("windows/lanyard.exe"), append(play, args...)...)
}

// TestDoomMatchAcrossTwoRelays is also `make demo`, so it tells what it is doing.
func TestDoomMatchAcrossTwoRelays(t *testing.T) {
	say := func(format string, args ...any) { fmt.Fprintf(t.Output(), "== "+format+"\n", args...) }
	cluster := testbed.StartServer(t, "--relays", "2", "--bind", "0.0.0.0", "--require-tickets")
	say("Two relays are up, on ports %d and %d, and let in only players with tickets.",
		cluster.Relays[0].Port, cluster.Relays[1].Port)

	alice, bob := testbed.NewWindowsHost(t, "alice"), testbed.NewWindowsHost(t, "bob")
	say("Alice is at %s and Bob at %s. Each can reach the relays, and not the other.", alice.IP, bob.IP)

	say("Alice hosts a deathmatch in an unmodified Chocolate Doom for 32-bit Windows, through the first relay.")
	hosting := startWindowsDoom(t, cluster, cluster.Relays[0].Port, alice, "-server", "-privateserver", "-nodes", "2", "-deathmatch", "-warp", "1", "1")
	hosting.Stderr.Next(t, "datagrams travel over UDP")

	say("Bob starts his through the second, with -autojoin: it is given no address, and searches by broadcast.")
	joining := startWindowsDoom(t, cluster, cluster.Relays[1].Port, bob, "-autojoin")
	joining.Stderr.Next(t, "joined: alice")
	say("The match runs until each copy has filled its recording, in about ten seconds.")
	hosting.Status(t)
	joining.Status(t)

	tics := expectOneMatch(t, alice.Host, bob.Host)
	say("The two recordings agree in the %d tics compared. Doom plays a tic only when it has heard from both.", tics)
}

// expectOneMatch compares the players' recordings, and returns how many tics that was.
func expectOneMatch(t *testing.T, players ...*testbed.Host) int {
	t.Helper()
	var first []byte
	present := append(bytes.Repeat([]byte{1}, len(players)), make([]byte, 4-len(players))...)
	for player, host := range players {
		demo, err := os.ReadFile(filepath.Join(host.Dir, "match.lmp"))
		if err != nil || len(demo) < demoHeader+demoBytes {
			t.Fatalf("%s recorded %d bytes: %v", host.Name, len(demo), err)
		}
		// The host is the first player, and the others are in the order in which they joined.
		if (demo[demoRecorder] == 0) != (player == 0) || !bytes.Equal(demo[demoPlayers:demoHeader], present) {
			t.Fatalf("%s was not one of %d players: the header is %v", host.Name, len(players), demo[:demoHeader])
		}
		demo[demoRecorder], demo = 0, demo[:demoHeader+demoBytes]
		if first == nil {
			first = demo
		} else if !bytes.Equal(first, demo) {
			t.Fatalf("%s's recording differs:\n%x\n%x", host.Name, first, demo)
		}
	}
	return demoBytes / demoMove / len(players)
}

func TestLinuxAndWindowsPlayDoomWhileEveryRelayIsKilled(t *testing.T) {
	doom := testbed.Cached(t, "doom", "scripts/build-doom")
	b := startBalanced(t, 2)
	alice, bob, carol := testbed.NewHost(t, "alice"), testbed.NewWindowsHost(t, "bob"), testbed.NewHost(t, "carol")
	b.balancer.Face(t, alice, bob.Host, carol)
	onLinux := func(host *testbed.Host, variable string, args ...string) *testbed.Program {
		return host.Start(t, "env", slices.Concat(
			[]string{"SDL_VIDEODRIVER=dummy", "SDL_AUDIODRIVER=dummy", "HOME=" + host.Dir, variable, testbed.Bin("lanyard")},
			playDoom(t, b.cluster, b.balancer.Port, host, "/usr/games/chocolate-doom", doom+"/freedoom1.wad"), args)...)
	}
	hosting := onLinux(alice, "LANYARD_FINGERPRINT="+b.cluster.Fingerprint(t),
		"-server", "-privateserver", "-nodes", "3", "-deathmatch", "-warp", "1", "1")
	hosting.Stderr.Next(t, ", encrypted")
	hosting.Stderr.Next(t, "datagrams travel over UDP")
	games := []*testbed.Program{
		hosting, onLinux(carol, "LANYARD_ENCRYPT=false", "-autojoin"), startWindowsDoom(t, b.cluster, b.balancer.Port, bob, "-autojoin"),
	}
	hosting.Stderr.Next(t, "joined: bob")

	// The lobby takes a few packets a second, and the whole match well over a thousand.
	b.balancer.Record()
	playOn := func() {
		_, before := b.balancer.Recording()
		testbed.Eventually(t, "the match to go on", func() bool {
			_, packets := b.balancer.Recording()
			return len(packets) > len(before)+200
		})
	}
	for i := range 2 {
		playOn()
		b.relay(i).Kill()
	}
	b.addRelay("--port", fmt.Sprint(b.relay(1).Port))
	playOn()
	for _, game := range games {
		game.Stderr.Next(t, "resumed as")
		game.Status(t)
	}
	expectOneMatch(t, alice, bob.Host, carol)
}
