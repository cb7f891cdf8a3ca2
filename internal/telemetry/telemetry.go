// Package telemetry sets up a server's log, traces, metrics and health checks.
package telemetry

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/spf13/pflag"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/metric"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	semconv "go.opentelemetry.io/otel/semconv/v1.26.0"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"

	"github.com/lanyard-relay/lanyard/internal/cli"
)

const (
	scope = "github.com/lanyard-relay/lanyard"
	// flushTimeout keeps a collector that is down from delaying an exit.
	flushTimeout = 2 * time.Second
)

// Config is the flags that all servers have for this.
type Config struct {
	newLog  func() *slog.Logger
	metrics string
	otlp    string
}

// NewConfig adds the flags.
func NewConfig(flags *pflag.FlagSet) *Config {
	c := &Config{newLog: cli.LogFlags(flags)}
	flags.Var(cli.HostPort(&c.metrics, ""), "metrics", "address for /metrics, /healthz and /readyz (default: none)")
	flags.StringVar(&c.otlp, "otlp-endpoint", "",
		"OTLP collector for traces and metrics, such as http://collector:4317 (default: as the OTEL_EXPORTER_OTLP_* variables say)")
	return c
}

// Telemetry is where a server reports to.
type Telemetry struct {
	Log    *slog.Logger
	Tracer trace.Tracer
	Meter  metric.Meter

	traces trace.TracerProvider
	stops  []func(context.Context) error

	mu    sync.Mutex
	ready []func() error
}

// Start starts the exporters and the health port. Stop must follow.
func (c *Config) Start(ctx context.Context, service string) (*Telemetry, error) {
	if _, err := cli.CheckURL("otlp-endpoint", c.otlp); err != nil {
		return nil, err
	}
	t := &Telemetry{Log: c.newLog(), traces: noop.NewTracerProvider()}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { t.Log.Warn("cannot export telemetry", "error", err) }))
	self, err := resource.New(ctx,
		resource.WithAttributes(semconv.ServiceName(service), semconv.HostName(cli.HostName()), semconv.ServiceInstanceID(rand.Text())),
		resource.WithFromEnv())
	if err != nil {
		return nil, fmt.Errorf("OTEL_RESOURCE_ATTRIBUTES: %w", err)
	}
	spans, pushed, err := c.exporters(ctx)
	if err != nil {
		return nil, fmt.Errorf("--otlp-endpoint: %w", err)
	}
	if spans != nil {
		traces := sdktrace.NewTracerProvider(sdktrace.WithResource(self), sdktrace.WithBatcher(spans))
		t.traces, t.stops = traces, append(t.stops, traces.Shutdown)
	}

	options := []sdkmetric.Option{sdkmetric.WithResource(self)}
	if pushed != nil {
		options = append(options, sdkmetric.WithReader(sdkmetric.NewPeriodicReader(pushed)))
	}
	if c.metrics != "" {
		scraped, err := t.serve(c.metrics)
		if err != nil {
			return nil, err
		}
		options = append(options, sdkmetric.WithReader(scraped))
	}
	meters := sdkmetric.NewMeterProvider(options...)
	t.Tracer, t.Meter, t.stops = t.traces.Tracer(scope), meters.Meter(scope), append(t.stops, meters.Shutdown)
	return t, nil
}

// Stop sends what is still buffered, and closes the health port.
func (t *Telemetry) Stop() {
	ctx, cancel := context.WithTimeout(context.Background(), flushTimeout)
	defer cancel()
	for _, stop := range t.stops {
		if err := stop(ctx); err != nil {
			t.Log.Debug("cannot export the last telemetry", "error", err)
		}
	}
}
