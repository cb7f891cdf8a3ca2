package controlplane

import (
	"fmt"

	"github.com/lanyard-relay/lanyard/api/wire"
	"github.com/lanyard-relay/lanyard/controlplane/internal/auth"
	"github.com/lanyard-relay/lanyard/controlplane/internal/registry"
	"github.com/lanyard-relay/lanyard/internal/clusterv1"
)

// askedPorts returns the public ports of a Hello, or a wire.Reject if its client may not have them.
func (s *Server) askedPorts(req *clusterv1.JoinRequest, grant auth.Grant) (ports []registry.PublicPort, _ error) {
	refuse := func(code wire.RejectCode, format string, args ...any) ([]registry.PublicPort, error) {
		return nil, wire.Reject{Code: code, Message: fmt.Sprintf(format, args...)}
	}
	switch count := len(req.PublicPorts); {
	case count == 0:
	case req.FirstPublicPort == 0:
		return refuse(wire.RejectBadRequest, "this server has no public ports; its operator can open some with --public-ports")
	case !grant.Expose && !s.cfg.Open:
		return refuse(wire.RejectUnauthorized, "the ticket does not allow exposing ports")
	case count > s.cfg.maxPublicPorts:
		return refuse(wire.RejectBadRequest, "%d public ports are asked for, and the limit is %d", count, s.cfg.maxPublicPorts)
	}
	seen := map[uint16]bool{}
	for _, p := range clusterv1.WirePorts(req.PublicPorts...) {
		if p.Port == 0 || !p.UDP && !p.TCP || seen[p.Port] {
			return refuse(wire.RejectBadRequest, "the exposed port %d is zero, has no protocol or is listed twice", p.Port)
		}
		seen[p.Port], ports = true, append(ports, registry.PublicPort(p))
	}
	return ports, nil
}

// gatewayClaim seats a relay's gateway only where it has somebody to take guests to.
func (s *Server) gatewayClaim(req *clusterv1.JoinRequest) (registry.Claim, error) {
	id, _ := networkID("network", req.Network) // a wrong one is not found
	name, found := s.registry.ExposingNetwork(id)
	if !found {
		return registry.Claim{}, wire.Reject{Code: wire.RejectBadRequest, Message: "no member of the network has public ports"}
	}
	return registry.Claim{Seat: registry.Seat{
		Network: name, Address: wire.Addr(req.Address), Owner: "gateway:" + registry.RelayID(req.Relay).String(), Name: "Guests", Gateway: true,
	}}, nil
}

func portMessages(member registry.Seat) []*clusterv1.PublicPort {
	var ports []wire.PublicPort
	for _, p := range member.PublicPorts {
		ports = append(ports, wire.PublicPort(p))
	}
	return clusterv1.PublicPortsFrom(ports)
}

func exposuresMessage(members []registry.Seat) *clusterv1.AttachResponse {
	exposures := new(clusterv1.Exposures)
	for _, m := range members {
		for _, port := range portMessages(m) {
			exposures.All = append(exposures.All, &clusterv1.Exposure{Network: m.NetworkID[:], Address: uint32(m.Address), Port: port})
		}
	}
	return &clusterv1.AttachResponse{Message: &clusterv1.AttachResponse_Exposures{Exposures: exposures}}
}
