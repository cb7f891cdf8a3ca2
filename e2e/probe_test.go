package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/lanyard-relay/lanyard/e2e/internal/testbed"
)

// A probe is testdata/probe, a remote-controlled Winsock program, started by lanyard.exe.
type probe struct {
	*testbed.WindowsProgram
	host *testbed.WindowsHost
	bits int
}

func serverName(port int) string { return fmt.Sprintf("%s:%d", testbed.RelayName, port) }

func startProbe(t *testing.T, host *testbed.WindowsHost, bits int, flags ...string) *probe {
	t.Helper()
	exe := testbed.WindowsPath(testbed.Bin(fmt.Sprintf("probe/probe%d.exe", bits)))
	args := append(append([]string{"play"}, flags...), "--", exe)
	return &probe{host.Start(t, testbed.Bin("windows/lanyard.exe"), args...), host, bits}
}

// tell sends a command without waiting for its answer.
func (p *probe) tell(t *testing.T, words ...string) {
	t.Helper()
	if _, err := fmt.Fprintln(p.Stdin, strings.Join(words, " ")); err != nil {
		t.Fatal(err)
	}
}

func (p *probe) ask(t *testing.T, words ...string) string {
	t.Helper()
	p.tell(t, words...)
	return p.Stdout.Next(t, "")
}

func (p *probe) expect(t *testing.T, want string, words ...string) {
	t.Helper()
	if got := p.ask(t, words...); got != want {
		t.Fatalf("%s: %q gave %q, want %q", p.host.Name, words, got, want)
	}
}

func (p *probe) do(t *testing.T, words ...string) {
	t.Helper()
	p.expect(t, "ok", words...)
}

// bound returns a new "udp" or "tcp" socket on a free port of ip, and that port with a colon before it.
func (p *probe) bound(t *testing.T, kind, ip string) (socket, port string) {
	t.Helper()
	socket = p.ask(t, kind)
	p.do(t, "bind", socket, "-", ip+":0")
	return socket, p.port(t, socket)
}

func (p *probe) port(t *testing.T, socket string) string {
	t.Helper()
	_, port, _ := strings.Cut(p.ask(t, "getsockname", socket), ":")
	return ":" + port
}

func (p *probe) listening(t *testing.T, ip string) (socket, port string) {
	t.Helper()
	socket, port = p.bound(t, "tcp", ip)
	p.do(t, "listen", socket)
	return socket, port
}

func (p *probe) accept(t *testing.T, listener string) (socket, from string) {
	t.Helper()
	socket, from, _ = strings.Cut(p.ask(t, "accept", listener), " ")
	return socket, from
}
