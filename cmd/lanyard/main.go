// Command lanyard is the players' and operators' tool.
//
// Every flag is also read from the environment, where a player may have LANYARD_TICKET or LANYARD_NETWORK.
// So what a command revokes, deletes or disconnects is always an argument.
package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lanyard-relay/lanyard/internal/cli"
)

func main() {
	root := &cobra.Command{Use: "lanyard", Short: "Play LAN games over the internet, and run the server for it"}
	root.AddCommand(
		newPlayCommand(),
		newInstallCommand(),
		newUninstallCommand(),
		newDoctorCommand(),
		newExposeCommand(),
		newDOSBoxCommand(),
		newBenchCommand(),
		newCaptureCommand(),
		group("ticket", "Issue and revoke the tickets that admit players", ticketIssue, ticketRevoke),
		group("network", "List the networks that have members", networkList),
		group("member", "List, watch and disconnect members", memberList, memberWatch, memberDisconnect),
		group("event", "List the latest joins, leaves and refusals", eventList),
		group("relay", "List the relays", relayList),
		group("key", "Manage the keys that call the API", keyCreate, keyList, keyDelete),
		group("signing-key", "Manage the keys that sign tickets",
			signingKeyList, signingKeyRotate, signingKeyDelete, signingKeyBackup, signingKeyRestore),
	)
	root.InitDefaultCompletionCmd()
	checkArguments(root)
	cli.Main(root)
}

// group gathers commands that call the API, and gives them its flags.
func group(name, short string, commands ...func(*api) *cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short}
	a := newAPI(cmd)
	for _, command := range commands {
		cmd.AddCommand(command(a))
	}
	return cmd
}

// checkArguments makes a missing or unknown subcommand an error, where cobra would print help and succeed.
// It also adds the usage to errors about arguments, and stops shells from offering files where none fit.
func checkArguments(parent *cobra.Command) {
	for _, cmd := range parent.Commands() {
		checkArguments(cmd)
		if cmd.HasSubCommands() {
			cmd.Args, cmd.RunE = cobra.ArbitraryArgs, needSubcommand
		} else if check := cmd.Args; check != nil {
			cmd.Args = func(cmd *cobra.Command, args []string) error {
				if check(cmd, args) != nil {
					return fmt.Errorf("wrong number of arguments; usage: %s", cmd.UseLine())
				}
				return nil
			}
			if cmd.ValidArgsFunction == nil {
				cmd.ValidArgsFunction = cobra.NoFileCompletions
			}
		}
	}
}

func needSubcommand(cmd *cobra.Command, args []string) error {
	var names []string
	for _, sub := range cmd.Commands() {
		names = append(names, sub.Name())
	}
	problem := "a command is missing"
	if len(args) > 0 {
		problem = fmt.Sprintf("unknown command %.24q", args[0]) // cut short, as it may be a ticket
	}
	return fmt.Errorf("%s: %q takes one of %s", problem, cmd.CommandPath(), strings.Join(names, ", "))
}
