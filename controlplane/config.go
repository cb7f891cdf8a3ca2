package controlplane

import (
	"errors"
	"fmt"
	"math"
	"net/netip"
	"time"

	"github.com/spf13/pflag"

	"github.com/lanyard-relay/lanyard/controlplane/internal/registry"
	"github.com/lanyard-relay/lanyard/internal/cli"
)

// Config is the control plane's settings. The exported ones are those that a program may fill in itself.
type Config struct {
	Listen        string
	AdminKey      string
	PublicAddress string
	Secret        string
	// Open admits players who have no ticket.
	Open bool

	rules          registry.Rules
	ipxNetwork     uint32
	maxNetworkName int
	maxPlayerName  int
}

// NewConfig returns the default settings, and adds the flags that change them.
func NewConfig(flags *pflag.FlagSet) *Config {
	c := new(Config)
	flags.Var(cli.HostPort(&c.Listen, "127.0.0.1:41380"), "listen", "address of the API, for gRPC and JSON")
	flags.StringVar(&c.AdminKey, "admin-key", "", "key that may call all of the API")
	flags.StringVar(&c.PublicAddress, "public-address", "", "HOST[:PORT] at which players reach the relays, given out with each ticket")
	flags.StringVar(&c.Secret, "secret", "", "admit players whose ticket is this text")

	flags.Var(cli.Value(&c.rules.Subnet, netip.MustParsePrefix("10.13.37.0/24"), "cidr", parseSubnet),
		"subnet", "range of the virtual addresses, from /8 to /30")
	flags.Var(cli.Int(&c.ipxNetwork, 1, 0, math.MaxUint32), "ipx-network", "network number that IPX sockets report")
	flags.Var(cli.Int(&c.rules.MaxMembers, 64, 1, mostMembers), "max-members", "members per network")
	flags.Var(cli.Int(&c.rules.MaxTicketMembers, 4, 1, mostMembers), "max-ticket-members", "live members per ticket")
	flags.Var(cli.Int(&c.maxNetworkName, 128, 1, 1024), "max-network-name", "bytes in a network's name")
	flags.Var(cli.Int(&c.maxPlayerName, 64, 1, 128), "max-player-name", "characters to which a player's name is cut")
	flags.Var(cli.Duration(&c.rules.Hold, 10*time.Minute, 0), "address-hold", "how long an address waits for its player")
	flags.Var(cli.Duration(&c.rules.RelayGrace, 10*time.Second, time.Second), "relay-grace",
		"how long a relay whose lease has run out keeps its members")
	return c
}

// mostMembers keeps a roster, with the longest names, within the megabyte that a NATS message may take.
const mostMembers = 1500

func parseSubnet(text string) (netip.Prefix, error) {
	subnet, err := netip.ParsePrefix(text)
	if err != nil || !subnet.Addr().Is4() || subnet.Bits() < 8 || subnet.Bits() > 30 {
		return subnet, errors.New("want an IPv4 range from /8 to /30, such as 10.13.37.0/24")
	}
	subnet = subnet.Masked()
	if first := subnet.Addr().As4()[0]; first == 0 || first == 127 || first >= 224 {
		return subnet, fmt.Errorf("games cannot use %v as hosts' addresses; want a range such as 10.13.37.0/24", subnet)
	}
	return subnet, nil
}
