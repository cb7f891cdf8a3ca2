package controlplane

import (
	"context"
	"slices"

	"github.com/lanyard-relay/lanyard/api/lanyardv1"
	"github.com/lanyard-relay/lanyard/internal/clusterv1"
)

// ListEvents asks the relays. Only they know why a connection ended, and etcd is spared a write for each refusal.
func (s adminService) ListEvents(ctx context.Context, req *lanyardv1.ListEventsRequest) (*lanyardv1.ListEventsResponse, error) {
	size, err := pageSize(req.PageSize)
	if err != nil {
		return nil, err
	}
	relays, resp := s.registry.Relays(), new(lanyardv1.ListEventsResponse)
	answers := askRelays(ctx, s.Server, relays, func(ctx context.Context, client clusterv1.RelayServiceClient) (*clusterv1.EventsResponse, error) {
		return client.Events(ctx, &clusterv1.EventsRequest{Most: uint32(size), Search: req.Search, OnlyRefusals: req.OnlyRefusals})
	})
	for i, answer := range answers {
		if answer == nil {
			resp.UnreachableRelays++
		}
		for _, e := range answer.GetEvents() {
			resp.Events = append(resp.Events, &lanyardv1.Event{
				Time: e.Time, Kind: lanyardv1.EventKind(e.Kind), Cause: e.Cause, Relay: relays[i].ID.String(),
				Network: e.Network, Player: e.Player, Address: e.Address, RemoteAddress: e.RemoteAddress,
			})
		}
	}
	slices.SortStableFunc(resp.Events, func(a, b *lanyardv1.Event) int { return b.Time.AsTime().Compare(a.Time.AsTime()) })
	resp.Events = resp.Events[:min(len(resp.Events), size)]
	return resp, nil
}
