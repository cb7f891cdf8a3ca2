//go:build cluster

package cluster

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"io"
	"net/netip"
	"sync"
	"testing"
	"time"

	"github.com/lanyard-relay/lanyard/api/client"
	"github.com/lanyard-relay/lanyard/api/lanyardv1"
)

const gamePort = 2300

type player struct {
	*client.Client
	name string
	// As first given.
	id      uint32
	address netip.Addr
}

// join gets a ticket from the API, and goes to the server that it names.
func (r *release) join(t *testing.T, config client.Config) *player {
	t.Helper()
	ticket, err := lanyardv1.NewTicketServiceClient(r.conn).IssueTicket(patient(t),
		&lanyardv1.IssueTicketRequest{Network: "friday", Player: config.Player, Expose: config.PublicPorts != nil})
	must(t, err)
	config.Server, config.Ticket = ticket.Server, ticket.Ticket
	if config.Encrypt {
		config.Fingerprint = ticket.Fingerprint
	}
	c, err := client.Join(patient(t), config)
	must(t, err)
	t.Cleanup(func() { c.Close() })
	if !config.DisableUDP {
		eventually(t, config.Player+"'s UDP to be answered", func() bool { return c.State().Path == client.PathUDP })
	}
	return &player{Client: c, name: config.Player, id: c.State().ID, address: c.State().Address}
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

// seat puts a player on each relay, for each of the configurations. Every third encrypts.
func (r *release) seat(t *testing.T, configs ...client.Config) (players []*player) {
	t.Helper()
	for _, config := range configs {
		for pod := range r.pods(t, "relay") {
			config.Player, config.Encrypt = fmt.Sprint("player-", len(players)), len(players)%3 == 0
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
