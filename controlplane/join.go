package controlplane

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/lanyard-relay/lanyard/api/wire"
	"github.com/lanyard-relay/lanyard/controlplane/internal/auth"
	"github.com/lanyard-relay/lanyard/controlplane/internal/registry"
	"github.com/lanyard-relay/lanyard/internal/clusterv1"
)

// controlService is what relays call.
type controlService struct {
	clusterv1.UnimplementedControlServiceServer
	*Server
}

func (s controlService) Join(ctx context.Context, req *clusterv1.JoinRequest) (*clusterv1.JoinResponse, error) {
	if req.Relay == 0 {
		return nil, invalid("relay", "is required")
	}
	start := time.Now()
	member, roster, err := s.resume(ctx, req)
	if errors.Is(err, registry.ErrNotFound) {
		member, roster, err = s.join(ctx, req)
	}
	s.joinTime.Record(ctx, time.Since(start).Seconds())
	if reject, ok := errors.AsType[wire.Reject](err); ok {
		refusal := &clusterv1.Refusal{Code: uint32(reject.Code), Message: reject.Message, Network: member.Network, Player: member.Name}
		return &clusterv1.JoinResponse{Outcome: &clusterv1.JoinResponse_Refusal{Refusal: refusal}}, nil
	}
	if err != nil {
		return nil, unavailable(err)
	}
	admission := &clusterv1.Admission{
		Member: rosterEntry(member), Roster: rosterMessage(roster), IpxNetwork: s.cfg.ipxNetwork, Network: member.Network, PublicPorts: portMessages(member),
	}
	if req.Extended {
		admission.Secret = s.secretFor(member.MemberKey())
	}
	return &clusterv1.JoinResponse{Outcome: &clusterv1.JoinResponse_Admission{Admission: admission}}, nil
}

// join returns, even with an error, as much of the seat as is known.
func (s *Server) join(ctx context.Context, req *clusterv1.JoinRequest) (registry.Seat, registry.Roster, error) {
	claim, err := s.claim(ctx, req)
	if err != nil {
		return claim.Seat, registry.Roster{}, err
	}
	claim.Relay, claim.Connection, claim.Encrypted = registry.RelayID(req.Relay), req.Connection, req.Encrypted
	if req.Extended {
		claim.Tenure = 1
	}
	roster, err := s.registry.Join(ctx, claim, s.alive)
	if err != nil {
		return claim.Seat, registry.Roster{}, err
	}
	return roster.Members[len(roster.Members)-1], roster, nil
}

// claim says who a client is, and what it may have.
func (s *Server) claim(ctx context.Context, req *clusterv1.JoinRequest) (registry.Claim, error) {
	if req.Gateway {
		return s.gatewayClaim(req)
	}
	hello := wire.Hello{
		Network: string(req.Network), Ticket: string(req.Ticket), Player: string(req.Player), Address: wire.Addr(req.Address),
	}
	grant, err := s.auth.Authenticate(ctx, hello)
	if err != nil {
		return registry.Claim{}, err
	}
	if len(grant.Network) > s.cfg.maxNetworkName {
		return registry.Claim{}, wire.Reject{
			Code:    wire.RejectBadRequest,
			Message: fmt.Sprintf("the network's name has %d bytes, and the limit is %d", len(grant.Network), s.cfg.maxNetworkName),
		}
	}
	ports, err := s.askedPorts(req, grant)
	return registry.Claim{
		Seat: registry.Seat{
			Network: string([]rune(grant.Network)), // with bad UTF-8 replaced
			Address: cmp.Or(grant.Address, hello.Address), Owner: owner(grant), Name: s.cleanName(grant.Player),
			Subject: grant.Subject, TicketID: grant.TicketID, IssuedAt: grant.IssuedAt, PublicPorts: ports,
		},
		Fixed:       grant.Address != 0,
		ReclaimOnly: grant.Expired,
		PortRange:   registry.PortRange{First: uint16(req.FirstPublicPort), Last: uint16(req.LastPublicPort)},
	}, err
}

// owner is how a player is known again: by the ticket's subject, or else by the name as it was sent.
// The prefixes keep a player without a ticket from passing for one who has one.
func owner(g auth.Grant) string {
	identity := "name:" + g.Player
	if g.Subject != "" {
		identity = "subject:" + g.Subject
	}
	sum := sha256.Sum256([]byte(identity))
	return hex.EncodeToString(sum[:16])
}

func (s *Server) cleanName(name string) string {
	runes := []rune(strings.TrimSpace(name)) // which also replaces bad UTF-8
	return string(runes[:min(len(runes), s.cfg.maxPlayerName)])
}

func (s controlService) Leave(ctx context.Context, req *clusterv1.LeaveRequest) (*clusterv1.LeaveResponse, error) {
	network, err := networkID("network", req.Network)
	if err != nil {
		return nil, err
	}
	key := registry.MemberKey{Network: network, Address: wire.Addr(req.Address), ID: int64(req.Member)}
	if err := s.registry.Leave(ctx, key, req.Tenure, req.Final); err != nil {
		return nil, unavailable(err)
	}
	return new(clusterv1.LeaveResponse), nil
}

func networkID(field string, b []byte) (id registry.NetworkID, _ error) {
	if len(b) != len(id) {
		return id, invalid(field, "has %d bytes, and an id has %d", len(b), len(id))
	}
	return registry.NetworkID(b), nil
}
