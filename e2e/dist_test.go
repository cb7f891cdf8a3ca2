//go:build dist

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/lanyard-relay/lanyard/e2e/internal/testbed"
)

// version is the one that `make test-dist` packs.
const version = "1.2.3-test"

// shell runs a script in a folder, with the release's archives in $DIST, and returns what it printed.
func shell(t *testing.T, dir folder, script string) string {
	t.Helper()
	cmd := exec.Command("bash", "-euo", "pipefail", "-c", script)
	cmd.Dir, cmd.Env = string(dir), append(os.Environ(), "DIST="+filepath.Join(testbed.Root(), "build/dist"), "V="+version)
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

func unpack(t *testing.T) folder {
	dir := folder(t.TempDir())
	shell(t, dir, `
		tar -xf $DIST/lanyard-server-$V-linux-amd64.tar.gz && mv lanyard-server-$V-linux-amd64 server
		tar -xf $DIST/lanyard-player-$V-linux.tar.gz && mv lanyard-player-$V-linux linux
		unzip -q $DIST/lanyard-player-$V-windows.zip && mv lanyard-player-$V-windows windows`)
	return dir
}

func TestAReleasePlaysDoomFromItsArchivesAlone(t *testing.T) {
	dir, doom, port := unpack(t), testbed.Cached(t, "doom", "scripts/build-doom"), testbed.FreePorts(2)
	server := testbed.Start(t, dir.path("server/lanyard-server"),
		"--relays", "2", "--port", fmt.Sprint(port), "--public-address", serverName(port), "--require-tickets", "--data-dir", dir.path("data"))
	server.Await(t, &server.Stdout, "LISTENING.*\nLISTENING")
	invite := func(player string) string {
		return shell(t, dir, "server/lanyard ticket issue --data-dir data --network doom --format invite --player "+player)
	}
	alice, bob, carol := testbed.NewWindowsHost(t, "alice"), testbed.NewHost(t, "bob"), testbed.NewWindowsHost(t, "carol")
	windowsFlags := doomFlags(testbed.WindowsPath(doom + "/freedoom1.wad"))

	hosting := alice.Start(t, dir.path("windows/lanyard.exe"), slices.Concat([]string{"play", invite("alice"), "--", testbed.WindowsPath(doom + "/chocolate-doom.exe")},
		windowsFlags, []string{"-server", "-privateserver", "-nodes", "3", "-deathmatch", "-warp", "1", "1"})...)
	hosting.Stderr.Next(t, "datagrams travel over UDP")
	onLinux := bob.Start(t, "env", slices.Concat([]string{
		"SDL_VIDEODRIVER=dummy", "SDL_AUDIODRIVER=dummy", "HOME=" + bob.Dir, dir.path("linux/lanyard"),
		"play", invite("bob"), "--server", serverName(port + 1), "--", "/usr/games/chocolate-doom", "-autojoin",
	}, doomFlags(doom+"/freedoom1.wad"))...)

	shell(t, dir, "cp -rL '"+doom+"' doom")
	proxy := regexp.MustCompile(`OVERRIDES=(\w+)`).FindStringSubmatch(shell(t, dir, "linux/lanyard install "+invite("carol")+" doom/chocolate-doom.exe"))
	carol.PreferNative(t, proxy[1])
	installed := carol.Start(t, dir.path("doom/chocolate-doom.exe"), append(windowsFlags, "-autojoin")...)

	for _, game := range []*testbed.Program{hosting, onLinux, installed} {
		game.Status(t)
	}
	expectOneMatch(t, alice.Host, bob, carol.Host)
}

func TestAReleaseIsWholeAndSaysItsVersion(t *testing.T) {
	dir := unpack(t)
	same(t, shell(t, dir, `cd $DIST && sha256sum --check SHA256SUMS | cut -d : -f 1`), shell(t, dir, `cd $DIST && printf '%s\n' lanyard*`))
	for _, program := range []string{"server/lanyard", "server/lanyard-server", "server/lanyard-control", "server/lanyard-relay", "linux/lanyard"} {
		same(t, shell(t, dir, program+" --version"), filepath.Base(program)+" version "+version)
	}
	dir.expect(t, "server/THIRD-PARTY.txt", `go.etcd.io/etcd/server/v3 v\S+ =+\s+Apache License`)
	dir.expect(t, "windows/THIRD-PARTY.txt", `spf13/cobra`)
	shell(t, dir, `ls {server,linux,windows}/{LICENSE,README.md,docs/flags.md} {windows,linux/windows}/{libyaml,mbedtls,mingw-w64}-license.txt`)
	expectText(t, shell(t, dir, `unzip -l $DIST/lanyard-client-$V.zip`), `lanyard_client\.h`)

	expectText(t, shell(t, dir, `tar -xzf $DIST/lanyard-relay-image-$V-amd64.tar.gz && tar -xf layer.tar && ./lanyard-relay --version && ls licenses`),
		"%s(?s:.*)THIRD-PARTY", version)
	image := strings.Trim(shell(t, dir, `grep -o '"[^"]*:'$V'"' manifest.json`), `"`)
	expectText(t, shell(t, dir, filepath.Join(testbed.Root(), "scripts/tool")+` helm template $DIST/lanyard-$V.tgz`), `image: "?%s`, image)

	same(t, shell(t, dir, `sed "s|/usr/local/bin|$PWD/server|" server/lanyard-server.service >lanyard-server.service
		systemd-analyze verify ./lanyard-server.service`), "")
	variables := strings.Fields(shell(t, dir, `sed -n "s|%S|$PWD|; s/^Environment=//p" lanyard-server.service`))
	service := testbed.Start(t, dir.path("server/lanyard-server"), variables...)
	service.Await(t, &service.Stdout, "LISTENING 41300 41300")
	expectFailure(t, "requires a ticket", "dosbox", "--server", "127.0.0.1")
}

func TestAFreshCloneBuildsAndRuns(t *testing.T) {
	dir := folder(t.TempDir())
	shell(t, dir, "git clone --quiet 'file://"+testbed.Root()+"' lanyard && make -C lanyard build")
	port := fmt.Sprint(testbed.FreePort())
	server := testbed.Start(t, "/usr/bin/make", "--silent", "-C", dir.path("lanyard"), "run", "ARGS=--secret sesame --port "+port)
	server.Await(t, &server.Stdout, "LISTENING")
	expectText(t, shell(t, dir, "lanyard/bin/lanyard doctor --ticket sesame --server 127.0.0.1:"+port), `^ok +Ticket`)
}
