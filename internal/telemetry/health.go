package telemetry

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	otelprometheus "go.opentelemetry.io/otel/exporters/prometheus"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"

	"github.com/lanyard-relay/lanyard/internal/cli"
)

// ReadyWhen adds a check to /readyz, which fails until there is one and while any returns an error.
func (t *Telemetry) ReadyWhen(check func() error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.ready = append(t.ready, check)
}

func (t *Telemetry) readiness() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.ready) == 0 {
		return errors.New("starting")
	}
	for _, check := range t.ready {
		if err := check(); err != nil {
			return err
		}
	}
	return nil
}

// serve opens the health port, and returns the reader behind its /metrics.
func (t *Telemetry) serve(address string) (sdkmetric.Reader, error) {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	reader, err := otelprometheus.New(otelprometheus.WithRegisterer(registry), otelprometheus.WithoutScopeInfo())
	if err != nil {
		return nil, err
	}
	listener, err := cli.Listen("metrics", address)
	if err != nil {
		return nil, err
	}

	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	// A restart cures no fault of another service's, so being alive depends on none.
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "alive") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if err := t.readiness(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ready")
	})
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 5 * time.Minute}
	served := make(chan error, 1)
	go func() { served <- server.Serve(listener) }()
	t.stops = append(t.stops, func(context.Context) error {
		server.Close()
		if err := <-served; !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return nil
	})
	return reader, nil
}
