package lan

import (
	"fmt"
	"net/netip"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lanyard-relay/lanyard/api/wire"
	"github.com/lanyard-relay/lanyard/dataplane/internal/drop"
	"github.com/lanyard-relay/lanyard/dataplane/internal/mesh"
	"github.com/lanyard-relay/lanyard/internal/clusterv1"
)

// bench is switches whose records and rosters move only when a test says so, which lets it force any race.
type bench struct {
	t        testing.TB
	switches map[mesh.RelayID]*Switch
	drops    drop.Counters
	flight   []flying
	hops     int // datagram records sent
	meshDown bool
	followed map[mesh.RelayID]bool
	roster   *clusterv1.Roster
	players  map[uint32]*player
}

type flying struct {
	from, to mesh.RelayID
	kind     mesh.Kind
	body     []byte
}

type player struct {
	*Member
	port      *Port
	output    output
	admission *clusterv1.Admission
	got       []string
	events    []string
}

func (p *player) Deliver(d wire.Datagram) { p.got = append(p.got, fmt.Sprintf("%s by tcp", d.Payload)) }
func (p *player) PeerJoined(m wire.PeerJoined) {
	p.events = append(p.events, fmt.Sprint("+", m.ClientID))
}
func (p *player) PeerLeft(id uint64)        { p.events = append(p.events, fmt.Sprint("-", id)) }
func (p *player) Evict()                    { p.events = append(p.events, "evicted") }
func (p *player) Moved()                    { p.events = append(p.events, "moved") }
func (p *player) Heard(time.Time)           {}
func (p *player) Present(wire.Roster)       {}
func (p *player) PeerMoved(Peer)            {}
func (p *player) Send(d wire.Datagram) bool { return p.port.Send(d, p.output) }
func (p *player) Detach()                   { p.port.Detach(false) }

func newBench(t testing.TB, limits Limits) *bench {
	b := &bench{
		t: t, switches: map[mesh.RelayID]*Switch{}, followed: map[mesh.RelayID]bool{}, players: map[uint32]*player{},
		roster: &clusterv1.Roster{Network: []byte("0123456789abcdef")},
	}
	for id := mesh.RelayID(1); id <= 3; id++ {
		b.switches[id] = New(Config{
			Self: id, Limits: limits, Drops: &b.drops, SightingEvery: time.Hour,
			SendMesh: func(to mesh.RelayID, kind mesh.Kind, head, payload []byte) {
				b.flight = append(b.flight, flying{id, to, kind, slices.Concat(head, payload)})
			},
			MeshUp:  func() bool { return !b.meshDown },
			Follow:  func(_ NetworkID, on bool) { b.followed[id] = on },
			Located: func(uint32) {},
		})
	}
	return b
}

// output is the UDP port of one of the switches.
type output struct {
	*bench
	relay mesh.RelayID
}

func (output) Finish() {}

func (o output) Send(route Route, d wire.Datagram) {
	p := o.players[route.ClientID]
	p.got = append(p.got, fmt.Sprintf("%s by udp %d", d.Payload, o.relay))
}

func (b *bench) fromUDP(at mesh.RelayID, route Route, d *wire.Datagram) Reception {
	return b.switches[at].FromUDP(route, d, time.Now(), output{b, at})
}

var roomy = Limits{Payload: 100}

// admit makes a member, in the place of any that has the address, and tells nobody.
func (b *bench) admit(home mesh.RelayID, host byte) *player {
	entry := &clusterv1.Member{Id: b.roster.Revision + 1, Address: 0x0A0D2500 | uint32(host), Netmask: 0xFFFFFF00, Relay: uint64(home)}
	others := slices.DeleteFunc(slices.Clone(b.roster.Members), func(m *clusterv1.Member) bool { return m.Address == entry.Address })
	b.roster = &clusterv1.Roster{Network: b.roster.Network, Revision: entry.Id, Members: append(others, entry)}
	p := &player{admission: &clusterv1.Admission{Member: entry, Roster: b.roster}}
	b.players[uint32(entry.Id)] = p
	return p
}

func (b *bench) attach(p *player) *player {
	p.output = output{b, mesh.RelayID(p.admission.Member.Relay)}
	if p.port = b.switches[p.output.relay].Attach(p.admission, p); p.port != nil {
		p.Member = p.port.member
	}
	return p
}

