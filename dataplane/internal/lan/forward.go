package lan

import (
	"cmp"
	"slices"
	"time"

	"github.com/lanyard-relay/lanyard/api/wire"
	"github.com/lanyard-relay/lanyard/dataplane/internal/drop"
	"github.com/lanyard-relay/lanyard/dataplane/internal/mesh"
)

// Send takes a datagram that came over the member's connection, and makes that the member's path.
// It reports whether the datagram was within the member's limits.
func (p *Port) Send(d wire.Datagram, out Output) bool {
	m := p.member
	m.network.mu.Lock()
	defer m.network.mu.Unlock()
	m.network.sw.Traffic.TCP.In.add(d)
	now := time.Now()
	if !m.admitLocked(d, now) {
		return false
	}
	if m.client == p.client {
		m.movePathLocked(overTCP)
	}
	m.sendLocked(d, now, out)
	return true
}

// Reception is what became of a UDP packet.
type Reception uint8

// The receptions.
const (
	Unknown  Reception = iota // the switch knows no such member, and did nothing
	Welcome                   // the client may rely on this relay for its UDP
	Declined                  // it should not, as the relay is draining or cut off, and it has the extensions by which to be told
	Ignored                   // it gets no answer
	Outdated                  // it was sealed before the member's path moved to another relay, and has been held back
)

// Expects reports whether FromUDP knows a client, and whether it takes only sealed packets from it.
func (s *Switch) Expects(clientID uint32) (known, sealed bool) {
	m := s.lockMember(clientID)
	if m == nil {
		return false, false
	}
	defer m.network.mu.Unlock()
	return true, m.entry.Encrypted
}

// FromUDP takes a packet whose token is good, and its seal if it has one. d is nil unless it is a datagram.
func (s *Switch) FromUDP(route Route, d *wire.Datagram, now time.Time, out Output) Reception {
	m := s.lockMember(route.ClientID)
	if m == nil {
		return Unknown
	}
	defer m.network.mu.Unlock()
	switch {
	case m.entry.Encrypted && route.Sealer == nil:
		s.cfg.Drops.Add(drop.NotSealed, 1)
		return Ignored
	case d == nil && !m.admitGreetingLocked(now):
		return Ignored
	case m.leftLocked() && now.Sub(m.leftAt) > lastWords:
		s.cfg.Drops.Add(drop.StaleSender, 1)
		return Ignored
	case m.path.udpRelay == s.cfg.Self:
		m.sealer = route.Sealer
	case m.path.udpRelay != overTCP && route.Sealer != nil && route.Sealer == m.sealer:
		s.cfg.Drops.Add(drop.UnknownPath, 1)
		return Outdated
	}
	m.route, m.route.Extended = route, m.Extended()
	if d != nil {
		s.Traffic.UDP.In.add(*d)
	}
	admitted := d != nil && m.admitLocked(*d, now)
	m.sawUDPLocked(admitted, now)
	if admitted {
		m.sendLocked(*d, now, out)
	}
	switch {
	case !m.unwantedLocked():
		return Welcome
	case m.Extended() && (d == nil || admitted):
		return Declined
	}
	return Ignored
}

// unwantedLocked reports whether the member's UDP should go elsewhere. A draining relay keeps that of its own plain
// clients, who have no quick way to be told. The others must be off it before a balancer moves their flows.
func (m *Member) unwantedLocked() bool {
	sw := m.network.sw
	if m.Home == sw.cfg.Self {
		return m.Extended() && sw.draining.Load()
	}
	return sw.draining.Load() || !sw.cfg.MeshUp()
}

func (m *Member) broadcastsLocked(d wire.Datagram) bool {
	return d.Peer == wire.Broadcast || d.Peer == m.Address|^wire.Addr(m.entry.Netmask)
}

