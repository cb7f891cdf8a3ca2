package main

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/lanyard-relay/lanyard/api/lanyardv1"
	"github.com/lanyard-relay/lanyard/internal/cli"
)

func eventList(a *api) *cobra.Command {
	var req lanyardv1.ListEventsRequest
	cmd := &cobra.Command{
		Use: "list [TEXT]", Short: "List the latest joins, leaves and refusals, or those that hold the text", Args: cobra.MaximumNArgs(1),
		RunE: a.run(func(ctx context.Context, args []string) error {
			if len(args) > 0 {
				req.Search = args[0]
			}
			resp, err := a.admin.ListEvents(ctx, &req)
			if err != nil {
				return err
			}
			if resp.UnreachableRelays > 0 {
				say("%s did not answer", count(resp.UnreachableRelays, "relay"))
			}
			oldestFirst := slices.Clone(resp.Events)
			slices.Reverse(oldestFirst)
			return printList(a, resp, oldestFirst, "TIME EVENT NETWORK PLAYER ADDRESS FROM CAUSE", func(e *lanyardv1.Event) []any {
				return []any{e.Time, word(e.Kind), e.Network, e.Player, e.Address, e.RemoteAddress, e.Cause}
			})
		}),
	}
	cmd.Flags().Var(cli.Int(&req.PageSize, 100, 1, pageSize), "last", "how many to list")
	cmd.Flags().BoolVar(&req.OnlyRefusals, "refusals", false, "list only refusals")
	return cmd
}
