package controlplane

import (
	"bytes"
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/lanyard-relay/lanyard/controlplane/internal/registry"
	"github.com/lanyard-relay/lanyard/internal/clusterv1"
	"github.com/lanyard-relay/lanyard/internal/link"
)

// heartbeatEvery lets a relay tell a quiet replica from a frozen one.
const heartbeatEvery = time.Second

func (s controlService) Attach(stream clusterv1.ControlService_AttachServer) error {
	first, err := stream.Recv()
	if err != nil {
		return err
	}
	r := first.GetRegistration()
	relay := registry.RelayID(r.GetRelay())
	if relay == 0 {
		return invalid("registration", "must come first, and name the relay")
	}
	if r.Started != nil && !r.Started.IsValid() {
		return invalid("registration", "has a start time that is not in the calendar")
	}
	lease, err := s.registry.Register(stream.Context(), relay, registry.Relay{
		ServiceAddress: r.ServiceAddress, Pin: link.Pin{Certificate: r.ServiceCertificate, Key: r.ServiceKey},
		Name: r.Name, Instance: callerOf(stream.Context()).instance, Started: r.Started.AsTime(),
	})
	if err != nil {
		return moveOn(err)
	}
	key := s.registry.ClusterKey()
	err = stream.Send(&clusterv1.AttachResponse{Message: &clusterv1.AttachResponse_TokenKey{TokenKey: s.registry.TokenKey()}, ClusterKey: key})
	if err != nil {
		return err
	}
	s.log.Debug("relay attached", "relay", relay)

	feed := s.registry.Feed(relay)
	defer feed.Close()
	g, ctx := errgroup.WithContext(stream.Context())
	g.Go(func() error { return moveOn(lease.Keep(ctx)) })
	g.Go(func() error { return s.sendNews(ctx, feed, stream, key) })
	go readFollows(stream, feed) // only the end of the call can end a Recv, so this cannot be waited for
	return g.Wait()
}

// moveOn sends a relay to another replica, before those that can reach etcd take it for absent.
func moveOn(err error) error {
	return status.Errorf(codes.Aborted, "the replica cannot reach etcd: %v", err)
}

func (s *Server) sendNews(ctx context.Context, feed *registry.Feed, stream clusterv1.ControlService_AttachServer, told link.ClusterKey) error {
	for {
		if key := s.registry.ClusterKey(); !bytes.Equal(key, told) {
			told = key
			if err := stream.Send(&clusterv1.AttachResponse{ClusterKey: key}); err != nil {
				return err
			}
		}
		if members, changed := feed.Exposers(); changed {
			if err := stream.Send(exposuresMessage(members)); err != nil {
				return err
			}
		}
		quiet, cancel := context.WithTimeout(ctx, heartbeatEvery)
		rosters, err := feed.Next(quiet)
		if cancel(); err != nil && ctx.Err() == nil {
			err = stream.Send(new(clusterv1.AttachResponse))
		}
		if err != nil {
			return err
		}
		for _, roster := range rosters {
			if err := stream.Send(&clusterv1.AttachResponse{Message: &clusterv1.AttachResponse_Roster{Roster: rosterMessage(roster)}}); err != nil {
				return err
			}
		}
	}
}

func readFollows(stream clusterv1.ControlService_AttachServer, feed *registry.Feed) {
	for req, err := stream.Recv(); err == nil; req, err = stream.Recv() {
		if network, err := networkID("follow", req.GetFollow()); err == nil {
			feed.Follow(network)
		} else if network, err := networkID("unfollow", req.GetUnfollow()); err == nil {
			feed.Unfollow(network)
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
		message.Members = append(message.Members, rosterEntry(s))
	}
	return message
}

func rosterEntry(s registry.Seat) *clusterv1.Member {
	return &clusterv1.Member{
		Id: uint64(s.ID()), Address: uint32(s.Address), Netmask: uint32(s.Netmask), Name: displayName(s),
		Relay: uint64(s.Relay), Connection: s.Connection, Tenure: s.Tenure, Away: s.Away, Encrypted: s.Encrypted,
	}
}

func displayName(member registry.Seat) string {
	if member.Name == "" {
		return fmt.Sprintf("Player %d", uint32(member.ID()))
	}
	return member.Name
}
