package controlplane

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/lanyard-relay/lanyard/api/lanyardv1"
	"github.com/lanyard-relay/lanyard/controlplane/internal/registry"
	"github.com/lanyard-relay/lanyard/internal/link"
)

// recheckEvery is how long a watch outlives its key.
const recheckEvery = 2 * time.Second

// caller is who makes a call: the holder of an API key, or a relay.
type caller struct {
	key      registry.APIKey
	instance string // of a relay that the platform vouches for
}

type callerKey struct{}

func callerOf(ctx context.Context) caller {
	c, _ := ctx.Value(callerKey{}).(caller)
	return c
}

// authorize decides by the method's name, so that a new method needs an admin key unless it is listed here.
func (s *Server) authorize(ctx context.Context, method string) (c caller, err error) {
	switch {
	case strings.HasPrefix(method, "/grpc.health.") || strings.HasPrefix(method, "/grpc.reflection."):
		return c, nil
	case strings.HasPrefix(method, "/lanyard.cluster.v1."):
		c.instance, err = s.identifyRelay(ctx, link.Bearer(ctx))
		return c, err
	}
	if c.key, err = s.identifyKey(ctx, link.Bearer(ctx)); err != nil {
		return c, err
	}
	if !c.key.Admin && method != lanyardv1.TicketService_IssueTicket_FullMethodName {
		return c, status.Error(codes.PermissionDenied, "this call needs an admin key, and this is a launcher's")
	}
	return c, nil
}

func (s *Server) identifyKey(ctx context.Context, key string) (registry.APIKey, error) {
	if key == "" {
		return registry.APIKey{}, status.Error(codes.Unauthenticated, "this call needs the header Authorization: Bearer KEY")
	}
	if link.SameSecret(key, s.cfg.AdminKey) {
		return registry.APIKey{ID: "admin-key", Admin: true}, nil
	}
	found, err := s.registry.FindAPIKey(ctx, key)
	if errors.Is(err, registry.ErrNotFound) {
		return found, status.Error(codes.Unauthenticated, "the key is not one of this server's")
	}
	return found, unavailable(err)
}

func (s *Server) identifyRelay(ctx context.Context, key string) (instance string, _ error) {
	switch {
	case s.cfg.Insecure && s.cfg.RelayKey == "" && s.links.Platform == nil:
		return "", nil
	case key == "":
	case link.SameSecret(key, s.cfg.RelayKey):
		return "", nil
	case s.links.Platform != nil:
		if instance, ok, err := s.links.Platform.IdentifyRelay(ctx, key); ok || err != nil {
			return instance, unavailable(err)
		}
	}
	return "", status.Error(codes.Unauthenticated, "only relays may call this, with the --relay-key or their ServiceAccount's token")
}

func (s *Server) guardCall(ctx context.Context, req any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
	c, err := s.authorize(ctx, info.FullMethod)
	if err != nil {
		return nil, err
	}
	return handler(context.WithValue(ctx, callerKey{}, c), req)
}

// guardStream also ends a stream when its key is deleted, or when the replica is closing.
func (s *Server) guardStream(service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
	c, err := s.authorize(stream.Context(), info.FullMethod)
	if err != nil {
		return err
	}
	var guard sync.WaitGroup
	defer guard.Wait()
	ctx, end := context.WithCancelCause(context.WithValue(stream.Context(), callerKey{}, c))
	defer end(nil)
	guard.Go(func() {
		for tick := time.Tick(recheckEvery); ; {
			select {
			case <-ctx.Done():
				return
			case <-s.closing:
				end(status.Error(codes.Aborted, "this replica is stopping; call another"))
			case <-tick:
				if c.key.Hash != nil {
					if _, err := s.identifyKey(ctx, link.Bearer(ctx)); status.Code(err) == codes.Unauthenticated {
						end(err)
					}
				}
			}
		}
	})
	if err = handler(service, guardedStream{stream, ctx}); ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

type guardedStream struct {
	grpc.ServerStream
	ctx context.Context
}

func (g guardedStream) Context() context.Context { return g.ctx }
