package launcher

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lanyard-relay/lanyard/api/wire"
	"github.com/lanyard-relay/lanyard/internal/servername"
)

// Options say which network a game joins, and as whom. Each one that is set overrides its key in the hook's Config.yml,
// which docs/config.md describes. Without that file, Server is required.
type Options struct {
	// Server is the relay, as HOST or HOST:PORT. The port defaults to 41300.
	Server string
	// Network is the network to join, unless the ticket names one.
	Network string
	// Ticket is a ticket or the server's secret, if it requires either.
	Ticket string
	// NoTicket has [Game.Connect] drop the ticket that the game has, which it would else show to a new Server too.
	NoTicket bool
	// Fingerprint is that of the server's key, as the ticket's answer gives it. With it the link is encrypted, whatever
	// Encrypt says, and no other server is trusted.
	Fingerprint string
	// NoFingerprint has [Game.Connect] drop the fingerprint that the game has, which it would else expect of a new Server
	// too. The link stays encrypted unless Encrypt is false.
	NoFingerprint bool
	// Encrypt says whether the link is encrypted without a Fingerprint. The server then needs a public certificate.
	Encrypt *bool
	// Name is what other players see, unless the ticket says. It defaults to the account's name.
	Name string
	// Address is an IPv4 address to ask for. The relay gives another if it is taken.
	Address netip.Addr
	// AddressTimeout is how long a game waits for its address, up to an hour. It defaults to five seconds.
	AddressTimeout *time.Duration
	// UDP, TCP and IPX say what is relayed. All are by default.
	UDP, TCP, IPX *bool
	// LoopbackBroadcasts says whether the game hears its own broadcasts, as it does by default.
	LoopbackBroadcasts *bool
	// LANOnly hides the real network from the game, which then reaches only the virtual LAN and loopback.
	LANOnly *bool
	// HelperPorts are those that peers may reach although the game did not bind them. On Windows they default to
	// DirectPlay's. A slice that is empty, and not nil, closes those too.
	HelperPorts []uint16
	// LogLevel is Warning, Info, Debug or Trace. It defaults to Info.
	LogLevel string
	// LogRelay says whether the hook's messages also go to a file beside Config.yml.
	LogRelay *bool
}

// A setting is an option under both of its names. An empty value means that it is not set.
type setting struct{ key, variable, value string }

func (o Options) settings() []setting {
	var address, timeout string
	if o.Address.IsValid() {
		address = o.Address.String()
	}
	if o.AddressTimeout != nil {
		timeout = strconv.FormatInt(o.AddressTimeout.Milliseconds(), 10)
	}
	return []setting{
		{"NetworkRelay.Server", "LANYARD_SERVER", o.Server},
		{"NetworkRelay.Network", "LANYARD_NETWORK", o.Network},
		{"NetworkRelay.Ticket", "LANYARD_TICKET", o.Ticket},
		{"NetworkRelay.Fingerprint", "LANYARD_FINGERPRINT", o.Fingerprint},
		{"NetworkRelay.Encrypt", "LANYARD_ENCRYPT", formatSwitch(o.Encrypt)},
		{"NetworkRelay.Address", "LANYARD_ADDRESS", address},
		{"NetworkRelay.AddressTimeout", "LANYARD_ADDRESS_TIMEOUT", timeout},
		{"NetworkRelay.UDP", "LANYARD_UDP", formatSwitch(o.UDP)},
		{"NetworkRelay.TCP", "LANYARD_TCP", formatSwitch(o.TCP)},
		{"NetworkRelay.IPX", "LANYARD_IPX", formatSwitch(o.IPX)},
		{"NetworkRelay.LoopbackBroadcasts", "LANYARD_LOOPBACK_BROADCASTS", formatSwitch(o.LoopbackBroadcasts)},
		{"NetworkRelay.LanOnly", "LANYARD_LAN_ONLY", formatSwitch(o.LANOnly)},
		{"NetworkRelay.HelperPorts", "LANYARD_HELPER_PORTS", formatPorts(o.HelperPorts)},
		{"Player.Username", "LANYARD_NAME", o.Name},
		{"Logging.Level", "LANYARD_LOG_LEVEL", o.LogLevel},
		{"Logging.Relay", "LANYARD_LOG_RELAY", formatSwitch(o.LogRelay)},
	}
}

func formatSwitch(on *bool) string {
	if on == nil {
		return ""
	}
	return strconv.FormatBool(*on)
}

func formatPorts(ports []uint16) string {
	if ports == nil {
		return ""
	}
	return cmp.Or(strings.Trim(fmt.Sprint(ports), "[]"), "none")
}

// environment has empty values too, so that none is inherited. The hook takes them as not set.
func (o Options) environment() (variables []string) {
	for _, s := range o.settings() {
		variables = append(variables, s.variable+"="+s.value)
	}
	return variables
}

func (o Options) assignments() (words []string) {
	if o.NoTicket {
		words = append(words, "NetworkRelay.Ticket=")
	}
	if o.NoFingerprint {
		words = append(words, "NetworkRelay.Fingerprint=")
	}
	for _, s := range o.settings() {
		if s.value != "" {
			words = append(words, s.key+"="+s.value)
		}
	}
	return words
}

func (o Options) check() error {
	if _, _, err := servername.Split(o.Server); err != nil && o.Server != "" {
		return err
	}
	switch {
	case o.Address.IsValid() && !o.Address.Is4():
		return fmt.Errorf("the address %s is not an IPv4 address", o.Address)
	case o.AddressTimeout != nil && (*o.AddressTimeout < 0 || *o.AddressTimeout > time.Hour):
		return fmt.Errorf("the address timeout %v is not between 0 and an hour", *o.AddressTimeout)
	case len(o.HelperPorts) > maxHelperPorts || slices.Contains(o.HelperPorts, 0):
		return fmt.Errorf("the helper ports %v are not up to %d numbers from 1 to 65535", o.HelperPorts, maxHelperPorts)
	}
	if o.Fingerprint != "" {
		if _, err := wire.ParseFingerprint(o.Fingerprint); err != nil {
			return fmt.Errorf("the fingerprint is malformed: %w", err)
		}
	}
	for _, s := range o.settings() {
		if len(s.value) > maxOptionBytes || strings.Contains(s.value, "\x00") {
			return fmt.Errorf("%s is longer than %d bytes, or holds a zero byte", s.key, maxOptionBytes)
		}
	}
	return nil
}

const (
	maxOptionBytes = 4080 // what is left of a Hello for its text
	maxHelperPorts = 16
)
