package tunnel

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lanyard-relay/lanyard/api/wire"
	"github.com/lanyard-relay/lanyard/dataplane/internal/drop"
	"github.com/lanyard-relay/lanyard/dataplane/internal/lan"
	"github.com/lanyard-relay/lanyard/dataplane/internal/mesh"
)

// badMesh joins two hubs, and loses, repeats and delays their records.
type badMesh struct {
	hubs map[mesh.RelayID]*Hub

	mu                  sync.Mutex
	rng                 *rand.Rand
	loss, repeat, delay float64
	down                bool
}

func (m *badMesh) send(to mesh.RelayID, _ mesh.Kind, head, payload []byte) {
	m.mu.Lock()
	defer m.mu.Unlock()
	body := slices.Concat(head, payload)
	for again := !m.down && m.rng.Float64() >= m.loss; again; again = m.rng.Float64() < m.repeat {
		after := time.Millisecond + time.Duration(m.rng.IntN(1000))
		if m.rng.Float64() < m.delay {
			after += time.Duration(m.rng.Int64N(int64(3 * time.Second)))
		}
		time.AfterFunc(after, func() { m.hubs[to].FromMesh(body) })
	}
}

func (m *badMesh) setDown(down bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.down = down
}

// A half is one client's view of a stream.
type half struct {
	id                         uint32
	plan                       []byte // what it is to write
	written                    int
	read                       []byte
	resets                     bool // in place of closing
	accepted, done, ended, cut bool // done is our own close or reset, and ended is the peer's close
}

// plainClient behaves as a version 1 client does. It tells streams apart by the opener's port.
type plainClient struct {
	t      *testing.T
	rng    *rand.Rand
	table  *Table
	peer   lan.Peer
	queued []byte // guarded by the table
	byPort map[uint16]*half
	byID   map[uint32]*half
}

func (c *plainClient) Send(m wire.Message)             { c.queued = wire.AppendFrame(c.queued, m) }
func (*plainClient) Wake()                             {}
func (c *plainClient) Find(wire.Addr) (lan.Peer, bool) { return c.peer, true }
func (*plainClient) Tap(wire.Addr, wire.Segment)       {}
func (*plainClient) Learn(lan.Peer) bool               { return true }

func (c *plainClient) AppendSent(b []byte) []byte {
	b, c.queued = append(b, c.queued...), nil
	return b
}

func (c *plainClient) add(port uint16, id uint32) *half {
	h := &half{id: id, plan: make([]byte, c.rng.IntN(2)*c.rng.IntN(100_000)), resets: c.rng.IntN(8) == 0}
	_, _ = rand.NewChaCha8([32]byte{byte(port), byte(id >> 24)}).Read(h.plan)
	c.byPort[port], c.byID[id] = h, h
	return h
}

func (c *plainClient) open(port uint16) {
	c.table.Handle(wire.StreamOpen{StreamID: c.add(port, uint32(port)).id, Peer: c.peer.Address, LocalPort: port})
}

// step reads a little, and writes a little to each stream.
func (c *plainClient) step() {
	for frames := wire.NewFrameReader(bytes.NewReader(c.table.AppendFrames(nil, c.rng.IntN(50_000)))); ; {
		kind, body, err := frames.Next(wire.MaxFrame)
		if err != nil {
			break
		}
		m, _ := wire.Parse(kind, body)
		c.hear(m)
	}
	for port := range uint16(2 * streamsEach) {
		switch h := c.byPort[port]; {
		case h == nil || h.done || h.cut:
		case h.written < len(h.plan):
			data := h.plan[h.written:min(len(h.plan), h.written+c.rng.IntN(30_000))]
			h.written += len(data)
			c.table.Handle(wire.StreamData{StreamID: h.id, Data: data})
		case h.resets:
			h.done, h.cut = true, true
			c.table.Handle(wire.StreamReject{StreamID: h.id, Reason: wire.StreamRefused})
		default:
			h.done = true
			c.table.Handle(wire.StreamClose{StreamID: h.id})
		}
	}
}

