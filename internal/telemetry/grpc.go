package telemetry

import (
	"strings"

	"go.opentelemetry.io/contrib/instrumentation/google.golang.org/grpc/otelgrpc"
	"go.opentelemetry.io/otel/metric/noop"
	"go.opentelemetry.io/otel/propagation"
	"google.golang.org/grpc"
	"google.golang.org/grpc/stats"

	"github.com/lanyard-relay/lanyard/internal/clusterv1"
)

// TraceClient carries traces across a connection's calls.
func (t *Telemetry) TraceClient() grpc.DialOption {
	return grpc.WithStatsHandler(otelgrpc.NewClientHandler(t.grpcOptions()...))
}

// TraceServer continues the traces of a server's callers.
func (t *Telemetry) TraceServer() grpc.ServerOption {
	return grpc.StatsHandler(otelgrpc.NewServerHandler(t.grpcOptions()...))
}

func (t *Telemetry) grpcOptions() []otelgrpc.Option {
	return []otelgrpc.Option{
		otelgrpc.WithTracerProvider(t.traces),
		otelgrpc.WithMeterProvider(noop.NewMeterProvider()),
		otelgrpc.WithPropagators(propagation.TraceContext{}),
		// Joins and the public API are worth a trace. Housekeeping would drown them.
		otelgrpc.WithFilter(func(call *stats.RPCTagInfo) bool {
			return call.FullMethodName == clusterv1.ControlService_Join_FullMethodName || strings.HasPrefix(call.FullMethodName, "/lanyard.v1.")
		}),
	}
}
