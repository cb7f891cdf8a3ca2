package lan

import (
	"net/netip"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/lanyard-relay/lanyard/api/wire"
	"github.com/lanyard-relay/lanyard/dataplane/internal/mesh"
	"github.com/lanyard-relay/lanyard/internal/clusterv1"
	"github.com/lanyard-relay/lanyard/internal/seal"
)

func (b *bench) joinExtended(home mesh.RelayID, host byte) *player {
	p := b.admit(home, host)
	p.admission.Member.Tenure = 1
	b.attach(p)
	b.publish()
	b.settle()
	return p
}

// readmit resumes a member, tells nobody, and returns its next connection.
func (b *bench) readmit(p *player, home mesh.RelayID) *player {
	entry, members := proto.CloneOf(p.admission.Member), slices.Clone(b.roster.Members)
	entry.Relay, entry.Tenure = uint64(home), entry.Tenure+1
	members[slices.Index(members, p.admission.Member)] = entry
	b.roster = &clusterv1.Roster{Network: b.roster.Network, Revision: b.roster.Revision + 1, Members: members}
	return &player{admission: &clusterv1.Admission{Member: entry, Roster: b.roster}}
}

func TestAMoveLosesNoDatagramWhoeverHearsOfItFirst(t *testing.T) {
	for _, to := range []mesh.RelayID{1, 2, 3} {
		for _, rosterFirst := range []bool{false, true} {
			b := newBench(t, roomy)
			old, peer := b.joinExtended(1, 1), b.join(3, 2)
			next := b.readmit(old, to)
			peer.say(old.Address, "a") // under way throughout
			if rosterFirst {
				b.publish()
			}
			peer.say(old.Address, "b")
			old.say(peer.Address, "x")
			b.attach(next)
			peer.say(old.Address, "c")
			old.say(peer.Address, "y")
			b.settle()
			peer.say(old.Address, "d")
			b.publish()
			old.Detach()
			next.say(peer.Address, "z")
			b.settle()
			expect(t, slices.Sorted(slices.Values(append(old.got, next.got...))), "a by tcp", "b by tcp", "c by tcp", "d by tcp")
			expect(t, peer.got, "x by tcp", "y by tcp", "z by tcp")
			expect(t, slices.Concat(old.events, next.events, peer.events), "+2", "moved", "+2", "+1")
		}
	}
}

func TestAnOldHomeCannotDrawThePathBack(t *testing.T) {
	b := newBench(t, roomy)
	old, peer := b.joinExtended(1, 1), b.join(3, 2)
	next := b.attach(b.readmit(old, 2))
	b.flight = slices.DeleteFunc(b.flight, func(f flying) bool { return f.to == 1 })
	b.udp(old, 1)
	b.settle()
	peer.say(old.Address, "a")
	b.settle()
	expect(t, next.got, "a by tcp")
}

func TestNothingStaleWaitsForAMemberThatIsAway(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, roomy)
		old, peer := b.joinExtended(1, 1), b.join(1, 2)
		old.Detach()
		peer.say(old.Address, "stale")
		time.Sleep(2 * earlyAge)
		peer.say(old.Address, "fresh")
		expect(t, b.attach(b.readmit(old, 1)).got, "fresh by tcp")
	})
}

func TestASealedPacketThatWasHeldBackDoesNotDrawThePathBack(t *testing.T) {
	b := newBench(t, roomy)
	p, peer := b.join(1, 1), b.join(1, 2)
	send := func(at mesh.RelayID, sealer *seal.Sealer) Reception {
		defer b.settle()
		return b.fromUDP(at, Route{ClientID: uint32(p.ID), Remote: netip.MustParseAddrPort("192.0.2.1:1"), Sealer: sealer}, &wire.Datagram{Peer: p.Address})
	}
	b.join(2, 3)
	b.join(3, 4)
	old, next := new(seal.Sealer), new(seal.Sealer)
	expect(t, []Reception{send(2, old), send(2, old), send(3, next), send(2, old)}, Welcome, Welcome, Welcome, Outdated)
	peer.say(p.Address, "here")
	b.settle()
	expect(t, p.got, "here by udp 3")
}
