package main

import (
	"context"
	"errors"
	"fmt"
	"net"

	"github.com/spf13/cobra"

	"github.com/lanyard-relay/lanyard/api/client"
	"github.com/lanyard-relay/lanyard/internal/cli"
	"github.com/lanyard-relay/lanyard/internal/dosbox"
)

func newDOSBoxCommand() *cobra.Command {
	var config client.Config
	var listen string
	cmd := &cobra.Command{
		Use:     "dosbox [INVITE] [flags]",
		Short:   "Let DOSBox join a network, with ipxnet connect",
		Example: "  lanyard dosbox --server relay.example.com --network friday",
		RunE:    func(cmd *cobra.Command, _ []string) error { return serveDOSBox(cmd.Context(), config, listen) },
	}
	joinFlags(cmd, &config)
	takesInvite(cmd, 0)
	// DOSBox's own port, 213, needs root on Linux.
	cmd.Flags().Var(cli.HostPort(&listen, "127.0.0.1:21300"), "listen", "UDP address for DOSBox; whoever can reach it is in the network")
	return cmd
}

func serveDOSBox(ctx context.Context, config client.Config, listen string) error {
	socket, err := net.ListenPacket("udp4", listen)
	if err != nil {
		return fmt.Errorf("cannot listen on UDP %s (--listen): %w", listen, errors.Unwrap(err))
	}
	defer socket.Close()
	server := &dosbox.Server{
		Socket: socket.(*net.UDPConn), Say: say,
		Join:   func(ctx context.Context) (*client.Client, error) { return join(ctx, config) },
		Follow: func(ctx context.Context, member *client.Client) error { return follow(ctx, member, func() {}) },
	}
	return server.Run(ctx, func() {
		address := socket.LocalAddr().(*net.UDPAddr)
		if fmt.Println("LISTENING", address.Port); address.IP.IsUnspecified() {
			address = &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1), Port: address.Port}
		}
		say("in DOSBox, with ipx=true in its config, run: ipxnet connect %v %d", address.IP, address.Port)
	})
}
