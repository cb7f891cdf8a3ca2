//go:build linux

package testbed

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/lanyard-relay/lanyard/api/wire"
)

// quiet is how long a Player waits for something that must not happen: many times a trip over loopback.
const quiet = 250 * time.Millisecond

// Player is a bare version 1 client. It answers pings, and otherwise sends only what a test tells it to.
// What arrives is kept until Expect asks for it. Methods that return no error fail the test instead, and so
// belong on the test's goroutine.
type Player struct {
	wire.Welcome // set by Hello

	t       testing.TB
	tcp     net.Conn
	workers sync.WaitGroup

	mu      sync.Mutex
	changed sync.Cond
	inbox   []wire.Message
	ended   error // why nothing more will arrive
	paused  bool
	mute    bool
}

// Connect opens a connection to the relay at addr, for as long as the test lasts, and sends nothing.
func Connect(t testing.TB, addr string) *Player {
	t.Helper()
	tcp, err := net.DialTimeout("tcp", addr, Patience)
	if err != nil {
		t.Fatal(err)
	}
	p := &Player{t: t, tcp: tcp}
	p.changed.L = &p.mu
	p.workers.Go(p.read)
	t.Cleanup(p.Close)
	return p
}

// Join connects to the relay at addr and expects to be welcomed.
func Join(t testing.TB, addr string, hello wire.Hello) *Player {
	t.Helper()
	p := Connect(t, addr)
	if err := p.Hello(hello); err != nil {
		t.Fatalf("%q joining %q: %v", hello.Player, hello.Network, err)
	}
	return p
}

// Hello sends hello, as version 1 unless it names another, and returns the Answer.
func (p *Player) Hello(hello wire.Hello) error {
	if hello.Version == 0 {
		hello.Version = wire.Version
	}
	if err := p.TrySend(hello); err != nil {
		return err
	}
	return p.Answer()
}

// Answer waits for the first frame. It returns nil for a Welcome, and a wire.Reject as it is.
func (p *Player) Answer() error {
	m, err := p.take(Patience, func(wire.Message) bool { return true })
	switch m := m.(type) {
	case nil:
		return err
	case wire.Welcome:
		p.Welcome = m
		return nil
	case wire.Reject:
		return m
	default:
		return fmt.Errorf("the first frame is %T", m)
	}
}

// Send writes messages over TCP, all in one piece.
func (p *Player) Send(messages ...wire.Message) {
	p.t.Helper()
	if err := p.TrySend(messages...); err != nil {
		p.t.Fatal(err)
	}
}

// TrySend is Send for any goroutine.
func (p *Player) TrySend(messages ...wire.Message) error {
	var frames []byte
	for _, m := range messages {
		frames = wire.AppendFrame(frames, m)
	}
	return p.write(frames)
}

// SendBytes writes bytes that need not be a whole frame, or a valid one.
func (p *Player) SendBytes(b []byte) {
	p.t.Helper()
	if err := p.write(b); err != nil {
		p.t.Fatal(err)
	}
}

func (p *Player) write(b []byte) error {
	if err := p.tcp.SetWriteDeadline(time.Now().Add(Patience)); err != nil {
		return err
	}
	_, err := p.tcp.Write(b)
	return err
}

// Sync returns once the relay has read everything sent over TCP so far.
func (p *Player) Sync() {
	p.t.Helper()
	nonce := uint32(time.Now().UnixNano())
	p.Send(wire.Ping{Nonce: nonce})
	if pong := Expect[wire.Pong](p); pong.Nonce != nonce {
		p.t.Fatalf("Ping %#x was answered with Pong %#x", nonce, pong.Nonce)
	}
}

// Pause stops reading the connection, after at most one more frame.
func (p *Player) Pause() { p.update(func() { p.paused = true }) }

// Resume undoes Pause.
func (p *Player) Resume() { p.update(func() { p.paused = false }) }

// Mute stops answering pings, which are kept like other messages from then on. To a relay the player is now
// as good as one whose machine has lost power.
func (p *Player) Mute() { p.update(func() { p.mute = true }) }

// Close hangs up without a Leave.
func (p *Player) Close() {
	p.tcp.Close()
	p.Resume()
	p.workers.Wait()
}

// Expect returns the oldest message of type M that came over TCP, waiting for one if need be.
func Expect[M wire.Message](p *Player) M {
	p.t.Helper()
	m, err := p.take(Patience, isA[M])
	if err != nil {
		p.t.Fatalf("%v expected %T: %v", p.Address, *new(M), err)
	}
	return m.(M)
}

// ExpectNone fails the test if one of the players has a message of type M, or gets one in the next moment.
func ExpectNone[M wire.Message](players ...*Player) {
	until := time.Now().Add(quiet)
	for _, p := range players {
		p.t.Helper()
		if m, err := p.take(time.Until(until), isA[M]); err == nil {
			p.t.Fatalf("%v got an unexpected %T: %.200s", p.Address, m, fmt.Sprintf("%+v", m))
		}
	}
}

// ExpectMatch is Expect for the oldest message that satisfies match.
func (p *Player) ExpectMatch(what string, match func(wire.Message) bool) wire.Message {
	p.t.Helper()
	m, err := p.take(Patience, match)
	if err != nil {
		p.t.Fatalf("%v expected %s: %v", p.Address, what, err)
	}
	return m
}

// ExpectClosed waits for the relay to hang up, and fails the test if it sent a Reject that was not asked for.
func (p *Player) ExpectClosed() {
	p.t.Helper()
	m, err := p.take(Patience, isA[wire.Reject])
	if err == nil {
		p.t.Fatalf("%v expected a bare close, and was %v", p.Address, m)
	}
	if !errors.Is(err, ErrHungUp) {
		p.t.Fatalf("%v expected the relay to hang up: %v", p.Address, err)
	}
}