func (b *bench) publish() {
	for _, s := range b.switches {
		s.Update(b.roster)
	}
}

func (b *bench) join(home mesh.RelayID, host byte) *player {
	p := b.attach(b.admit(home, host))
	b.publish()
	b.settle()
	return p
}

func (b *bench) step() {
	f := b.flight[0]
	b.flight = b.flight[1:]
	for id, s := range b.switches {
		switch {
		case f.to != id && (f.to != mesh.Everyone || f.from == id):
		case f.kind == mesh.Datagram:
			b.hops++
			s.FromMesh(f.from, f.body, output{b, id})
		default:
			s.Signal(f.from, f.body)
		}
	}
}

// settle delivers all records, and returns how many were datagrams.
func (b *bench) settle() (hops int) {
	for b.hops = 0; len(b.flight) > 0; {
		b.step()
	}
	return b.hops
}

// udp sends a datagram to itself, as a client does to move to UDP.
func (b *bench) udp(p *player, at mesh.RelayID) {
	route := Route{ClientID: uint32(p.ID), Remote: netip.MustParseAddrPort("192.0.2.1:1")}
	if b.fromUDP(at, route, &wire.Datagram{Peer: p.Address}) == Unknown {
		b.switches[at].Locate(route.ClientID)
		if b.settle(); b.fromUDP(at, route, &wire.Datagram{Peer: p.Address}) == Unknown {
			b.t.Fatal("the member was not located")
		}
	}
}

func (p *player) say(to wire.Addr, text string) {
	p.Send(wire.Datagram{Peer: to, Payload: []byte(text)})
}

func expect[T comparable](t *testing.T, got []T, want ...T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func TestADatagramTakesOneHopAndNoneWithinARelay(t *testing.T) {
	b := newBench(t, roomy)
	near, far, sender := b.join(2, 1), b.join(2, 2), b.join(1, 3)
	b.udp(near, 1)
	b.udp(far, 3)
	b.settle()
	sender.say(near.Address, "a")
	hops := []int{b.settle()}
	sender.say(far.Address, "b")
	expect(t, append(hops, b.settle()), 0, 1)
	expect(t, append(near.got, far.got...), "a by udp 1", "b by udp 3")
}

func TestABroadcastCrossesOncePerRelay(t *testing.T) {
	b := newBench(t, roomy)
	sender := b.join(1, 1)
	others := []*player{b.join(1, 2), b.join(2, 3), b.join(2, 4), b.join(3, 5), b.join(3, 6)}
	sender.say(wire.Broadcast, "a")
	expect(t, []int{b.settle()}, 2)
	for _, p := range others {
		expect(t, p.got, "a by tcp")
	}
	expect(t, sender.got)
}

func TestANewRelayKnowsThePathsBeforeItsFirstDatagram(t *testing.T) {
	b := newBench(t, roomy)
	reader := b.join(1, 1)
	b.udp(reader, 2)
	b.settle()
	b.join(3, 2).say(reader.Address, "a")
	expect(t, []int{b.settle()}, 1)
	expect(t, reader.got, "a by udp 2")
}

func TestALostAnnouncementCostsOneDetourAndNoCopy(t *testing.T) {
	b := newBench(t, roomy)
	reader, bystander, sender := b.join(1, 1), b.join(2, 2), b.join(3, 3)
	b.udp(reader, 2)
	b.step()
	b.flight = nil
	sender.say(wire.Broadcast, "a")
	hops := []int{b.settle()}
	sender.say(wire.Broadcast, "b")
	expect(t, append(hops, b.settle()), 3, 1)
	expect(t, reader.got, "a by udp 2", "b by udp 2")
	expect(t, bystander.got, "a by tcp", "b by tcp")
}

func TestALostAnnouncementIsMadeUpForWhenNobodyIsLeftToCorrectIt(t *testing.T) {
	for _, senderAt := range []mesh.RelayID{2, 3} { // where the old path ended, and elsewhere
		synctest.Test(t, func(t *testing.T) {
			b := newBench(t, roomy)
			reader, sender := b.join(1, 1), b.join(senderAt, 2)
			b.udp(reader, 2)
			b.settle()
			reader.say(reader.Address, "")
			b.flight = nil
			if senderAt != 2 {
				delete(b.switches, 2)
			}
			time.Sleep(confirmEvery)
			sender.say(reader.Address, "lost")
			b.settle()
			reader.got = nil
			sender.say(reader.Address, "a")
			b.settle()
			expect(t, reader.got, "a by tcp")
		})
	}
}

func TestALostSightingIsRepeated(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, roomy)
		sender, reader := b.join(2, 1), b.join(1, 2)
		b.udp(reader, 2)
		b.flight = nil
		b.udp(reader, 2)
		expect(t, []int{len(b.flight)}, 0)
		time.Sleep(claimAgain)
		b.udp(reader, 2)
		b.settle()
		sender.say(reader.Address, "a")
		expect(t, reader.got, "a by udp 2")
	})
}

