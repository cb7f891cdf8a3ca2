package e2e

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/lanyard-relay/lanyard/api/client"
	"github.com/lanyard-relay/lanyard/api/wire"
	"github.com/lanyard-relay/lanyard/e2e/internal/testbed"
	"github.com/lanyard-relay/lanyard/internal/seal"
)

const marker = "the-enemy-is-at-the-north-gate"

func TestAWatcherSeesNeitherTicketNorPayload(t *testing.T) {
	t.Parallel()
	for _, encrypts := range []bool{true, false} { // the second shows that the watcher would
		b := startBalanced(t, 1)
		b.balancer.Record()
		config := client.Config{Ticket: b.ticket("Ada")}
		if encrypts {
			config.Fingerprint = b.cluster.Fingerprint(t)
		}
		udp := b.player(config)
		config.DisableUDP = true
		tcp := b.player(config)
		here, there := udp.socket(0), tcp.socket(0)
		sendTo(t, here, marker, there.LocalAddr())
		expectFrom(t, there, marker, here.LocalAddr())
		sendTo(t, there, marker, here.LocalAddr())
		expectFrom(t, here, marker, there.LocalAddr())
		near, far, err := udp.connectTo(tcp)
		noError(t, err)
		_, err = near.Write([]byte(marker))
		_, readErr := far.Read(make([]byte, 1))
		noError(t, errors.Join(err, readErr))

		seen, packets := b.balancer.Recording()
		same(t, []bool{bytes.Contains(seen, []byte(config.Ticket)), bytes.Contains(seen, []byte(marker)), udp.State().Encrypted, len(packets) > 0},
			[]bool{!encrypts, !encrypts, encrypts, true})
	}
}

func TestWhatAWatcherSendsIsDroppedAndCounted(t *testing.T) {
	t.Parallel()
	b, metrics := startBalanced(t, 0), []string{fmt.Sprint("127.0.0.1:", testbed.FreePort()), fmt.Sprint("127.0.0.1:", testbed.FreePort())}
	b.addRelay("--metrics", metrics[0])
	ada, bob := b.player(b.encrypted("Ada")), b.join("Bob")
	elsewhere := b.cluster.AddRelay(t, "--metrics", metrics[1])
	socket, bobsPort := ada.socket(7), &net.UDPAddr{IP: bob.Address.IP().AsSlice(), Port: 7}
	toAda := wire.Datagram{Peer: wire.AddrFrom(ada.State().Address), PeerPort: 7, LocalPort: 7, Payload: []byte(marker)}
	exchange := func() {
		t.Helper()
		sendTo(t, socket, marker, bobsPort)
		same(t, string(testbed.Expect[wire.Datagram](bob).Payload), marker)
		bob.Send(toAda)
		expectFrom(t, socket, marker, bobsPort)
	}
	b.balancer.Record()
	exchange()
	_, packets := b.balancer.Recording()
	taken := func(toRelay bool) testbed.Packet {
		return packets[slices.IndexFunc(packets, func(p testbed.Packet) bool { return p.ToRelay == toRelay && len(p.Bytes) > 42+len(marker) })]
	}
	up, down := taken(true), taken(false)
	header, _ := wire.ParsePacket(up.Bytes)
	sealed, _ := wire.ParseSealed(header.Body)
	forgery := wire.Datagram{Peer: bob.Address, Payload: []byte("forged")}
	wrongKey := seal.NewSealer(make([]byte, seal.KeySize), sealed.Path, seal.ToRelay)
	altered := func(packet []byte) []byte { return append(bytes.Clone(packet[:len(packet)-1]), ^packet[len(packet)-1]) }
	inTheClear := wire.AppendPacket(nil, header.ClientID, header.Token, forgery)

	for _, packet := range [][]byte{
		up.Bytes, altered(up.Bytes), seal.AppendPacket(nil, wrongKey, header.ClientID, header.Token, forgery),
		inTheClear, wire.AppendPacket(nil, header.ClientID, header.Token, wire.Fragment{Count: 2, Index: 1}),
	} {
		b.balancer.Inject(testbed.Packet{Client: up.Client, ToRelay: true, Bytes: packet})
	}
	for _, packet := range [][]byte{down.Bytes, altered(down.Bytes), inTheClear} {
		b.balancer.Inject(testbed.Packet{Client: up.Client, Bytes: packet})
	}
	watcher := bob.DialUDP("127.0.0.1", elsewhere.UDPPort)
	watcher.SendBytes(up.Bytes)
	watcher.SendBytes(inTheClear)

	for relay, counts := range []map[string]float64{{"replayed": 1, "bad_seal": 2, "not_sealed": 2}, {"unknown_path": 1, "not_sealed": 1}} {
		for reason, want := range counts {
			testbed.Eventually(t, fmt.Sprint(want, " drops as ", reason), func() bool {
				return testbed.Metric(t, metrics[relay], `lanyard_relay_drops_total{reason="`+reason+`"}`) == want
			})
		}
	}
	testbed.Eventually(t, "the client's drops", func() bool { return ada.Drops() == client.Drops{Replayed: 1, Forged: 2} })
	testbed.ExpectNone[wire.Datagram](bob)
	exchange() // so the path has not moved
	same(t, testbed.Metric(t, metrics[1], `lanyard_relay_packets_total{direction="out",path="udp"}`), 0)
}

