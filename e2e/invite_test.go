package e2e

import (
	"fmt"
	"io/fs"
	"os"
	"testing"

	"github.com/lanyard-relay/lanyard/e2e/internal/testbed"
)

// startInviting starts a server that hosts can reach by the name in its invites, and that takes nobody without one.
func startInviting(t *testing.T) *lan {
	port := testbed.FreePort()
	return &lan{t: t, name: "friday", cluster: testbed.StartServer(t,
		"--bind", "0.0.0.0", "--port", fmt.Sprint(port), "--public-address", serverName(port), "--require-tickets", "--require-encryption",
		"--max-ticket-members", "10")}
}

func (l *lan) inviteAlice(flags ...string) string {
	l.t.Helper()
	return l.tool(append([]string{"ticket", "issue", "--network", l.name, "--player", "Alice", "--format", "invite"}, flags...)...)
}

func (f folder) contents(t *testing.T) map[string]string {
	all := map[string]string{}
	noError(t, fs.WalkDir(os.DirFS(string(f)), ".", func(name string, _ fs.DirEntry, err error) error {
		content, _ := os.ReadFile(f.path(name)) // a folder counts as empty
		all[name] = string(content)
		return err
	}))
	return all
}

func TestAnInviteIsAllThatAPlayerNeeds(t *testing.T) {
	l, host := startInviting(t), testbed.NewHost(t, "alice")
	invite, probe := l.inviteAlice(), linuxMachine(host, 64).program("probe")
	for name, c := range map[string]struct {
		args []string
		want string
	}{
		"alone":                 {[]string{"play", invite, "--", probe}, "assigned"},
		"without the dashes":    {[]string{"play", "'" + invite + "' ", probe}, ", encrypted"},
		"with a flag after it":  {[]string{"play", invite, "--address", "10.13.37.44", "--", probe}, "10.13.37.44/24"},
		"and a flag beats it":   {[]string{"play", "--ticket", "wrong", invite, "--", probe}, "the ticket is wrong"},
		"for DOSBox":            {[]string{"dosbox", invite, "--listen", "127.0.0.1:0"}, "ipxnet connect"},
		"for a public port":     {[]string{"expose", "--udp", "5", invite}, "public ports"},
		"cut short":             {[]string{"play", invite[:200], "--", probe}, "cut short"},
		"without its beginning": {[]string{"dosbox", invite[5:]}, "lost its start"},
	} {
		t.Run(name, func(t *testing.T) {
			args := append([]string{"LANYARD_SERVER=elsewhere", "LANYARD_TICKET=old", testbed.Bin("lanyard")}, c.args...)
			host.Start(t, "env", args...).Stderr.Next(t, c.want)
		})
	}
}

func TestAnInstalledGameJoinsByItselfAndIsLeftAsItWas(t *testing.T) {
	l, host := startInviting(t), testbed.NewWindowsHost(t, "alice")
	host.PreferNative(t, "version")
	for _, bits := range []int{32, 64} {
		name := fmt.Sprintf("proxied%d.exe", bits)
		for _, c := range []struct{ name, config string }{
			{"a bare game", ""},
			{"one with a config", asUTF16("# mine\r\nNetworkRelay:\r\n  Port: 9\r\n  AddressTimeout: 120000\r\n")},
		} {
			t.Run(fmt.Sprint(bits, "/", c.name), func(t *testing.T) {
				dir := newFolder(t, "probe/"+name)
				if c.config != "" {
					dir.write(t, ".lanyard/Config.yml", c.config)
				}
				before := dir.contents(t)
				for _, address := range []string{"10.13.37.70", fmt.Sprint("10.13.37.", bits+len(c.name))} {
					install := host.Start(t, testbed.Bin("windows/lanyard.exe"),
						"install", l.inviteAlice("--fixed-address", address), testbed.WindowsPath(dir.path(name)))
					install.Stdout.Next(t, "version.dll")
					same(t, install.Status(t), 0)
				}
				expectProxiedGame(t, host.Start(t, dir.path(name), "lanyard.asi"), fmt.Sprint("10.13.37.", bits+len(c.name)))
				same(t, host.Start(t, testbed.Bin("windows/lanyard.exe"), "uninstall", testbed.WindowsPath(dir.path(name))).Status(t), 0)
				same(t, dir.contents(t), before)
			})
		}
	}
}

func TestInstallOverwritesNothingOfTheGames(t *testing.T) {
	t.Parallel()
	invite, dir := startInviting(t).inviteAlice(), newFolder(t, "probe/proxied32.exe", "probe/probe32.exe", "probe/early32.dll", "probe/probe64")
	game := dir.path("proxied32.exe")
	dir.write(t, "VERSION.DLL", "a mod loader")
	dir.write(t, ".interposer/Config.yml", "Player: {Username: Zoë}")
	before := dir.contents(t)
	expectText(t, output(t, "install", invite, game), `winmm\.dll(?s:.*)WINEDLLOVERRIDES=winmm=n,b`)
	dir.expect(t, ".lanyard/Config.yml", "Zoë")
	output(t, "uninstall", string(dir))
	same(t, dir.contents(t), before)

	dir.write(t, "WinMM.dll", "a music player")
	dir.write(t, "dinput8.dll", "a fix for gamepads")
	before = dir.contents(t)
	expectFailure(t, "has its own version.dll and winmm.dll and dinput8.dll", "install", invite, game)
	expectFailure(t, "loads none of", "install", invite, dir.path("probe32.exe"))
	expectFailure(t, "not a Windows program", "install", invite, dir.path("probe64"))
	expectFailure(t, "no such file", "install", invite, dir.path("absent.exe"))
	expectFailure(t, "no invite", "install", game, invite)
	expectFailure(t, "has put nothing", "uninstall", game)
	same(t, dir.contents(t), before)

	noError(t, os.Remove(dir.path("dinput8.dll")))
	dir.write(t, ".lanyard/Config.yml", "NetworkRelay: [")
	before = dir.contents(t)
	expectFailure(t, "mend or remove "+dir.path(".lanyard/Config.yml"), "install", invite, game)
	same(t, dir.contents(t), before)

	dir.write(t, ".lanyard/Config.yml", "")
	for _, c := range []struct {
		args []string
		mode fs.FileMode
	}{{[]string{"install", invite, game}, 0o600}, {[]string{"uninstall", game}, 0o700}} {
		output(t, c.args...)
		info, err := os.Stat(dir.path(".lanyard/Config.yml"))
		noError(t, err)
		same(t, info.Mode(), c.mode)
	}
}
