package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/lanyard-relay/lanyard/api/lanyardv1"
	"github.com/lanyard-relay/lanyard/internal/cli"
)

func ticketIssue(a *api) *cobra.Command {
	var req lanyardv1.IssueTicketRequest
	var lifetime time.Duration
	var format string
	cmd := &cobra.Command{
		Use: "issue --network NAME --player NAME", Short: "Print a new ticket, or an invite or Config.yml that holds it", Args: cobra.NoArgs,
		RunE: a.run(func(ctx context.Context, _ []string) error {
			req.Lifetime = durationpb.New(lifetime)
			resp, err := a.tickets.IssueTicket(ctx, &req)
			if err != nil {
				return err
			}
			switch {
			case a.json || format == "ticket":
				return a.report(resp, "%s", resp.Ticket)
			case resp.Invite == "":
				return errors.New("the control plane does not know the relays' name; start it with --public-address")
			case format == "invite":
				return a.report(resp, "%s", resp.Invite)
			}
			_, err = fmt.Print(resp.Config)
			return err
		}),
	}
	flags := cmd.Flags()
	flags.StringVar(&req.Network, "network", "", "network that the ticket admits to")
	flags.StringVar(&req.Player, "player", "", "name that other players see")
	flags.StringVar(&req.Subject, "subject", "", "who the player is, such as an account id (default: the player's name)")
	flags.Var(cli.Duration(&lifetime, 24*time.Hour, time.Second), "lifetime", "how long the ticket lasts")
	// Not --address, which a player's LANYARD_ADDRESS would put into every ticket.
	flags.StringVar(&req.Address, "fixed-address", "", "the only virtual `IP` that the bearer may have")
	flags.BoolVar(&req.Expose, "expose", false, "let the bearer open public ports")
	flags.Var(cli.Value(&format, "ticket", "form", parseFormat), "format", "what to print: ticket, invite or config")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("network", a.complete(a.networkNames)))
	return cmd
}

func parseFormat(text string) (string, error) {
	if !slices.Contains([]string{"ticket", "invite", "config"}, text) {
		return "", errors.New("want ticket, invite or config")
	}
	return text, nil
}

func ticketRevoke(a *api) *cobra.Command {
	revoke := func(ctx context.Context, req *lanyardv1.RevokeTicketsRequest) error {
		resp, err := a.tickets.RevokeTickets(ctx, req)
		if err != nil {
			return err
		}
		return a.report(resp, "Revoked, and disconnected %s.", count(resp.Disconnected, "member"))
	}
	cmd := &cobra.Command{Use: "revoke", Short: "Void tickets, and drop those who are playing on them"}
	cmd.AddCommand(&cobra.Command{
		Use: "id ID", Short: "Void one ticket", Args: cobra.ExactArgs(1),
		ValidArgsFunction: a.completeMembers((*lanyardv1.Member).GetTicketId),
		RunE: a.run(func(ctx context.Context, args []string) error {
			return revoke(ctx, &lanyardv1.RevokeTicketsRequest{Id: args[0]})
		}),
	}, &cobra.Command{
		Use: "subject SUBJECT", Short: "Void all tickets that a subject has been given so far", Args: cobra.ExactArgs(1),
		ValidArgsFunction: a.completeMembers((*lanyardv1.Member).GetSubject),
		RunE: a.run(func(ctx context.Context, args []string) error {
			return revoke(ctx, &lanyardv1.RevokeTicketsRequest{Subject: args[0]})
		}),
	})
	return cmd
}
