package controlplane

import (
	"context"
	"fmt"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/lanyard-relay/lanyard/api/lanyardv1"
	"github.com/lanyard-relay/lanyard/controlplane/internal/auth"
)

const (
	defaultLifetime = 24 * time.Hour
	// maxSubject keeps a ticket small enough for a Hello.
	maxSubject = 256
)

type ticketService struct {
	lanyardv1.UnimplementedTicketServiceServer
	*Server
}

func (s ticketService) IssueTicket(_ context.Context, req *lanyardv1.IssueTicketRequest) (*lanyardv1.IssueTicketResponse, error) {
	grant := auth.Grant{Network: req.Network, Player: s.cleanName(req.Player), Subject: req.Subject}
	lifetime := defaultLifetime
	if req.Lifetime != nil {
		lifetime = req.Lifetime.AsDuration()
	}
	switch {
	case grant.Network == "":
		return nil, invalid("network", "is required")
	case len(grant.Network) > s.cfg.maxNetworkName:
		return nil, invalid("network", "has %d bytes, and the limit is %d", len(grant.Network), s.cfg.maxNetworkName)
	case grant.Player == "":
		return nil, invalid("player", "is required")
	case len(grant.Subject) > maxSubject:
		return nil, invalid("subject", "has %d bytes, and the limit is %d", len(grant.Subject), maxSubject)
	case lifetime < time.Second:
		return nil, invalid("lifetime", "is %v, and must be at least 1s", lifetime)
	}
	if grant.Subject == "" {
		grant.Subject = grant.Player
	}

	expiry := time.Now().Add(lifetime).Round(time.Second) // a JWT counts in whole seconds
	ticket, id, err := s.tickets.Issue(grant, expiry)
	if err != nil {
		return nil, status.Error(codes.Internal, err.Error())
	}
	s.log.Info("ticket issued", "id", id, "network", grant.Network, "subject", grant.Subject, "expires", expiry)
	return &lanyardv1.IssueTicketResponse{Ticket: ticket, Server: s.cfg.PublicAddress, ExpiresAt: timestamppb.New(expiry), Id: id}, nil
}

func invalid(field, problem string, args ...any) error {
	return status.Error(codes.InvalidArgument, field+" "+fmt.Sprintf(problem, args...))
}
