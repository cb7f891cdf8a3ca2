package registry

import (
	"fmt"
	"time"

	"github.com/lanyard-relay/lanyard/api/wire"
)

// seating is the seats of one network.
type seating map[wire.Addr]Seat

// Claim is a player's request for a seat.
type Claim struct {
	// Seat is the member to be. Its Address is the one asked for, or zero.
	Seat
	// Fixed is for a ticket that names the address. It gets that one or none, whoever it is held for.
	Fixed bool
	// ReclaimOnly is for an expired ticket, which gets the address that waits for it or none.
	ReclaimOnly bool
	// PortRange is where the seat's PublicPorts come from.
	PortRange PortRange
}

// owns reports whether s is, or was, the seat of the claim's player.
func (c Claim) owns(s Seat) bool {
	return s.Owner == c.Owner && (!c.ReclaimOnly || s.TicketID == c.TicketID)
}

// place chooses an address for the claim, or refuses it with a wire.Reject.
func (r Rules) place(c Claim, seats seating, now time.Time) (wire.Addr, error) {
	var members, withTicket int
	var own, oldest Seat // of the seats that are held; their Address is zero if there is none
	for _, s := range seats {
		switch {
		case s.Live() && s.Gateway:
		case s.Live():
			members++
			if c.TicketID != "" && s.TicketID == c.TicketID {
				withTicket++
			}
		case r.Usable(s.Address) && !r.lapsed(s, now):
			// A seat that keeps public ports is left for the player's `lanyard expose`, which asks for it by address.
			if c.owns(s) && (len(s.PublicPorts) == 0 || c.ReclaimOnly || s.Address == c.Address) && s.Since.After(own.Since) {
				own = s
			}
			if oldest.Address == 0 || s.Since.Before(oldest.Since) {
				oldest = s
			}
		}
	}
	switch {
	case c.ReclaimOnly && own.Address == 0:
		return 0, wire.Reject{Code: wire.RejectUnauthorized, Message: "the ticket has expired"}
	case withTicket >= r.MaxTicketMembers:
		return 0, wire.Reject{
			Code: wire.RejectUnauthorized, Message: fmt.Sprintf("the ticket is already in use by %d players", withTicket),
		}
	case members >= r.MaxMembers && !c.Gateway:
		return 0, wire.Reject{Code: wire.RejectNetworkFull, Message: fmt.Sprintf("the network is full, with %d members", members)}
	}
	if c.Fixed {
		return c.Address, r.fixedRefusal(c.Address, seats)
	}

	free := func(a wire.Addr) bool {
		s, taken := seats[a]
		return r.Usable(a) && (!taken || r.lapsed(s, now))
	}
	if free(c.Address) {
		if !c.ReclaimOnly {
			return c.Address, nil
		}
	} else if s := seats[c.Address]; r.Usable(c.Address) && !s.Live() && c.owns(s) {
		return c.Address, nil
	}
	if own.Address != 0 {
		return own.Address, nil
	}
	first, last := r.bounds()
	for offset := range last - first {
		a := first + offset
		if c.Gateway { // from the other end, out of the way of fixed addresses
			a = last - offset
		}
		if free(a) {
			return a, nil
		}
	}
	if oldest.Address != 0 {
		return oldest.Address, nil
	}
	return 0, wire.Reject{Code: wire.RejectNetworkFull, Message: fmt.Sprintf("every address of %v is in use", r.Subnet)}
}

func (r Rules) fixedRefusal(a wire.Addr, seats seating) error {
	switch {
	case !r.Usable(a):
		return wire.Reject{Code: wire.RejectUnauthorized, Message: fmt.Sprintf("the ticket's address %v is not a host's in %v", a, r.Subnet)}
	case seats[a].Live():
		return wire.Reject{Code: wire.RejectNetworkFull, Message: fmt.Sprintf("somebody is playing at the ticket's address %v", a)}
	}
	return nil
}

// lapsed reports whether s is a held seat that has waited long enough.
func (r Rules) lapsed(s Seat, now time.Time) bool {
	return !s.Live() && now.Sub(s.Since) >= r.Hold
}

// Usable leaves out, whatever the netmask, the addresses that end in .0 or .255: old games take them for special.
func (r Rules) Usable(a wire.Addr) bool {
	network, broadcast := r.bounds()
	return network < a && a < broadcast && byte(a) != 0 && byte(a) != 255
}

// Broadcast is the subnet's own broadcast address.
func (r Rules) Broadcast() wire.Addr { return wire.AddrFrom(r.Subnet.Addr()) | ^r.netmask() }

func (r Rules) bounds() (network, broadcast wire.Addr) {
	return wire.AddrFrom(r.Subnet.Addr()), r.Broadcast()
}

func (r Rules) netmask() wire.Addr { return wire.Broadcast << (32 - r.Subnet.Bits()) }
