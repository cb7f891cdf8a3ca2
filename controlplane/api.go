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
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/reflection"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/lanyard-relay/lanyard/api/lanyardv1"
	"github.com/lanyard-relay/lanyard/controlplane/console"
	"github.com/lanyard-relay/lanyard/internal/clusterv1"
	"github.com/lanyard-relay/lanyard/internal/link"
)

const (
	// maxRequest holds a backup of a thousand signing keys. No other call comes near.
	maxRequest = 256 << 10
	// maxCalls on a connection is more than a relay has handshakes. With net/http's 250, joins that wait for
	// a probe would hold up all others, and the relay's leaves.
	maxCalls = 8192
	// finishTimeout lets a join that is waiting for a probe finish.
	finishTimeout = 5 * time.Second
	healthEvery   = 250 * time.Millisecond
)

// serveAPI serves gRPC, JSON and the console on one port. A JSON call becomes a gRPC call over a pipe, so that both
// pass the same checks.
func (s *Server) serveAPI(ctx context.Context, listener net.Listener) error {
	var tasks sync.WaitGroup
	defer tasks.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	serve := func(server *grpc.Server, on net.Listener) {
		context.AfterFunc(ctx, server.Stop)
		tasks.Go(func() { _ = server.Serve(on) }) // a pipe fails only by being closed
	}

	rpc := grpc.NewServer(s.telemetry.TraceServer(), grpc.MaxRecvMsgSize(maxRequest), grpc.WaitForHandlers(true),
		grpc.UnaryInterceptor(s.guardCall), grpc.StreamInterceptor(s.guardStream))
	lanyardv1.RegisterTicketServiceServer(rpc, ticketService{Server: s})
	lanyardv1.RegisterAdminServiceServer(rpc, adminService{Server: s})
	lanyardv1.RegisterKeyServiceServer(rpc, keyService{Server: s})
	checks := health.NewServer()
	healthpb.RegisterHealthServer(rpc, checks)
	reflection.Register(rpc)
	if s.links.Relays == nil {
		clusterv1.RegisterControlServiceServer(rpc, controlService{Server: s})
	} else {
		relays := grpc.NewServer(s.telemetry.TraceServer(), grpc.WaitForHandlers(true))
		clusterv1.RegisterControlServiceServer(relays, controlService{Server: s})
		serve(relays, s.links.Relays)
	}
	s.reportHealth(rpc, checks)
	tasks.Go(func() {
		for tick := time.Tick(healthEvery); ; s.reportHealth(rpc, checks) {
			select {
			case <-ctx.Done():
				return
			case <-tick:
			}
		}
	})

	pipe := link.NewPipe()
	serve(rpc, pipe)
	conn, err := pipe.Connect()
	if err != nil {
		return err
	}
	defer conn.Close()
	json, err := gateway(ctx, conn)
	if err != nil {
		return err
	}
	return s.serveHTTP(listener, rpc, json)
}

func (s *Server) reportHealth(rpc *grpc.Server, checks *health.Server) {
	status := healthpb.HealthCheckResponse_SERVING
	if s.ready() != nil {
		status = healthpb.HealthCheckResponse_NOT_SERVING
	}
	checks.SetServingStatus("", status)
	for service := range rpc.GetServiceInfo() {
		checks.SetServingStatus(service, status)
	}
}

func gateway(ctx context.Context, conn *grpc.ClientConn) (http.Handler, error) {
	mux := runtime.NewServeMux(
		runtime.WithHealthzEndpoint(healthpb.NewHealthClient(conn)),
		runtime.WithMarshalerOption(runtime.MIMEWildcard, &runtime.JSONPb{
			MarshalOptions: protojson.MarshalOptions{EmitUnpopulated: true},
			// Unknown fields are refused, so that a misspelt "lifetime" does not give a 24-hour ticket.
			UnmarshalOptions: protojson.UnmarshalOptions{DiscardUnknown: false},
		}))
	return http.MaxBytesHandler(mux, maxRequest), errors.Join(
		lanyardv1.RegisterTicketServiceHandler(ctx, mux, conn),
		lanyardv1.RegisterAdminServiceHandler(ctx, mux, conn),
		lanyardv1.RegisterKeyServiceHandler(ctx, mux, conn),
		mux.HandlePath(http.MethodGet, "/openapi.json", func(w http.ResponseWriter, _ *http.Request, _ map[string]string) {
			w.Header().Set("Content-Type", "application/json")
			_, _ = w.Write([]byte(lanyardv1.OpenAPI)) // it fails only if the caller has gone
		}))
}

func (s *Server) serveHTTP(listener net.Listener, rpc, json http.Handler) error {
	server := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch {
			case r.ProtoMajor == 2 && strings.HasPrefix(r.Header.Get("Content-Type"), "application/grpc"):
				rpc.ServeHTTP(w, r)
			case console.Has(r.URL.Path):
				console.Serve(w, r)
			default:
				json.ServeHTTP(w, r)
			}
		}),
		Protocols:         new(http.Protocols),
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       5 * time.Minute,
		// The pings end the stream of a frozen relay, and with it the renewal of its lease.
		HTTP2:    &http.HTTP2Config{SendPingTimeout: 3 * time.Second, PingTimeout: 3 * time.Second, MaxConcurrentStreams: maxCalls},
		ErrorLog: slog.NewLogLogger(s.log.Handler(), slog.LevelDebug),
	}
	server.Protocols.SetHTTP1(true)
	served := make(chan error, 1)
	if s.cfg.TLS.HasPair() {
		server.Protocols.SetHTTP2(true)
		server.TLSConfig = s.cfg.TLS.Server()
		go func() { served <- server.ServeTLS(listener, "", "") }()
	} else {
		server.Protocols.SetUnencryptedHTTP2(true)
		go func() { served <- server.Serve(listener) }()
	}
	defer server.Close()

	select {
	case err := <-served:
		return err
	case <-s.closing:
	}
	ctx, cancel := context.WithTimeout(context.Background(), finishTimeout)
	defer cancel()
	if err := server.Shutdown(ctx); err != nil {
		s.log.Warn("cutting off the calls that are still under way")
	}
	if err := <-served; !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
