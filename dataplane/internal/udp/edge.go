// Package udp is a relay's UDP port, which takes the packets of any player in the cluster.
//
// Each client belongs to one of the port's sockets, and each socket has a goroutine (lane.go) that takes all that has
// arrived. A packet has its token checked. It is unsealed (sealed.go) and joined to the other fragments of its datagram
// (client.go) if need be, and goes to the switch. What the switch delivers by UDP gathers in a batch (batch.go), which is
// sent before the next read. If the switch does not know the client, the packet waits while the other relays are asked
// (strangers.go).
package udp

import (
	"context"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lanyard-relay/lanyard/api/wire"
	"github.com/lanyard-relay/lanyard/dataplane/internal/drop"
	"github.com/lanyard-relay/lanyard/dataplane/internal/lan"
)

// Switch is where packets go.
type Switch interface {
	Expects(clientID uint32) (known, sealed bool)
	FromUDP(_ lan.Route, _ *wire.Datagram, now time.Time, _ lan.Output) lan.Reception
	Locate(clientID uint32)
}

// Edge serves a port.
type Edge struct {
	port   *Port
	tokens Tokens
	drops  *drop.Counters
	lan    Switch
	lanes  []*lane // one for each socket

	held       atomic.Int64 // bytes that wait for strangers to be located
	batches    sync.Pool
	batchCount atomic.Uint32
	splitCount atomic.Uint32 // of the datagrams that were sent in fragments
}

// NewEdge returns an edge that reads nothing until it is run.
func NewEdge(port *Port, tokens Tokens, sw Switch, drops *drop.Counters) *Edge {
	e := &Edge{port: port, tokens: tokens, lan: sw, drops: drops}
	e.batches.New = func() any { return e.newBatch() }
	e.splitCount.Store(rand.Uint32()) // so that a client whose flow moves does not join two relays' pieces
	for range port.sockets {
		e.lanes = append(e.lanes, &lane{Edge: e, out: e.newBatch(), clients: map[uint32]*client{}, strangers: map[uint32]*stranger{}})
	}
	return e
}

// Run reads packets until ctx ends, and closes the port.
func (e *Edge) Run(ctx context.Context) {
	var readers sync.WaitGroup
	defer readers.Wait()
	defer e.port.Close()
	for i, s := range e.port.sockets {
		readers.Go(func() { s.receive(e.lanes[i].receive) })
	}
	for tick := time.Tick(locateWait / 4); ; {
		select {
		case <-ctx.Done():
			return
		case now := <-tick:
			for i, s := range e.port.sockets {
				e.lanes[i].expire(now)
				e.drops.Add(drop.SocketOverrun, s.newOverruns())
			}
		}
	}
}

// Located forwards the packets that were waiting for a client.
func (e *Edge) Located(clientID uint32) {
	e.lanes[e.tokens.For(clientID)%uint32(len(e.lanes))].located(clientID)
}

// Output returns an empty batch. An edge that is nil gives one too, which the switch has no cause to use.
func (e *Edge) Output() lan.Output {
	if e == nil {
		return (*batch)(nil)
	}
	return e.batches.Get().(*batch)
}
