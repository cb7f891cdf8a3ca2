package doctor

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"time"

	"github.com/lanyard-relay/lanyard/api/client"
	"github.com/lanyard-relay/lanyard/api/wire"
	"github.com/lanyard-relay/lanyard/internal/wake"
)

const (
	joinTimeout = 12 * time.Second
	// udpTimeout is several of the client's tries.
	udpTimeout = 4 * time.Second
	// slowRoundTrip is from where games that were made for a LAN feel it, as two players' trips add up.
	slowRoundTrip = 100 * time.Millisecond
)

// Network checks the way to a network, by joining it for a moment.
func (r Report) Network(ctx context.Context, config client.Config) {
	if !r.reach(ctx, config.Server) {
		return
	}
	joining, cancel := context.WithTimeout(ctx, joinTimeout)
	defer cancel()
	member, err := client.Join(joining, config)
	if err != nil {
		r.refused(err)
		return
	}
	defer member.Close()
	self := identityOf(config)
	if r.ok("Ticket", "admitted to the network %q as %v", self.Network, member.State().Address); member.State().Encrypted {
		r.ok("Encryption", "on")
	} else {
		r.warn("Encryption", "off, so anyone on the way can read the game and reuse the ticket", "Ask the operator for an invite, or the fingerprint.")
	}

	// The Pong comes after the list of members.
	waiting, cancel := context.WithTimeout(ctx, udpTimeout)
	defer cancel()
	state := member.State()
	for (state.Path != client.PathUDP || state.RoundTrip == 0) && wake.After(waiting, 20*time.Millisecond) {
		state = member.State()
	}
	if state.Status != client.Connected {
		r.fail("TCP", fmt.Sprint("the connection was lost again: ", state.Err), "Try once more. If that happens each time, tell the server's operator.")
		return
	}
	r.path(state)
	r.members(member.Peers(), self)
	r.subnet(state.Subnet)
}

func (r Report) refused(err error) {
	reject, rejected := errors.AsType[wire.Reject](err)
	switch {
	case errors.Is(err, client.ErrUntrusted):
		r.fail("Encryption", err.Error(), "Get a new invite from the operator. On a hotel's or a school's network, sign in to that first.")
	case !rejected:
		r.fail("Ticket", err.Error(), "Something takes connections but admits nobody. Check the port, and ask the operator whether the server is well.")
	case reject.Code == wire.RejectUnauthorized:
		r.fail("Ticket", reject.Message, "Ask the operator, or your launcher, for a new invite.")
	case reject.Code == wire.RejectNetworkFull:
		r.fail("Ticket", reject.Message, "If your own game is running, close it and try again. Otherwise somebody has to leave.")
	default:
		r.fail("Ticket", reject.Message, "Mend what that names, or show it to the server's operator.")
	}
}

type identity struct{ Network, Player string }

// identityOf reads the names from a signed ticket, as the relay does not say them.
func identityOf(config client.Config) identity {
	self := identity{config.Network, config.Player}
	if parts := strings.Split(config.Ticket, "."); len(parts) == 3 {
		if claims, err := base64.RawURLEncoding.DecodeString(parts[1]); err == nil {
			_ = json.Unmarshal(claims, &self) // a secret may have two dots too
		}
	}
	return self
}

func (r Report) path(state client.State) {
	if state.Path == client.PathUDP {
		r.ok("UDP", "works both ways")
	} else {
		r.warn("UDP", "gets no answer, so datagrams take the TCP connection and may lag",
			fmt.Sprintf("Let UDP through your firewall, and ask whether the server's is open for it, usually on port %d.", state.Relay.Port()))
	}
	if text := fmt.Sprint(state.RoundTrip.Round(100*time.Microsecond), " to the relay"); state.RoundTrip < slowRoundTrip {
		r.ok("Round trip", "%s", text)
	} else {
		r.warn("Round trip", text, "Stop downloads, use a cable, or find a server nearer to you.")
	}
}

func (r Report) members(peers []client.Peer, self identity) {
	var own, others []string
	for _, peer := range peers {
		if member := fmt.Sprintf("%q at %v", peer.Name, peer.Address); peer.Name == self.Player {
			own = append(own, member)
		} else {
			others = append(others, member)
		}
	}
	alone := fmt.Sprintf("nobody else is in %q", self.Network)
	if len(own) > 0 {
		alone += " but " + list(own) + ", who has your name and may be your own game"
	}
	if len(others) > 0 {
		r.ok("Members", "%s", list(others))
	} else {
		r.warn("Members", alone,
			"A friend shows only while their game runs under Lanyard. Have them run `lanyard doctor`, and compare the server and the network.")
	}
}

func (r Report) subnet(virtual netip.Prefix) {
	adapters, err := net.Interfaces()
	if err != nil {
		r.warn("Subnet", "cannot list this machine's adapters: "+err.Error(), fmt.Sprintf("See for yourself that none is in %v.", virtual))
		return
	}
	for _, adapter := range adapters {
		addresses, _ := adapter.Addrs() // one that has gone meanwhile clashes with nothing
		for _, address := range addresses {
			if own, err := netip.ParsePrefix(address.String()); err == nil && adapter.Flags&net.FlagUp != 0 && own.Overlaps(virtual) {
				r.fail("Subnet", fmt.Sprintf("the virtual %v overlaps %v, of your adapter %s", virtual, own, adapter.Name),
					"The game cannot tell the two apart. Turn that adapter or VPN off, or ask the operator for another --subnet.")
				return
			}
		}
	}
	r.ok("Subnet", "%v overlaps none of your real ones", virtual)
}

func list[T any](items []T) string {
	var words []string
	for _, item := range items {
		words = append(words, fmt.Sprint(item))
	}
	return strings.Join(words, ", ")
}
