//go:build cluster

package cluster

import (
	"crypto/hmac"
	"crypto/sha256"
	"net"
	"testing"
	"time"

	"github.com/lanyard-relay/lanyard/api/client"
	"github.com/lanyard-relay/lanyard/api/wire"
)

func (r *release) checkGuests(t *testing.T) {
	port := wire.PublicPort{Port: gamePort, UDP: true, TCP: true}
	p := r.join(t, client.Config{Player: "host", DisableUDP: true, PublicPorts: []wire.PublicPort{port}})
	socket, err := p.ListenUDP(port.Port)
	must(t, err)
	listener, err := p.Listen(port.Port)
	must(t, err)
	defer time.AfterFunc(patience, func() { listener.Close() }).Stop()

	guest := r.dial(t, "udp", "30001")
	eventually(t, "a guest's datagram to be answered", func() bool {
		_, _ = guest.Write([]byte("hello")) // which may be refused until the Service has the port
		must(t, socket.SetReadDeadline(time.Now().Add(time.Second)))
		_, from, err := socket.ReadFrom(nil)
		if err == nil {
			_, err = socket.WriteTo([]byte("welcome"), from)
		}
		return err == nil && hears(guest, "welcome")
	})
	guest = r.dial(t, "tcp", "30001")
	stream, err := listener.Accept()
	must(t, err)
	if _, err = stream.Write([]byte("welcome")); err != nil || !hears(guest, "welcome") {
		t.Errorf("a guest's connection got nothing: %v", err)
	}

	mac, start := hmac.New(sha256.New, []byte("key")), []byte("\x04\xb2\x80\x00\x00\x00\x00\x00sixteen byte id.")
	mac.Write(append(start, make([]byte, sha256.Size)...))
	peers, handshake := []net.Conn{r.dial(t, "udp", "30002"), r.dial(t, "udp", "30002")}, mac.Sum(start)
	eventually(t, "two peers to pair", func() bool {
		for _, peer := range peers {
			_, _ = peer.Write(handshake)
		}
		return hears(peers[0], string(handshake))
	})
}

func (r *release) dial(t *testing.T, network, port string) net.Conn {
	conn, err := net.Dial(network, net.JoinHostPort(r.node, port))
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn
}

func hears(conn net.Conn, want string) bool {
	got := make([]byte, 100)
	_ = conn.SetReadDeadline(time.Now().Add(5 * time.Second)) // the read fails too if this does
	size, _ := conn.Read(got)
	return string(got[:size]) == want
}
