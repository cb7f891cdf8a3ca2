package e2e

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/net/nettest"
	"golang.org/x/sync/errgroup"

	"github.com/lanyard-relay/lanyard/api/client"
	"github.com/lanyard-relay/lanyard/api/wire"
	"github.com/lanyard-relay/lanyard/e2e/internal/testbed"
)

// A goClient is a Go client whose real network can be made to fail.
type goClient struct {
	*client.Client
	t          *testing.T
	udpBlocked atomic.Bool
	tcp        atomic.Pointer[faultyConn] // the latest
}

// A faultyConn can lose what is written to it, and can fail without the other end hearing of it.
type faultyConn struct {
	net.Conn
	losing    *atomic.Bool
	abandoned atomic.Bool
}

func (c *faultyConn) Write(p []byte) (int, error) {
	if c.losing.Load() {
		return len(p), nil
	}
	return c.Conn.Write(p)
}

func (c *faultyConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if c.abandoned.Load() {
		return 0, syscall.ENETDOWN
	}
	return n, err
}

func (c *faultyConn) Close() error {
	if c.abandoned.Load() {
		return nil
	}
	return c.Conn.Close()
}

// goClient joins with the defaults.
func (l *lan) goClient(player string) *goClient {
	l.t.Helper()
	return l.start(client.Config{Player: player}, &goClient{})
}

// faultyClient joins through connections that the test can break.
func (l *lan) faultyClient(player string) *goClient {
	l.t.Helper()
	c := &goClient{}
	return l.start(client.Config{Player: player, DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		if network == "udp" {
			return &faultyConn{Conn: conn, losing: &c.udpBlocked}, nil
		}
		c.tcp.Store(&faultyConn{Conn: conn, losing: new(atomic.Bool)})
		return c.tcp.Load(), nil
	}}, c)
}

func (l *lan) start(config client.Config, c *goClient) *goClient {
	l.t.Helper()
	config.Server, config.Network = cmp.Or(config.Server, l.nextRelay()), l.name
	var err error
	c.t = l.t
	c.Client, err = client.Join(c.patience(), config)
	noError(l.t, err)
	l.t.Cleanup(func() { noError(l.t, c.Close()) })
	return c
}

func (c *goClient) patience() context.Context {
	ctx, cancel := context.WithTimeout(c.t.Context(), testbed.Patience)
	c.t.Cleanup(cancel)
	return ctx
}

// await follows the client's events until done is true.
func (c *goClient) await(what string, done func() bool) {
	c.t.Helper()
	for range c.Events(c.patience()) {
		if done() {
			return
		}
	}
	c.t.Fatalf("gave up waiting for %s in %+v", what, c.State())
}

func (c *goClient) awaitPath(path client.Path) {
	c.t.Helper()
	c.await("datagrams over "+path.String(), func() bool { return c.State().Path == path })
}

func (c *goClient) awaitPeers(count int) {
	c.t.Helper()
	c.await(fmt.Sprint(count, " peers"), func() bool { return len(c.Peers()) == count })
}

func (c *goClient) at(port uint16) netip.AddrPort { return netip.AddrPortFrom(c.State().Address, port) }

func (c *goClient) socket(port uint16) *client.PacketConn {
	c.t.Helper()
	socket, err := c.ListenUDP(port)
	noError(c.t, err)
	noError(c.t, socket.SetDeadline(time.Now().Add(testbed.Patience)))
	return socket
}

// connectTo returns both ends of a new stream.
func (c *goClient) connectTo(host *goClient) (near, far *client.Conn, err error) {
	listener, err := host.Listen(0)
	if err != nil {
		return nil, nil, err
	}
	defer listener.Close()
	if near, err = c.Dial(c.patience(), listener.Addr().(*net.TCPAddr).AddrPort()); err != nil {
		return nil, nil, err
	}
	accepted, err := listener.Accept()
	far, _ = accepted.(*client.Conn)
	return near, far, err
}

func (l *lan) goPair() (a, b *goClient) {
	l.t.Helper()
	a, b = l.goClient("a"), l.goClient("b")
	a.awaitPeers(1)
	return a, b
}

func expectFrom(t *testing.T, socket net.PacketConn, payload string, from net.Addr) {
	t.Helper()
	buffer := make([]byte, 1<<16)
	n, addr, err := socket.ReadFrom(buffer)
	noError(t, err)
	same(t, string(buffer[:n]), payload)
	same(t, addr, from)
}

func sendTo(t *testing.T, socket net.PacketConn, payload string, to net.Addr) {
	t.Helper()
	_, err := socket.WriteTo([]byte(payload), to)
	noError(t, err)
}

