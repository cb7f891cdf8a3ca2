package dataplane

import (
	"errors"
	"math"
	"net/netip"
	"time"

	"github.com/spf13/pflag"

	"github.com/lanyard-relay/lanyard/api/wire"
	"github.com/lanyard-relay/lanyard/dataplane/internal/lan"
	"github.com/lanyard-relay/lanyard/dataplane/internal/session"
	"github.com/lanyard-relay/lanyard/dataplane/internal/tunnel"
	"github.com/lanyard-relay/lanyard/internal/cli"
	"github.com/lanyard-relay/lanyard/internal/link"
)

// Config is a relay's settings.
type Config struct {
	flags *pflag.FlagSet

	bind          netip.Addr
	port          uint16
	udpPort       uint16
	publicUDPPort uint16
	noUDP         bool

	noExtensions, requireEncryption bool
	publicCertificate               *link.TLS

	maxPlayers    int
	maxHandshakes int
	maxHello      int
	helloTimeout  time.Duration
	sessions      session.Limits
	datagrams     lan.Limits
	streams       tunnel.Limits
	drain         struct{ delay, spread, timeout time.Duration }

	guestConfig
}

// NewConfig returns the default settings, and adds the flags that change them.
func NewConfig(flags *pflag.FlagSet) *Config {
	const most = math.MaxInt32
	c := &Config{flags: flags}
	flags.Var(cli.Value(&c.bind, netip.IPv4Unspecified(), "ip", parseBind), "bind", "address to take players on; :: for IPv6 as well")
	flags.Var(cli.Port(&c.port, wire.DefaultPort), "port", "TCP port for players; 0 picks a free one")
	flags.Var(cli.Port(&c.udpPort, 0), "udp-port", "UDP port for players, if not the same as --port; 0 picks a free one")
	flags.Var(cli.Port(&c.publicUDPPort, 0), "public-udp-port", "UDP port to tell players, if a balancer or NAT changes it")
	flags.BoolVar(&c.noUDP, "no-udp", false, "carry datagrams over TCP only")
	flags.BoolVar(&c.noExtensions, "no-extensions", false, "speak plain version 1 only: no resuming, fragments or encryption")
	flags.BoolVar(&c.requireEncryption, "require-encryption", false, "refuse players who do not encrypt, as plain version 1 clients cannot")
	c.publicCertificate = link.NewTLS("player-tls").PairFlags(flags, "for players who encrypt without a fingerprint")

	flags.Var(cli.Int(&c.maxPlayers, 20_000, 1, most), "max-players", "players per relay")
	flags.Var(cli.Int(&c.maxHandshakes, 4096, 1, most), "max-handshakes", "connections per relay that are not yet welcomed")
	flags.Var(cli.Int(&c.maxHello, 4096, 12, tlsLookalike-1-extensionsRoom), "max-hello-size", "bytes in a Hello")
	flags.Var(cli.Duration(&c.helloTimeout, 10*time.Second, time.Millisecond), "hello-timeout", "how long a Hello may take to arrive")
	flags.Var(cli.Duration(&c.sessions.Silence, 45*time.Second, time.Millisecond), "client-timeout", "silence after which a client is dropped")

	flags.Var(cli.Int(&c.datagrams.Payload, 60_000, 0, wire.MaxPayload), "max-datagram-size", "bytes in a datagram's payload")
	flags.Var(cli.Int(&c.datagrams.PacketRate, 10_000, 0, most), "client-packet-rate",
		"datagrams a second from a client, and as many other small frames; 0 lifts this limit and the three other rates")
	flags.Var(cli.Int(&c.datagrams.BroadcastRate, 2000, 0, most), "client-broadcast-rate", "broadcasts a second from a client; 0 for no limit")
	flags.Var(cli.Int(&c.datagrams.ByteRate, 16<<20, 0, most), "client-byte-rate",
		"datagram bytes a second from a client, counted for each reader; 0 for no limit")
	// These hold a burst of 1,000 datagrams of an Ethernet frame each, and let 256 KiB through a link of a megabit a second.
	flags.Var(cli.Int(&c.sessions.QueueBytes, 2<<20, 128<<10, most), "client-queue-size", "bytes of datagrams that may wait for a client's connection")
	flags.Var(cli.Duration(&c.sessions.QueueAge, 2*time.Second, time.Millisecond), "client-queue-age", "how long a datagram may wait there")

	flags.Var(cli.Int(&c.streams.Streams, 256, 1, 1<<16), "max-streams", "streams per client")
	flags.Var(cli.Int(&c.streams.Buffer, 16<<20, 1, most), "client-stream-buffer", "stream bytes taken from a plain client ahead of its readers, and kept for any client")
	flags.Var(cli.Int(&c.sessions.SegmentRate, 32<<20, 0, most), "client-stream-rate",
		"stream bytes a second from a client that has the extensions; 0 for no limit")
	flags.Var(cli.Duration(&c.streams.Stall, 20*time.Second, time.Second), "stream-stall-timeout",
		"how long a stream may hold its sender up without progress")
	c.addFlags(flags)
	return c
}

// check finds the settings that do not go together, and the files that cannot be read.
func (c *Config) check() error {
	if c.noExtensions && (c.requireEncryption || c.publicCertificate.HasPair()) {
		return errors.New("--no-extensions switches encryption off, which contradicts --require-encryption and --player-tls-cert")
	}
	if c.noExtensions && c.publicPorts.first != 0 {
		return errors.New("--no-extensions contradicts --public-ports, which hosts ask for with an extension")
	}
	return c.publicCertificate.Check()
}

// WithDrain adds the settings of a relay that has others to send its players to. Without them it stops at once.
func (c *Config) WithDrain() *Config {
	c.flags.Var(cli.Duration(&c.drain.delay, 0, 0), "drain-delay", "how long to go on taking players, unready, after SIGTERM")
	c.flags.Var(cli.Duration(&c.drain.spread, 10*time.Second, 0), "drain-spread", "longest time over which players without streams are moved off")
	c.flags.Var(cli.Duration(&c.drain.timeout, 2*time.Minute, 0), "drain-timeout", "time from SIGTERM to exit, whatever streams are open")
	return c
}

// tlsLookalike is the length that the first two bytes of a TLS handshake spell. Hellos stay below it,
// so that the two can share a port.
const tlsLookalike = 0x1603

func parseBind(text string) (netip.Addr, error) {
	ip, err := netip.ParseAddr(text)
	if err != nil {
		return ip, errors.New("want an IP address, such as 0.0.0.0 or 127.0.0.1")
	}
	return ip.Unmap(), nil
}

// Nth returns the settings for one of several relays in a process, counting from 0:
// each port that is given is raised by n. The first has the public ports for all.
func (c *Config) Nth(n int) (*Config, error) {
	nth := *c
	nth.sharesPublicPorts = n > 0
	for _, port := range []*uint16{&nth.port, &nth.udpPort, &nth.publicUDPPort, &nth.pairPort} {
		if *port == 0 {
			continue
		}
		if int(*port)+n > math.MaxUint16 {
			return nil, errors.New("the relays' ports would go past 65535")
		}
		*port += uint16(n)
	}
	return &nth, nil
}

func (c *Config) datagramLimits() lan.Limits {
	if c.datagrams.PacketRate == 0 {
		return lan.Limits{Payload: c.datagrams.Payload}
	}
	return c.datagrams
}

func (c *Config) sessionLimits() session.Limits {
	limits := c.sessions
	limits.FrameRate = c.datagrams.PacketRate
	return limits
}
