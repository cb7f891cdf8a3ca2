package controlplane

import (
	"fmt"
	"io"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/lanyard-relay/lanyard/controlplane/internal/registry"
	"github.com/lanyard-relay/lanyard/internal/cli"
)

// WriteListing writes a table of all members, for people to read.
func (s *Server) WriteListing(w io.Writer) error {
	members := s.registry.Members()
	slices.SortStableFunc(members, func(a, b registry.Seat) int { return slices.Compare(a.NetworkID[:], b.NetworkID[:]) })
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "%s  members: %d\n", time.Now().Format(time.DateTime), len(members))
	if len(members) > 0 {
		fmt.Fprintln(table, "  NETWORK\tADDRESS\tPLAYER\tID\tCONNECTED")
	}
	for _, m := range members {
		fmt.Fprintf(table, "  %s\t%v\t%s\t%d\t%v\n", cli.Printable(m.Network), m.Address, cli.Printable(displayName(m)),
			uint32(m.ID()), time.Since(m.Since).Round(time.Second))
	}
	return table.Flush()
}
