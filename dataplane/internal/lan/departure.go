package lan

import (
	"time"

	"github.com/lanyard-relay/lanyard/dataplane/internal/mesh"
	"github.com/lanyard-relay/lanyard/internal/clusterv1"
)

// lastWords is how long a member's UDP is still taken after it has left: its goodbye may have overtaken some.
const lastWords = time.Second

// Detach ends the calls to the port's client. Unless that is final, a member with the extensions stays, and may resume.
//
// Peers hear of a leave from the roster, but as that may not come while the control plane is down, the relay that
// has the member's UDP is told directly.
func (p *Port) Detach(final bool) {
	m := p.member
	m.network.mu.Lock()
	defer m.network.mu.Unlock()
	if m.client == p.client {
		m.client = nil
	}
	if final || !m.Extended() || m.leftLocked() {
		m.departLocked()
		m.network.sw.tellDeparture(m.relayLocked(), m.ID)
	}
}

func (m *Member) leftLocked() bool { return !m.leftAt.IsZero() }

// departLocked ends the member's traffic here, and its connection if it still has one.
func (m *Member) departLocked() {
	if m.leftLocked() {
		return
	}
	m.dropEarlyLocked()
	if m.client != nil {
		m.client.Evict()
	}
	m.client, m.leftAt = nil, time.Now()
}

// heardLocked learns of a packet's sender, and reports false if a newer member has its address. One that has
// merely left is let through, as these may be its last words. Either way its home may not know, and is told.
func (n *network) heardLocked(sender Peer) bool {
	superseded := n.supersededLocked(sender)
	if superseded || n.learnLocked(sender) == nil {
		n.sw.tellDeparture(sender.Home, sender.ID)
	}
	return !superseded
}

func (s *Switch) tellDeparture(to mesh.RelayID, id uint64) {
	if to != s.cfg.Self {
		s.signal(to, &clusterv1.Signal{Message: &clusterv1.Signal_Departed{Departed: id}})
	}
}

func (s *Switch) onDeparture(id uint64) {
	m := s.lockMember(uint32(id))
	if m == nil {
		return
	}
	defer m.network.mu.Unlock()
	if m.ID == id {
		m.departLocked()
	}
}
