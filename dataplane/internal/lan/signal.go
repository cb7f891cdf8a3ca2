package lan

import (
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/lanyard-relay/lanyard/dataplane/internal/drop"
	"github.com/lanyard-relay/lanyard/dataplane/internal/mesh"
	"github.com/lanyard-relay/lanyard/internal/clusterv1"
)

// Locate asks all relays about a client id that FromUDP did not know. Only the member's home answers.
func (s *Switch) Locate(clientID uint32) {
	s.signal(mesh.Everyone, &clusterv1.Signal{Message: &clusterv1.Signal_Locate{Locate: clientID}})
}

func (s *Switch) signal(to mesh.RelayID, signal *clusterv1.Signal) {
	if body, err := proto.Marshal(signal); err == nil { // its only strings were checked on their way in
		s.cfg.SendMesh(to, mesh.Signal, body, nil)
	}
}

// Signal takes a signal's record from another relay.
func (s *Switch) Signal(from mesh.RelayID, body []byte) {
	var signal clusterv1.Signal
	if err := proto.Unmarshal(body, &signal); err != nil {
		s.cfg.Drops.Add(drop.Malformed, 1)
		return
	}
	switch m := signal.Message.(type) {
	case *clusterv1.Signal_Locate:
		s.onLocate(from, m.Locate)
	case *clusterv1.Signal_Location:
		s.onLocation(m.Location)
	case *clusterv1.Signal_Sighting:
		s.onSighting(from, m.Sighting)
	case *clusterv1.Signal_Path:
		s.onPath(from, m.Path)
	case *clusterv1.Signal_Departed:
		s.onDeparture(m.Departed)
	}
}

func (s *Switch) onLocate(from mesh.RelayID, clientID uint32) {
	m := s.lockMember(clientID)
	if m == nil {
		return
	}
	defer m.network.mu.Unlock()
	if m.client == nil {
		return
	}
	location := &clusterv1.Location{ClientId: clientID, Roster: m.network.rosterLocked()}
	for _, other := range m.network.members {
		if other.path != (path{}) {
			location.Paths = append(location.Paths, other.pathMessageLocked())
		}
	}
	s.signal(from, &clusterv1.Signal{Message: &clusterv1.Signal_Location{Location: location}})
}

func (s *Switch) onLocation(location *clusterv1.Location) {
	s.withRoster(location.Roster, true, func(n *network) {
		n.idle = false
		for _, p := range location.Paths {
			n.adoptPathLocked(p)
		}
	})
	s.cfg.Located(location.ClientId)
}

func (s *Switch) onSighting(from mesh.RelayID, sighting *clusterv1.Sighting) {
	m := s.lockMember(uint32(sighting.Member))
	if m == nil {
		return
	}
	defer m.network.mu.Unlock()
	if m.leftLocked() {
		s.tellDeparture(from, m.ID)
		return
	}
	if sighting.Sequence < m.path.sequence {
		m.announceLocked(from)
	}
	m.sightedLocked(from, sighting.Datagram, sighting.Draining, time.Now())
}

func (s *Switch) onPath(from mesh.RelayID, p *clusterv1.Path) {
	if len(p.Network) != len(NetworkID{}) {
		return
	}
	n := s.lockNetwork(NetworkID(p.Network))
	defer n.mu.Unlock()
	n.adoptPathLocked(p)
	if m := n.members[p.Member]; m != nil && m.client != nil && p.Sequence < m.path.sequence {
		m.announceLocked(from)
	}
}
