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
	"strconv"
	"strings"
)

// Options say which network a game joins, and as whom. Only Server is required.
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
	// Empty values are set too, so that none is inherited.
	var address string
	if options.Address.IsValid() {
		address = options.Address.String()
	}
	cmd.Env = append(cmd.Environ(),
		"LANYARD_SERVER="+options.Server,
		"LANYARD_NETWORK="+options.Network,
		"LANYARD_TICKET="+options.Ticket,
		"LANYARD_NAME="+options.Name,
		"LANYARD_ADDRESS="+address)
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
	case o.Server == "":
		return errors.New("no server is given")
	case !isServer(o.Server):
		return fmt.Errorf("the server %q is not HOST or HOST:PORT", o.Server)
	case o.Address.IsValid() && !o.Address.Is4():
		return fmt.Errorf("the address %s is not an IPv4 address", o.Address)
	}
	return nil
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
