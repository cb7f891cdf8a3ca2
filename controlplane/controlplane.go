// Package controlplane decides who may join a network and who has which address.
//
// Relays call it over gRPC to join and leave, and get rosters from it; launchers call it for tickets, and
// operators for all else. All of its state is in etcd, so replicas are equal, and no packet passes through it.
package controlplane

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync/atomic"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.opentelemetry.io/otel/metric"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"

	"github.com/lanyard-relay/lanyard/controlplane/internal/auth"
	"github.com/lanyard-relay/lanyard/controlplane/internal/registry"
	"github.com/lanyard-relay/lanyard/internal/telemetry"
)

// Links are the control plane's ways to the rest of the cluster.
type Links struct {
	Etcd *clientv3.Client
	// DialRelay connects to the service of a relay, at the address with which it registered.
	DialRelay func(address string, options ...grpc.DialOption) (*grpc.ClientConn, error)
	// Relays, if set, is the only way in for relays, and needs no key. Otherwise they use the API's port.
	Relays net.Listener
	// Platform is nil outside Kubernetes.
	Platform Platform
}

// Platform is what runs the relays.
type Platform interface {
	// IdentifyRelay reports whether a token is a relay's, and whose. An error is a passing fault.
	IdentifyRelay(ctx context.Context, token string) (instance string, ok bool, err error)
	// Run keeps the platform and the registry informed of each other until ctx ends.
	Run(ctx context.Context, relays *registry.Registry) error
}

// Server is one replica of the control plane.
type Server struct {
	cfg       *Config
	links     Links
	log       *slog.Logger
	telemetry *telemetry.Telemetry
	joinTime  metric.Float64Histogram
	registry  *registry.Registry
	tickets   auth.Tickets
	auth      auth.Authenticator

	draining atomic.Bool
	closing  chan struct{} // closed when the API takes no more calls
}

// New loads the cluster's state from etcd, waiting for it until ctx ends. cfg has passed its Check.
func New(ctx context.Context, cfg *Config, links Links, t *telemetry.Telemetry) (*Server, error) {
	reg, err := registry.Open(ctx, links.Etcd, cfg.rules, t.Log)
	if err != nil {
		return nil, err
	}
	s := &Server{
		cfg: cfg, links: links, log: t.Log, telemetry: t, registry: reg, tickets: auth.Tickets{Keys: reg}, closing: make(chan struct{}),
	}
	s.auth = s.authenticator()
	s.log.Info("players who are given the cluster's fingerprint encrypt", "fingerprint", s.fingerprint())
	return s, s.instrument(t)
}

// authenticator tries the shared secret, the community's issuer, Lanyard's own tickets and the webhook, in that order.
func (s *Server) authenticator() auth.Authenticator {
	tickets := s.tickets
	if s.cfg.webhook != "" {
		tickets.Otherwise = auth.NewWebhook(s.cfg.webhook, s.cfg.webhookKey)
	}
	var chain auth.Authenticator = tickets
	if s.cfg.jwks != "" {
		chain = auth.NewIssuer(s.cfg.jwks, s.cfg.jwtIssuer, s.cfg.jwtAudience, chain)
	}
	if s.cfg.Open || s.cfg.secret != "" {
		chain = auth.Secret{Secret: s.cfg.secret, Otherwise: chain}
	}
	return chain
}

func (s *Server) fingerprint() string {
	fingerprint, _ := s.registry.ClusterKey().Fingerprint() // the registry holds no key that is damaged
	return fingerprint.String()
}

func (s *Server) ready() error {
	switch {
	case s.draining.Load():
		return errors.New("stopping")
	case !s.registry.Healthy():
		return errors.New("etcd is not answering")
	}
	return nil
}

// Serve answers on api until ctx ends. It then turns unready, goes on for the drain delay,
// and finishes the calls that are under way.
func (s *Server) Serve(ctx context.Context, api net.Listener) error {
	backend, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	g, backend := errgroup.WithContext(backend)
	g.Go(func() error { return s.registry.Run(backend) })
	if s.links.Platform != nil {
		g.Go(func() error { return s.links.Platform.Run(backend, s.registry) })
	}
	g.Go(func() error {
		defer stop()
		if err := s.serveAPI(backend, api); err != nil {
			return fmt.Errorf("serving the API: %w", err)
		}
		return nil
	})

	select {
	case <-ctx.Done():
	case <-backend.Done():
	}
	s.draining.Store(true)
	select {
	case <-time.After(s.cfg.DrainDelay):
	case <-backend.Done():
	}
	close(s.closing)
	return g.Wait()
}
