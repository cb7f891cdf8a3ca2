// Package cli is what Lanyard's programs have in common: flags that are also environment variables,
// errors in one line, and stopping on a signal.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// Main runs a program and exits. An error that has an ExitCode method sets the status and prints nothing.
//
// The first SIGINT or SIGTERM ends the command's context, and a second one ends the process.
func Main(root *cobra.Command) {
	root.SilenceUsage, root.SilenceErrors, root.DisableSuggestions = true, true, true
	root.Version = Version()
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w (see %s --help)", err, cmd.CommandPath())
	})
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error { return applyEnvironment(cmd.Flags()) }

	ctx, stop := context.WithCancel(context.Background())
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		<-signals
		stop()
		<-signals
		os.Exit(1)
	}()
	err := root.ExecuteContext(ctx)

	var exit interface{ ExitCode() int }
	switch {
	case errors.As(err, &exit):
		os.Exit(exit.ExitCode())
	case err != nil:
		fmt.Fprintf(os.Stderr, "%s: %s\n", root.Name(), Printable(err.Error()))
		os.Exit(1)
	}
}

// applyEnvironment sets each flag that was not given from its variable: --admin-key from LANYARD_ADMIN_KEY.
// --help and --version have none.
func applyEnvironment(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(f *pflag.Flag) {
		variable := "LANYARD_" + strings.ToUpper(strings.ReplaceAll(f.Name, "-", "_"))
		value := os.Getenv(variable)
		if err != nil || f.Changed || value == "" || f.Annotations[cobra.FlagSetByCobraAnnotation] != nil {
			return
		}
		if err = flags.Set(f.Name, value); err != nil {
			err = fmt.Errorf("%s: %w", variable, err)
		}
	})
	return err
}
