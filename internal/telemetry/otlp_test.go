package telemetry

import "testing"

func TestTheCollectorComesFromTheFlagOrTheUsualVariables(t *testing.T) {
	const prefix = "OTEL_EXPORTER_OTLP_"
	for name, c := range map[string]struct {
		flag     string
		env      map[string]string
		url      string
		overHTTP bool
	}{
		"none":             {},
		"gRPC":             {flag: "http://c:4317", env: map[string]string{prefix + "ENDPOINT": "http://other"}, url: "http://c:4317"},
		"HTTP's port":      {flag: "http://c:4318/", url: "http://c:4318/v1/traces", overHTTP: true},
		"HTTP by name":     {env: map[string]string{prefix + "ENDPOINT": "https://c/otlp", prefix + "PROTOCOL": "http/protobuf"}, url: "https://c/otlp/v1/traces", overHTTP: true},
		"the signal's own": {env: map[string]string{prefix + "TRACES_ENDPOINT": "http://c:4318/t"}, url: "http://c:4318/t", overHTTP: true},
		"turned off":       {flag: "http://c:4317", env: map[string]string{"OTEL_TRACES_EXPORTER": "none"}},
	} {
		t.Run(name, func(t *testing.T) {
			for variable, value := range c.env {
				t.Setenv(variable, value)
			}
			if url, overHTTP := (&Config{otlp: c.flag}).collector("TRACES"); url != c.url || overHTTP != c.overHTTP {
				t.Fatalf("got %q, over HTTP: %v", url, overHTTP)
			}
		})
	}
}
