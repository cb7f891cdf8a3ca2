package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/lanyard-relay/lanyard/api/client"
	"github.com/lanyard-relay/lanyard/internal/cli"
)

// joinTimeout allows for one attempt that times out, and another.
const joinTimeout = 20 * time.Second

// joinFlags adds the flags of a command that is itself a member.
func joinFlags(cmd *cobra.Command, config *client.Config) {
	flags := cmd.Flags()
	flags.StringVar(&config.Server, "server", "", "the relay, as `HOST[:PORT]`")
	flags.StringVar(&config.Network, "network", "", "the network to join, unless the ticket names one")
	flags.StringVar(&config.Ticket, "ticket", "", "a ticket or the server's secret, if it requires either")
	flags.StringVar(&config.Fingerprint, "fingerprint", "", "encrypt, and trust only the server with this key, as `sha256:HEX`")
	flags.BoolVar(&config.Encrypt, "encrypt", false, "encrypt without a fingerprint, to a server that has a public certificate")
	flags.StringVar(&config.Player, "name", "", "the name that other players see (default: this machine's)")
}

func join(ctx context.Context, config client.Config) (*client.Client, error) {
	if config.Server == "" {
		return nil, errors.New("an invite or --server is required: give the relay as HOST or HOST:PORT")
	}
	if config.Player == "" {
		config.Player = cli.HostName()
	}
	ctx, cancel := context.WithTimeout(ctx, joinTimeout)
	defer cancel()
	return client.Join(ctx, config)
}

// follow tells of a member's connection until ctx ends, or returns why it has ended for good. It calls connected for each new one.
func follow(ctx context.Context, member *client.Client, connected func()) error {
	var was client.State
	for event := range member.Events(ctx) {
		now, ok := event.(client.StateChanged)
		switch {
		case !ok || now.Status == was.Status && now.ID == was.ID:
			continue
		case now.Status == client.Closed:
			return now.Err
		case now.Status == client.Connected:
			say("joined as %v", now.Address)
			connected()
		default:
			say("lost the relay, and trying again: %v", now.Err)
		}
		was = now.State
	}
	return nil
}

func say(format string, args ...any) {
	fmt.Fprintln(os.Stderr, "lanyard:", cli.Printable(fmt.Sprintf(format, args...)))
}
