//go:build cluster

package cluster

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"net/netip"
	"sync"
	"testing"
	"time"

	"github.com/lanyard-relay/lanyard/api/client"
	"github.com/lanyard-relay/lanyard/api/lanyardv1"
)

const (
	gamePort = 2300
	// gameTick is a usual rate for a game, and fine enough to measure a gap by.
	gameTick   = 50 * time.Millisecond
	longestGap = 2 * time.Second
)

type player struct {
	*client.Client
	name    string
	address netip.Addr // as first given
}

// join gets a ticket from the API, and goes to the server that it names.
func (r *release) join(t *testing.T, config client.Config) *player {
	t.Helper()
	ticket, err := lanyardv1.NewTicketServiceClient(r.conn).IssueTicket(patient(t),
		&lanyardv1.IssueTicketRequest{Network: "friday", Player: config.Player})
	must(t, err)
	config.Server, config.Ticket = ticket.Server, ticket.Ticket
	c, err := client.Join(patient(t), config)
	must(t, err)
	t.Cleanup(func() { c.Close() })
	if !config.DisableUDP {
		eventually(t, config.Player+"'s UDP to be answered", func() bool { return c.State().Path == client.PathUDP })
	}
	return &player{Client: c, name: config.Player, address: c.State().Address}
}

// joinAt tries until the Service picks the given pod.
func (r *release) joinAt(t *testing.T, pod string, config client.Config) (p *player) {
	t.Helper()
	eventually(t, config.Player+" to land on "+pod, func() bool {
		if p = r.join(t, config); r.homes(t)[p.name] == pod {
			return true
		}
		must(t, p.Close())
		return false
	})
	return p
}

// seat puts a player on each relay, for each of the configurations.
func (r *release) seat(t *testing.T, configs ...client.Config) (players []*player) {
	t.Helper()
	for _, config := range configs {
		for pod := range r.pods(t, "relay") {
			config.Player = fmt.Sprint("player-", len(players))
			players = append(players, r.joinAt(t, pod, config))
		}
	}
	return players
}

// exchangeStream sends a megabyte, and has it sent back.
func exchangeStream(t *testing.T, from, to *player) {
	t.Helper()
	listener, err := to.Listen(gamePort)
	must(t, err)
	defer listener.Close()
	near, err := from.Dial(patient(t), netip.AddrPortFrom(to.address, gamePort))
	must(t, err)
	defer near.Close()
	far, err := listener.Accept()
	must(t, err)
	must(t, near.SetDeadline(time.Now().Add(patience)))

	sent := make([]byte, 1<<20)
	rand.Read(sent)
	var wg sync.WaitGroup
	wg.Go(func() { // a failure in either of these shows in what comes back
		_, _ = io.Copy(far, far)
		far.Close()
	})
	wg.Go(func() {
		_, _ = near.Write(sent)
		_ = near.CloseWrite()
	})
	got, err := io.ReadAll(near)
	far.Close()
	wg.Wait()
	if err != nil || !bytes.Equal(got, sent) {
		t.Fatalf("%d bytes of %d came back, or other ones; error %v", len(got), len(sent), err)
	}
}

// A match has each player send datagrams to every other, and times the silences between them.
type match struct {
	players []*player

	mu    sync.Mutex
	heard map[route]time.Time
	gaps  map[route]time.Duration // the longest since the last check
}

type route struct{ from, to netip.Addr }

// play starts a match that lasts as long as the test.
func play(t *testing.T, players []*player) *match {
	m := &match{players: players, heard: map[route]time.Time{}, gaps: map[route]time.Duration{}}
	var wg sync.WaitGroup
	t.Cleanup(wg.Wait)
	for _, p := range players {
		socket, err := p.ListenUDP(gamePort)
		must(t, err)
		context.AfterFunc(t.Context(), func() { socket.Close() })
		wg.Go(func() { m.send(p, socket) })
		wg.Go(func() { m.receive(p, socket) })
	}
	m.awaitEveryRoute(t)
	return m
}

func (m *match) send(p *player, socket net.PacketConn) {
	for range time.Tick(gameTick) {
		for _, peer := range m.players {
			if peer == p {
				continue
			}
			if _, err := socket.WriteTo([]byte("move"), net.UDPAddrFromAddrPort(netip.AddrPortFrom(peer.address, gamePort))); err != nil {
				return
			}
		}
	}
}

func (m *match) receive(p *player, socket net.PacketConn) {
	for buffer := make([]byte, 16); ; {
		_, from, err := socket.ReadFrom(buffer)
		if err != nil {
			return
		}
		r := route{from.(*net.UDPAddr).AddrPort().Addr().Unmap(), p.address}
		m.mu.Lock()
		if last, ok := m.heard[r]; ok {
			m.gaps[r] = max(m.gaps[r], time.Since(last))
		}
		m.heard[r] = time.Now()
		m.mu.Unlock()
	}
}

// awaitEveryRoute also ends any gap that is still open, so that it is counted.
func (m *match) awaitEveryRoute(t *testing.T) {
	t.Helper()
	start := time.Now()
	eventually(t, "each player to hear every other", func() bool {
		m.mu.Lock()
		defer m.mu.Unlock()
		live := 0
		for _, last := range m.heard {
			if last.After(start) {
				live++
			}
		}
		return live == len(m.players)*(len(m.players)-1)
	})
}

// check fails the test if anyone has lost their address or, since the last check, had too long a gap.
func (m *match) check(t *testing.T) {
	t.Helper()
	for _, p := range m.players {
		if s := p.State(); s.Address != p.address || s.Status == client.Closed {
			t.Fatalf("%s joined at %v, and is now %v at %v: %v", p.name, p.address, s.Status, s.Address, s.Err)
		}
	}
	m.awaitEveryRoute(t)
	m.mu.Lock()
	defer m.mu.Unlock()
	var longest time.Duration
	for r, gap := range m.gaps {
		if longest = max(longest, gap); gap > longestGap {
			t.Errorf("%v heard nothing from %v for %v", r.to, r.from, gap)
		}
	}
	clear(m.gaps)
	t.Logf("longest gap between datagrams: %v", longest.Round(time.Millisecond))
}