func (c *plainClient) hear(m wire.Message) {
	switch m := m.(type) {
	case wire.StreamOpen:
		if c.byPort[m.PeerPort] != nil {
			c.t.Fatalf("stream %d was opened twice", m.PeerPort)
		}
		c.add(m.PeerPort, m.StreamID).accepted = true
		c.table.Handle(wire.StreamAccept{StreamID: m.StreamID})
	case wire.StreamAccept:
		c.byID[m.StreamID].accepted = true
	case wire.StreamData:
		h := c.byID[m.StreamID]
		if h.ended || h.cut {
			c.t.Fatalf("stream %d had data after its end", m.StreamID)
		}
		h.read = append(h.read, m.Data...)
	case wire.StreamClose:
		c.byID[m.StreamID].ended = true
	case wire.StreamReject:
		c.byID[m.StreamID].cut = true
	}
}

const streamsEach = 4

func TestStreamsAreExactOrResetThroughABadMesh(t *testing.T) {
	for seed := range uint64(30) {
		outage := []time.Duration{0, 10 * time.Second, time.Minute}[seed%3]
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { playThroughABadMesh(t, seed, outage) })
		})
	}
}

func playThroughABadMesh(t *testing.T, seed uint64, outage time.Duration) {
	rng := rand.New(rand.NewPCG(seed, 0))
	m := &badMesh{
		hubs: map[mesh.RelayID]*Hub{}, rng: rand.New(rand.NewPCG(seed, 1)),
		loss: 0.2 * rng.Float64(), repeat: 0.4 * rng.Float64(), delay: 0.4 * rng.Float64(),
	}
	var clients []*plainClient
	for _, pair := range [][2]lan.Peer{{alice, bob}, {bob, alice}} {
		hub := NewHub(Limits{Streams: 16, Buffer: 1 << 19, Stall: time.Minute}, new(drop.Counters), m.send)
		c := &plainClient{t: t, rng: rng, peer: pair[1], byPort: map[uint16]*half{}, byID: map[uint32]*half{}}
		c.table = hub.NewTable(c)
		c.table.Start(pair[0], c)
		m.hubs[pair[0].Home], clients = hub, append(clients, c)
	}
	for port := range uint16(2 * streamsEach) {
		clients[port%2].open(port)
	}
	begins := time.Duration(rng.IntN(500)) * time.Millisecond
	for start := time.Now(); m.hubs[1].Count()+m.hubs[2].Count() > 0 || time.Since(start) < 5*time.Second; {
		since := time.Since(start)
		if m.setDown(since >= begins && since < begins+outage); since > 5*time.Minute {
			t.Fatal("some streams never end")
		}
		clients[0].step()
		clients[1].step()
		time.Sleep(50 * time.Millisecond)
	}
	for port := range uint16(2 * streamsEach) {
		opener, acceptor := clients[port%2].byPort[port], clients[1-port%2].byPort[port]
		if acceptor == nil {
			acceptor = &half{cut: true}
		}
		// An end that has finished is forgotten. If its last answer is lost, the other cannot tell that all arrived.
		whole := len(opener.read) == len(acceptor.plan) && len(acceptor.read) == len(opener.plan) && (opener.ended || acceptor.ended)
		mayBeCut := whole || opener.resets || acceptor.resets || !opener.accepted || outage == time.Minute
		for _, way := range [][2]*half{{opener, acceptor}, {acceptor, opener}} {
			switch from, to := way[0], way[1]; {
			case !bytes.HasPrefix(from.plan[:from.written], to.read):
				t.Errorf("stream %d has wrong bytes", port)
			case to.ended && (from.resets || len(to.read) != len(from.plan)):
				t.Errorf("stream %d was cut after %d of %d bytes, and looks finished", port, len(to.read), len(from.plan))
			case !to.ended && !to.cut:
				t.Errorf("stream %d was forgotten without a word", port)
			case to.cut && !mayBeCut:
				t.Errorf("stream %d was reset for no reason", port)
			}
		}
	}
}
