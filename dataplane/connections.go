package dataplane

import (
	"sync"

	"github.com/lanyard-relay/lanyard/dataplane/internal/mesh"
	"github.com/lanyard-relay/lanyard/dataplane/internal/session"
	"github.com/lanyard-relay/lanyard/internal/clusterv1"
)

// connections is the clients that are members here or are about to be. It sees to it that the control plane
// keeps no member whose connection is gone, even one made by a join whose answer never came.
type connections struct {
	relay mesh.RelayID
	limit int
	leave func(*clusterv1.LeaveRequest)

	mu          sync.Mutex
	last        uint64
	open        map[uint64]*connection
	withSession int
}

type connection struct {
	number  uint64
	gateway bool

	// Guarded by connections.mu, and nil until known.
	session *session.Session
	leave   *clusterv1.LeaveRequest
}

// add returns nil if the relay is full.
func (cs *connections) add(gateway bool) *connection {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if len(cs.open) >= cs.limit {
		return nil
	}
	cs.last++
	c := &connection{number: cs.last, gateway: gateway}
	cs.open[c.number] = c
	return c
}

func (cs *connections) admit(c *connection, admission *clusterv1.Admission, s *session.Session) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	c.session, c.leave = s, leaveRequest(admission.Roster, admission.Member)
	cs.withSession++
}

// remove takes a connection that has ended, with the reason that its session gave.
func (cs *connections) remove(c *connection, reason error) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	delete(cs.open, c.number)
	if c.session != nil {
		cs.withSession--
	}
	if c.leave != nil {
		if c.leave.Final = session.Final(reason); session.Goodbye(reason) {
			c.leave.Tenure = 0 // as it may have crossed a resume
		}
		cs.leave(c.leave)
	}
}

// reconcile compares the relay's members in a roster with its connections.
func (cs *connections) reconcile(roster *clusterv1.Roster) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	for _, member := range roster.Members {
		switch c := cs.open[member.Connection]; {
		case mesh.RelayID(member.Relay) != cs.relay:
		case member.Away:
			if c != nil && c.session != nil { // the relay was taken for absent, and only a resume undoes that
				c.session.AskToMove()
			}
		case c == nil:
			cs.leave(leaveRequest(roster, member))
		case c.leave == nil:
			c.leave = leaveRequest(roster, member)
		}
	}
}

func leaveRequest(roster *clusterv1.Roster, member *clusterv1.Member) *clusterv1.LeaveRequest {
	return &clusterv1.LeaveRequest{Network: roster.GetNetwork(), Member: member.Id, Address: member.Address, Tenure: member.Tenure}
}

// find returns a connection's session, which is nil while it is still joining.
func (cs *connections) find(number uint64) (_ *session.Session, open bool) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if c := cs.open[number]; c != nil {
		return c.session, true
	}
	return nil, false
}

// sessions leaves out the gateways, which have no other relay to go to.
func (cs *connections) sessions() (all []*session.Session) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	for _, c := range cs.open {
		if c.session != nil && !c.gateway {
			all = append(all, c.session)
		}
	}
	return all
}

// count includes the connections that are still joining.
func (cs *connections) count() int {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	return len(cs.open)
}

// admitted counts only the connections that have a session.
func (cs *connections) admitted() int {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	return cs.withSession
}
