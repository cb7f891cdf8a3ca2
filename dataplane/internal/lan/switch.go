// Package lan is a relay's switch: it knows the members of the networks that the relay serves, and takes
// each datagram to its readers.
//
// A datagram enters by Port.Send or Switch.FromUDP (forward.go), is checked against its sender's limits,
// and is delivered to each reader whose path ends at this relay. For the rest, one record goes to each
// relay concerned, and enters the switch there by Switch.FromMesh. roster.go keeps the members,
// departure.go those that leave ahead of it, move.go those that resume, and path.go where their datagrams go.
//
// Switch.mu is taken before a network's mu. Clients and the mesh are called with both held, and must not block.
package lan

import (
	"context"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lanyard-relay/lanyard/api/wire"
	"github.com/lanyard-relay/lanyard/dataplane/internal/drop"
	"github.com/lanyard-relay/lanyard/dataplane/internal/mesh"
	"github.com/lanyard-relay/lanyard/dataplane/internal/tap"
	"github.com/lanyard-relay/lanyard/internal/clusterv1"
	"github.com/lanyard-relay/lanyard/internal/seal"
)

// pruneEvery is how long, at least, the switch keeps a network that it no longer serves.
const pruneEvery = 5 * time.Second

// NetworkID is the control plane's digest of a network's name.
type NetworkID [16]byte

// Peer says who and where a member is.
type Peer struct {
	ID      uint64 // a newer member has a higher one
	Address wire.Addr
	Home    mesh.RelayID
	// Tenure counts the connections of a member that has the extensions, and so says how new Home is.
	// It is zero for a plain client, whose home never changes.
	Tenure uint32
}

// Extended reports whether the member has the extensions.
func (p Peer) Extended() bool { return p.Tenure > 0 }

// Client is a member's end at its home relay.
type Client interface {
	// Deliver takes a datagram, whose payload is valid until it returns.
	Deliver(wire.Datagram)
	// Present lists the other members, ahead of a PeerJoined for each.
	Present(wire.Roster)
	PeerJoined(wire.PeerJoined)
	PeerMoved(Peer)
	PeerLeft(id uint64)
	// Heard says that the member has shown itself by UDP, at any relay.
	Heard(at time.Time)
	// Evict says that the roster no longer has the member.
	Evict()
	// Moved says that the member has resumed on another connection. It is the last call.
	Moved()
}

// Route is the way back to a client's UDP socket.
type Route struct {
	ClientID, Token uint32
	Remote          netip.AddrPort
	Local           netip.Addr   // the address that the client sent to, if known
	Sealer          *seal.Sealer // nil in the clear
	Extended        bool         // as the member is; set by the switch
}

// Output takes the datagrams that leave by UDP. Whoever brings the switch datagrams brings one, and finishes it
// before it waits for more.
type Output interface {
	// Send must copy the payload.
	Send(Route, wire.Datagram)
	// Finish sends what has gathered. It is the last call, and not the switch's.
	Finish()
}

// Config connects a switch to the rest of its relay.
type Config struct {
	Self   mesh.RelayID
	Limits Limits
	Drops  *drop.Counters
	// SightingEvery is how often a member's home is told that its UDP still arrives here.
	SightingEvery time.Duration

	SendMesh func(to mesh.RelayID, kind mesh.Kind, head, payload []byte)
	// MeshUp reports whether other relays are within reach.
	MeshUp func() bool
	// Follow starts or stops the rosters of a network.
	Follow func(network NetworkID, on bool)
	// Located is called, with no lock held, when Locate has found its member.
	Located func(clientID uint32)
}

// Switch is the networks that one relay serves.
type Switch struct {
	cfg      Config
	epoch    time.Time
	Traffic  Traffic
	Taps     tap.Taps
	draining atomic.Bool

	mu       sync.RWMutex
	networks map[NetworkID]*network
	listed   map[uint32]*Member // by the id that clients know
}

type network struct {
	sw *Switch
	id NetworkID

	mu        sync.Mutex
	revision  uint64                // of the newest roster
	members   map[uint64]*Member    // those in the roster, and newer ones learned from packets
	byAddress map[wire.Addr]*Member // the newest member at each address
	idle      bool                  // since the last pruning
	away      []*Member             // scratch: a datagram's readers at other relays
	record    []byte                // scratch: its record
}

// Member is a member of a network, on any relay.
type Member struct {
	network *network

	// The rest is guarded by network.mu.
	Peer
	entry   *clusterv1.Member // nil while the member is known only from packets
	path    path
	limiter limiter
	traffic struct{ in, out memberTally }
	leftAt  time.Time // when it was found to have left, which may be long before a roster says so

	confirmedAt time.Time // when the path was last shown to the member's home

	// At the member's home.
	client Client
	early  earlyDatagrams

	// At a relay that has had the member's UDP.
	route     Route
	sealer    *seal.Sealer // of the route, when the path last ended here
	reported  sighting
	visitedAt time.Time
}

// Port is one connection's place at the switch.
type Port struct {
	member *Member
	client Client
}

// New returns a switch with no networks.
func New(cfg Config) *Switch {
	return &Switch{cfg: cfg, epoch: time.Now(), networks: map[NetworkID]*network{}, listed: map[uint32]*Member{}}
}

// lockNetwork returns a network with its lock held, adding the network if need be.
func (s *Switch) lockNetwork(id NetworkID) *network {
	s.mu.RLock()
	n := s.networks[id]
	if n != nil {
		defer s.mu.RUnlock()
	} else {
		s.mu.RUnlock()
		s.mu.Lock()
		defer s.mu.Unlock()
		n = s.networkLocked(id)
	}
	n.mu.Lock()
	return n
}

func (s *Switch) networkLocked(id NetworkID) *network {
	n := s.networks[id]
	if n == nil {
		n = &network{sw: s, id: id, members: map[uint64]*Member{}, byAddress: map[wire.Addr]*Member{}}
		s.networks[id] = n
		s.cfg.Follow(id, true)
	}
	return n
}

// lockMember returns a listed member with its network's lock held, or nil.
func (s *Switch) lockMember(clientID uint32) *Member {
	s.mu.RLock()
	defer s.mu.RUnlock()
	m := s.listed[clientID]
	if m != nil {
		m.network.mu.Lock()
	}
	return m
}

// Run forgets the networks that the relay no longer serves, until ctx ends.
func (s *Switch) Run(ctx context.Context) {
	for tick := time.Tick(pruneEvery); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
			s.prune()
		}
	}
}

func (s *Switch) prune() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for id, n := range s.networks {
		n.mu.Lock()
		wasIdle := n.idle
		if n.idle = !n.servedLocked(); n.idle && wasIdle {
			for _, m := range n.members {
				n.removeLocked(m)
			}
			delete(s.networks, id)
			s.cfg.Follow(id, false)
		}
		n.mu.Unlock()
	}
}

// servedLocked reports whether any member has its connection here, or has sent UDP here.
func (n *network) servedLocked() bool {
	for _, m := range n.members {
		if m.client != nil || m.route.Remote.IsValid() {
			return true
		}
	}
	return false
}