func TestSealedUDPFollowsItsFlowToAnyRelayAndPort(t *testing.T) {
	t.Parallel()
	b := startBalanced(t, 2)
	ada, bob := b.player(b.encrypted("Ada")), b.player(b.encrypted("Bob"))
	there, back := startVolley(t, ada, bob), startVolley(t, bob, ada)
	b.balancer.Record()
	for _, relay := range []int{1, 0, 0, 1} {
		b.balancer.Route(b.relay(relay))
		b.balancer.MoveFlows()
		t.Logf("datagrams paused for %v", max(there.awaitFlow(), back.awaitFlow()))
		same(t, []client.Path{ada.State().Path, bob.State().Path}, []client.Path{client.PathUDP, client.PathUDP})
	}
	_, packets := b.balancer.Recording()
	nonces := map[string]bool{}
	for _, p := range packets {
		if nonce := fmt.Sprintf("%v %x", p.ToRelay, p.Bytes[:25]); nonces[nonce] {
			t.Fatalf("a nonce was used twice: %s", nonce)
		} else {
			nonces[nonce] = true
		}
	}
}

func joinError(t *testing.T, config client.Config) error {
	ctx, cancel := context.WithTimeout(t.Context(), testbed.Patience)
	defer cancel()
	c, err := client.Join(ctx, config)
	if err == nil {
		return c.Close()
	}
	return err
}

func expectUntrusted(t *testing.T, config client.Config, reason string) {
	t.Helper()
	if err := joinError(t, config); !errors.Is(err, client.ErrUntrusted) || !strings.Contains(err.Error(), reason) {
		t.Fatalf("got %v, want an error about %s", err, reason)
	}
}

var wrongFingerprint = wire.FingerprintOf(nil).String()

func TestAServerIsKnownByItsFingerprintOrItsCertificate(t *testing.T) {
	t.Parallel()
	files := testbed.NewCertificates(t)
	cluster := testbed.StartServer(t, "--require-encryption", "--player-tls-cert", files.Cert, "--player-tls-key", files.Key)
	server, fingerprint := cluster.Relays[0].Addr, cluster.Fingerprint(t)
	cluster.Relays[0].Await(t, &cluster.Relays[0].Stderr, fingerprint)
	authority, err := os.ReadFile(files.CA)
	noError(t, err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(authority)

	noError(t, joinError(t, client.Config{Server: server, Fingerprint: fingerprint}))
	noError(t, joinError(t, client.Config{Server: server, RootCAs: roots}))
	expectUntrusted(t, client.Config{Server: server, Fingerprint: wrongFingerprint}, "its fingerprint is "+fingerprint)
	expectUntrusted(t, client.Config{Server: server, Encrypt: true}, "give its fingerprint")
	if reject, _ := errors.AsType[wire.Reject](joinError(t, client.Config{Server: server})); !strings.Contains(reject.Message, "encrypt") {
		t.Fatalf("a client in the clear got %+v", reject)
	}

	// A plain client behind a TLS tunnel plays, but could not seal its UDP.
	conn, err := tls.Dial("tcp", server, &tls.Config{RootCAs: roots, MaxVersion: tls.VersionTLS12})
	noError(t, err)
	defer conn.Close()
	_, err = conn.Write(wire.AppendFrame(nil, wire.Hello{Version: wire.Version}))
	kind, body, readErr := wire.NewFrameReader(conn).Next(wire.MaxFrame)
	noError(t, errors.Join(err, readErr))
	answer, _ := wire.Parse(kind, body)
	same(t, answer.(wire.Welcome).UDPPort, 0)
}

func TestAClientThatIsToEncryptTellsAPlainServerNothing(t *testing.T) {
	t.Parallel()
	b := startBalanced(t, 1, "--no-extensions")
	b.balancer.Record()
	expectUntrusted(t, client.Config{Server: b.balancer.Addr, Ticket: marker, Fingerprint: wrongFingerprint}, "does not offer encryption")
	if seen, _ := b.balancer.Recording(); len(seen) == 0 || bytes.Contains(seen, []byte(marker)) {
		t.Fatalf("the watcher saw %q", seen)
	}
}

func TestABackupBringsItsFingerprintToRunningRelays(t *testing.T) {
	t.Parallel()
	lost, fresh := testbed.StartServer(t), testbed.StartServer(t)
	config := client.Config{Server: fresh.Relays[0].Addr, Fingerprint: lost.Fingerprint(t)}
	expectUntrusted(t, config, "its fingerprint is")
	restored := fresh.Controls[0].Must(t, "POST", "/v1/signingKeys:restore", lost.Controls[0].Must(t, "POST", "/v1/signingKeys:backUp", nil))
	same(t, []any{restored["fingerprint"], fresh.Fingerprint(t)}, []any{config.Fingerprint, config.Fingerprint})
	testbed.Eventually(t, "the relay to have the key", func() bool { return joinError(t, config) == nil })
}
