package dataplane

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/lanyard-relay/lanyard/dataplane/internal/pairing"
	"github.com/lanyard-relay/lanyard/dataplane/internal/public"
	"github.com/lanyard-relay/lanyard/internal/cli"
)

// mostPublicPorts keeps their sockets, and the list that each relay gets at each change, small.
const mostPublicPorts = 1000

// guestConfig is the settings of the ways in that need no client.
type guestConfig struct {
	publicPorts       portRange
	sharesPublicPorts bool // another relay of this process listens on them
	guests            public.Limits

	pairPort uint16
	pairKey  string
	pairs    pairing.Limits
}

func (c *guestConfig) addFlags(flags *pflag.FlagSet) {
	const most = math.MaxInt32
	flags.Var(cli.Value(&c.publicPorts, portRange{}, "from-to", parsePortRange), "public-ports",
		"UDP and TCP ports that hosts may open to guests; the same on every relay")
	flags.Var(cli.Int(&c.guests.Guests, 4096, 1, most), "max-guests", "guests per relay")
	flags.Var(cli.Int(&c.guests.PortGuests, 64, 1, most), "max-port-guests", "guests per public port, protocol and relay")
	flags.Var(cli.Int(&c.guests.PacketRate, 1000, 0, most), "guest-packet-rate", "datagrams a second from a guest; 0 for no limit")
	flags.Var(cli.Duration(&c.guests.UDPTimeout, time.Minute, time.Millisecond), "guest-timeout", "silence after which a UDP guest is forgotten")
	flags.Var(cli.Duration(&c.guests.TCPTimeout, 10*time.Minute, time.Millisecond), "guest-tcp-timeout",
		"silence in both directions after which a guest's connection is reset")

	flags.Var(cli.Port(&c.pairPort, 0), "pair-port", "UDP port for udp-relay's GUID pairing; 0 for none")
	flags.StringVar(&c.pairKey, "pair-key", "", "key that signs the handshakes there, in base64")
	flags.Var(cli.Int(&c.pairs.Paired, 20_000, 1, most), "max-paired", "flows per relay that have a partner")
	flags.Var(cli.Int(&c.pairs.Waiting, 4096, 2, most), "max-half-open", "flows per relay that wait for one")
	flags.Var(cli.Duration(&c.pairs.Timeout, 30*time.Second, time.Second), "pair-timeout", "silence after which a pair or a waiting flow is forgotten")
}

// decodePairKey is no flag value, as those are repeated in errors.
func (c *guestConfig) decodePairKey() ([]byte, error) {
	key, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(strings.TrimSpace(c.pairKey), "="))
	switch {
	case err != nil:
		return nil, errors.New("--pair-key is not in base64")
	case (c.pairPort == 0) != (len(key) == 0):
		return nil, errors.New("--pair-port and --pair-key go together")
	}
	return key, nil
}

func (c *Config) pairLimits() pairing.Limits {
	limits := c.pairs
	limits.PacketRate = c.datagrams.PacketRate
	return limits
}

// portRange is empty if first is zero.
type portRange struct{ first, last uint16 }

func (r portRange) String() string {
	if r.first == 0 {
		return ""
	}
	return fmt.Sprintf("%d-%d", r.first, r.last)
}

func parsePortRange(text string) (portRange, error) {
	from, to, isRange := strings.Cut(text, "-")
	if !isRange {
		to = from
	}
	first, firstErr := strconv.ParseUint(from, 10, 16)
	last, lastErr := strconv.ParseUint(to, 10, 16)
	if firstErr != nil || lastErr != nil || first == 0 || last < first || last-first >= mostPublicPorts {
		return portRange{}, fmt.Errorf("want up to %d ports, such as 30000-30099", mostPublicPorts)
	}
	return portRange{uint16(first), uint16(last)}, nil
}