func TestADrainingRelayHandsVisitorsBackAndKeepsItsOwn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, roomy)
		sender, visitor, own := b.join(1, 1), b.join(1, 2), b.join(2, 3)
		b.udp(visitor, 2)
		b.udp(own, 2)
		b.settle()
		left := []int{b.switches[2].HandBack(time.Second)}
		b.flight = nil
		time.Sleep(time.Second)
		left = append(left, b.switches[2].HandBack(time.Second))
		b.settle()
		b.udp(visitor, 2)
		b.settle()
		left = append(left, b.switches[2].HandBack(time.Second))
		time.Sleep(time.Second)
		expect(t, append(left, b.switches[2].HandBack(time.Second)), 1, 1, 1, 0)
		sender.say(wire.Broadcast, "a")
		b.settle()
		expect(t, append(visitor.got, own.got...), "a by tcp", "a by udp 2")
	})
}

func TestTheReplyToANewcomerOutrunsTheRoster(t *testing.T) {
	b := newBench(t, roomy)
	host := b.join(1, 1)
	guest := b.attach(b.admit(2, 2))
	b.flight = nil
	guest.say(wire.Broadcast, "anyone?")
	b.settle()
	host.say(guest.Address, "me")
	b.settle()
	expect(t, guest.got, "me by tcp")
	expect(t, host.events)
	b.publish()
	expect(t, host.events, "+2")
}

func TestADatagramWaitsForAJoinThatItOutran(t *testing.T) {
	b := newBench(t, roomy)
	host, guest := b.join(1, 1), b.admit(2, 2)
	b.publish()
	host.say(0x0A0D2502, "welcome")
	b.settle()
	expect(t, b.attach(guest).got, "welcome by tcp")
}

func TestAReplacedMemberIsSilencedAndEvicted(t *testing.T) {
	b := newBench(t, roomy)
	peer, stale := b.join(1, 1), b.join(2, 2)
	fresh := b.attach(b.admit(3, 2))
	fresh.say(peer.Address, "new")
	stale.say(peer.Address, "old")
	b.settle()
	expect(t, peer.got, "new by tcp")
	b.publish()
	expect(t, peer.events, "+2", "-2", "+3")
	expect(t, stale.events, "+1", "evicted")
}

func TestANewcomerIsReachedBeforeAnyRosterOrPacketOfItsOwn(t *testing.T) {
	b := newBench(t, roomy)
	host := b.join(1, 1)
	for range 100 { // each in the place of the last
		guest := b.attach(b.admit(2, 2))
		b.settle()
		host.say(guest.Address, "welcome")
		b.settle()
		expect(t, guest.got, "welcome by tcp")
	}
	expect(t, []int{len(host.network.members)}, 2)
}

func TestARelayWithoutRostersEvictsAMemberThatOthersKnowToBeGone(t *testing.T) {
	for name, reveal := range map[string]func(b *bench, peer, stale, fresh *player){
		"by their word":         func(*bench, *player, *player, *player) {},
		"by their answer to it": func(b *bench, peer, stale, _ *player) { b.flight = nil; stale.say(peer.Address, "old") },
		"by their answer to an open": func(b *bench, peer, stale, _ *player) {
			b.flight = nil
			expect(t, []bool{peer.port.Learn(stale.Peer)}, false)
		},
		"by its successor's packet": func(b *bench, _, _, fresh *player) { b.flight = nil; fresh.say(0x0A0D2503, "new") },
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t, roomy)
			peer, _, stale := b.join(1, 1), b.join(2, 3), b.join(2, 2)
			fresh := b.attach(b.admit(3, 2))
			b.flight = nil
			b.switches[1].Update(b.roster)
			reveal(b, peer, stale, fresh)
			b.settle()
			expect(t, stale.events, "+1", "+2", "evicted")
			expect(t, peer.got)
		})
	}
}

