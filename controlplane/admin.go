package controlplane

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/lanyard-relay/lanyard/api/lanyardv1"
	"github.com/lanyard-relay/lanyard/controlplane/internal/registry"
	"github.com/lanyard-relay/lanyard/internal/clusterv1"
	"github.com/lanyard-relay/lanyard/internal/search"
)

// disconnectFor outlasts a client's reconnecting, so that it meets a Reject and stops.
const disconnectFor = time.Minute

type adminService struct {
	lanyardv1.UnimplementedAdminServiceServer
	*Server
}

func (s adminService) ListNetworks(_ context.Context, req *lanyardv1.ListNetworksRequest) (*lanyardv1.ListNetworksResponse, error) {
	byID, matches := map[registry.NetworkID]*lanyardv1.Network{}, search.For(req.Search)
	for _, m := range s.registry.Members() {
		if !matches(m.Network) {
			continue
		}
		if byID[m.NetworkID] == nil {
			byID[m.NetworkID] = &lanyardv1.Network{Name: m.Network, Since: timestamppb.New(m.Since)}
		}
		byID[m.NetworkID].Members++
	}
	key := func(n *lanyardv1.Network) string { return registry.FoldName(n.Name) }
	networks := slices.SortedFunc(maps.Values(byID), func(a, b *lanyardv1.Network) int { return strings.Compare(key(a), key(b)) })
	networks, next, err := page(req, "networks", networks, key)
	return &lanyardv1.ListNetworksResponse{Networks: networks, NextPageToken: next, TotalSize: uint32(len(byID))}, err
}

// inNetwork is a request's filter, which is nil for all networks.
func inNetwork(name *string) func(registry.Seat) bool {
	if name == nil {
		return func(registry.Seat) bool { return true }
	}
	id := registry.NetworkIDOf(*name)
	return func(m registry.Seat) bool { return m.NetworkID == id }
}

func (s adminService) ListMembers(ctx context.Context, req *lanyardv1.ListMembersRequest) (*lanyardv1.ListMembersResponse, error) {
	wanted := inNetwork(req.Network)
	all := slices.DeleteFunc(s.registry.Members(), func(m registry.Seat) bool { return !wanted(m) })
	if req.Search != "" { // as a search has every member's fields put into words
		matches := search.For(req.Search)
		all = slices.DeleteFunc(all, func(m registry.Seat) bool {
			return !matches(displayName(m), m.Subject, m.Network, m.Address.String(), m.TicketID, m.Relay.String())
		})
	}
	seats, next, err := page(req, "members", all, func(m registry.Seat) string { return fmt.Sprintf("%016x", m.ID()) })
	if err != nil {
		return nil, err
	}
	resp := &lanyardv1.ListMembersResponse{NextPageToken: next, TotalSize: uint32(len(all))}
	for _, seat := range seats {
		resp.Members = append(resp.Members, memberMessage(seat))
	}
	s.addStats(ctx, seats, resp.Members)
	return resp, nil
}

func memberMessage(m registry.Seat) *lanyardv1.Member {
	member := &lanyardv1.Member{
		Id: uint64(m.ID()), Network: m.Network, Address: m.Address.String(), Player: displayName(m),
		Subject: m.Subject, TicketId: m.TicketID, Relay: m.Relay.String(), Since: timestamppb.New(m.Since),
		Encrypted: m.Encrypted, Away: m.Away, Gateway: m.Gateway,
	}
	for _, p := range m.PublicPorts {
		member.PublicPorts = append(member.PublicPorts, uint32(p.Public))
	}
	return member
}

func (s adminService) WatchMembers(req *lanyardv1.WatchMembersRequest, stream lanyardv1.AdminService_WatchMembersServer) error {
	wanted := inNetwork(req.Network)
	present, watch := s.registry.Watch()
	defer watch.Close()
	var err error
	send := func(event lanyardv1.MemberEvent, m registry.Seat) {
		if err == nil && wanted(m) {
			err = stream.Send(&lanyardv1.WatchMembersResponse{Event: event, Member: memberMessage(m)})
		}
	}
	for _, m := range present {
		send(lanyardv1.MemberEvent_MEMBER_EVENT_PRESENT, m)
	}
	if err == nil {
		err = stream.Send(&lanyardv1.WatchMembersResponse{Event: lanyardv1.MemberEvent_MEMBER_EVENT_CURRENT})
	}
	for err == nil {
		var changes []registry.Change
		changes, err = watch.Next(stream.Context())
		for _, change := range changes {
			if change.Joined {
				send(lanyardv1.MemberEvent_MEMBER_EVENT_JOINED, change.Member)
			} else {
				send(lanyardv1.MemberEvent_MEMBER_EVENT_LEFT, change.Member)
			}
		}
	}
	if errors.Is(err, registry.ErrFellBehind) {
		return status.Errorf(codes.Aborted, "%v; start another", err)
	}
	return err
}

func (s adminService) DisconnectMember(ctx context.Context, req *lanyardv1.DisconnectMemberRequest) (*lanyardv1.DisconnectMemberResponse, error) {
	if req.Id == 0 {
		return nil, invalid("id", "is required")
	}
	if err := s.registry.Disconnect(ctx, int64(req.Id), disconnectFor); err != nil {
		return nil, changeError(err, "member", req.Id)
	}
	s.audit(ctx, "member disconnected", "member", req.Id)
	return new(lanyardv1.DisconnectMemberResponse), nil
}

func (s adminService) ListRelays(ctx context.Context, req *lanyardv1.ListRelaysRequest) (*lanyardv1.ListRelaysResponse, error) {
	relays, next, err := page(req, "relays", s.registry.Relays(), func(r registry.RelayStatus) string { return r.ID.String() })
	resp := &lanyardv1.ListRelaysResponse{NextPageToken: next}
	for i, stats := range s.stats(ctx, relays, nil) {
		resp.Relays = append(resp.Relays, relayMessage(relays[i], stats))
	}
	return resp, err
}

func relayMessage(r registry.RelayStatus, stats *clusterv1.StatsResponse) *lanyardv1.Relay {
	relay := &lanyardv1.Relay{
		Id: r.ID.String(), Name: r.Name, Members: uint32(r.Members), Since: timestamppb.New(r.Started),
		State: lanyardv1.RelayState_RELAY_STATE_UNREACHABLE,
	}
	if stats == nil {
		return relay
	}
	if relay.State = lanyardv1.RelayState_RELAY_STATE_SERVING; stats.Draining {
		relay.State = lanyardv1.RelayState_RELAY_STATE_DRAINING
	}
	relay.MaxMembers, relay.Drops = stats.MaxMembers, stats.Drops
	relay.Sent, relay.Received = addTraffic(nil, stats.Sent), addTraffic(nil, stats.Received)
	return relay
}

// audit logs what was done with which key.
func (s *Server) audit(ctx context.Context, message string, attributes ...any) {
	s.log.Info(message, append(attributes, "by", callerOf(ctx).key.ID)...)
}
