package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/lanyard-relay/lanyard/api/lanyardv1"
	"github.com/lanyard-relay/lanyard/internal/cli"
)

func keyCreate(a *api) *cobra.Command {
	var req lanyardv1.CreateApiKeyRequest
	var scope string
	scopes := map[string]lanyardv1.Scope{"launcher": lanyardv1.Scope_SCOPE_LAUNCHER, "admin": lanyardv1.Scope_SCOPE_ADMIN}
	cmd := &cobra.Command{
		Use: "create --name NAME", Short: "Print a new API key", Args: cobra.NoArgs,
		RunE: a.run(func(ctx context.Context, _ []string) error {
			req.Scope = scopes[scope]
			resp, err := a.keys.CreateApiKey(ctx, &req)
			if err != nil {
				return err
			}
			if !a.json {
				fmt.Fprintf(os.Stderr, "Created %s key %s. It cannot be shown again.\n", scope, cell(resp.ApiKey.GetId()))
			}
			return a.report(resp, "%s", resp.Key)
		}),
	}
	flags := cmd.Flags()
	flags.StringVar(&req.Name, "name", "", "what the key is for")
	flags.StringVar(&req.NetworkPrefix, "network-prefix", "", "limit a launcher's key to the networks whose names start with this")
	flags.Var(cli.Value(&scope, "launcher", "scope", func(text string) (string, error) {
		if _, known := scopes[text]; !known {
			return "", errors.New("want launcher or admin")
		}
		return text, nil
	}), "scope", "launcher, which only issues tickets, or admin")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("scope", cobra.FixedCompletions(slices.Sorted(maps.Keys(scopes)), cobra.ShellCompDirectiveNoFileComp)))
	return cmd
}

func keyList(a *api) *cobra.Command {
	return &cobra.Command{
		Use: "list", Short: "List the API keys, except the server's own --admin-key", Args: cobra.NoArgs,
		RunE: a.run(func(ctx context.Context, _ []string) error {
			resp, err := a.apiKeys(ctx)
			if err != nil {
				return err
			}
			return printList(a, resp, resp.ApiKeys, "ID NAME SCOPE PREFIX CREATED", func(k *lanyardv1.ApiKey) []any {
				return []any{k.Id, k.Name, word(k.Scope), k.NetworkPrefix, k.CreatedAt}
			})
		}),
	}
}

func keyDelete(a *api) *cobra.Command {
	return &cobra.Command{
		Use: "delete ID", Short: "End an API key; the tickets that it issued stay good", Args: cobra.ExactArgs(1),
		ValidArgsFunction: a.complete(func(ctx context.Context) (choices, error) {
			resp, err := a.apiKeys(ctx)
			ids := choices{}
			for _, k := range resp.GetApiKeys() {
				ids[k.Id] = k.Name
			}
			return ids, err
		}),
		RunE: a.run(func(ctx context.Context, args []string) error {
			resp, err := a.keys.DeleteApiKey(ctx, &lanyardv1.DeleteApiKeyRequest{Id: args[0]})
			if err != nil {
				return err
			}
			return a.report(resp, "Deleted key %s.", args[0])
		}),
	}
}

func (a *api) apiKeys(ctx context.Context) (*lanyardv1.ListApiKeysResponse, error) {
	return allPages(func(token string) (*lanyardv1.ListApiKeysResponse, error) {
		return a.keys.ListApiKeys(ctx, &lanyardv1.ListApiKeysRequest{PageSize: pageSize, PageToken: token})
	})
}
