package dataplane

import (
	"context"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/lanyard-relay/lanyard/dataplane/internal/lan"
	"github.com/lanyard-relay/lanyard/dataplane/internal/mesh"
	"github.com/lanyard-relay/lanyard/dataplane/internal/session"
	"github.com/lanyard-relay/lanyard/internal/clusterv1"
)

// service is what the control plane calls. Its server is pinned, so each call is meant for this very relay.
type service struct {
	clusterv1.UnimplementedRelayServiceServer
	*relay
}

func (r *relay) serveControlPlane(ctx context.Context, server *grpc.Server) {
	clusterv1.RegisterRelayServiceServer(server, service{relay: r})
	defer server.Stop()
	defer context.AfterFunc(ctx, server.Stop)()
	if err := server.Serve(r.links.Service); err != nil && ctx.Err() == nil {
		r.log.Error("the control plane can no longer call this relay", "error", err)
	}
}

// Probe takes a client that is still joining for alive: it has just spoken.
func (s service) Probe(ctx context.Context, req *clusterv1.ProbeRequest) (*clusterv1.ProbeResponse, error) {
	client, open := s.connections.find(req.Connection)
	alive := open && (client == nil || req.PingWait == nil || client.Probe(ctx, req.PingWait.AsDuration()))
	return &clusterv1.ProbeResponse{Alive: alive}, ctx.Err() // a wait that was cut short shows nothing
}

func (s service) Stats(ctx context.Context, req *clusterv1.StatsRequest) (*clusterv1.StatsResponse, error) {
	sessions := map[uint64]*session.Session{}
	for _, member := range req.Members {
		if own, _ := s.connections.find(member.Connection); own != nil && mesh.RelayID(member.Relay) == s.id {
			sessions[member.Id] = own
		}
	}
	measureRoundTrips(ctx, sessions)
	resp := s.ownStats()
	for _, member := range req.Members {
		if stats := s.lan.Stats(member.Id); stats != nil {
			if own := sessions[member.Id]; own != nil {
				own.AddStats(stats)
			}
			resp.Members = append(resp.Members, stats)
		}
	}
	return resp, nil
}

// measureRoundTrips does not wait long. A client that is slower shows in the next call.
func measureRoundTrips(ctx context.Context, sessions map[uint64]*session.Session) {
	ctx, cancel := context.WithTimeout(ctx, 250*time.Millisecond)
	defer cancel()
	var pending []<-chan struct{}
	for _, s := range sessions {
		if answered := s.MeasureRoundTrip(); answered != nil {
			pending = append(pending, answered)
		}
	}
	for _, answered := range pending {
		select {
		case <-answered:
		case <-ctx.Done():
		}
	}
}

func (r *relay) ownStats() *clusterv1.StatsResponse {
	datagrams, streams := &r.lan.Traffic, &r.streams.Traffic
	sum := func(tcp, udp *lan.Tally, streamBytes uint64) *clusterv1.Traffic {
		return &clusterv1.Traffic{
			Datagrams: tcp.Datagrams.Load() + udp.Datagrams.Load(), DatagramBytes: tcp.Bytes.Load() + udp.Bytes.Load(), StreamBytes: streamBytes,
		}
	}
	stats := &clusterv1.StatsResponse{
		Draining: r.state.Load() == draining, MaxMembers: uint32(r.cfg.maxPlayers), Drops: map[string]uint64{},
		Sent:     sum(&datagrams.TCP.In, &datagrams.UDP.In, streams.In.Load()),
		Received: sum(&datagrams.TCP.Out, &datagrams.UDP.Out, streams.Out.Load()),
	}
	for reason, count := range r.drops.All() {
		if count > 0 {
			stats.Drops[reason.String()] = count
		}
	}
	return stats
}

func (s service) Events(_ context.Context, req *clusterv1.EventsRequest) (*clusterv1.EventsResponse, error) {
	return &clusterv1.EventsResponse{Events: s.events.latest(req)}, nil
}

func (s service) Capture(req *clusterv1.CaptureRequest, stream clusterv1.RelayService_CaptureServer) error {
	if len(req.Network) != len(lan.NetworkID{}) {
		return status.Errorf(codes.InvalidArgument, "a network's id does not have %d bytes", len(req.Network))
	}
	return s.lan.Taps.Listen(stream.Context(), lan.NetworkID(req.Network), stream.Send)
}
