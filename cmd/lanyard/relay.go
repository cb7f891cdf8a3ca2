package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/lanyard-relay/lanyard/api/lanyardv1"
)

func relayList(a *api) *cobra.Command {
	return &cobra.Command{
		Use: "list", Short: "List the relays, with their state and load", Args: cobra.NoArgs,
		RunE: a.run(func(ctx context.Context, _ []string) error {
			resp, err := allPages(func(token string) (*lanyardv1.ListRelaysResponse, error) {
				return a.admin.ListRelays(ctx, &lanyardv1.ListRelaysRequest{PageSize: pageSize, PageToken: token})
			})
			if err != nil {
				return err
			}
			return printList(a, resp, resp.Relays, "ID NAME STATE MEMBERS SINCE", func(r *lanyardv1.Relay) []any {
				return []any{r.Id, r.Name, word(r.State), r.Members, r.Since}
			})
		}),
	}
}