// ErrHungUp means that a Player's connection has ended.
var ErrHungUp = errors.New("the connection ended")

func isA[M wire.Message](m wire.Message) bool {
	_, ok := m.(M)
	return ok
}

func (p *Player) take(patience time.Duration, match func(wire.Message) bool) (wire.Message, error) {
	late := false
	defer time.AfterFunc(patience, func() { p.update(func() { late = true }) }).Stop()
	p.mu.Lock()
	defer p.mu.Unlock()
	for {
		if i := slices.IndexFunc(p.inbox, match); i >= 0 {
			m := p.inbox[i]
			p.inbox = slices.Delete(p.inbox, i, i+1)
			return m, nil
		}
		if p.ended != nil {
			return nil, p.ended
		}
		if late {
			return nil, fmt.Errorf("nothing within %v", patience)
		}
		p.changed.Wait()
	}
}

func (p *Player) update(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
	p.changed.Broadcast()
}

func (p *Player) read() {
	frames := wire.NewFrameReader(p.tcp)
	for {
		kind, body, err := frames.Next(wire.MaxFrame)
		if err != nil {
			p.update(func() { p.ended = fmt.Errorf("%w: %w", ErrHungUp, err) })
			return
		}
		m, err := wire.Parse(kind, bytes.Clone(body))
		if err != nil {
			p.update(func() { p.ended = err })
			return
		}
		p.keep(m)
	}
}

func (p *Player) keep(m wire.Message) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.paused {
		p.changed.Wait()
	}
	if ping, ok := m.(wire.Ping); ok && !p.mute {
		// Reading must go on while the relay takes nothing from us. A broken connection shows there too.
		p.workers.Go(func() { _ = p.TrySend(wire.Pong(ping)) })
		return
	}
	p.inbox = append(p.inbox, m)
	p.changed.Broadcast()
}

// PlayerUDP is one UDP socket of a Player.
type PlayerUDP struct {
	player *Player
	conn   *net.UDPConn
	buffer [1 << 16]byte
}

// DialUDP opens a socket that hears only from ip and port. It sends nothing.
func (p *Player) DialUDP(ip string, port int) *PlayerUDP {
	p.t.Helper()
	conn, err := net.DialUDP("udp", nil, &net.UDPAddr{IP: net.ParseIP(ip), Port: port})
	if err != nil {
		p.t.Fatal(err)
	}
	p.t.Cleanup(func() { conn.Close() })
	// Room for a whole burst, so that a loss is the relay's and not the test's.
	if err := conn.SetReadBuffer(4 << 20); err != nil {
		p.t.Fatal(err)
	}
	return &PlayerUDP{player: p, conn: conn}
}

// UDP opens a socket to the port that the Welcome named, and greets the relay from it.
func (p *Player) UDP() *PlayerUDP {
	p.t.Helper()
	u := p.DialUDP(p.tcp.RemoteAddr().(*net.TCPAddr).IP.String(), int(p.UDPPort))
	u.Greet()
	return u
}

// Greet sends one UDPHello and expects it to be acknowledged.
func (u *PlayerUDP) Greet() {
	u.player.t.Helper()
	u.Send(wire.UDPHello{})
	if m, err := u.Receive(Patience); m != (wire.UDPHelloAck{}) {
		u.player.t.Fatalf("%v expected UDPHelloAck, and got %T, %v", u.player.Address, m, err)
	}
}

// Send sends m under the player's id and token.
func (u *PlayerUDP) Send(m wire.Message) {
	u.player.t.Helper()
	u.SendBytes(wire.AppendPacket(nil, u.player.ClientID, u.player.UDPToken, m))
}

// SendBytes sends a packet that need not be valid.
func (u *PlayerUDP) SendBytes(packet []byte) {
	u.player.t.Helper()
	if _, err := u.conn.Write(packet); err != nil {
		u.player.t.Fatal(err)
	}
}

// Receive returns the message in the next packet, which must carry the player's id and token.
func (u *PlayerUDP) Receive(patience time.Duration) (wire.Message, error) {
	if err := u.conn.SetReadDeadline(time.Now().Add(patience)); err != nil {
		return nil, err
	}
	n, err := u.conn.Read(u.buffer[:])
	if err != nil {
		return nil, err
	}
	packet, err := wire.ParsePacket(bytes.Clone(u.buffer[:n]))
	if err != nil {
		return nil, err
	}
	if packet.ClientID != u.player.ClientID || packet.Token != u.player.UDPToken {
		return nil, fmt.Errorf("a packet to client %d carries id %d or another's token", u.player.ClientID, packet.ClientID)
	}
	return wire.Parse(packet.Type, packet.Body)
}

// ExpectDatagram returns the next packet, which must be a Datagram.
func (u *PlayerUDP) ExpectDatagram() wire.Datagram {
	u.player.t.Helper()
	m, err := u.Receive(Patience)
	d, ok := m.(wire.Datagram)
	if !ok {
		u.player.t.Fatalf("%v expected a Datagram over UDP, and got %T, %v", u.player.Address, m, err)
	}
	return d
}

// ExpectNone fails the test if a packet is waiting, or comes in the next moment.
func (u *PlayerUDP) ExpectNone() {
	u.player.t.Helper()
	if m, err := u.Receive(quiet); !errors.Is(err, os.ErrDeadlineExceeded) {
		u.player.t.Fatalf("%v expected nothing over UDP, and got %T, %v", u.player.Address, m, err)
	}
}
