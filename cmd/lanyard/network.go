package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/lanyard-relay/lanyard/api/lanyardv1"
)

func networkList(a *api) *cobra.Command {
	return &cobra.Command{
		Use: "list", Short: "List the networks that have members", Args: cobra.NoArgs,
		RunE: a.run(func(ctx context.Context, _ []string) error {
			resp, err := a.networks(ctx)
			if err != nil {
				return err
			}
			return printList(a, resp, resp.Networks, "NETWORK MEMBERS SINCE", func(n *lanyardv1.Network) []any {
				return []any{n.Name, n.Members, n.Since}
			})
		}),
	}
}

func (a *api) networks(ctx context.Context) (*lanyardv1.ListNetworksResponse, error) {
	return allPages(func(token string) (*lanyardv1.ListNetworksResponse, error) {
		return a.admin.ListNetworks(ctx, &lanyardv1.ListNetworksRequest{PageSize: pageSize, PageToken: token})
	})
}

func (a *api) networkNames(ctx context.Context) (choices, error) {
	resp, err := a.networks(ctx)
	names := choices{}
	for _, n := range resp.GetNetworks() {
		names[n.Name] = count(n.Members, "member")
	}
	return names, err
}
