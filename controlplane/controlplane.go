// Package controlplane decides who may join a network and who has which address.
//
// Relays call it over gRPC to join and leave, and get rosters from it; launchers call it for tickets.
// All of its state is in etcd, so replicas are equal, and no packet passes through it.
package controlplane

import (
	"context"
	"fmt"
	"log/slog"
	"net"

	clientv3 "go.etcd.io/etcd/client/v3"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"

	"github.com/lanyard-relay/lanyard/controlplane/internal/auth"
	"github.com/lanyard-relay/lanyard/controlplane/internal/registry"
)

// Links are the control plane's ways to the rest of the cluster.
type Links struct {
	Etcd *clientv3.Client
	// DialRelay connects to the service of a relay, at the address with which it registered.
	DialRelay func(address string) (*grpc.ClientConn, error)
	// Relays, if set, is the only way in for relays. Otherwise they use the API's port.
	Relays net.Listener
}

// Server is one replica of the control plane.
type Server struct {
	cfg      Config
	links    Links
	log      *slog.Logger
	registry *registry.Registry
	tickets  auth.Tickets
	auth     auth.Authenticator
}

// New loads the cluster's state from etcd, waiting for it until ctx ends.
func New(ctx context.Context, cfg *Config, links Links, log *slog.Logger) (*Server, error) {
	reg, err := registry.Open(ctx, links.Etcd, cfg.rules, log)
	if err != nil {
		return nil, err
	}
	s := &Server{cfg: *cfg, links: links, log: log, registry: reg, tickets: auth.Tickets{Keys: reg}}
	s.auth = s.tickets
	if cfg.Open || cfg.Secret != "" {
		s.auth = auth.Secret{Secret: cfg.Secret, Otherwise: s.tickets}
	}
	return s, nil
}

// Serve answers on api until ctx ends.
func (s *Server) Serve(ctx context.Context, api net.Listener) error {
	g, ctx := errgroup.WithContext(ctx)
	g.Go(func() error { return s.registry.Run(ctx) })
	g.Go(func() error {
		if err := s.serveAPI(ctx, api); err != nil {
			return fmt.Errorf("serving the API: %w", err)
		}
		return nil
	})
	return g.Wait()
}