func TestADepartedMembersUDPEndsWithoutARoster(t *testing.T) {
	for _, at := range []mesh.RelayID{1, 2, 3} { // its home, its path's end, and another
		synctest.Test(t, func(t *testing.T) {
			b := newBench(t, roomy)
			leaver, peer := b.join(1, 1), b.join(3, 2)
			b.udp(leaver, 2)
			b.settle()
			leaver.Detach()
			b.settle()
			route := Route{ClientID: uint32(leaver.ID), Remote: netip.MustParseAddrPort("192.0.2.1:1")}
			for _, text := range []string{"bye", "still here"} {
				b.fromUDP(at, route, &wire.Datagram{Peer: peer.Address, Payload: []byte(text)})
				b.settle()
				time.Sleep(lastWords + 1)
			}
			peer.say(leaver.Address, "hello?")
			b.settle()
			expect(t, append(peer.got, leaver.got...), "bye by tcp")
		})
	}
}

func TestARelayThatIsCutOffWelcomesOnlyItsOwnMembersUDP(t *testing.T) {
	b := newBench(t, roomy)
	own, visitor := b.join(1, 1), b.join(2, 2)
	b.meshDown = true
	expect(t, []Reception{b.fromUDP(1, Route{ClientID: uint32(own.ID)}, nil), b.fromUDP(1, Route{ClientID: uint32(visitor.ID)}, nil)}, Welcome, Ignored)
}

func TestAnOlderRosterChangesNothing(t *testing.T) {
	b := newBench(t, roomy)
	first := b.join(1, 1)
	b.join(1, 2)
	b.switches[1].Update(first.admission.Roster)
	expect(t, first.events, "+2")
}

func TestANetworkIsForgottenWhenItIsNoLongerServed(t *testing.T) {
	b := newBench(t, roomy)
	p, s := b.join(1, 1), b.switches[1]
	s.prune()
	s.prune()
	expect(t, []bool{b.followed[1]}, true)
	p.Detach()
	s.prune()
	s.prune()
	expect(t, []bool{b.followed[1], len(s.networks)+len(s.listed) > 0}, false, false)
}

func TestEachLimitDropsUnderItsOwnName(t *testing.T) {
	for reason, limits := range map[drop.Reason]Limits{
		drop.TooLarge:      {Payload: 4},
		drop.PacketRate:    {Payload: 5, PacketRate: 1},
		drop.BroadcastRate: {Payload: 5, BroadcastRate: 1},
		drop.ByteRate:      {Payload: 5, ByteRate: 2*4 + 2*5 - 1},
	} {
		synctest.Test(t, func(t *testing.T) {
			b := newBench(t, limits)
			sender, reader := b.join(1, 1), b.join(1, 2)
			b.join(1, 3)
			sender.say(wire.Broadcast, "four")
			sender.say(wire.Broadcast, "five!")
			expect(t, reader.got, "four by tcp")
			for r, count := range b.drops.All() {
				if (count == 1) != (r == reason) {
					t.Errorf("over the limit for %v, %v counts %d", reason, r, count)
				}
			}
		})
	}
}

func FuzzRecordsFromOtherRelays(f *testing.F) {
	seed := newBench(f, roomy)
	reader, sender := seed.join(1, 1), seed.join(2, 2)
	sender.say(reader.Address, "a")
	seed.udp(reader, 2)
	seed.switches[3].Locate(1)
	for len(seed.flight) > 0 {
		f.Add(seed.flight[0].kind == mesh.Datagram, seed.flight[0].body)
		seed.step()
	}
	f.Fuzz(func(t *testing.T, datagram bool, body []byte) {
		b := newBench(t, roomy)
		b.join(1, 1)
		b.join(2, 2)
		kind := mesh.Signal
		if datagram {
			kind = mesh.Datagram
		}
		b.flight = []flying{{2, 1, kind, body}}
		for steps := 0; len(b.flight) > 0; steps++ {
			if b.step(); steps > 100+len(body) {
				t.Fatal("records go round in a circle")
			}
		}
	})
}
