package controlplane

import (
	"errors"
	"fmt"
	"math"
	"net/netip"
	"time"

	"github.com/spf13/pflag"

	"github.com/lanyard-relay/lanyard/api/wire"
	"github.com/lanyard-relay/lanyard/controlplane/internal/registry"
	"github.com/lanyard-relay/lanyard/internal/cli"
	"github.com/lanyard-relay/lanyard/internal/link"
	"github.com/lanyard-relay/lanyard/internal/servername"
)

// Config is the control plane's settings. The exported ones are those that a program may fill in itself.
type Config struct {
	Listen        string
	AdminKey      string
	PublicAddress string
	TLS           *link.TLS
	// Open admits players who have no ticket.
	Open bool
	// RelayKey admits relays. With none, and no Platform, Insecure admits anyone as a relay.
	RelayKey   string
	Insecure   bool
	DrainDelay time.Duration

	secret                       string
	jwks, jwtIssuer, jwtAudience string
	webhook, webhookKey          string

	rules          registry.Rules
	ipxNetwork     uint32
	maxNetworkName int
	maxPlayerName  int
	maxPublicPorts int
	takeoverWait   time.Duration
}

// NewConfig returns the default settings, and adds the flags that change them.
func NewConfig(flags *pflag.FlagSet) *Config {
	c := &Config{TLS: link.NewTLS("tls").PairFlags(flags, "of the API")}
	flags.Var(cli.HostPort(&c.Listen, "127.0.0.1:41380"), "listen", "address of the API, for gRPC, JSON and the console")
	flags.StringVar(&c.AdminKey, "admin-key", "", "key that may call all of the API")
	flags.StringVar(&c.PublicAddress, "public-address", "", "HOST[:PORT] at which players reach the relays, given out with each ticket")
	flags.StringVar(&c.secret, "secret", "", "admit players whose ticket is this text")
	flags.StringVar(&c.jwks, "jwks-url", "", "admit the bearers of JWTs that are signed with the keys at this URL")
	flags.StringVar(&c.jwtIssuer, "jwt-issuer", "", "iss claim of those JWTs")
	flags.StringVar(&c.jwtAudience, "jwt-audience", "", "aud claim of those JWTs")
	flags.StringVar(&c.webhook, "auth-webhook", "", "URL to ask about players who have no ticket of a known kind")
	flags.StringVar(&c.webhookKey, "auth-webhook-key", "", "bearer key to send to that URL")

	flags.Var(cli.Value(&c.rules.Subnet, netip.MustParsePrefix("10.13.37.0/24"), "cidr", parseSubnet),
		"subnet", "range of the virtual addresses, from /8 to /30")
	flags.Var(cli.Int(&c.ipxNetwork, 1, 0, math.MaxUint32), "ipx-network", "network number that IPX sockets report")
	flags.Var(cli.Int(&c.rules.MaxMembers, 64, 1, mostMembers), "max-members", "members per network")
	flags.Var(cli.Int(&c.rules.MaxTicketMembers, 4, 1, mostMembers), "max-ticket-members", "live members per ticket")
	flags.Var(cli.Int(&c.maxNetworkName, 128, 1, 1024), "max-network-name", "bytes in a network's name")
	flags.Var(cli.Int(&c.maxPlayerName, 64, 1, 128), "max-player-name", "characters to which a player's name is cut")
	flags.Var(cli.Int(&c.maxPublicPorts, 8, 1, wire.MaxPublicPorts), "max-public-ports", "public ports per member")
	flags.Var(cli.Duration(&c.rules.Hold, 10*time.Minute, 0), "address-hold", "how long an address waits for its player")
	flags.Var(cli.Duration(&c.takeoverWait, 2*time.Second, 100*time.Millisecond), "takeover-wait",
		"how long a connection has to answer a ping when its player asks for the same address again")
	flags.Var(cli.Duration(&c.rules.ResumeWindow, 30*time.Second, 0), "resume-window",
		"how long a member whose client can resume is kept after losing its connection")
	flags.Var(cli.Int(&c.rules.MaxHolds, 50_000, 0, math.MaxInt32), "max-holds", "addresses that wait for their players, in all networks together")
	flags.Var(cli.Int(&c.rules.History, 20_000, 0, math.MaxInt32), "etcd-history", "revisions to leave when compacting etcd; 0 not to compact it")
	flags.Var(cli.Duration(&c.rules.RelayGrace, 10*time.Second, time.Second), "relay-grace",
		"how long a relay whose lease has run out keeps its members")
	return c
}

// Guarded reports whether a way to judge players has been set, besides Lanyard's own tickets.
func (c *Config) Guarded() bool { return c.secret != "" || c.jwks != "" || c.webhook != "" }

// Check finds the settings that do not go together, and the files that cannot be read.
func (c *Config) Check() error {
	for flag, url := range map[string]string{"jwks-url": c.jwks, "auth-webhook": c.webhook} {
		if exposed, err := cli.CheckURL(flag, url); err != nil {
			return err
		} else if exposed && !c.Insecure {
			return fmt.Errorf("--%s needs https://, or --insecure: whoever is on the way could admit players", flag)
		}
	}
	if _, _, err := servername.Split(c.PublicAddress); err != nil && c.PublicAddress != "" {
		return fmt.Errorf("--public-address: %w", err)
	}
	switch {
	case c.Open && c.Guarded():
		return errors.New("--open contradicts --secret, --jwks-url and --auth-webhook")
	case (c.jwks == "") != (c.jwtIssuer == "") || (c.jwks == "") != (c.jwtAudience == ""):
		return errors.New("--jwks-url, --jwt-issuer and --jwt-audience go together")
	case c.jwtIssuer == "lanyard":
		return errors.New(`--jwt-issuer cannot be "lanyard", which is the issuer of Lanyard's own tickets`)
	case c.takeoverWait >= finishTimeout:
		return fmt.Errorf("--takeover-wait must be under %v, or players would give up waiting for their Welcome", finishTimeout)
	case c.webhookKey != "" && c.webhook == "":
		return errors.New("--auth-webhook-key needs --auth-webhook")
	case c.RelayKey != "" && c.RelayKey == c.AdminKey:
		return errors.New("--relay-key and --admin-key must differ, or every relay would be an admin")
	}
	return c.TLS.Check()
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
