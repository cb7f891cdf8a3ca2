package registry

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/lanyard-relay/lanyard/api/wire"
)

// PublicPort is a wire.PublicPort as it is stored.
type PublicPort struct {
	Port   uint16 `json:"port"`
	Public uint16 `json:"public"`
	UDP    bool   `json:"udp,omitzero"`
	TCP    bool   `json:"tcp,omitzero"`
}

// PortRange is the public ports that relays listen on.
type PortRange struct{ First, Last uint16 }

func (r PortRange) has(port uint16) bool { return port != 0 && r.First <= port && port <= r.Last }

// allPorts is the stamp that each join with public ports compares and renews, so that no two get the same.
var allPorts = NetworkID{15: 1}

// exposing returns the seats that have public ports, live or held, by their keys.
func (m *mirror) exposing() (map[string]Seat, stamp) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return maps.Clone(m.exposers), stamp{allPorts, m.stamps[allPorts]}
}

func (m *mirror) applyPortsLocked(old, s Seat) {
	if len(old.PublicPorts)+len(s.PublicPorts) == 0 {
		return
	}
	if m.exposers[s.key()] = s; len(s.PublicPorts) == 0 {
		delete(m.exposers, s.key())
	}
	for f := range m.feeds {
		f.portsChanged = true
		f.wake.Send()
	}
}

// Exposers returns the members that have public ports, if those may have changed since the last call.
func (f *Feed) Exposers() (members []Seat, changed bool) {
	f.mirror.mu.Lock()
	defer f.mirror.mu.Unlock()
	if changed, f.portsChanged = f.portsChanged, false; changed {
		members = slices.DeleteFunc(slices.Collect(maps.Values(f.mirror.exposers)), func(s Seat) bool { return !s.Live() })
	}
	return members, changed
}

// earlierSeat finds the seat from which the claim's player last exposed any of the same ports. A host that starts again
// knows no address to ask for, and gets its ports back by that one.
func (c Claim) earlierSeat(seats seating) (found Seat) {
	for _, s := range seats {
		same := slices.ContainsFunc(c.PublicPorts, func(p PublicPort) bool { return s.publicFor(p.Port) != 0 })
		if same && c.owns(s) && s.Since.After(found.Since) {
			found = s
		}
	}
	return found
}

func (s Seat) publicFor(port uint16) uint16 {
	for _, p := range s.PublicPorts {
		if p.Port == port {
			return p.Public
		}
	}
	return 0
}

// portBook says whom each public port belongs to, as one claim sees it.
type portBook struct {
	PortRange
	used  map[uint16]bool
	held  map[uint16]time.Time // for other players, and since when
	owned map[uint16]uint16    // what is held for the claim's player, by its own port
}

func (r Rules) newPortBook(c Claim, exposers map[string]Seat, seats seating, now time.Time) portBook {
	b := portBook{c.PortRange, map[uint16]bool{}, map[uint16]time.Time{}, map[uint16]uint16{}}
	for _, s := range exposers {
		if s.NetworkID == c.NetworkID {
			s = seats[s.Address] // which the claim may have found dead
		}
		for _, p := range s.PublicPorts {
			switch {
			case s.Live():
				b.used[p.Public] = true
			case r.lapsed(s, now):
			case s.Owner != c.Owner:
				b.held[p.Public] = s.Since
			case s.NetworkID == c.NetworkID:
				b.owned[p.Port] = p.Public
			}
		}
	}
	return b
}

// assign gives each of the ports its public number, or refuses with a wire.Reject.
func (b portBook) assign(asked []PublicPort) ([]PublicPort, error) {
	refuse := func(code wire.RejectCode, format string, args ...any) ([]PublicPort, error) {
		return nil, wire.Reject{Code: code, Message: fmt.Sprintf(format, args...)}
	}
	ports := slices.Clone(asked)
	for _, p := range ports {
		_, held := b.held[p.Public]
		switch {
		case p.Public == 0:
			continue
		case !b.has(p.Public):
			return refuse(wire.RejectBadRequest, "%d is not one of this server's public ports, %d-%d", p.Public, b.First, b.Last)
		case b.used[p.Public] || held && b.owned[p.Port] != p.Public:
			return refuse(wire.RejectNetworkFull, "public port %d is taken", p.Public)
		}
		b.used[p.Public] = true
	}
	for _, choose := range []func(port uint16) uint16{b.earlier, b.free} {
		for i, p := range ports {
			if p.Public == 0 {
				ports[i].Public = choose(p.Port)
				b.used[ports[i].Public] = true
			}
		}
	}
	if slices.ContainsFunc(ports, func(p PublicPort) bool { return p.Public == 0 }) {
		return refuse(wire.RejectNetworkFull, "too few of the public ports %d-%d are free", b.First, b.Last)
	}
	return ports, nil
}

func (b portBook) earlier(port uint16) uint16 {
	if public := b.owned[port]; b.has(public) && !b.used[public] {
		return public
	}
	return 0
}

// free prefers the game's own number, which guests need not type. It takes one that is held only if there is no other.
func (b portBook) free(port uint16) uint16 {
	var unused []uint16
	for public := b.First; b.has(public); public++ {
		if !b.used[public] {
			unused = append(unused, public)
		}
	}
	if _, held := b.held[port]; !held && slices.Contains(unused, port) {
		return port
	} else if len(unused) == 0 {
		return 0
	}
	return slices.MinFunc(unused, func(x, y uint16) int { return cmp.Or(b.held[x].Compare(b.held[y]), cmp.Compare(x, y)) })
}

// ExposingNetwork returns the name of a network in which some member has public ports.
func (r *Registry) ExposingNetwork(id NetworkID) (name string, found bool) {
	for _, s := range r.mirror.roster(id).Members {
		if len(s.PublicPorts) > 0 {
			return s.Network, true
		}
	}
	return "", false
}
