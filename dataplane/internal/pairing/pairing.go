// Package pairing joins two UDP peers that show the same GUID, as udp-relay does, whichever relays they reach.
//
// A good handshake (handshake.go) makes its flow an end. Ends find each other over NATS (meeting.go), and from then on each
// datagram of one goes to the other unchanged. No control plane and no network is involved.
package pairing

import (
	"bytes"
	"container/list"
	"context"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/lanyard-relay/lanyard/dataplane/internal/drop"
	"github.com/lanyard-relay/lanyard/dataplane/internal/flow"
	"github.com/lanyard-relay/lanyard/dataplane/internal/mesh"
	"github.com/lanyard-relay/lanyard/internal/wake"
)

const (
	// MaxDatagram is the payload of one Ethernet frame.
	MaxDatagram = 1472
	// seekRate bounds what one relay's handshakes cost all the others, in a second.
	seekRate = 2000
	// seekPause keeps one flow from using all of that.
	seekPause  = 50 * time.Millisecond
	sweepEvery = time.Second
)

// Limits bound one relay's ends.
type Limits struct {
	Paired, Waiting int
	PacketRate      int // from one end, in a second; zero is no limit
	Timeout         time.Duration
}

// Config connects the pairs to the rest of their relay. The functions must not block, nor call back.
type Config struct {
	Limits
	Self  mesh.RelayID
	Key   []byte
	Drops *drop.Counters

	SendMesh func(to mesh.RelayID, kind mesh.Kind, head, payload []byte)
	SendUDP  func(to flow.Flow, payload []byte) error
}

// Pairs is the ends at one relay.
type Pairs struct {
	cfg   Config
	seeks *rate.Limiter

	mu      sync.Mutex
	lastID  uint64
	byFlow  map[flow.Flow]*end
	byID    map[uint64]*end
	byGUID  map[guid]map[*end]bool
	waiting list.List // of the ends that are not paired, oldest first
}

// end is one peer's flow.
type end struct {
	id      uint64
	guid    guid
	flow    flow.Flow
	limiter *rate.Limiter
	heardAt time.Time

	state    state
	soughtAt time.Time
	greeting []byte        // its latest handshake, until it is paired
	place    *list.Element // in Pairs.waiting, likewise
	settling *time.Timer
	peer     party // its suitor, the one that it has made an offer to, or its partner
	peerAt   time.Time
}

// New returns pairs that do not expire until they are run.
func New(cfg Config) *Pairs {
	return &Pairs{
		cfg: cfg, seeks: rate.NewLimiter(seekRate, seekRate),
		byFlow: map[flow.Flow]*end{}, byID: map[uint64]*end{}, byGUID: map[guid]map[*end]bool{},
	}
}

// Run forgets what has been silent for too long, until ctx ends.
func (p *Pairs) Run(ctx context.Context) {
	for wake.After(ctx, sweepEvery) {
		p.forget(func(e *end) bool { return p.overdue(e.heardAt) && (e.state != paired || p.overdue(e.peerAt)) })
	}
	p.forget(func(*end) bool { return true })
}

func (p *Pairs) overdue(heardAt time.Time) bool { return time.Since(heardAt) > p.cfg.Timeout }

func (p *Pairs) forget(spent func(*end) bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, e := range p.byID {
		if spent(e) {
			p.removeLocked(e)
		}
	}
}

// Count returns how many ends have a partner, and how many have none.
func (p *Pairs) Count() (paired, waiting int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.byID) - p.waiting.Len(), p.waiting.Len()
}

// FromUDP takes a datagram from a peer.
func (p *Pairs) FromUDP(from flow.Flow, datagram []byte) {
	id, shakes := parseHandshake(datagram, p.cfg.Key)
	p.mu.Lock()
	defer p.mu.Unlock()
	e := p.byFlow[from]
	switch {
	case len(datagram) > MaxDatagram:
		p.cfg.Drops.Add(drop.TooLarge, 1)
	case e != nil && p.cfg.PacketRate > 0 && !e.limiter.Allow():
		p.cfg.Drops.Add(drop.PacketRate, 1)
	case e != nil && e.state == paired && (!shakes || id == e.guid):
		e.heardAt = time.Now()
		p.passLocked(e, datagram)
	case !shakes:
		p.cfg.Drops.Add(drop.NotPaired, 1)
	case e != nil && time.Since(e.soughtAt) < seekPause, !p.seeks.Allow():
		p.cfg.Drops.Add(drop.PacketRate, 1)
	case p.fullLocked():
		p.cfg.Drops.Add(drop.TooManyPairs, 1)
	default:
		if e == nil || e.guid != id {
			e = p.addLocked(from, id)
		}
		e.heardAt, e.soughtAt, e.greeting = time.Now(), time.Now(), bytes.Clone(datagram)
		p.seekLocked(e)
	}
}

func (p *Pairs) fullLocked() bool { return len(p.byID)-p.waiting.Len() >= p.cfg.Paired }

func (p *Pairs) addLocked(from flow.Flow, id guid) *end {
	if old := p.byFlow[from]; old != nil {
		p.removeLocked(old)
	}
	if p.waiting.Len() >= p.cfg.Waiting {
		p.removeLocked(p.waiting.Front().Value.(*end))
		p.cfg.Drops.Add(drop.TooManyPairs, 1)
	}
	p.lastID++
	e := &end{id: p.lastID, guid: id, flow: from, limiter: rate.NewLimiter(rate.Limit(p.cfg.PacketRate), p.cfg.PacketRate)}
	e.place, e.settling = p.waiting.PushBack(e), time.AfterFunc(settleTime, func() { p.settle(e) })
	if p.byGUID[id] == nil {
		p.byGUID[id] = map[*end]bool{}
	}
	p.byFlow[from], p.byID[e.id], p.byGUID[id][e] = e, e, true
	return e
}

func (p *Pairs) removeLocked(e *end) {
	p.stopWaitingLocked(e)
	delete(p.byFlow, e.flow)
	delete(p.byID, e.id)
	if delete(p.byGUID[e.guid], e); len(p.byGUID[e.guid]) == 0 {
		delete(p.byGUID, e.guid)
	}
}

func (p *Pairs) stopWaitingLocked(e *end) {
	if e.place != nil {
		p.waiting.Remove(e.place)
		e.settling.Stop()
		e.place, e.greeting = nil, nil
	}
}
