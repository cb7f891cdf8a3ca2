package controlplane

import (
	"context"
	"fmt"
	"sync"

	"github.com/lanyard-relay/lanyard/controlplane/internal/registry"
	"github.com/lanyard-relay/lanyard/internal/clusterv1"
)

func (s controlService) Attach(stream clusterv1.ControlService_AttachServer) error {
	first, err := stream.Recv()
	if err != nil {
		return err
	}
	relay := registry.RelayID(first.GetRegistration().GetRelay())
	if relay == 0 {
		return invalid("registration", "must come first, and name the relay")
	}
	lease, err := s.registry.Register(stream.Context(), relay, registry.Relay{ServiceAddress: first.GetRegistration().ServiceAddress})
	if err != nil {
		return unavailable(err)
	}
	err = stream.Send(&clusterv1.AttachResponse{Message: &clusterv1.AttachResponse_TokenKey{TokenKey: s.registry.TokenKey()}})
	if err != nil {
		return err
	}
	s.log.Debug("relay attached", "relay", relay)

	feed := s.registry.Feed(relay)
	defer feed.Close()
	var tasks sync.WaitGroup
	defer tasks.Wait()
	ctx, cancel := context.WithCancel(stream.Context())
	defer cancel()
	tasks.Go(func() { lease.Keep(ctx) })
	tasks.Go(func() { sendRosters(ctx, feed, stream) })
	return readFollows(stream, feed)
}

// sendRosters stops at the first error, which ends the stream and so reaches its reader too.
func sendRosters(ctx context.Context, feed *registry.Feed, stream clusterv1.ControlService_AttachServer) {
	for {
		rosters, err := feed.Next(ctx)
		if err != nil {
			return
		}
		for _, roster := range rosters {
			if stream.Send(&clusterv1.AttachResponse{Message: &clusterv1.AttachResponse_Roster{Roster: rosterMessage(roster)}}) != nil {
				return
			}
		}
	}
}

func readFollows(stream clusterv1.ControlService_AttachServer, feed *registry.Feed) error {
	for {
		req, err := stream.Recv()
		if err != nil {
			return err
		}
		var network registry.NetworkID
		switch m := req.Message.(type) {
		case *clusterv1.AttachRequest_Follow:
			if network, err = networkID("follow", m.Follow); err == nil {
				feed.Follow(network)
			}
		case *clusterv1.AttachRequest_Unfollow:
			if network, err = networkID("unfollow", m.Unfollow); err == nil {
				feed.Unfollow(network)
			}
		}
		if err != nil {
			return err
		}
	}
}

func (s controlService) Detach(ctx context.Context, req *clusterv1.DetachRequest) (*clusterv1.DetachResponse, error) {
	if req.Relay == 0 {
		return nil, invalid("relay", "is required")
	}
	if err := s.registry.Forget(ctx, registry.RelayID(req.Relay)); err != nil {
		return nil, unavailable(err)
	}
	return new(clusterv1.DetachResponse), nil
}

func rosterMessage(roster registry.Roster) *clusterv1.Roster {
	message := &clusterv1.Roster{Network: roster.Network[:], Revision: uint64(roster.Revision)}
	for _, s := range roster.Members {
		message.Members = append(message.Members, &clusterv1.Member{
			Id: uint64(s.Revision), Address: uint32(s.Address), Netmask: uint32(s.Netmask), Name: displayName(s),
			Relay: uint64(s.Relay), Connection: s.Connection,
		})
	}
	return message
}

func displayName(member registry.Seat) string {
	if member.Name == "" {
		return fmt.Sprintf("Player %d", uint32(member.Revision))
	}
	return member.Name
}
