package telemetry

import (
	"cmp"
	"context"
	"os"
	"strings"

	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetricgrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetrichttp"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
)

// exporters returns nil for a signal that has no collector. The exporters read OpenTelemetry's other
// variables themselves; the choice of whether and by which protocol to export is left to their caller.
func (c *Config) exporters(ctx context.Context) (spans sdktrace.SpanExporter, metrics sdkmetric.Exporter, err error) {
	if url, overHTTP := c.collector("TRACES"); url != "" && overHTTP {
		spans, err = otlptracehttp.New(ctx, otlptracehttp.WithEndpointURL(url))
	} else if url != "" {
		spans, err = otlptracegrpc.New(ctx, otlptracegrpc.WithEndpointURL(url))
	}
	if err != nil {
		return nil, nil, err
	}
	if url, overHTTP := c.collector("METRICS"); url != "" && overHTTP {
		metrics, err = otlpmetrichttp.New(ctx, otlpmetrichttp.WithEndpointURL(url))
	} else if url != "" {
		metrics, err = otlpmetricgrpc.New(ctx, otlpmetricgrpc.WithEndpointURL(url))
	}
	return spans, metrics, err
}

// collector works out where one signal goes. Unless a variable names the protocol, it is HTTP on that
// protocol's own port, and gRPC on any other.
func (c *Config) collector(signal string) (url string, overHTTP bool) {
	if os.Getenv("OTEL_"+signal+"_EXPORTER") == "none" || strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true") {
		return "", false
	}
	const prefix = "OTEL_EXPORTER_OTLP_"
	own := os.Getenv(prefix + signal + "_ENDPOINT")
	url = cmp.Or(c.otlp, own, os.Getenv(prefix+"ENDPOINT"))
	protocol := cmp.Or(os.Getenv(prefix+signal+"_PROTOCOL"), os.Getenv(prefix+"PROTOCOL"))
	overHTTP = strings.HasPrefix(protocol, "http") || protocol == "" && strings.Contains(url, ":4318")
	if overHTTP && url != own && url != "" {
		url = strings.TrimSuffix(url, "/") + "/v1/" + strings.ToLower(signal)
	}
	return url, overHTTP
}
