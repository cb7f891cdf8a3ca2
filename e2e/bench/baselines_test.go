package bench

import (
	"crypto/rand"
	"encoding/binary"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/lanyard-relay/lanyard/e2e/internal/testbed"
)

const (
	relayCore, loadCore = 0, 1
	pairs               = 32
)

var be = binary.BigEndian

func onRelayCore[T any](b testing.TB, start func() T) T {
	testbed.Pin(b, relayCore)
	defer testbed.Pin(b, loadCore)
	return start()
}

// useHeader has the endpoint put that before each payload, and take as much off each packet.
func (e *endpoint) useHeader(header []byte) {
	e.wrap = func(b, payload []byte) []byte { return append(append(b, header...), payload...) }
	e.unwrap = func(packet []byte) []byte { return packet[len(header):] }
}

func startFloor(b *testing.B) *contender {
	port := testbed.FreePort()
	p := onRelayCore(b, func() *testbed.Process { return testbed.Start(b, testbed.Bin("probe/floor"), strconv.Itoa(port)) })
	p.Await(b, &p.Stdout, "ready")
	c := &contender{name: "the floor", processes: []*testbed.Process{p}}
	for range 2 * pairs {
		c.endpoints = append(c.endpoints, dialUDP(b, port))
	}
	for i, e := range c.endpoints {
		peer, err := unix.Getsockname(c.endpoints[i^1].fd)
		must(b, err)
		e.useHeader(be.AppendUint16(nil, uint16(peer.(*unix.SockaddrInet4).Port)))
	}
	return c
}

// The parts of TURN (RFC 8656) that a client of a server without accounts needs.
const (
	allocate, channelBind, success                        = 0x0003, 0x0009, 0x0100
	channelNumber, peerAddress, relayedAddress, transport = 0x000C, 0x0012, 0x0016, 0x0019
	stunHeader, stunCookie, firstChannel                  = 20, 0x2112A442, 0x4000
)

func attribute(kind uint16, value ...byte) []byte {
	return append(be.AppendUint16(be.AppendUint16(nil, kind), uint16(len(value))), value...)
}

// turn makes a request, and returns the attributes of its answer.
func (e *endpoint) turn(b *testing.B, method uint16, attributes ...[]byte) map[uint16][]byte {
	body := slices.Concat(attributes...)
	head := be.AppendUint32(be.AppendUint16(be.AppendUint16(nil, method), uint16(len(body))), stunCookie)
	answer := e.ask(b, slices.Concat(head, []byte(rand.Text()[:stunHeader-len(head)]), body))
	if be.Uint16(answer) != method|success {
		b.Fatalf("coturn answered %q", answer)
	}
	found := map[uint16][]byte{}
	for rest := answer[stunHeader:]; len(rest) > 0; {
		size := int(be.Uint16(rest[2:]))
		found[be.Uint16(rest)], rest = rest[4:][:size], rest[4+(size+3)&^3:]
	}
	return found
}

func startCoturn(b *testing.B) *contender {
	port, dir := testbed.FreePort(), b.TempDir()
	p := onRelayCore(b, func() *testbed.Process {
		return testbed.Start(b, filepath.Join(testbed.Root(), "scripts/turnserver"), "-n", "--no-auth", "--no-cli", "--no-tcp", "--no-tls", "--no-dtls",
			"--allow-loopback-peers", "--listening-ip", "127.0.0.1", "--relay-ip", "127.0.0.1", "--listening-port", strconv.Itoa(port),
			"--relay-threads", "1", "--log-file", "stdout", "--pidfile", dir+"/pid", "--db", dir+"/db")
	})
	testbed.Eventually(b, "coturn to listen", func() bool {
		e := dialUDP(b, port)
		defer e.close()
		e.send(b, nil)
		refusal, _ := unix.GetsockoptInt(e.fd, unix.SOL_SOCKET, unix.SO_ERROR)
		return refusal == 0
	})
	c := &contender{name: "coturn", processes: []*testbed.Process{p}}
	var relayed [][]byte
	for range 2 * pairs {
		e := dialUDP(b, port)
		c.endpoints, relayed = append(c.endpoints, e), append(relayed, e.turn(b, allocate, attribute(transport, unix.IPPROTO_UDP, 0, 0, 0))[relayedAddress])
	}
	for i, e := range c.endpoints {
		e.turn(b, channelBind, attribute(channelNumber, firstChannel>>8, 0, 0, 0), attribute(peerAddress, relayed[i^1]...))
		e.useHeader(be.AppendUint16(be.AppendUint16(nil, firstChannel), payloadSize))
	}
	return c
}
