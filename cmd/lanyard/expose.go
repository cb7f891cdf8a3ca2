package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/lanyard-relay/lanyard/api/client"
	"github.com/lanyard-relay/lanyard/api/wire"
	"github.com/lanyard-relay/lanyard/internal/forward"
	"github.com/lanyard-relay/lanyard/internal/servername"
)

func newExposeCommand() *cobra.Command {
	var config client.Config
	var udp, tcp []string
	var to string
	cmd := &cobra.Command{
		Use:   "expose [INVITE] [--udp PORT] [--tcp PORT] [flags]",
		Short: "Give a game server behind NAT a public address, for friends who install nothing",
		Long: "Give a game server behind NAT a public address, for friends who install nothing.\n" +
			"It prints PUBLIC PROTOCOL HOST:PORT for each port, and runs until it is stopped.",
		Example: "  lanyard expose --server relay.example.com --network friday --udp 27960 --tcp 27960",
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if config.PublicPorts, err = parsePublicPorts(udp, tcp); err != nil {
				return err
			}
			return expose(cmd.Context(), config, to)
		},
	}
	joinFlags(cmd, &config)
	takesInvite(cmd, 0)
	flags := cmd.Flags()
	flags.StringSliceVar(&udp, "udp", nil, "a UDP port of the game's, as `PORT[=PUBLIC]`; may be repeated")
	flags.StringSliceVar(&tcp, "tcp", nil, "a TCP port of the game's, as `PORT[=PUBLIC]`; may be repeated")
	flags.StringVar(&to, "to", "127.0.0.1", "the `HOST` that runs the game server")
	return cmd
}

// parsePublicPorts makes one entry of a port that is given for both protocols.
func parsePublicPorts(udp, tcp []string) (ports []wire.PublicPort, _ error) {
	for n, text := range slices.Concat(udp, tcp) {
		own, public, particular := strings.Cut(text, "=")
		p := wire.PublicPort{Port: portNumber(own), Public: portNumber(public), UDP: n < len(udp), TCP: n >= len(udp)}
		if p.Port == 0 || particular && p.Public == 0 {
			return nil, fmt.Errorf("%q is no port for --udp or --tcp; want one like 27960, or 27960=30001 for a particular public port", text)
		}
		switch i := slices.IndexFunc(ports, func(q wire.PublicPort) bool { return q.Port == p.Port }); {
		case i < 0:
			ports = append(ports, p)
		case p.Public != 0 && ports[i].Public != 0 && p.Public != ports[i].Public:
			return nil, fmt.Errorf("port %d is given both %d and %d, and has one public port for UDP and TCP", p.Port, ports[i].Public, p.Public)
		default:
			ports[i] = wire.PublicPort{Port: p.Port, Public: cmp.Or(p.Public, ports[i].Public), UDP: p.UDP || ports[i].UDP, TCP: p.TCP || ports[i].TCP}
		}
	}
	if len(ports) == 0 {
		return nil, errors.New("no port is given: name the game's with --udp or --tcp")
	}
	return ports, nil
}

// portNumber is zero for anything else.
func portNumber(text string) uint16 {
	n, err := strconv.ParseUint(strings.TrimSpace(text), 10, 16)
	if err != nil {
		return 0
	}
	return uint16(n)
}

func expose(ctx context.Context, config client.Config, to string) error {
	game, err := net.ResolveIPAddr("ip", strings.Trim(to, "[]")) // which prefers IPv4, as games do
	if err != nil || game.IP == nil {
		return fmt.Errorf("--to %q is neither an IP address nor a known name; give it without a port", to)
	}
	member, err := join(ctx, config)
	if err != nil {
		return err
	}
	defer member.Close()
	host := &forward.Host{Member: member, Game: game, Warn: func(err error) { say("%v", err) }}
	g, ctx := errgroup.WithContext(ctx)
	for _, port := range config.PublicPorts {
		serve, err := host.Open(port)
		if err != nil {
			return err
		}
		g.Go(func() error { serve(ctx); return nil })
	}
	var printed []wire.PublicPort
	g.Go(func() error {
		return follow(ctx, member, func() {
			if ports := member.PublicPorts(); !slices.Equal(ports, printed) {
				printPublicPorts(config.Server, ports)
				printed = ports
			}
		})
	})
	return g.Wait()
}

func printPublicPorts(server string, ports []wire.PublicPort) {
	host, _, _ := servername.Split(server) // which has been joined, and so is good
	for _, p := range ports {
		address := net.JoinHostPort(host, strconv.Itoa(int(p.Public)))
		if p.UDP {
			fmt.Println("PUBLIC udp", address)
		}
		if p.TCP {
			fmt.Println("PUBLIC tcp", address)
		}
	}
}
