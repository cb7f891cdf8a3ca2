package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/lanyard-relay/lanyard/api/lanyardv1"
)

func signingKeyList(a *api) *cobra.Command {
	return &cobra.Command{
		Use: "list", Short: "List the signing keys, oldest first", Args: cobra.NoArgs,
		RunE: a.run(func(ctx context.Context, _ []string) error {
			resp, err := a.keys.ListSigningKeys(ctx, new(lanyardv1.ListSigningKeysRequest))
			if err != nil {
				return err
			}
			return printList(a, resp, resp.SigningKeys, "ID CURRENT CREATED", func(k *lanyardv1.SigningKey) []any {
				return []any{k.Id, k.Current, k.CreatedAt}
			})
		}),
	}
}

func signingKeyRotate(a *api) *cobra.Command {
	return &cobra.Command{
		Use: "rotate", Short: "Make a new key for new tickets; older tickets stay good", Args: cobra.NoArgs,
		RunE: a.run(func(ctx context.Context, _ []string) error {
			resp, err := a.keys.RotateSigningKey(ctx, new(lanyardv1.RotateSigningKeyRequest))
			if err != nil {
				return err
			}
			return a.report(resp, "Key %s signs new tickets. Earlier backups do not hold it.", resp.SigningKey.GetId())
		}),
	}
}

func signingKeyDelete(a *api) *cobra.Command {
	return &cobra.Command{
		Use: "delete ID", Short: "Delete an old key, so that its tickets admit nobody", Args: cobra.ExactArgs(1),
		ValidArgsFunction: a.complete(func(ctx context.Context) (choices, error) {
			resp, err := a.keys.ListSigningKeys(ctx, new(lanyardv1.ListSigningKeysRequest))
			ids := choices{}
			for _, k := range resp.GetSigningKeys() {
				if !k.Current {
					ids[k.Id] = "created " + cell(k.CreatedAt)
				}
			}
			return ids, err
		}),
		RunE: a.run(func(ctx context.Context, args []string) error {
			resp, err := a.keys.DeleteSigningKey(ctx, &lanyardv1.DeleteSigningKeyRequest{Id: args[0]})
			if err != nil {
				return err
			}
			return a.report(resp, "Deleted signing key %s.", args[0])
		}),
	}
}
