package e2e

import (
	"encoding/json"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/lanyard-relay/lanyard/e2e/internal/testbed"
)

func TestAMistakeGetsOneLineThatNamesIt(t *testing.T) {
	t.Parallel()
	busyTCP, busyUDP, nobody := strconv.Itoa(testbed.FreePort()), strconv.Itoa(testbed.FreePort()), "127.0.0.1:"+strconv.Itoa(testbed.FreePort())
	tcp, err := net.Listen("tcp", "127.0.0.1:"+busyTCP)
	noError(t, err)
	defer tcp.Close()
	udp, err := net.ListenPacket("udp", "127.0.0.1:"+busyUDP)
	noError(t, err)
	defer udp.Close()
	busyDir, file := t.TempDir(), filepath.Join(t.TempDir(), "file")
	noError(t, os.WriteFile(file, nil, 0o600))
	api, nats := testbed.StartServer(t, "--data-dir", busyDir).Controls[0].Addr, testbed.StartNATS(t).Addr

	const (
		server  = "lanyard-server --bind 127.0.0.1 --port 0 --listen 127.0.0.1:0 "
		control = "lanyard-control --insecure --startup-timeout 500ms --listen 127.0.0.1:0 "
		relay   = "lanyard-relay --insecure --startup-timeout 500ms --bind 127.0.0.1 --port 0 "
		issue   = "lanyard ticket issue --network n --player p "
	)
	for _, c := range []struct{ command, want string }{
		{server + "--prot 1", "unknown flag: --prot"},
		{server + "stray", `"stray"`},
		{server + "--port 70000", `"--port" flag: want a whole number from 0 to 65535`},
		{server + "--subnet 10.0.0.0/31", `"--subnet" flag: want an IPv4 range from /8 to /30`},
		{server + "--public-address https://relay.example.com", "--public-address: the server"},
		{server + "--bind nowhere", `"--bind" flag: want an IP address`},
		{server + "--takeover-wait 5s", "--takeover-wait must be under 5s"},
		{server + "--status soon", `"--status" flag: want a time`},
		{"lanyard-server LANYARD_MAX_MEMBERS=many", "LANYARD_MAX_MEMBERS"},
		{server + "--port " + busyTCP, "TCP 127.0.0.1:" + busyTCP + " (--bind, --port): bind: address already in use"},
		{server + "--udp-port " + busyUDP, "UDP 127.0.0.1:" + busyUDP + " (--bind, --udp-port): bind: address already in use"},
		{server + "--listen 127.0.0.1:" + busyTCP, busyTCP + " (--listen): bind: address already in use"},
		{server + "--data-dir " + busyDir, "another lanyard-server is using " + busyDir},
		{server + "--data-dir " + file, "--data-dir: mkdir " + file + ": not a directory"},
		{"lanyard-control", "--insecure"},
		{control + "--etcd http://" + nobody, "etcd at http://" + nobody + " (--etcd)"},
		{"lanyard-relay", "--insecure"},
		{relay + "--nats nats://user:hunter2@" + nobody, "NATS at nats://" + nobody + " (--nats)"},
		{relay + "--nats " + nats + " --control " + nobody, "control plane at " + nobody + " (--control)"},
		{relay + "--nats nats://user:hunter2/x@" + nobody, "--nats has a malformed URL"},
		{server + "--auth-webhook host/?key=hunter2", "--auth-webhook wants a URL"},
		{server + "--auth-webhook http://accounts.test/?key=hunter2", "--auth-webhook needs https://"},
		{relay + "--control noport", `--control: "noport": want HOST:PORT`},
		{issue, "--admin-key is needed"},
		{issue + "--admin-key hunter2 --control " + nobody, "control plane at " + nobody},
		{issue + "--admin-key hunter2 --control " + api, "the key is not one of this server's"},
	} {
		words := strings.Fields(c.command)
		p := testbed.Start(t, words[0], words[1:]...)
		status, text := p.Wait(t), p.Stderr.String()
		if status != 1 || strings.Count(text, "\n") != 1 || !strings.Contains(text, c.want) || strings.Contains(text, "hunter2") || p.Stdout.String() != "" {
			t.Errorf("%s: status %d, want one line with %q, got:\n%s%s", c.command, status, c.want, p.Stdout.String(), text)
		}
	}
}

// output runs `lanyard` to its end, and returns what it printed.
func output(t *testing.T, args ...string) string {
	t.Helper()
	p := testbed.Start(t, "lanyard", args...)
	if status := p.Wait(t); status != 0 {
		t.Fatalf("lanyard %v: status %d: %s", args, status, p.Stderr.String())
	}
	return p.Stdout.String()
}

func TestTheToolFindsTheServersOwnKey(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	l := &lan{t: t, cluster: testbed.StartServer(t, "--require-tickets", "--admin-key", "", "--data-dir", dir)}
	issue := []string{"LANYARD_DATA_DIR=" + dir, "ticket", "issue", "--control", l.api().Addr, "--network", "n", "--player", "p"}
	l.joinWith(strings.TrimSuffix(output(t, issue...), "\n"), 0)
	var answer struct{ Ticket, Server string }
	noError(t, json.Unmarshal([]byte(output(t, append(issue, "--json")...)), &answer))
	testbed.Join(t, answer.Server, bearing(answer.Ticket, 0))
	key, err := os.Stat(filepath.Join(dir, "admin.key"))
	noError(t, err)
	same(t, key.Mode().Perm(), 0o600)
}

func TestAnOpenServerSaysSoListsMembersAndStopsCleanly(t *testing.T) {
	t.Parallel()
	l := &lan{t: t, cluster: testbed.StartServer(t, "--status", "1"), name: "fri\tday"}
	server, p := l.api(), l.join("Zoë\x1b[2J\nx")
	server.Await(t, &server.Stderr, "everyone may join")
	server.Await(t, &server.Stdout, `fri\\tday +10\.13\.37\.1 +Zoë\\x1b\[2J\\nx +\d+`)
	same(t, server.Stop(t), 0)
	p.ExpectClosed()
	if strings.Contains(server.Stdout.String()+server.Stderr.String(), "\x1b") {
		t.Fatal("a player's name reached the terminal as it was")
	}
}
