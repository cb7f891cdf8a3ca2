package main

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/lanyard-relay/lanyard/api/lanyardv1"
)

func memberList(a *api) *cobra.Command {
	return &cobra.Command{
		Use: "list [NETWORK]", Short: "List members, oldest first", Args: cobra.MaximumNArgs(1),
		ValidArgsFunction: a.complete(a.networkNames),
		RunE: a.run(func(ctx context.Context, args []string) error {
			resp, err := a.members(ctx, optional(args))
			if err != nil {
				return err
			}
			const headings = "ID NETWORK ADDRESS PLAYER SUBJECT RELAY PATH SENT RECEIVED PING SINCE"
			return printList(a, resp, resp.Members, headings, func(m *lanyardv1.Member) []any {
				return []any{m.Id, m.Network, m.Address, m.Player, m.Subject, m.Relay, path(m), volume(m.Sent), volume(m.Received), roundTrip(m), m.Since}
			})
		}),
	}
}

func memberWatch(a *api) *cobra.Command {
	return &cobra.Command{
		Use: "watch [NETWORK]", Short: "Print the present members, and then each join and leave", Args: cobra.MaximumNArgs(1),
		ValidArgsFunction: a.complete(a.networkNames),
		RunE: a.run(func(ctx context.Context, args []string) error {
			stream, err := a.admin.WatchMembers(ctx, &lanyardv1.WatchMembersRequest{Network: optional(args)})
			for err == nil {
				var event *lanyardv1.WatchMembersResponse
				if event, err = stream.Recv(); err == nil {
					err = a.report(event, "%s  %s", time.Now().Format(time.DateTime), describeEvent(event))
				}
			}
			if ctx.Err() != nil {
				return nil //nolint:nilerr // a signal is how a watch is meant to end
			}
			return err
		}),
	}
}

func describeEvent(e *lanyardv1.WatchMembersResponse) string {
	m := e.Member
	if m == nil {
		return "watching for joins and leaves"
	}
	return fmt.Sprintf("%-7s  member %d  %s  %q in %q", word(e.Event), m.Id, m.Address, m.Player, m.Network)
}

func memberDisconnect(a *api) *cobra.Command {
	return &cobra.Command{
		Use: "disconnect ID", Short: "Drop a member, and refuse its player in that network for a minute", Args: cobra.ExactArgs(1),
		ValidArgsFunction: a.completeMembers(func(m *lanyardv1.Member) string { return strconv.FormatUint(m.Id, 10) }),
		RunE: a.run(func(ctx context.Context, args []string) error {
			id, err := strconv.ParseUint(args[0], 10, 64)
			if err != nil {
				return fmt.Errorf("%q is not a member's id, which is a number from `lanyard member list`", args[0])
			}
			resp, err := a.admin.DisconnectMember(ctx, &lanyardv1.DisconnectMemberRequest{Id: id})
			if err != nil {
				return err
			}
			return a.report(resp, "Disconnected member %d.", id)
		}),
	}
}

func (a *api) members(ctx context.Context, network *string) (*lanyardv1.ListMembersResponse, error) {
	return allPages(func(token string) (*lanyardv1.ListMembersResponse, error) {
		return a.admin.ListMembers(ctx, &lanyardv1.ListMembersRequest{Network: network, PageSize: pageSize, PageToken: token})
	})
}

// completeMembers offers one field of those who are playing.
func (a *api) completeMembers(field func(*lanyardv1.Member) string) cobra.CompletionFunc {
	return a.complete(func(ctx context.Context) (choices, error) {
		resp, err := a.members(ctx, nil)
		values := choices{}
		for _, m := range resp.GetMembers() {
			values[field(m)] = m.Player + " in " + m.Network
		}
		return values, err
	})
}

// optional tells no argument from an empty one, which is a network's name too.
func optional(args []string) *string {
	if len(args) == 0 {
		return nil
	}
	return &args[0]
}

func path(m *lanyardv1.Member) string {
	switch {
	case m.Away:
		return "away"
	case m.Encrypted:
		return word(m.Path) + "+encrypted"
	}
	return word(m.Path)
}

func roundTrip(m *lanyardv1.Member) string {
	if m.RoundTrip == nil {
		return ""
	}
	return fmt.Sprintf("%.1fms", m.RoundTrip.AsDuration().Seconds()*1000)
}

// volume is empty if the member's relay did not answer.
func volume(t *lanyardv1.Traffic) string {
	if t == nil {
		return ""
	}
	return humanize.IBytes(t.DatagramBytes + t.StreamBytes)
}