// sendLocked takes a datagram as its sender wrote it.
func (m *Member) sendLocked(d wire.Datagram, now time.Time, out Output) {
	n, broadcast := m.network, m.broadcastsLocked(d)
	if d.Peer == m.Address {
		return // a datagram to oneself is how clients choose their path, and is neither traffic nor a loss
	}
	if m.traffic.in.add(d); n.sw.Taps.On() {
		n.sw.Taps.Copy(n.id, m.Address, d)
	}
	to := d.Peer
	d.Peer, d.PeerPort, d.LocalPort = m.Address, d.LocalPort, d.PeerPort // as its readers see it
	switch reader := n.byAddress[to]; {
	case n.byAddress[m.Address] != m:
		n.sw.cfg.Drops.Add(drop.StaleSender, 1)
	case broadcast:
		for _, reader := range n.byAddress {
			if reader != m {
				reader.confirmPathLocked(now)
				n.deliverLocked(reader, d, out)
			}
		}
	case reader == nil:
		n.sw.cfg.Drops.Add(drop.NoSuchMember, 1)
	default:
		reader.confirmPathLocked(now)
		n.deliverLocked(reader, d, out)
	}
	n.sendAwayLocked(m.Peer, d)
}

// FromMesh takes a datagram's record from another relay.
func (s *Switch) FromMesh(from mesh.RelayID, body []byte, out Output) {
	r, err := parseRecord(body)
	if err != nil {
		s.cfg.Drops.Add(drop.Malformed, 1)
		return
	}
	s.Traffic.Mesh.In.add(r.datagram)
	n := s.lockNetwork(r.network)
	defer n.mu.Unlock()
	if !n.heardLocked(r.sender) {
		s.cfg.Drops.Add(drop.StaleSender, 1)
		return
	}
	for t := range r.targets() {
		reader := n.learnLocked(t.peerAt(s.cfg.Self))
		if reader == nil {
			s.cfg.Drops.Add(drop.NoSuchMember, 1)
			continue
		}
		reader.reconcilePathLocked(from, t.sequence)
		n.deliverLocked(reader, r.datagram, out)
	}
	n.sendAwayLocked(r.sender, r.datagram)
}

// deliverLocked delivers to a reader whose path ends here, and leaves any other to sendAwayLocked.
func (n *network) deliverLocked(reader *Member, d wire.Datagram, out Output) {
	cfg := &n.sw.cfg
	switch {
	case reader.relayLocked() != cfg.Self:
		n.away = append(n.away, reader)
	case reader.leftLocked():
		cfg.Drops.Add(drop.NoSuchMember, 1)
	case reader.path.udpRelay == cfg.Self && reader.route.Remote.IsValid():
		n.sw.Traffic.UDP.Out.add(d)
		reader.traffic.out.add(d)
		out.Send(reader.route, d)
	case reader.client != nil:
		reader.deliverOverTCPLocked(d)
	default:
		reader.keepEarlyLocked(d)
	}
}

func (m *Member) deliverOverTCPLocked(d wire.Datagram) {
	m.network.sw.Traffic.TCP.Out.add(d)
	m.traffic.out.add(d)
	m.client.Deliver(d)
}

// sendAwayLocked sends one record to each relay that has readers. The record names them, so each gets
// the datagram exactly once even while relays disagree about its path.
func (n *network) sendAwayLocked(sender Peer, d wire.Datagram) {
	slices.SortFunc(n.away, func(a, b *Member) int { return cmp.Compare(a.relayLocked(), b.relayLocked()) })
	for rest := n.away; len(rest) > 0; {
		relay, count := rest[0].relayLocked(), 1
		for count < len(rest) && rest[count].relayLocked() == relay {
			count++
		}
		n.record = appendRecordHead(n.record[:0], n.id, sender, d, rest[:count])
		n.sw.Traffic.Mesh.Out.add(d)
		n.sw.cfg.SendMesh(relay, mesh.Datagram, n.record, d.Payload)
		rest = rest[count:]
	}
	clear(n.away)
	n.away = n.away[:0]
}
