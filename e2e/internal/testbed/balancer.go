//go:build linux

package testbed

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"os/exec"
	"slices"
	"strconv"
	"sync"
	"testing"
)

// A Balancer gives relays one port, for TCP and UDP and on every address, as a Kubernetes Service does. Connections and
// flows take the relays in turn, passing over those that refuse. It is also where a watcher sits, and a path that drops packets.
type Balancer struct {
	Addr string // on loopback
	Port int

	udp     *net.UDPConn
	running sync.WaitGroup

	mu               sync.Mutex
	relays           []*Relay
	tcpTurn, udpTurn int
	flows            map[netip.AddrPort]udpFlow // by the client's address
	largest          int
	recording        bool
	seen             bytes.Buffer
	packets          []Packet
}

type udpFlow struct {
	relay *Relay
	conn  net.Conn
}

// A Packet is UDP that has passed a Balancer.
type Packet struct {
	Client  netip.AddrPort
	ToRelay bool
	Bytes   []byte
}

// NewBalancer starts one that lasts until the test ends. Start its relays with its Flags, and then Route to them.
func NewBalancer(t testing.TB) *Balancer {
	t.Helper()
	b := &Balancer{Port: FreePort(), flows: map[netip.AddrPort]udpFlow{}, largest: 1 << 16}
	b.Addr = "127.0.0.1:" + strconv.Itoa(b.Port)
	tcp, err := net.ListenTCP("tcp4", &net.TCPAddr{Port: b.Port})
	must(t, err)
	b.udp, err = net.ListenUDP("udp4", &net.UDPAddr{Port: b.Port})
	must(t, errors.Join(err, b.udp.SetReadBuffer(4<<20)))
	ctx, stop := context.WithCancel(context.Background()) // which outlasts the test's own, for its clients' goodbyes
	t.Cleanup(func() {
		stop()
		tcp.Close()
		b.udp.Close()
		b.running.Wait()
	})
	b.running.Go(b.serveUDP)
	b.running.Go(func() {
		for near, err := tcp.AcceptTCP(); err == nil; near, err = tcp.AcceptTCP() {
			b.running.Go(func() { b.serveTCP(ctx, near) })
		}
	})
	return b
}

// Flags make a relay tell its clients the balancer's UDP port.
func (b *Balancer) Flags() []string { return []string{"--public-udp-port", strconv.Itoa(b.Port)} }

// Route sends new connections and flows to these relays, starting with the first.
func (b *Balancer) Route(relays ...*Relay) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.relays, b.tcpTurn, b.udpTurn = slices.Clone(relays), 0, 0
}

// MoveFlows forgets where UDP went, so that each client's next packet begins a new flow.
func (b *Balancer) MoveFlows() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, flow := range b.flows {
		flow.conn.Close()
	}
	clear(b.flows)
}

// DropFragments loses each packet that a path with IPv6's smallest MTU would have to cut up.
func (b *Balancer) DropFragments() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.largest = 1232
}

// Record keeps all traffic from now on.
func (b *Balancer) Record() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.recording = true
}

// Recording returns all bytes that have passed either way, and the UDP among them.
func (b *Balancer) Recording() ([]byte, []Packet) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return bytes.Clone(b.seen.Bytes()), slices.Clone(b.packets)
}

// Inject sends a packet along a client's flow, as if it came from the one end or the other.
func (b *Balancer) Inject(p Packet) {
	if !p.ToRelay {
		_, _ = b.udp.WriteToUDPAddrPort(p.Bytes, p.Client)
	} else if flow := b.flowOf(p.Client); flow != nil {
		_, _ = flow.Write(p.Bytes)
	}
}

// Write records what has passed over TCP.
func (b *Balancer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.recording {
		b.seen.Write(p)
	}
	return len(p), nil
}

func (b *Balancer) serveTCP(ctx context.Context, near *net.TCPConn) {
	defer near.Close()
	b.mu.Lock()
	relays, turn := b.relays, b.tcpTurn
	b.tcpTurn++
	b.mu.Unlock()
	for i := range relays {
		conn, err := net.Dial("tcp", relays[(turn+i)%len(relays)].Addr)
		if err != nil {
			continue
		}
		far := conn.(*net.TCPConn)
		closeBoth := func() { near.Close(); far.Close() }
		defer closeBoth()
		defer context.AfterFunc(ctx, closeBoth)()
		pass := func(to, from *net.TCPConn) {
			if _, err := io.Copy(io.MultiWriter(b, to), from); err != nil || to.CloseWrite() != nil {
				closeBoth()
			}
		}
		var upstream sync.WaitGroup
		upstream.Go(func() { pass(far, near) })
		pass(near, far)
		upstream.Wait()
		return
	}
}

func (b *Balancer) serveUDP() {
	defer b.MoveFlows()
	for buffer := make([]byte, 1<<16); ; {
		n, client, err := b.udp.ReadFromUDPAddrPort(buffer)
		if err != nil {
			return
		}
		b.pass(Packet{client, true, buffer[:n]})
	}
}

func (b *Balancer) pass(p Packet) {
	b.mu.Lock()
	fits := len(p.Bytes) <= b.largest
	if b.recording {
		b.seen.Write(p.Bytes)
		b.packets = append(b.packets, Packet{p.Client, p.ToRelay, bytes.Clone(p.Bytes)})
	}
	b.mu.Unlock()
	if fits {
		b.Inject(p)
	}
}

// flowOf begins a flow if need be. One whose relay is found dead is forgotten.
func (b *Balancer) flowOf(client netip.AddrPort) net.Conn {
	b.mu.Lock()
	defer b.mu.Unlock()
	if old, known := b.flows[client]; known && !old.relay.hasExited() {
		return old.conn
	} else if known {
		old.conn.Close()
	}
	live := slices.DeleteFunc(slices.Clone(b.relays), (*Relay).hasExited)
	if len(live) == 0 {
		return nil
	}
	relay := live[b.udpTurn%len(live)]
	flow, err := net.DialUDP("udp", nil, &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1), Port: relay.UDPPort})
	if err != nil {
		return nil
	}
	_ = flow.SetReadBuffer(4 << 20) // a smaller one shows as loss
	b.flows[client], b.udpTurn = udpFlow{relay, flow}, b.udpTurn+1
	b.running.Go(func() {
		defer flow.Close()
		buffer := make([]byte, 1<<16)
		for n, err := flow.Read(buffer); err == nil; n, err = flow.Read(buffer) {
			b.pass(Packet{client, false, buffer[:n]})
		}
		b.mu.Lock()
		defer b.mu.Unlock()
		if b.flows[client].conn == flow {
			delete(b.flows, client)
		}
	})
	return flow
}

// Face makes the balancer's UDP reach these hosts from RelayIP, where they send theirs. It answers from a wildcard
// socket, so it would otherwise come from each host's router.
func (*Balancer) Face(t testing.TB, hosts ...*Host) {
	t.Helper()
	for _, host := range hosts {
		must(t, run(exec.Command("ip", "-batch", "-"),
			"route flush exact "+host.IP+"/32",
			"route add "+host.IP+" via "+host.IP+" src "+RelayIP))
	}
}
