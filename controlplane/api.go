package controlplane

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/lanyard-relay/lanyard/api/lanyardv1"
	"github.com/lanyard-relay/lanyard/internal/clusterv1"
	"github.com/lanyard-relay/lanyard/internal/link"
)

// maxRequest is far more than any call needs.
const maxRequest = 64 << 10

// serveAPI serves gRPC and JSON on one port. A JSON call becomes a gRPC call over a pipe, so that both
// pass the same checks.
func (s *Server) serveAPI(ctx context.Context, listener net.Listener) error {
	var servers sync.WaitGroup
	defer servers.Wait()
	serve := func(server *grpc.Server, on net.Listener) {
		servers.Go(func() { _ = server.Serve(on) }) // a pipe fails only by being closed
	}

	rpc := grpc.NewServer(grpc.MaxRecvMsgSize(maxRequest), grpc.UnaryInterceptor(s.requireKey), grpc.WaitForHandlers(true))
	defer rpc.Stop()
	lanyardv1.RegisterTicketServiceServer(rpc, ticketService{Server: s})
	relays := rpc
	if s.links.Relays != nil {
		relays = grpc.NewServer(grpc.WaitForHandlers(true))
		defer relays.Stop()
	}
	clusterv1.RegisterControlServiceServer(relays, controlService{Server: s})
	if s.links.Relays != nil {
		serve(relays, s.links.Relays)
	}

	pipe := link.NewPipe()
	serve(rpc, pipe)
	conn, err := pipe.Connect()
	if err != nil {
		return err
	}
	defer conn.Close()
	json := runtime.NewServeMux(runtime.WithMarshalerOption(runtime.MIMEWildcard, &runtime.JSONPb{
		MarshalOptions: protojson.MarshalOptions{EmitUnpopulated: true},
		// Unknown fields are refused, so that a misspelt "lifetime" does not give a 24-hour ticket.
		UnmarshalOptions: protojson.UnmarshalOptions{DiscardUnknown: false},
	}))
	if err := lanyardv1.RegisterTicketServiceHandler(ctx, json, conn); err != nil {
		return err
	}
	return s.serveHTTP(ctx, listener, rpc, http.MaxBytesHandler(json, maxRequest))
}

func (s *Server) serveHTTP(ctx context.Context, listener net.Listener, rpc, json http.Handler) error {
	server := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.ProtoMajor == 2 && strings.HasPrefix(r.Header.Get("Content-Type"), "application/grpc") {
				rpc.ServeHTTP(w, r)
			} else {
				json.ServeHTTP(w, r)
			}
		}),
		Protocols:         new(http.Protocols),
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       5 * time.Minute,
		// The pings end the stream of a frozen relay, and with it the renewal of its lease.
		HTTP2:    &http.HTTP2Config{SendPingTimeout: 3 * time.Second, PingTimeout: 3 * time.Second},
		ErrorLog: slog.NewLogLogger(s.log.Handler(), slog.LevelDebug),
	}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	defer context.AfterFunc(ctx, func() { server.Close() })()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// requireKey lets only the admin key call the public services.
func (s *Server) requireKey(ctx context.Context, req any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
	if _, fromRelay := info.Server.(controlService); fromRelay {
		return handler(ctx, req)
	}
	var scheme, key string
	if values := metadata.ValueFromIncomingContext(ctx, "authorization"); len(values) > 0 {
		scheme, key, _ = strings.Cut(values[0], " ")
	}
	switch {
	case !strings.EqualFold(scheme, "Bearer") || key == "":
		return nil, status.Error(codes.Unauthenticated, "this call needs the header Authorization: Bearer KEY")
	case !link.SameSecret(key, s.cfg.AdminKey):
		return nil, status.Error(codes.Unauthenticated, "the key is not one of this server's")
	}
	return handler(ctx, req)
}
