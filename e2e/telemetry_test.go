package e2e

import (
	"context"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	metricspb "go.opentelemetry.io/proto/otlp/collector/metrics/v1"
	tracepb "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/grpc"

	"github.com/lanyard-relay/lanyard/api/wire"
	"github.com/lanyard-relay/lanyard/e2e/internal/testbed"
)

func fetch(t *testing.T, address, path string) (status int, body string) {
	t.Helper()
	resp, err := http.Get("http://" + address + path)
	noError(t, err)
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	noError(t, err)
	return resp.StatusCode, string(text)
}

func statusOf(t *testing.T, address, path string) int {
	t.Helper()
	status, _ := fetch(t, address, path)
	return status
}

// expectMetrics waits for lines to be among a server's metrics, and returns them all.
func expectMetrics(t *testing.T, address string, lines ...string) (text string) {
	t.Helper()
	for _, line := range lines {
		testbed.Eventually(t, "the metric "+line, func() bool {
			_, text = fetch(t, address, "/metrics")
			return strings.Contains(text, "\n"+line+"\n")
		})
	}
	return text
}

func TestMetricsCountWhatHappenedAndNameNobody(t *testing.T) {
	t.Parallel()
	metrics := "127.0.0.1:" + strconv.Itoa(testbed.FreePort())
	l := &lan{t: t, name: "secret-network", cluster: testbed.StartServer(t, "--relays", "2", "--metrics", metrics)}
	a, b := l.pair()
	l.expectReject(bearing("junk", 0), wire.RejectUnauthorized)
	expectOverTCP(t, a, b)
	moveToUDP(t, b, b.UDP(), a)
	a.Send(datagramTo(virtual("10.13.37.99")))
	near, _ := establish(t, a, b, 1)
	noError(t, near.write([]byte("hello")))

	text := expectMetrics(t, metrics,
		`lanyard_relay_members 2`,
		`lanyard_relay_joins_total{result="welcomed"} 2`,
		`lanyard_relay_joins_total{result="unauthorized"} 1`,
		`lanyard_relay_packets_total{direction="in",path="tcp"} 2`,
		`lanyard_relay_packets_total{direction="in",path="udp"} 1`,
		`lanyard_relay_packets_total{direction="out",path="mesh"} 2`,
		`lanyard_relay_traffic_bytes_total{direction="out",path="tcp"} 32`,
		`lanyard_relay_drops_total{reason="no_such_member"} 1`,
		`lanyard_relay_streams 2`,
		`lanyard_relay_stream_traffic_bytes_total{direction="out"} 5`,
		`lanyard_relay_draining 0`,
		`lanyard_control_members 2`,
		`lanyard_control_networks 1`,
		`lanyard_control_relays{state="alive"} 2`,
		`lanyard_control_join_duration_seconds_count 3`,
	)
	if strings.Contains(text, l.name) || strings.Contains(text, "p0") || strings.Contains(text, "10.13.37") {
		t.Fatalf("a label names a network or a player:\n%s", text)
	}
}

func TestHealthFollowsTheLinks(t *testing.T) {
	t.Parallel()
	relay, control := "127.0.0.1:"+strconv.Itoa(testbed.FreePort()), "127.0.0.1:"+strconv.Itoa(testbed.FreePort())
	l := openCluster(t, 1, 0, "--metrics", control)
	l.cluster.AddRelay(t, "--metrics", relay)
	expectMetrics(t, relay, "lanyard_relay_nats_up 1", "lanyard_relay_control_up 1")
	expectMetrics(t, control, "lanyard_control_etcd_up 1")

	l.cluster.NATS.Kill()
	l.cluster.Etcd.Kill()
	expectMetrics(t, control, "lanyard_control_etcd_up 0")
	expectMetrics(t, relay, "lanyard_relay_nats_up 0", "lanyard_relay_control_up 0")
	same(t, []int{statusOf(t, control, "/readyz"), statusOf(t, control, "/healthz"), statusOf(t, relay, "/readyz")},
		[]int{http.StatusServiceUnavailable, http.StatusOK, http.StatusOK})
}

// collector takes OTLP over gRPC.
type collector struct {
	tracepb.UnimplementedTraceServiceServer

	mu      sync.Mutex
	spans   map[string]span // by id
	metrics []string
}

type span struct{ service, name, parent string }

func (c *collector) Export(_ context.Context, req *tracepb.ExportTraceServiceRequest) (*tracepb.ExportTraceServiceResponse, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, resource := range req.ResourceSpans {
		var service string
		for _, attribute := range resource.Resource.Attributes {
			if attribute.Key == "service.name" {
				service = attribute.Value.GetStringValue()
			}
		}
		for _, scope := range resource.ScopeSpans {
			for _, s := range scope.Spans {
				c.spans[string(s.SpanId)] = span{service, s.Name, string(s.ParentSpanId)}
			}
		}
	}
	return new(tracepb.ExportTraceServiceResponse), nil
}

type metricsCollector struct {
	metricspb.UnimplementedMetricsServiceServer
	*collector
}

func (c metricsCollector) Export(_ context.Context, req *metricspb.ExportMetricsServiceRequest) (*metricspb.ExportMetricsServiceResponse, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, resource := range req.ResourceMetrics {
		for _, scope := range resource.ScopeMetrics {
			for _, m := range scope.Metrics {
				c.metrics = append(c.metrics, m.Name)
			}
		}
	}
	return new(metricspb.ExportMetricsServiceResponse), nil
}

func TestOneTraceFollowsAJoinToEtcd(t *testing.T) {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	noError(t, err)
	c, server := &collector{spans: map[string]span{}}, grpc.NewServer()
	tracepb.RegisterTraceServiceServer(server, c)
	metricspb.RegisterMetricsServiceServer(server, metricsCollector{collector: c})
	inBackground(t, func() error { return server.Serve(listener) })
	defer server.Stop()

	otlp := []string{"--otlp-endpoint", "http://" + listener.Addr().String()}
	l := openCluster(t, 1, 0, otlp...)
	l.cluster.AddRelay(t, otlp...)
	p := l.join("p")
	p.Send(datagramTo(wire.Broadcast))
	p.Sync()
	l.relay(0).Stop(t) // each sends what it has as it exits
	l.api().Stop(t)

	c.mu.Lock()
	defer c.mu.Unlock()
	var chain []string
	for _, s := range c.spans {
		for ok := s.name == "etcd Txn"; ok; s, ok = c.spans[s.parent] {
			chain = append(chain, s.service+": "+s.name)
		}
	}
	const call = "lanyard.cluster.v1.ControlService/Join"
	same(t, chain, []string{"lanyard-control: etcd Txn", "lanyard-control: " + call, "lanyard-relay: " + call, "lanyard-relay: join"})
	same(t, len(c.spans), len(chain))
	same(t, []bool{slices.Contains(c.metrics, "lanyard.relay.joins"), slices.Contains(c.metrics, "lanyard.control.members")}, []bool{true, true})
}
