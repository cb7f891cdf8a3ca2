package client

import (
	"bytes"
	"context"
	"errors"
	"net"
	"net/netip"
	"reflect"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/lanyard-relay/lanyard/api/wire"
)

// The tests of this package play the relay's part by hand, over pipes and in synctest's time.

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	self  wire.Addr = 0x0A0D2505
	other wire.Addr = 0x0A0D2507

	delivered = wire.FirstDeliveredStream
)

var (
	overTCP = wire.Welcome{ClientID: 1, UDPToken: 0xC0FFEE, Address: self, Netmask: 0xFFFFFF00, IPXNetwork: 9}
	overUDP = wire.Welcome{ClientID: 1, UDPToken: 0xC0FFEE, Address: self, Netmask: 0xFFFFFF00, UDPPort: 41301}
)

// A script is the outside world of one client.
type script struct {
	t       *testing.T
	dialled chan *relayEnd
	sockets chan *udpEnd
	second  wire.Message // follows each Welcome
	deafUDP atomic.Bool  // probes go unanswered
	workers sync.WaitGroup

	*relayEnd // the connection last admitted
	client    *Client
}

// scripted runs a test in a bubble, which also fails it if a goroutine outlives the client.
func scripted(t *testing.T, test func(s *script)) {
	synctest.Test(t, func(t *testing.T) {
		s := &script{t: t, dialled: make(chan *relayEnd), sockets: make(chan *udpEnd, 100), second: wire.Unknown{Type: 0x7E}}
		defer s.workers.Wait()
		defer func() {
			if s.client != nil {
				_ = s.client.Close() // nobody reads its Leave
			}
		}()
		test(s)
	})
}

// joined is scripted with a client that has been welcomed.
func joined(t *testing.T, welcome wire.Welcome, test func(s *script)) {
	scripted(t, func(s *script) {
		wait := s.start(s.t.Context(), s.connector(Config{Server: "192.0.2.1"}))
		s.admit(welcome)
		s.must(wait())
		test(s)
	})
}

func (s *script) connector(config Config) *connector {
	config.DialContext = s.dial
	c, err := newConnector(config)
	s.must(err)
	return c
}

// start begins to join, and returns a function that waits for the outcome.
func (s *script) start(ctx context.Context, c *connector) func() error {
	return s.background(func() (err error) {
		s.client, err = join(ctx, c)
		return err
	})
}

func (s *script) background(call func() error) (wait func() error) {
	result := make(chan error, 1)
	s.workers.Go(func() { result <- call() })
	return func() error { return <-result }
}

func (s *script) dial(ctx context.Context, network, address string) (net.Conn, error) {
	near, far := net.Pipe()
	if network == "udp" {
		end := &udpEnd{conn: far, address: address, datagrams: make(chan wire.Datagram, 100)}
		s.workers.Go(func() { end.serve(&s.deafUDP) })
		s.sockets <- end
		return near, nil
	}
	select {
	case s.dialled <- &relayEnd{conn: far, address: address, frames: wire.NewFrameReader(far)}:
		return near, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// accept takes the next connection and returns its Hello.
func (s *script) accept() wire.Hello {
	s.t.Helper()
	s.relayEnd = <-s.dialled
	return s.next().(wire.Hello)
}

// admit welcomes the next connection, and takes its first Ping.
func (s *script) admit(welcome wire.Welcome) wire.Hello {
	s.t.Helper()
	hello := s.accept()
	s.send(welcome)
	s.equal(s.next(), wire.Ping{Nonce: 1})
	s.send(s.second)
	return hello
}

// send returns once the client has done all that it will with the messages.
func (s *script) send(messages ...wire.Message) {
	s.t.Helper()
	for _, m := range messages {
		_, err := s.conn.Write(wire.AppendFrame(nil, m))
		s.must(err)
	}
	synctest.Wait()
}

func (s *script) next() wire.Message {
	s.t.Helper()
	kind, body, err := s.frames.Next(wire.MaxFrame)
	s.must(err)
	m, err := wire.Parse(kind, bytes.Clone(body))
	s.must(err)
	return m
}

// nextOfNote is next without the pings and announcements that the client sends unprompted.
func (s *script) nextOfNote() wire.Message {
	s.t.Helper()
	for {
		m := s.next()
		_, ping := m.(wire.Ping)
		if d, ok := m.(wire.Datagram); !ping && (!ok || d.Peer != self) {
			return m
		}
	}
}

func (s *script) expect(messages ...wire.Message) {
	s.t.Helper()
	for _, want := range messages {
		s.equal(s.nextOfNote(), want)
	}
}

// expectNothing shows that the client has no frame of note waiting.
func (s *script) expectNothing() {
	s.t.Helper()
	synctest.Wait()
	s.send(wire.Ping{Nonce: 77})
	s.expect(wire.Pong{Nonce: 77})
}

// idle lets time pass, with enough talk that the client does not give the relay up.
func (s *script) idle(d time.Duration) {
	for ; d > 0; d -= pingInterval {
		s.send(wire.Unknown{Type: 0x7E})
		time.Sleep(min(d, pingInterval))
	}
	synctest.Wait()
}

func (s *script) hangUp() {
	s.conn.Close()
	synctest.Wait()
}

func (s *script) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *script) failsWith(err, want error) {
	s.t.Helper()
	if !errors.Is(err, want) {
		s.t.Fatalf("got error %v, want %v", err, want)
	}
}

func (s *script) equal(got, want any) {
	s.t.Helper()
	if !reflect.DeepEqual(got, want) {
		s.t.Fatalf("got %T %+v, want %T %+v", got, got, want, want)
	}
}

type relayEnd struct {
	conn    net.Conn
	address string
	frames  *wire.FrameReader
}

type udpEnd struct {
	conn      net.Conn
	address   string
	datagrams chan wire.Datagram
	probes    atomic.Int32
}

func (u *udpEnd) serve(deaf *atomic.Bool) {
	for {
		buffer := make([]byte, maxPacket)
		n, err := u.conn.Read(buffer)
		if err != nil {
			return
		}
		p, _ := wire.ParsePacket(buffer[:n])
		if d, err := wire.ParseDatagram(p.Body); err == nil {
			u.datagrams <- d
			continue
		}
		u.probes.Add(1)
		if !deaf.Load() {
			_, _ = u.conn.Write(wire.AppendPacket(nil, p.ClientID, p.Token, wire.UDPHelloAck{}))
		}
	}
}

func at(addr wire.Addr, port uint16) netip.AddrPort { return netip.AddrPortFrom(addr.IP(), port) }

func udpAt(addr wire.Addr, port uint16) net.Addr { return net.UDPAddrFromAddrPort(at(addr, port)) }
