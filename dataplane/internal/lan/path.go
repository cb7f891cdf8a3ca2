package lan

import (
	"time"

	"github.com/lanyard-relay/lanyard/api/wire"
	"github.com/lanyard-relay/lanyard/dataplane/internal/mesh"
	"github.com/lanyard-relay/lanyard/internal/clusterv1"
)

// path is where a member's datagrams are delivered. Only the member's home changes it, and numbers each change.
//
// Announcements may be lost. Each datagram therefore carries the number that its relay knew, and a relay
// that knows better passes the datagram on and corrects the sender. That needs a strictly higher number at
// each hop, so no datagram can go round in a circle. As the relay at the end of an old path may be dead, or
// know no better, a sender also has the home confirm any path that does not end there.
type path struct {
	sequence uint64
	udpRelay mesh.RelayID // or overTCP
}

const overTCP mesh.RelayID = 0

// firstPath is the connection itself. Its number is above all that an earlier home can have given out.
func firstPath(tenure uint32) path { return path{sequence: uint64(tenure) << 32} }

// sighting is what a relay last told a member's home.
type sighting struct {
	at      time.Time
	claimed bool   // it should have moved the path
	of      uint64 // the path's sequence at the time
}

const (
	// claimAgain is how soon a sighting that should have moved the path is taken for lost.
	claimAgain = 250 * time.Millisecond
	// confirmEvery adds about one record in a hundred to a game's traffic.
	confirmEvery = 2 * time.Second
)

// relayLocked is the relay at which the member's path ends.
func (m *Member) relayLocked() mesh.RelayID {
	if m.path.udpRelay == overTCP {
		return m.Home
	}
	return m.path.udpRelay
}

// movedBy reports whether UDP at a relay moves the path there. A datagram does; any other packet
// only if the client is on UDP already.
func (p path) movedBy(relay mesh.RelayID, datagram bool) bool {
	return p.udpRelay != relay && (datagram || p.udpRelay != overTCP)
}

// sawUDPLocked tells the member's home of a packet, as often as the home needs to know.
func (m *Member) sawUDPLocked(datagram bool, now time.Time) {
	sw := m.network.sw
	if m.Home == sw.cfg.Self {
		m.sightedLocked(m.Home, datagram, m.unwantedLocked(), now)
		return
	}
	m.visitedAt = now
	wait := sw.cfg.SightingEvery
	if m.claimsLocked(datagram) {
		if wait = claimAgain; !m.reported.claimed || m.reported.of != m.path.sequence {
			wait = 0
		}
	}
	if now.Sub(m.reported.at) >= wait {
		m.reportLocked(datagram, now)
	}
}

// claimsLocked reports whether a packet should move the member's path to this relay.
func (m *Member) claimsLocked(datagram bool) bool {
	sw := m.network.sw
	return m.path.movedBy(sw.cfg.Self, datagram) && !sw.draining.Load()
}

func (m *Member) reportLocked(datagram bool, now time.Time) {
	sw := m.network.sw
	m.reported = sighting{at: now, claimed: m.claimsLocked(datagram), of: m.path.sequence}
	sw.signal(m.Home, &clusterv1.Signal{Message: &clusterv1.Signal_Sighting{
		Sighting: &clusterv1.Sighting{Member: m.ID, Datagram: datagram, Sequence: m.path.sequence, Draining: sw.draining.Load()},
	}})
}

// sightedLocked is the home's part, when any relay has had the member's UDP.
func (m *Member) sightedLocked(at mesh.RelayID, datagram, draining bool, now time.Time) {
	if m.client == nil {
		return
	}
	m.client.Heard(now)
	if draining && m.path.udpRelay == at {
		m.movePathLocked(overTCP)
	} else if !draining && m.path.movedBy(at, datagram) {
		m.movePathLocked(at)
	}
}

// movePathLocked changes a path at the member's home, and tells each relay that may send to the member.
func (m *Member) movePathLocked(udpRelay mesh.RelayID) {
	if m.path.udpRelay == udpRelay {
		return
	}
	relays := m.network.otherRelaysLocked() // with the old path's
	m.path = path{sequence: m.path.sequence + 1, udpRelay: udpRelay}
	if relay := m.relayLocked(); relay != m.Home {
		relays[relay] = true
	}
	for relay := range relays {
		m.announceLocked(relay)
	}
}

// otherRelaysLocked returns those that have a member's connection or path.
func (n *network) otherRelaysLocked() map[mesh.RelayID]bool {
	relays := map[mesh.RelayID]bool{}
	for _, m := range n.members {
		relays[m.Home], relays[m.relayLocked()] = true, true
	}
	delete(relays, n.sw.cfg.Self)
	return relays
}

// introduceLocked tells a relay that is new to the network the paths that do not end at their member's home.
func (n *network) introduceLocked(relay mesh.RelayID) {
	for _, m := range n.members {
		if m.client != nil && m.relayLocked() != m.Home {
			m.announceLocked(relay)
		}
	}
}

// reconcilePathLocked compares the path with the one by which another relay sent a datagram here.
func (m *Member) reconcilePathLocked(from mesh.RelayID, sequence uint64) {
	switch self := m.network.sw.cfg.Self; {
	case sequence < m.path.sequence:
		m.announceLocked(from)
	case sequence > m.path.sequence && m.Home != self:
		m.path = path{sequence: sequence, udpRelay: self}
	}
}

// confirmPathLocked shows a path that is in use to the member's home, which answers only if it has a newer one.
func (m *Member) confirmPathLocked(now time.Time) {
	if m.Home != m.network.sw.cfg.Self && m.relayLocked() != m.Home && now.Sub(m.confirmedAt) >= confirmEvery {
		m.confirmedAt = now
		m.announceLocked(m.Home)
	}
}

func (m *Member) announceLocked(to mesh.RelayID) {
	m.network.sw.signal(to, &clusterv1.Signal{Message: &clusterv1.Signal_Path{Path: m.pathMessageLocked()}})
}

func (m *Member) pathMessageLocked() *clusterv1.Path {
	return &clusterv1.Path{
		Network: m.network.id[:], Member: m.ID, Address: uint32(m.Address), Home: uint64(m.Home),
		Tenure: m.Tenure, Sequence: m.path.sequence, UdpRelay: uint64(m.path.udpRelay),
	}
}

func (n *network) adoptPathLocked(p *clusterv1.Path) {
	m := n.learnLocked(Peer{ID: p.Member, Address: wire.Addr(p.Address), Home: mesh.RelayID(p.Home), Tenure: p.Tenure})
	if m != nil && m.Home != n.sw.cfg.Self && p.Sequence > m.path.sequence {
		m.path = path{sequence: p.Sequence, udpRelay: mesh.RelayID(p.UdpRelay)}
	}
}
