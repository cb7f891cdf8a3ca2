package e2e

import (
	"encoding/hex"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lanyard-relay/lanyard/api/client"
	"github.com/lanyard-relay/lanyard/api/lanyardv1"
	"github.com/lanyard-relay/lanyard/api/wire"
	"github.com/lanyard-relay/lanyard/e2e/internal/testbed"
)

// tshark prints some fields of the frames that pass a filter, a line each.
func tshark(t *testing.T, file, filter string, fields ...string) string {
	t.Helper()
	args := []string{"-n", "-r", file, "-Y", filter, "-T", "fields", "-E", "separator=/s"}
	for _, protocol := range []string{"ip", "udp", "tcp"} {
		args = append(args, "-o", protocol+".check_checksum:TRUE")
	}
	for _, field := range fields {
		args = append(args, "-e", field)
	}
	out, err := exec.Command("tshark", args...).Output()
	if err != nil {
		t.Fatalf("tshark %q: %v", args, err)
	}
	return strings.TrimSpace(string(out))
}

func TestACaptureShowsAllRelaysAsOneLAN(t *testing.T) {
	t.Parallel()
	l := &lan{t: t, cluster: twoReplicas(t, "--open"), name: "Friday"}
	alice, bob := l.start(client.Config{Player: "alice", Fingerprint: l.cluster.Fingerprint(t)}, &goClient{}), l.goClient("bob")
	carol, dave := l.join("carol"), l.join("dave")
	awaitPeer(carol, dave)
	alice.awaitPeers(3)
	bob.awaitPeers(3)
	early, earlyFar := establish(t, carol, dave, 1)
	noError(t, early.write([]byte("before")))
	testbed.Expect[wire.StreamData](dave)

	file := filepath.Join(t.TempDir(), "friday.pcapng")
	capture := testbed.Start(t, "lanyard", l.toolArgs("capture", "friday", "-o", file)...)
	capture.Await(t, &capture.Stderr, "capturing")
	l.api().Await(t, &l.api().Stderr, `capture started.* network=friday by=admin-key`)

	near, far := alice.socket(41410), bob.socket(41411)
	sendTo(t, near, "anyone?", &net.UDPAddr{IP: net.IPv4bcast, Port: 41411})
	expectFrom(t, far, "anyone?", net.UDPAddrFromAddrPort(alice.at(41410)))
	sendTo(t, far, "me", net.UDPAddrFromAddrPort(alice.at(41410)))
	expectFrom(t, near, "me", net.UDPAddrFromAddrPort(bob.at(41411)))
	dave.Send(wire.Datagram{Proto: wire.ProtoIPX, Peer: wire.Broadcast, PeerPort: 0x5000, LocalPort: 0x5001, IPXType: 4, Payload: []byte("ipx")})
	elsewhere, other := (&lan{t: t, cluster: l.cluster, name: "Saturday"}).pair()
	expectOverTCP(t, elsewhere, other)

	download := noise(300_000)
	caller, host, err := alice.connectTo(bob)
	noError(t, err)
	_, err = host.Write(download)
	noError(t, err)
	noError(t, host.Close())
	got, err := io.ReadAll(caller)
	noError(t, err)
	same(t, got, download)
	noError(t, caller.Close())
	_, err = alice.Dial(alice.patience(), bob.at(9))
	same(t, err != nil, true)
	noError(t, early.finish([]byte("after")))
	earlyFar.expectFinished(t, []byte("after"))

	// A relay that starts later is listened to as well.
	late := testbed.Join(t, l.cluster.AddRelay(t).Addr, l.hello("late"))
	testbed.Eventually(t, "the new relay's packets", func() bool {
		late.Send(wire.Datagram{Peer: dave.Address, PeerPort: 41412, LocalPort: 41412, Payload: []byte("a latecomer")})
		written, _ := os.ReadFile(file)
		return strings.Contains(string(written), "a latecomer")
	})
	same(t, capture.Stop(t), 0)
	expectText(t, capture.Stderr.String(), `frames written: [1-9]\d+; packets missed: 0`)
	l.api().Await(t, &l.api().Stderr, `capture ended`)

	same(t, tshark(t, file, "_ws.malformed || ip.checksum.status != 1 || udp.checksum.status != 1 || tcp.checksum.status != 1 || "+
		"tcp.analysis.lost_segment", "frame.number", "_ws.col.Info"), "")
	same(t, tshark(t, file, "udp && udp.port != 41412", "eth.dst", "ip.src", "udp.srcport", "ip.dst", "udp.dstport", "udp.payload"), fmt.Sprintf(
		"ff:ff:ff:ff:ff:ff 10.13.37.1 41410 255.255.255.255 41411 %x\n02:00:0a:0d:25:01 10.13.37.2 41411 10.13.37.1 41410 %x", "anyone?", "me"))
	same(t, tshark(t, file, "ipx", "ipx.src.node", "ipx.src.socket", "ipx.dst.node", "ipx.dst.socket", "ipx.packet_type", "data.data"),
		"02:00:0a:0d:25:04 0x5001 ff:ff:ff:ff:ff:ff 0x5000 0x04 697078")
	fromBob := "ip.src == 10.13.37.2 && tcp.len > 0 && !tcp.analysis.retransmission && !tcp.analysis.out_of_order"
	same(t, strings.ReplaceAll(tshark(t, file, fromBob, "tcp.payload"), "\n", ""), hex.EncodeToString(download))
	same(t, tshark(t, file, "ip.addr == 10.13.37.1 && tcp.port != 9 && (tcp.flags.syn == 1 || tcp.flags.fin == 1)", "ip.src", "tcp.flags.syn", "tcp.flags.fin"),
		"10.13.37.1 1 0\n10.13.37.2 1 0\n10.13.37.2 0 1\n10.13.37.1 0 1")
	same(t, tshark(t, file, "tcp.port == 9", "ip.src", "tcp.flags"), "10.13.37.1 0x0002\n10.13.37.2 0x0014")
	same(t, tshark(t, file, "ip.src == 10.13.37.3 && tcp.len > 0", "tcp.payload"), hex.EncodeToString([]byte("after")))

	l.expectToolError("exists", "capture", "friday", "-o", file)
	launcher, unmade := l.newKey(lanyardv1.Scope_SCOPE_LAUNCHER, "").Key, file+"2"
	l.expectToolError("needs an admin key", "capture", "friday", "-o", unmade, "--admin-key", launcher)
	_, err = os.Stat(unmade)
	expectError(t, err, os.ErrNotExist)
}
