package main

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/lanyard-relay/lanyard/internal/cli"
)

// completeTimeout is as long as a shell may hang on a tab.
const completeTimeout = 2 * time.Second

// choices are live values, each with a description.
type choices map[string]string

// complete offers live values for a command's one argument, or for a flag of a command that has none.
func (a *api) complete(list func(context.Context) (choices, error)) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) (offers []cobra.Completion, _ cobra.ShellCompDirective) {
		// Cobra does not run the hook that reads the environment before it completes.
		if len(args) > 0 || cmd.Root().PersistentPreRunE(cmd, nil) != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		var found choices
		if err := a.run(func(ctx context.Context, _ []string) (err error) {
			ctx, cancel := context.WithTimeout(ctx, completeTimeout)
			defer cancel()
			found, err = list(ctx)
			return err
		})(cmd, nil); err != nil {
			cobra.CompErrorln(cli.Printable(err.Error()))
		}
		for _, value := range slices.Sorted(maps.Keys(found)) {
			if strings.HasPrefix(value, typed) && plain(value) {
				offers = append(offers, cobra.CompletionWithDesc(value, cli.Printable(found[value])))
			}
		}
		return offers, cobra.ShellCompDirectiveNoFileComp
	}
}

// plain reports whether a value can go on a command line unquoted. Players choose the names of networks,
// and not every shell quotes what it completes.
func plain(value string) bool {
	return value != "" && value[0] != '-' && !strings.ContainsFunc(value, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("-_./:", r)
	})
}