// expectReachable sends until a datagram arrives, as some may be lost while a path is changing.
func expectReachable(t *testing.T, from, to *client.PacketConn) {
	t.Helper()
	payload := noise(16)
	testbed.Eventually(t, "a datagram to arrive", func() bool {
		sendTo(t, from, string(payload), to.LocalAddr())
		noError(t, to.SetReadDeadline(time.Now().Add(100*time.Millisecond)))
		got := make([]byte, len(payload))
		for {
			if _, _, err := to.ReadFrom(got); err != nil || bytes.Equal(got, payload) {
				return err == nil
			}
		}
	})
}

func expectError(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
}

func TestGoClient(t *testing.T) {
	onEveryLayout(t, settings{},
		clientsSeeEachOtherComeAndGo,
		aRejectIsReturnedAsItIs,
		clientsFindEachOtherOverUDPAndIPX,
		aListenerIsReachedWhileUDPComesAndGoes,
		dialFailsAsOnALAN,
		bytesWrittenBeforeCloseArriveAndACutShows,
	)
}

// Each goodbye crosses rosters that still list its sender, who must not be taken for one that may come back.
func TestShortVisitsLeaveNobodyBehind(t *testing.T) {
	t.Parallel()
	cluster := testbed.StartCluster(t, testbed.Layout{Controls: 1, Relays: 2, ControlFlags: []string{"--open", "--resume-window", "1h"}})
	l := &lan{t: t, cluster: cluster, name: "inn"}
	host := l.goClient("host")
	var visitors errgroup.Group
	visitors.SetLimit(8)
	for i := range 60 {
		visitors.Go(func() error {
			visitor, err := client.Join(t.Context(), client.Config{Server: l.relay(i).Addr, Network: l.name, Player: fmt.Sprint(i)})
			if err != nil {
				return err
			}
			return visitor.Close()
		})
	}
	noError(t, visitors.Wait())
	last := l.goClient("last")
	host.await("only the last to be there", func() bool {
		peers := host.Peers()
		return len(peers) == 1 && peers[0].ID == last.State().ID
	})
}

func TestAClientSaysWhetherItCanResume(t *testing.T) {
	t.Parallel()
	for _, plain := range []bool{false, true} {
		l := &lan{t: t, cluster: testbed.StartServer(t, fmt.Sprint("--no-extensions=", plain))}
		same(t, l.goClient("Al").State().Resumable, !plain)
	}
}

func TestGoClientWithAPlainServer(t *testing.T) {
	t.Parallel()
	check(t, testbed.StartServer(t, "--relays", "2", "--no-extensions"),
		clientsSeeEachOtherComeAndGo,
		clientsFindEachOtherOverUDPAndIPX,
		aClientTakesItsAddressBackFromItsDeadConnection,
		dialFailsAsOnALAN,
		bytesWrittenBeforeCloseArriveAndACutShows,
		streamsBehaveAsConnections,
		manyStreamsEchoAtOnce,
	)
}

func clientsSeeEachOtherComeAndGo(t *testing.T, lan *lan) {
	a, b := lan.goPair()
	same(t, a.Peers(), []client.Peer{{ID: b.State().ID, Address: b.State().Address, Name: "b"}})
	testbed.Eventually(t, "a round trip", func() bool { return a.State().RoundTrip > 0 })
	noError(t, b.Close())
	a.awaitPeers(0)
}

func aRejectIsReturnedAsItIs(t *testing.T, lan *lan) {
	_, err := client.Join(t.Context(), client.Config{Server: lan.nextRelay(), Network: fmt.Sprintf("%200s", "")})
	reject, _ := errors.AsType[wire.Reject](err)
	same(t, reject.Code, wire.RejectBadRequest)
}

func clientsFindEachOtherOverUDPAndIPX(t *testing.T, lan *lan) {
	host, guest := lan.goPair()
	server, browser := host.socket(27960), guest.socket(0)
	sendTo(t, browser, "anyone?", &net.UDPAddr{IP: net.IPv4bcast, Port: 27960})
	expectFrom(t, server, "anyone?", browser.LocalAddr())
	sendTo(t, server, "here", browser.LocalAddr())
	expectFrom(t, browser, "here", server.LocalAddr())

	ipxServer, err := host.ListenIPX(0x869C)
	noError(t, err)
	noError(t, ipxServer.SetDeadline(time.Now().Add(testbed.Patience)))
	ipxBrowser, err := guest.ListenIPX(0x4002)
	noError(t, err)
	sendTo(t, ipxBrowser, "anyone?", &client.IPXAddr{Member: wire.Broadcast.IP(), Socket: 0x869C, Type: 4})
	expectFrom(t, ipxServer, "anyone?", &client.IPXAddr{Member: guest.State().Address, Socket: 0x4002, Type: 4})
}

