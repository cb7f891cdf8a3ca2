// Package launcher starts an unmodified game under Lanyard's hook, which puts it on a virtual LAN.
package launcher

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// ErrNoServer means that there is neither a Server in the options nor a Config.yml that could name one.
var ErrNoServer = errors.New("no server is given, and there is no Config.yml to name one")

// Options say which network a game joins, and as whom. Each one that is set overrides its key in the hook's Config.yml,
// which docs/config.md describes. Without that file, Server is required.
type Options struct {
	// Server is the relay, as HOST or HOST:PORT. The port defaults to 41300.
	Server string
	// Network is the network to join, unless the ticket names one.
	Network string
	// Ticket is a ticket or the server's secret, if it requires either.
	Ticket string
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
	// LogLevel is Warning, Info, Debug or Trace. It defaults to Info.
	LogLevel string
	// LogRelay says whether the hook's messages also go to a file beside Config.yml.
	LogRelay *bool

	// HookDir holds the hook's files. It defaults to the directory of the running program.
	HookDir string
	// Log, if set, gets the hook's messages, one line in each Write, from one goroutine. It must not block for long.
	Log io.Writer
}

// A Game is a running game.
type Game struct {
	cmd     *exec.Cmd
	logDone <-chan struct{}
}

// Start starts cmd, which may be a 32-bit or a 64-bit program, with the hook in place before its entry point runs.
// It adds to cmd's Env and SysProcAttr. Use the Game's Wait in place of cmd's.
//
// Start does not wait for the relay: the hook connects by itself, and the game runs even if it cannot. On a system
// that has no hook, the error is [errors.ErrUnsupported].
func Start(cmd *exec.Cmd, options Options) (*Game, error) {
	if err := options.check(); err != nil {
		return nil, err
	}
	if options.HookDir == "" {
		self, err := os.Executable()
		if err != nil {
			return nil, fmt.Errorf("find the hook's directory: %w", err)
		}
		options.HookDir = filepath.Dir(self)
	}
	// A hook that the game loads by itself is beside the game.
	if options.Server == "" && !hasConfig(options.HookDir) && !hasConfig(filepath.Dir(cmd.Path)) {
		return nil, ErrNoServer
	}
	cmd.Env = append(cmd.Environ(), options.environment()...)
	return start(cmd, options)
}

// Wait waits for the game to exit and for the last of the hook's messages. Its error is that of [exec.Cmd.Wait].
func (g *Game) Wait() error {
	err := g.cmd.Wait()
	<-g.logDone
	return err
}

func (o Options) check() error {
	switch {
	case !isServer(o.Server):
		return fmt.Errorf("the server %q is not HOST or HOST:PORT", o.Server)
	case o.Address.IsValid() && !o.Address.Is4():
		return fmt.Errorf("the address %s is not an IPv4 address", o.Address)
	case o.AddressTimeout != nil && (*o.AddressTimeout < 0 || *o.AddressTimeout > time.Hour):
		return fmt.Errorf("the address timeout %v is not between 0 and an hour", *o.AddressTimeout)
	}
	return nil
}

// environment has empty values too, so that none is inherited. The hook takes them as not set.
func (o Options) environment() []string {
	var address, timeout string
	if o.Address.IsValid() {
		address = o.Address.String()
	}
	if o.AddressTimeout != nil {
		timeout = strconv.FormatInt(o.AddressTimeout.Milliseconds(), 10)
	}
	return []string{
		"LANYARD_ENABLED=true",
		"LANYARD_SERVER=" + o.Server,
		"LANYARD_PORT=",
		"LANYARD_NETWORK=" + o.Network,
		"LANYARD_TICKET=" + o.Ticket,
		"LANYARD_NAME=" + o.Name,
		"LANYARD_ADDRESS=" + address,
		"LANYARD_ADDRESS_TIMEOUT=" + timeout,
		"LANYARD_UDP=" + formatSwitch(o.UDP),
		"LANYARD_TCP=" + formatSwitch(o.TCP),
		"LANYARD_IPX=" + formatSwitch(o.IPX),
		"LANYARD_LOOPBACK_BROADCASTS=" + formatSwitch(o.LoopbackBroadcasts),
		"LANYARD_LOG_LEVEL=" + o.LogLevel,
		"LANYARD_LOG_RELAY=" + formatSwitch(o.LogRelay),
	}
}

func formatSwitch(on *bool) string {
	if on == nil {
		return ""
	}
	return strconv.FormatBool(*on)
}

// hasConfig reports whether a hook in dir would find a config. Only the hook reads it.
func hasConfig(dir string) bool {
	return slices.ContainsFunc([]string{".lanyard", ".interposer"}, func(folder string) bool {
		_, err := os.Stat(filepath.Join(dir, folder, "Config.yml"))
		return err == nil
	})
}

func isServer(server string) bool {
	if _, err := netip.ParseAddr(strings.Trim(server, "[]")); err == nil || !strings.Contains(server, ":") {
		return true
	}
	host, port, err := net.SplitHostPort(server)
	if err != nil || host == "" {
		return false
	}
	number, err := strconv.ParseUint(port, 10, 16)
	return err == nil && number != 0
}
