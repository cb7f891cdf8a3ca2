package main

import (
	"fmt"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lanyard-relay/lanyard/api/invite"
	"github.com/lanyard-relay/lanyard/internal/cli"
	"github.com/lanyard-relay/lanyard/internal/gamefiles"
	"github.com/lanyard-relay/lanyard/internal/install"
)

func newInstallCommand() *cobra.Command {
	return &cobra.Command{
		Use: "install INVITE GAME", Short: "Have a Windows game join by itself, however it is started",
		Long: "Put the right proxy DLL and a Config.yml beside a Windows game, which then joins by itself however it is started.\n" +
			"None of the game's files is changed. Run it again with each new invite.",
		Args: cobra.ExactArgs(2), ValidArgsFunction: anyFile,
		RunE: func(_ *cobra.Command, args []string) error {
			invitation, err := invite.Parse(args[0])
			if err != nil {
				return err
			}
			hookDir, err := gamefiles.Home()
			if err != nil {
				return err
			}
			proxy, config, err := install.Install(invitation, args[1], hookDir)
			if err != nil {
				return err
			}
			fmt.Printf("Installed %s and %s.\nStart the game as usual. `lanyard uninstall` undoes this.\n", cli.Printable(proxy), cli.Printable(config))
			if runtime.GOOS != "windows" {
				fmt.Printf("Wine also needs WINEDLLOVERRIDES=%s=n,b\n", strings.TrimSuffix(strings.ToLower(filepath.Base(proxy)), ".dll"))
			}
			return nil
		},
	}
}

func newUninstallCommand() *cobra.Command {
	return &cobra.Command{
		Use: "uninstall GAME", Short: "Undo lanyard install", Args: cobra.ExactArgs(1), ValidArgsFunction: anyFile,
		RunE: func(_ *cobra.Command, args []string) error {
			if err := install.Uninstall(args[0]); err != nil {
				return err
			}
			fmt.Println("The game's folder is as it was.")
			return nil
		},
	}
}
