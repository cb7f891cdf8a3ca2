// Command lanyard is the players' and operators' tool.
package main

import (
	"github.com/spf13/cobra"

	"github.com/lanyard-relay/lanyard/internal/cli"
)

func main() {
	root := &cobra.Command{Use: "lanyard", Short: "Play LAN games over the internet, and run the server for it"}
	root.AddCommand(newPlayCommand(), newTicketCommand())
	cli.Main(root)
}
