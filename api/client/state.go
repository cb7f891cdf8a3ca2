package client

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"math/bits"
	"net/netip"
	"slices"
	"time"

	"github.com/lanyard-relay/lanyard/api/wire"
)

// State is how a client stands with its network. While it is not connected, the fields that describe its
// membership keep their last values.
type State struct {
	Status Status
	// Err is why the client is not connected: how the connection was lost, a [wire.Reject], or [net.ErrClosed].
	Err error

	// ID is the client's [Peer.ID] at the other members. It stays when the client resumes.
	ID uint32
	// Address is the client's own on the virtual LAN. It changes only if a reconnect finds it taken.
	Address    netip.Addr
	Subnet     netip.Prefix
	IPXNetwork uint32

	// Resumable says that the server has the extensions, so that the client's id and streams outlive its relay.
	Resumable bool
	Encrypted bool

	// Relay is the real address of the relay that has the TCP connection.
	Relay netip.AddrPort
	// Path is the way that datagrams travel to the relay.
	Path Path
	// RoundTrip is the time to the relay and back over TCP, or zero until it has been measured.
	RoundTrip time.Duration
}

// Status says whether a client is connected.
type Status uint8

// A client is Connected when Join returns it, and never leaves Closed.
const (
	Connected Status = iota + 1
	Reconnecting
	Closed
)

func (s Status) String() string {
	switch s {
	case Connected:
		return "connected"
	case Reconnecting:
		return "reconnecting"
	case Closed:
		return "closed"
	}
	return fmt.Sprintf("status %d", uint8(s))
}

// Path is a way for datagrams to reach the relay.
type Path uint8

// Datagrams share the TCP connection except while the relay answers over UDP.
const (
	PathTCP Path = iota
	PathUDP
)

func (p Path) String() string {
	if p == PathUDP {
		return "udp"
	}
	return "tcp"
}

// Peer is another member of the network.
type Peer struct {
	ID      uint32
	Address netip.Addr
	Name    string
}

// Drops counts the datagrams that the client itself has dropped, by reason.
type Drops struct {
	Offline     uint64 // written with no connection, or refused by the real socket
	SendQueue   uint64 // waited too long for the TCP connection, or behind too many others
	NoSocket    uint64 // arrived for a port that is not open
	SocketQueue uint64 // arrived, and was pushed out by newer ones before it was read
	Incomplete  uint64 // some of its fragments did not arrive
	Forged      uint64 // a packet with the wrong token or key, or one that was altered
	Replayed    uint64 // a sealed packet that had come before, or is not on a present path
}

// Event is a change that [Client.Events] reports: [StateChanged], [PeerJoined] or [PeerLeft]. More may be added.
type Event interface{ event() }

// StateChanged reports a new connection, status or path. A new round trip alone is not reported.
type StateChanged struct{ State }

// PeerJoined reports a member that was not known before.
type PeerJoined struct{ Peer }

// PeerLeft reports a member that is gone. Bytes that it sent on a stream may still be on their way.
type PeerLeft struct{ Peer }

func (StateChanged) event() {}
func (PeerJoined) event()   {}
func (PeerLeft) event()     {}

// State returns the client's present state.
func (c *Client) State() State {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.state
}

// Peers returns the other members in order of address. A client keeps them while it may still resume,
// and one that has just joined is still being told of them.
func (c *Client) Peers() []Peer {
	c.mu.Lock()
	defer c.mu.Unlock()
	return peersMissingFrom(nil, c.peers)
}

// PublicPorts returns those of the [Config], each with its public number. The numbers wait for a client as its address does,
// so they change only with [State.ID], and only after a long absence.
func (c *Client) PublicPorts() []wire.PublicPort {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.member.extended() {
		return nil
	}
	return slices.Clone(c.member.extensions.PublicPorts)
}

// Drops returns the counts since Join.
func (c *Client) Drops() Drops {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.drops
}

// Events yields the present state and peers, and then each change, until ctx ends or it has yielded the Closed
// state. Any number of loops may run, and none holds up the client or another. Nothing is queued for a slow
// one: it gets the difference from what it was last told, and so may miss a change that was undone meanwhile.
func (c *Client) Events(ctx context.Context) iter.Seq[Event] {
	return func(yield func(Event) bool) {
		told := view{peers: map[uint32]Peer{}}
		for told.state.Status != Closed {
			var events []Event
			c.mu.Lock()
			err := await(ctx, &c.changed, func() bool {
				events = told.catchUp(c.state, c.peers)
				return len(events) > 0
			})
			c.mu.Unlock()
			if err != nil {
				return
			}
			for _, event := range events {
				if !yield(event) {
					return
				}
			}
		}
	}
}

// A view is what one loop over Events has been told.
type view struct {
	state State
	peers map[uint32]Peer
}

// catchUp brings the view up to date, and returns the events that say how.
func (v *view) catchUp(state State, peers map[uint32]Peer) []Event {
	var events []Event
	for _, peer := range peersMissingFrom(peers, v.peers) {
		delete(v.peers, peer.ID)
		events = append(events, PeerLeft{peer})
	}
	if was := v.state; state.Status != was.Status || state.ID != was.ID || state.Address != was.Address || state.Relay != was.Relay || state.Path != was.Path {
		v.state = state
		events = append(events, StateChanged{state})
	}
	for _, peer := range peersMissingFrom(v.peers, peers) {
		v.peers[peer.ID] = peer
		events = append(events, PeerJoined{peer})
	}
	return events
}

// peersMissingFrom returns those of peers that are not in known, in order of address.
func peersMissingFrom(known, peers map[uint32]Peer) []Peer {
	var missing []Peer
	for _, peer := range peers {
		if known[peer.ID] != peer {
			missing = append(missing, peer)
		}
	}
	slices.SortFunc(missing, func(a, b Peer) int { return cmp.Or(a.Address.Compare(b.Address), cmp.Compare(a.ID, b.ID)) })
	return missing
}

func connectedState(a admission) State {
	address := a.welcome.Address.IP()
	return State{
		Status: Connected, ID: a.welcome.ClientID, Relay: a.relay, IPXNetwork: a.welcome.IPXNetwork,
		Resumable: a.extensions != nil, Encrypted: a.encrypted,
		Address: address, Subnet: netip.PrefixFrom(address, bits.OnesCount32(uint32(a.welcome.Netmask))).Masked(),
	}
}

func (c *Client) disconnectLocked(status Status, cause error) {
	c.state.Status, c.state.Err = status, cause
	c.state.Path, c.state.RoundTrip = PathTCP, 0
	c.changed.Broadcast()
}
