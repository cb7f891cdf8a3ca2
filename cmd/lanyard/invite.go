package main

import (
	"cmp"
	"fmt"
	"net"

	"github.com/spf13/cobra"

	"github.com/lanyard-relay/lanyard/api/invite"
	"github.com/lanyard-relay/lanyard/internal/servername"
)

// takesInvite lets a command's first argument be an invite, in place of three flags. Flags that are given as well override
// it, and it overrides the environment. The command's own arguments are then those of cmd.Flags().
func takesInvite(cmd *cobra.Command, mostOthers int) {
	cmd.PersistentPreRunE = func(cmd *cobra.Command, args []string) error {
		if len(args) > 0 && cmd.ArgsLenAtDash() != 0 && invite.Is(args[0]) {
			if err := applyInvite(cmd, args[0], args[1:]); err != nil {
				return err
			}
		}
		if cmd.Flags().NArg() > mostOthers {
			return fmt.Errorf("too many arguments, or an invite that has lost its start; usage: %s", cmd.UseLine())
		}
		return cmd.Root().PersistentPreRunE(cmd, nil)
	}
}

func applyInvite(cmd *cobra.Command, word string, rest []string) error {
	flags := cmd.Flags()
	invitation, err := invite.Parse(word)
	if err = cmp.Or(err, flags.Parse(rest)); err != nil {
		return err
	}
	host, port, err := servername.Split(invitation.Server)
	server := net.JoinHostPort(host, fmt.Sprint(port)) // or the port would be an old Config.yml's
	for name, value := range map[string]string{"server": server, "fingerprint": invitation.Fingerprint, "ticket": invitation.Ticket} {
		if !flags.Changed(name) {
			err = cmp.Or(err, flags.Set(name, value))
		}
	}
	return err
}
