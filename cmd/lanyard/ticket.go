package main

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/lanyard-relay/lanyard/api/lanyardv1"
	"github.com/lanyard-relay/lanyard/internal/cli"
)

func newTicketCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "ticket", Short: "Manage the tickets that admit players"}
	cmd.AddCommand(newTicketIssueCommand(newAPI(cmd)))
	return cmd
}

func newTicketIssueCommand(a *api) *cobra.Command {
	cmd := &cobra.Command{Use: "issue --network NAME --player NAME", Short: "Print a new ticket", Args: cobra.NoArgs}
	var req lanyardv1.IssueTicketRequest
	var lifetime time.Duration
	flags := cmd.Flags()
	flags.StringVar(&req.Network, "network", "", "network that the ticket admits to")
	flags.StringVar(&req.Player, "player", "", "name that other players see")
	flags.StringVar(&req.Subject, "subject", "", "who the player is, such as an account id (default: the player's name)")
	flags.Var(cli.Duration(&lifetime, 24*time.Hour, time.Second), "lifetime", "how long the ticket lasts")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		req.Lifetime = durationpb.New(lifetime)
		return a.call(cmd.Context(), func(ctx context.Context, conn *grpc.ClientConn) error {
			resp, err := lanyardv1.NewTicketServiceClient(conn).IssueTicket(ctx, &req)
			if err != nil {
				return err
			}
			if a.json {
				return printJSON(resp)
			}
			_, err = fmt.Println(resp.Ticket)
			return err
		})
	}
	return cmd
}
