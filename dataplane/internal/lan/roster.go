package lan

import (
	"cmp"
	"slices"

	"github.com/lanyard-relay/lanyard/api/wire"
	"github.com/lanyard-relay/lanyard/dataplane/internal/mesh"
	"github.com/lanyard-relay/lanyard/internal/clusterv1"
)

// Attach gives a member that has just joined or resumed its client, and tells the client who else is there.
// It returns nil if the member has already been replaced, or has moved on.
func (s *Switch) Attach(admission *clusterv1.Admission, client Client) (port *Port) {
	s.withRoster(admission.GetRoster(), true, func(n *network) {
		m := n.members[admission.GetMember().GetId()]
		if m == nil || m.entry == nil || m.leftLocked() || m.Tenure != admission.Member.Tenure {
			return
		}
		port, m.client, n.idle = &Port{member: m, client: client}, client, false
		others := slices.DeleteFunc(n.rosterLocked().Members, func(entry *clusterv1.Member) bool { return entry.Id == m.ID })
		var present wire.Roster
		for _, entry := range others {
			present.ClientIDs = append(present.ClientIDs, uint32(entry.Id))
		}
		client.Present(present)
		for _, entry := range others {
			client.PeerJoined(peerJoined(entry))
		}
		// The client may tell a peer its address sooner than the roster gets there.
		for relay := range n.otherRelaysLocked() {
			m.announceLocked(relay)
		}
		m.deliverEarlyLocked()
	})
	return port
}

// Find returns the other member that has an address.
func (p *Port) Find(address wire.Addr) (Peer, bool) {
	n := p.member.network
	n.mu.Lock()
	defer n.mu.Unlock()
	if peer := n.byAddress[address]; peer != nil && peer != p.member && !peer.leftLocked() {
		return peer.Peer, true
	}
	return Peer{}, false
}

// Learn notes a member of the same network that has been heard from, but may not be in the roster yet.
// It reports false if a newer member has its address.
func (p *Port) Learn(peer Peer) bool {
	n := p.member.network
	n.mu.Lock()
	defer n.mu.Unlock()
	return !p.member.leftLocked() && n.heardLocked(peer)
}

// Tap shows the member's segment to whoever is capturing its network. It takes none of the switch's locks.
func (p *Port) Tap(to wire.Addr, s wire.Segment) {
	if n := p.member.network; n.sw.Taps.On() {
		s.Peer = to
		n.sw.Taps.Copy(n.id, p.member.Address, s)
	}
}

// PeerOf returns a roster's entry as the switch knows members.
func PeerOf(entry *clusterv1.Member) Peer {
	return Peer{ID: entry.Id, Address: wire.Addr(entry.Address), Home: mesh.RelayID(entry.Relay), Tenure: entry.Tenure}
}

// Update applies a roster, if the relay serves its network.
func (s *Switch) Update(roster *clusterv1.Roster) { s.withRoster(roster, false, func(*network) {}) }

// withRoster applies a roster, and then calls f with all locks still held.
func (s *Switch) withRoster(roster *clusterv1.Roster, addNetwork bool, f func(*network)) {
	if len(roster.GetNetwork()) != len(NetworkID{}) {
		return
	}
	id := NetworkID(roster.Network)
	s.mu.Lock()
	defer s.mu.Unlock()
	if !addNetwork && s.networks[id] == nil {
		return
	}
	n := s.networkLocked(id)
	n.mu.Lock()
	defer n.mu.Unlock()
	if roster.Revision >= n.revision {
		n.applyLocked(roster)
	}
	f(n)
}

// applyLocked needs Switch.mu as well. Clients hear of leaves first, as a newcomer may have a leaver's address.
func (n *network) applyLocked(roster *clusterv1.Roster) {
	n.revision = roster.Revision
	listed := make(map[uint64]bool, len(roster.Members))
	for _, entry := range roster.Members {
		listed[entry.Id] = true
	}
	homes := map[mesh.RelayID]bool{n.sw.cfg.Self: true}
	for id, m := range n.members {
		if !listed[id] && id <= n.revision {
			if !m.leftLocked() {
				n.sw.tellDeparture(m.Home, m.ID) // in case its home gets no rosters
			}
			n.removeLocked(m)
		} else if m.entry != nil {
			homes[m.Home] = true
		}
	}
	for _, entry := range roster.Members {
		m := n.members[entry.Id]
		if m == nil {
			m = n.addLocked(PeerOf(entry))
		}
		if m.followLocked(PeerOf(entry)); m.entry == nil {
			n.sw.listed[uint32(m.ID)] = m
			n.eachClientLocked(func(c Client) { c.PeerJoined(peerJoined(entry)) })
		}
		m.entry = entry
		if !homes[m.Home] {
			homes[m.Home] = true
			n.introduceLocked(m.Home)
		}
	}
}

// learnLocked returns the member, adding it if it is newer than the roster. It returns nil for one that has left.
func (n *network) learnLocked(peer Peer) *Member {
	m := n.members[peer.ID]
	if m != nil {
		m.followLocked(peer)
	} else if peer.ID > n.revision {
		m = n.addLocked(peer)
	}
	return m
}

func (n *network) addLocked(peer Peer) *Member {
	m := &Member{Peer: peer, network: n, path: firstPath(peer.Tenure)}
	n.members[m.ID] = m
	if n.supersededLocked(peer) {
		return m
	}
	if replaced := n.byAddress[m.Address]; replaced != nil {
		if replaced.departLocked(); replaced.entry == nil {
			delete(n.members, replaced.ID) // or they would pile up while no roster comes
		}
	}
	n.byAddress[m.Address] = m
	return m
}

// supersededLocked reports whether a newer member has the peer's address.
func (n *network) supersededLocked(peer Peer) bool {
	holder := n.byAddress[peer.Address]
	return holder != nil && holder.ID > peer.ID
}

// removeLocked needs Switch.mu as well.
func (n *network) removeLocked(m *Member) {
	delete(n.members, m.ID)
	if n.byAddress[m.Address] == m {
		delete(n.byAddress, m.Address)
	}
	m.departLocked()
	if m.entry != nil {
		delete(n.sw.listed, uint32(m.ID))
		n.eachClientLocked(func(c Client) { c.PeerLeft(m.ID) })
	}
}

func (n *network) eachClientLocked(f func(Client)) {
	for _, m := range n.members {
		if m.client != nil {
			f(m.client)
		}
	}
}

// rosterLocked rebuilds the newest roster.
func (n *network) rosterLocked() *clusterv1.Roster {
	roster := &clusterv1.Roster{Network: n.id[:], Revision: n.revision}
	for _, m := range n.members {
		if m.entry != nil {
			roster.Members = append(roster.Members, m.entry)
		}
	}
	slices.SortFunc(roster.Members, func(a, b *clusterv1.Member) int { return cmp.Compare(a.Id, b.Id) })
	return roster
}

func peerJoined(entry *clusterv1.Member) wire.PeerJoined {
	return wire.PeerJoined{ClientID: uint32(entry.Id), Address: wire.Addr(entry.Address), Name: entry.Name}
}
