package e2e

import (
	"bytes"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/lanyard-relay/lanyard/api/client"
	"github.com/lanyard-relay/lanyard/e2e/internal/testbed"
)

// dosMachine is a host that runs `lanyard dosbox`.
type dosMachine struct {
	*testbed.Host
	tunnel *testbed.Program
}

// start runs a batch file in a stock DOSBox that has connected to the tunnel. It returns the folder of drive C, and the last
// byte of the DOSBox's address.
func (m dosMachine) start(t *testing.T, batch ...string) (drive string, member int) {
	drive = t.TempDir()
	program, err := os.ReadFile(testbed.Bin("probe/echo.com"))
	noError(t, err)
	for name, content := range map[string]string{
		"dosbox.conf": "[cpu]\ncycles=fixed 500\n[mixer]\nnosound=true\n[midi]\nmididevice=none\n[render]\nframeskip=10\n[ipx]\nipx=true\n",
		"RUN.BAT":     "ipxnet connect 127.0.0.1 21300\r\n" + strings.Join(batch, "\r\n") + "\r\n",
		"ANSWER.COM":  string(program),
	} {
		noError(t, os.WriteFile(filepath.Join(drive, name), []byte(content), 0o600))
	}
	m.Start(t, "env", "SDL_VIDEODRIVER=dummy", "SDL_AUDIODRIVER=dummy", "HOME="+drive,
		"dosbox", "-conf", filepath.Join(drive, "dosbox.conf"), filepath.Join(drive, "RUN.BAT"))
	_, last, _ := strings.Cut(m.tunnel.Stderr.Next(t, "the DOSBox at"), " is 10.13.37.")
	member, err = strconv.Atoi(last)
	noError(t, err)
	return drive, member
}

func TestDOSBoxesAndAWindowsGameShareANetwork(t *testing.T) {
	cluster := testbed.StartServer(t, "--relays", "2", "--bind", "0.0.0.0", "--require-tickets")
	flags := func(host *testbed.Host, relay int) []string {
		return []string{"--server", serverName(cluster.Relays[relay].Port), "--ticket", cluster.Ticket(t, "dos", host.Name)}
	}
	var machines []dosMachine
	for i, name := range []string{"alice", "bob"} {
		host := testbed.NewHost(t, name)
		tunnel := host.Start(t, testbed.Bin("lanyard"), append([]string{"dosbox"}, flags(host, i)...)...)
		same(t, tunnel.Stdout.Next(t, ""), "LISTENING 21300")
		machines = append(machines, dosMachine{host, tunnel})
	}
	// A DOSBox that is pinging takes another's ping for an answer. So the one that is to answer does nothing else.
	for i, machine := range machines {
		t.Run(machine.Name+" is answered", func(t *testing.T) {
			_, idle := machines[1-i].start(t)
			drive, _ := machine.start(t, ":again", "ipxnet ping >> PINGS.TXT", "goto again")
			answer := fmt.Sprintf("Response from 2.0.10.13, port %d ", 37<<8|idle) // a node, as if it were an address and a port
			testbed.Eventually(t, answer, func() bool {
				pings, _ := os.ReadFile(filepath.Join(drive, "PINGS.TXT"))
				return strings.Contains(string(pings), answer)
			})
		})
	}

	carol := testbed.NewWindowsHost(t, "carol")
	game := windowsMachine(carol, 32).play(t, "probe", flags(carol.Host, 1)...)
	socket := game.ask(t, "ipx", "-", ipxDatagram)
	game.do(t, "bind", socket, "-", anyNode+":17733")
	_, member := machines[0].start(t, "answer")
	dos := fmt.Sprintf("ipx/00000001.02000a0d25%02x:17733", member)
	game.expect(t, "anyone from "+dos, "recvfrom", socket)
	game.do(t, "sendto", socket, "welcome", dos)
	game.expect(t, "welcome from "+dos, "recvfrom", socket)
}

func TestTheDOSBoxTunnel(t *testing.T) {
	t.Parallel()
	l := &lan{t: t, cluster: testbed.StartServer(t, "--secret", "sesame"), name: "dos"}
	args := []string{"dosbox", "--server", l.relay(0).Addr, "--network", l.name, "--listen", "127.0.0.1:0"}
	expectFailure(t, "ticket", args...)
	tunnel := testbed.Start(t, "lanyard", append(args, "--ticket", "sesame")...)
	port := tunnel.Await(t, &tunnel.Stdout, `LISTENING (\d+)\n`)[0]
	header := func(to, from string) string { return "\xff\xff\x00\x1e\x00\x00" + to + from }
	nowhere := strings.Repeat("\x00", 11) + "\x02"
	register := func(box net.Conn) (node string) {
		say(t, box, header(nowhere, nowhere))
		return hear(t, box)[6:16]
	}
	const first = "\x00\x00\x00\x01\x02\x00\x0a\x0d\x25\x01"
	box := dialGuest(t, "udp", "127.0.0.1:"+port)
	same(t, register(box), first)
	same(t, register(box), first)
	box.Close()
	time.Sleep(2 * time.Second) // for which a DOSBox may be too busy to answer
	box = dialGuest(t, "udp", "127.0.0.1:"+port)
	same(t, register(box), first) // as the one before does not answer

	peer := l.start(client.Config{Server: l.relay(0).Addr, Network: l.name, Ticket: "sesame"}, &goClient{t: t})
	socket, err := peer.ListenIPX(0x4000)
	noError(t, err)
	noError(t, socket.SetDeadline(time.Now().Add(testbed.Patience)))
	toPeer := header(first[:9]+"\x02\x40\x00", "posing as \x50\x00")
	say(t, dialGuest(t, "udp", "127.0.0.1:"+port), toPeer+"not registered")
	say(t, box, toPeer[:29])
	say(t, box, toPeer+"hello")
	from := &client.IPXAddr{Member: virtual("10.13.37.1").IP(), Socket: 0x5000}
	expectFrom(t, socket, "hello", from)
	for _, size := range []int{1395, 1394} {
		sendTo(t, socket, string(bytes.Repeat([]byte{1}, size)), from)
	}
	same(t, len(hear(t, box)), 1424)
	tunnel.Await(t, &tunnel.Stderr, "too large for DOSBox")
	say(t, box, toPeer+"still here")
	same(t, register(dialGuest(t, "udp", "127.0.0.1:"+port)), first[:9]+"\x03")
	same(t, tunnel.Stop(t), 0)
	peer.awaitPeers(0)
}
