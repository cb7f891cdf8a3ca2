package lan

import (
	"sync/atomic"

	"github.com/lanyard-relay/lanyard/api/wire"
	"github.com/lanyard-relay/lanyard/internal/clusterv1"
)

// Tally counts datagrams and their payloads' bytes.
type Tally struct{ Datagrams, Bytes atomic.Uint64 }

func (t *Tally) add(d wire.Datagram) {
	t.Datagrams.Add(1)
	t.Bytes.Add(uint64(len(d.Payload)))
}

// memberTally is a Tally that its network's lock guards.
type memberTally struct{ datagrams, bytes uint64 }

func (t *memberTally) add(d wire.Datagram) {
	t.datagrams, t.bytes = t.datagrams+1, t.bytes+uint64(len(d.Payload))
}

func (t *memberTally) message() *clusterv1.Traffic {
	return &clusterv1.Traffic{Datagrams: t.datagrams, DatagramBytes: t.bytes}
}

// Flow is what has come in and gone out by one way.
type Flow struct{ In, Out Tally }

// Traffic is all datagrams that a switch has seen. One record between relays counts once, whatever its readers.
type Traffic struct{ TCP, UDP, Mesh Flow }

// Stats returns what the switch knows of a member, or nil.
func (s *Switch) Stats(id uint64) *clusterv1.MemberStats {
	m := s.lockMember(uint32(id))
	if m == nil {
		return nil
	}
	defer m.network.mu.Unlock()
	return &clusterv1.MemberStats{Id: m.ID, Sent: m.traffic.in.message(), Received: m.traffic.out.message(), UdpRelay: uint64(m.path.udpRelay)}
}