func aListenerIsReachedWhileUDPComesAndGoes(t *testing.T, lan *lan) {
	talker, listener := lan.goClient("talker"), lan.faultyClient("listener")
	from, to := talker.socket(0), listener.socket(0)
	for _, path := range []client.Path{client.PathUDP, client.PathTCP, client.PathUDP} {
		listener.udpBlocked.Store(path == client.PathTCP)
		listener.awaitPath(path)
		expectReachable(t, from, to)
	}
}

func aClientTakesItsAddressBackFromItsDeadConnection(t *testing.T, lan *lan) {
	steady, flaky := lan.goClient("steady"), lan.faultyClient("flaky")
	before, from, to := flaky.State(), steady.socket(0), flaky.socket(0)
	near, far, err := flaky.connectTo(steady)
	noError(t, err)

	dead := flaky.tcp.Load()
	defer dead.Conn.Close()
	dead.abandoned.Store(true)
	_, _ = far.Write([]byte("wakes the reader")) // unless another frame has, and the stream is gone
	flaky.await("a new connection", func() bool { return flaky.State().ID != before.ID })
	same(t, flaky.State().Address, before.Address)
	for _, conn := range []net.Conn{near, far} {
		_, err = io.ReadAll(conn)
		expectError(t, err, syscall.ECONNRESET)
	}
	expectReachable(t, from, to)
}

func dialFailsAsOnALAN(t *testing.T, lan *lan) {
	a, b := lan.goPair()
	_, err := a.Dial(a.patience(), b.at(80))
	expectError(t, err, syscall.ECONNREFUSED)
	_, err = a.Dial(a.patience(), netip.MustParseAddrPort("10.13.37.200:80"))
	expectError(t, err, syscall.EHOSTUNREACH)
}

func bytesWrittenBeforeCloseArriveAndACutShows(t *testing.T, lan *lan) {
	a, b := lan.goPair()
	data := noise(3 << 20)
	var results []<-chan error
	for _, ending := range []error{nil, syscall.ECONNRESET} {
		near, far, err := a.connectTo(b)
		noError(t, err)
		noError(t, far.SetDeadline(time.Now().Add(testbed.Patience)))
		results = append(results, inBackground(t, func() error {
			if got, err := io.ReadAll(far); !bytes.Equal(got, data) || !errors.Is(err, ending) {
				return errors.Join(fmt.Errorf("read %d of %d bytes, or they ended wrongly", len(got), len(data)), err)
			}
			return nil
		}))
		_, err = near.Write(data)
		noError(t, err)
		if ending == nil {
			noError(t, near.Close())
		}
	}
	noError(t, a.Close())
	for _, result := range results {
		noError(t, <-result)
	}
}

func TestGoClientUnderLoad(t *testing.T) {
	onEveryLayout(t, settings{}, aBurstReachesAClient, streamsBehaveAsConnections, manyStreamsEchoAtOnce)
}

func aBurstReachesAClient(t *testing.T, lan *lan) {
	for _, path := range []client.Path{client.PathTCP, client.PathUDP} {
		config := client.Config{DisableUDP: path == client.PathTCP}
		a, b := lan.start(config, &goClient{}), lan.start(config, &goClient{})
		a.awaitPath(path)
		b.awaitPath(path)
		from, to := a.socket(0), b.socket(0)
		// Order holds once both paths have settled, which an exchange shows.
		sendTo(t, to, "ready", from.LocalAddr())
		expectFrom(t, from, "ready", to.LocalAddr())
		for n := range 1000 {
			sendTo(t, from, fmt.Sprintf("%200d", n), to.LocalAddr())
		}
		for n := range 1000 {
			expectFrom(t, to, fmt.Sprintf("%200d", n), from.LocalAddr())
		}
	}
}

func streamsBehaveAsConnections(t *testing.T, lan *lan) {
	a, b := lan.goPair()
	nettest.TestConn(t, func() (net.Conn, net.Conn, func(), error) {
		near, far, err := a.connectTo(b)
		return near, far, func() { near.Close(); far.Close() }, err
	})
}

// More streams pass than a member may have at once, so each must give its place back.
func manyStreamsEchoAtOnce(t *testing.T, lan *lan) {
	a, b := lan.goPair()
	var callers sync.WaitGroup
	for range 10 {
		callers.Go(func() {
			for range 30 {
				if err := echoOnce(a, b); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	callers.Wait()
}

func echoOnce(caller, host *goClient) error {
	near, far, err := caller.connectTo(host)
	if err != nil {
		return err
	}
	defer near.Close()
	data := noise(10_000)
	if _, err := near.Write(data); err != nil {
		return err
	}
	if err := near.CloseWrite(); err != nil {
		return err
	}
	if _, err := io.Copy(far, far); err != nil {
		return err
	}
	if err := far.Close(); err != nil {
		return err
	}
	if got, err := io.ReadAll(near); err != nil || !bytes.Equal(got, data) {
		return errors.Join(fmt.Errorf("%d bytes came back, or they differ", len(got)), err)
	}
	return nil
}
