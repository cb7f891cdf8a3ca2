package dataplane

import (
	"context"

	"google.golang.org/grpc"

	"github.com/lanyard-relay/lanyard/dataplane/internal/mesh"
	"github.com/lanyard-relay/lanyard/internal/clusterv1"
)

// service is what the control plane calls.
type service struct {
	clusterv1.UnimplementedRelayServiceServer
	*Relay
}

func (r *Relay) serveControlPlane(ctx context.Context) {
	server := grpc.NewServer(grpc.WaitForHandlers(true))
	clusterv1.RegisterRelayServiceServer(server, service{Relay: r})
	defer server.Stop()
	defer context.AfterFunc(ctx, server.Stop)()
	if err := server.Serve(r.links.Service); err != nil && ctx.Err() == nil {
		r.log.Error("the control plane can no longer call this relay", "error", err)
	}
}

func (s service) Probe(ctx context.Context, req *clusterv1.ProbeRequest) (*clusterv1.ProbeResponse, error) {
	alive := mesh.RelayID(req.Relay) == s.id && s.connections.probe(ctx, req.Connection, req.Ping)
	return &clusterv1.ProbeResponse{Alive: alive}, nil
}
