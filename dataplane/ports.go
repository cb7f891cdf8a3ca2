package dataplane

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"runtime"
	"strconv"

	"github.com/lanyard-relay/lanyard/dataplane/internal/flow"
	"github.com/lanyard-relay/lanyard/dataplane/internal/public"
	"github.com/lanyard-relay/lanyard/dataplane/internal/udp"
	"github.com/lanyard-relay/lanyard/internal/cli"
)

// cores is how many goroutines read UDP, and how many take records from other relays. It heeds a container's CPU limit,
// and is read before any relay has changed it.
var cores = runtime.GOMAXPROCS(0)

// Ports are the sockets on which a relay takes players.
type Ports struct {
	tcp *net.TCPListener
	udp *udp.Port // nil with --no-udp

	public  public.Sockets
	pair    *flow.Socket // nil without --pair-port
	pairKey []byte
}

// Listen checks a relay's settings and opens its ports. Players who connect wait until the relay is run.
func Listen(cfg *Config) (*Ports, error) {
	if err := cfg.check(); err != nil {
		return nil, err
	}
	p := new(Ports)
	err := p.listenForGuests(cfg) // first, so that a free port is none of theirs
	if err == nil {
		err = p.listenForPlayers(cfg)
		// A free TCP port is nearly always free for UDP too.
		for attempts := 10; err != nil && cfg.port == 0 && attempts > 0; attempts-- {
			err = p.listenForPlayers(cfg)
		}
	}
	if err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

func (p *Ports) listenForGuests(cfg *Config) (err error) {
	if p.pairKey, err = cfg.decodePairKey(); err != nil {
		return err
	}
	if r := cfg.publicPorts; r.first != 0 && !cfg.sharesPublicPorts {
		if p.public, err = public.Listen(cfg.bind, r.first, r.last); err != nil {
			return fmt.Errorf("cannot listen on a public port (--bind, --public-ports): %w", err)
		}
	}
	if address := netip.AddrPortFrom(cfg.bind, cfg.pairPort); cfg.pairPort != 0 {
		if p.pair, err = flow.Listen(address); err != nil {
			return fmt.Errorf("cannot listen on UDP %v (--bind, --pair-port): %w", address, err)
		}
	}
	return nil
}

func (p *Ports) listenForPlayers(cfg *Config) (err error) {
	family := "" // "::" takes IPv4 too
	if cfg.bind.Is4() {
		family = "4"
	}
	address := netip.AddrPortFrom(cfg.bind, cfg.port)
	if p.tcp, err = net.ListenTCP("tcp"+family, net.TCPAddrFromAddrPort(address)); err != nil {
		return fmt.Errorf("cannot listen on TCP %v (--bind, --port): %w", address, errors.Unwrap(err))
	}
	if cfg.noUDP {
		return nil
	}
	address = netip.AddrPortFrom(cfg.bind, p.tcpPort())
	if cfg.flags.Changed("udp-port") {
		address = netip.AddrPortFrom(cfg.bind, cfg.udpPort)
	}
	if p.udp, err = udp.Listen(address, cores); err != nil {
		p.tcp.Close()
		return fmt.Errorf("cannot listen on UDP %v (--bind, --udp-port): %w", address, err)
	}
	return nil
}

func (p *Ports) tcpPort() uint16 { return uint16(p.tcp.Addr().(*net.TCPAddr).Port) }

func (p *Ports) udpPort() uint16 {
	if p.udp == nil {
		return 0
	}
	return p.udp.Number
}

// String is the line by which scripts learn that a relay is ready, and on which ports.
func (p *Ports) String() string { return fmt.Sprintf("LISTENING %d %d", p.tcpPort(), p.udpPort()) }

// Close closes the ports, which may be closed already.
func (p *Ports) Close() {
	if p.tcp != nil {
		p.tcp.Close()
	}
	if p.udp != nil {
		p.udp.Close()
	}
	if p.pair != nil {
		p.pair.Close()
	}
	p.public.Close()
}

// Address is the best guess at where players reach the relay: its own address, or else the machine's name.
func (p *Ports) Address() string {
	address := p.tcp.Addr().(*net.TCPAddr)
	if address.IP.IsUnspecified() {
		return net.JoinHostPort(cli.HostName(), strconv.Itoa(address.Port))
	}
	return address.String()
}
