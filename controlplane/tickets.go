package controlplane

import (
	"context"
	"net/netip"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/lanyard-relay/lanyard/api/invite"
	"github.com/lanyard-relay/lanyard/api/lanyardv1"
	"github.com/lanyard-relay/lanyard/api/wire"
	"github.com/lanyard-relay/lanyard/controlplane/internal/auth"
	"github.com/lanyard-relay/lanyard/internal/hookconfig"
)

const (
	defaultLifetime = 24 * time.Hour
	// maxSubject keeps a ticket small enough for a Hello.
	maxSubject = 256
	// maxRevoked is more than another issuer's ticket can hold.
	maxRevoked = 4096
)

type ticketService struct {
	lanyardv1.UnimplementedTicketServiceServer
	*Server
}

func (s ticketService) IssueTicket(ctx context.Context, req *lanyardv1.IssueTicketRequest) (*lanyardv1.IssueTicketResponse, error) {
	grant := auth.Grant{Network: req.Network, Player: s.cleanName(req.Player), Subject: req.Subject, Expose: req.Expose}
	if ip, err := netip.ParseAddr(req.Address); err == nil {
		grant.Address = wire.AddrFrom(ip)
	}
	key, lifetime := callerOf(ctx).key, defaultLifetime
	if req.Lifetime != nil {
		lifetime = req.Lifetime.AsDuration()
	}
	switch {
	case grant.Network == "":
		return nil, invalid("network", "is required")
	case len(grant.Network) > s.cfg.maxNetworkName:
		return nil, tooLong("network", grant.Network, s.cfg.maxNetworkName)
	case !key.Covers(grant.Network):
		return nil, status.Errorf(codes.PermissionDenied, "network must start with %q for this key", key.NetworkPrefix)
	case grant.Player == "":
		return nil, invalid("player", "is required")
	case len(grant.Subject) > maxSubject:
		return nil, tooLong("subject", grant.Subject, maxSubject)
	case lifetime < time.Second:
		return nil, invalid("lifetime", "is %v, and must be at least 1s", lifetime)
	case req.Address != "" && !s.cfg.rules.Usable(grant.Address):
		return nil, invalid("address", "is %q, and must be a host's in %v that does not end in .0 or .255", req.Address, s.cfg.rules.Subnet)
	}
	if grant.Subject == "" {
		grant.Subject = grant.Player
	}

	expiry := time.Now().Add(lifetime).Round(time.Second) // a JWT counts in whole seconds
	ticket, id, err := s.tickets.Issue(grant, expiry)
	if err != nil {
		return nil, status.Error(codes.Internal, err.Error())
	}
	s.audit(ctx, "ticket issued", "id", id, "network", grant.Network, "subject", grant.Subject, "expires", expiry, "expose", grant.Expose)
	resp := &lanyardv1.IssueTicketResponse{
		Ticket: ticket, Server: s.cfg.PublicAddress, ExpiresAt: timestamppb.New(expiry), Id: id, Fingerprint: s.fingerprint(),
	}
	if resp.Server == "" {
		return resp, nil
	}
	invitation := invite.Invite{Server: resp.Server, Fingerprint: resp.Fingerprint, Ticket: ticket}
	config, err := hookconfig.WithInvite(nil, invitation)
	resp.Invite, resp.Config = invitation.Encode(), string(config)
	return resp, err
}

func (s ticketService) RevokeTickets(ctx context.Context, req *lanyardv1.RevokeTicketsRequest) (*lanyardv1.RevokeTicketsResponse, error) {
	var dropped int
	var err error
	switch {
	case (req.Id == "") == (req.Subject == ""):
		return nil, invalid("id", "or subject is required, and not both")
	case strings.HasPrefix(req.Id, "eyJ") && strings.Count(req.Id, ".") == 2:
		return nil, invalid("id", "is a whole ticket, and should be its jti claim")
	case len(req.Id) > maxRevoked:
		return nil, tooLong("id", req.Id, maxRevoked)
	case len(req.Subject) > maxRevoked:
		return nil, tooLong("subject", req.Subject, maxRevoked)
	case req.Id != "":
		dropped, err = s.registry.RevokeTicket(ctx, req.Id, auth.ExpiryOf(req.Id))
	default:
		dropped, err = s.registry.RevokeSubject(ctx, req.Subject)
	}
	if err != nil {
		return nil, unavailable(err)
	}
	s.audit(ctx, "tickets revoked", "id", req.Id, "subject", req.Subject, "disconnected", dropped)
	return &lanyardv1.RevokeTicketsResponse{Disconnected: uint32(dropped)}, nil
}
