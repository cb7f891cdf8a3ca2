package main

import (
	"errors"
	"fmt"
	"io"
	"math"
	"net/netip"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/lanyard-relay/lanyard/api/launcher"
)

func newPlayCommand() *cobra.Command {
	var options launcher.Options
	var address, helperPorts string
	var timeoutMS uint32
	cmd := &cobra.Command{
		Use:   "play [INVITE] [flags] -- GAME [ARG...]",
		Short: "Start a game on a virtual LAN",
		Long: "Start a game on a virtual LAN, wait for it, and exit with its status.\n" +
			"An invite stands for --server, --fingerprint and --ticket. Flags override it, and both override\n" +
			".lanyard\\Config.yml beside this program or else the game, key by key.",
		Example: "  lanyard play lanyard1.eyJzZXJ2… -- game.exe\n  lanyard play --server relay.example.com --network friday -- game.exe -windowed",
		RunE: func(cmd *cobra.Command, _ []string) error {
			args := cmd.Flags().Args()
			if len(args) == 0 {
				return errors.New("no game is given: put its command line after --")
			}
			if address != "" {
				var err error
				if options.Address, err = netip.ParseAddr(address); err != nil {
					return fmt.Errorf("--address %q is not an IPv4 address", address)
				}
			}
			if helperPorts != "" {
				var err error
				if options.HelperPorts, err = parsePorts(helperPorts); err != nil {
					return fmt.Errorf("--helper-ports %q is neither a list of port numbers nor none", helperPorts)
				}
			}
			options.UDP, options.TCP, options.IPX = given(cmd, "udp"), given(cmd, "tcp"), given(cmd, "ipx")
			options.LoopbackBroadcasts, options.LogRelay = given(cmd, "loopback-broadcasts"), given(cmd, "log-relay")
			options.LANOnly, options.Encrypt = given(cmd, "lan-only"), given(cmd, "encrypt")
			if cmd.Flags().Changed("address-timeout") {
				timeout := time.Duration(timeoutMS) * time.Millisecond
				options.AddressTimeout = &timeout
			}

			process := exec.Command(args[0], args[1:]...)
			if errors.Is(process.Err, exec.ErrDot) {
				process.Err = nil // Players start a game from its own directory, by its bare name.
			}
			process.Stdin, process.Stdout, process.Stderr = cmd.InOrStdin(), cmd.OutOrStdout(), cmd.ErrOrStderr()
			game, err := launcher.Launcher{Log: signedLines{cmd.ErrOrStderr()}}.Start(process, options)
			if errors.Is(err, launcher.ErrNoServer) {
				return errors.New(`an invite or --server is required: give the relay as HOST or HOST:PORT, or in .lanyard\Config.yml`)
			}
			if err != nil {
				return err
			}
			return game.Wait()
		},
	}
	takesInvite(cmd, math.MaxInt)
	flags := cmd.Flags()
	flags.SetInterspersed(false) // Whatever follows the game's name is the game's.
	flags.StringVar(&options.Server, "server", "", "the relay, as `HOST[:PORT]`")
	flags.StringVar(&options.Network, "network", "", "the network to join, unless the ticket names one")
	flags.StringVar(&options.Ticket, "ticket", "", "a ticket or the server's secret, if it requires either")
	flags.StringVar(&options.Fingerprint, "fingerprint", "", "encrypt, and trust only the server with this key, as `sha256:HEX`")
	flags.Bool("encrypt", false, "encrypt without a fingerprint, to a server that has a public certificate")
	flags.StringVar(&options.Name, "name", "", "the name that other players see (default: the account's)")
	flags.StringVar(&address, "address", "", "a virtual `IP` to ask for")
	flags.Uint32Var(&timeoutMS, "address-timeout", 5000, "how many `milliseconds` the game waits for its address")
	flags.Bool("udp", true, "relay UDP")
	flags.Bool("tcp", true, "relay TCP")
	flags.Bool("ipx", true, "emulate IPX")
	flags.Bool("loopback-broadcasts", true, "let the game hear its own broadcasts")
	flags.Bool("lan-only", false, "hide the real network from the game")
	flags.StringVar(&helperPorts, "helper-ports", "",
		"the `PORTS` of other programs that peers may reach, or none (default: DirectPlay's, for Windows games)")
	flags.StringVar(&options.LogLevel, "log-level", "", "the `level` of detail: warning, info, debug or trace (default: info)")
	flags.Bool("log-relay", false, "also log to Lanyard.log beside Config.yml")
	return cmd
}

func parsePorts(text string) ([]uint16, error) {
	ports := []uint16{}
	if strings.EqualFold(text, "none") {
		return ports, nil
	}
	for word := range strings.FieldsSeq(strings.ReplaceAll(text, ",", " ")) {
		port, err := strconv.ParseUint(word, 10, 16)
		if err != nil {
			return nil, err
		}
		ports = append(ports, uint16(port))
	}
	return ports, nil
}

// given returns a switch's value, or nil if it is left to the config.
func given(cmd *cobra.Command, name string) *bool {
	on, err := cmd.Flags().GetBool(name)
	if err != nil || !cmd.Flags().Changed(name) {
		return nil
	}
	return &on
}

// signedLines sets the hook's messages apart from the game's, which share standard error with them.
type signedLines struct{ io.Writer }

func (s signedLines) Write(line []byte) (int, error) {
	if _, err := fmt.Fprintf(s.Writer, "lanyard: %s", line); err != nil {
		return 0, err
	}
	return len(line), nil
}
