//go:build linux

// Package testbed is the one harness of the end-to-end tests: it starts clusters, hosts and players, and
// stops them when a test ends.
package testbed

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// AdminKey is the admin key of every cluster here.
const AdminKey = "testbed-admin-key"

// Cluster is a running Lanyard: one lanyard-server, or separate processes.
type Cluster struct {
	Relays   []*Relay
	Controls []*Control
	// Etcd and NATS are nil for lanyard-server.
	Etcd, NATS *Service

	layout Layout
}

// Relay is a relay that is ready for players.
type Relay struct {
	*Process
	Port, UDPPort int
	Addr          string // on loopback
}

// Control is a replica of the control plane.
type Control struct{ *Service }

// Service is a process that can be started again at the same address, with the same data.
type Service struct {
	*Process
	Addr string

	name, ready string
	args        []string
}

func startService(t testing.TB, addr, ready, name string, args ...string) *Service {
	t.Helper()
	s := &Service{Addr: addr, name: name, ready: ready, args: args}
	s.Restart(t)
	return s
}

// Restart starts the process again, after Stop or Kill.
func (s *Service) Restart(t testing.TB) {
	t.Helper()
	s.Process = Start(t, s.name, s.args...)
	s.Await(t, &s.Stderr, s.ready)
}

func freeAddr() string { return "127.0.0.1:" + strconv.Itoa(FreePort()) }

const controlReady = "serving the API"

// StartServer starts lanyard-server on free ports. Later flags override earlier ones, and these come last.
func StartServer(t testing.TB, flags ...string) *Cluster {
	t.Helper()
	addr := freeAddr()
	server := startService(t, addr, controlReady, "lanyard-server", slices.Concat([]string{
		"--bind", "127.0.0.1", "--port", "0", "--listen", addr, "--admin-key", AdminKey, "--data-dir", t.TempDir(),
	}, flags)...)
	count := 1
	if i := slices.Index(flags, "--relays"); i >= 0 {
		count, _ = strconv.Atoi(flags[i+1])
	}
	return &Cluster{Controls: []*Control{{server}}, Relays: awaitRelays(t, server.Process, count)}
}

func awaitRelays(t testing.TB, p *Process, count int) (relays []*Relay) {
	t.Helper()
	ports := p.Await(t, &p.Stdout, `\A`+strings.Repeat(`LISTENING (\d+) (\d+)\n`, count))
	for pair := range slices.Chunk(ports, 2) {
		r := &Relay{Process: p, Addr: "127.0.0.1:" + pair[0]}
		r.Port, _ = strconv.Atoi(pair[0])
		r.UDPPort, _ = strconv.Atoi(pair[1])
		relays = append(relays, r)
	}
	return relays
}

// Layout says what StartCluster starts. Relays are attached to the replicas in turn.
type Layout struct {
	Controls, Relays         int
	ControlFlags, RelayFlags []string
	EtcdFlags, NATSFlags     []string
}

// StartCluster starts etcd, NATS, control-plane replicas and relays, each in its own process.
func StartCluster(t testing.TB, layout Layout) *Cluster {
	t.Helper()
	c := &Cluster{layout: layout, Etcd: StartEtcd(t, layout.EtcdFlags...), NATS: StartNATS(t, layout.NATSFlags...)}
	for range cmp.Or(layout.Controls, 1) {
		c.AddControl(t)
	}
	for range layout.Relays {
		c.AddRelay(t)
	}
	return c
}

// AddControl starts one more replica in a cluster of separate processes.
func (c *Cluster) AddControl(t testing.TB, flags ...string) *Control {
	t.Helper()
	addr := freeAddr()
	control := &Control{startService(t, addr, controlReady, "lanyard-control", slices.Concat([]string{
		"LANYARD_ETCD=" + c.Etcd.Addr, "--insecure", "--listen", addr, "--admin-key", AdminKey,
	}, c.layout.ControlFlags, flags)...)}
	c.Controls = append(c.Controls, control)
	return control
}

// AddRelay starts one more relay in a cluster of separate processes.
func (c *Cluster) AddRelay(t testing.TB, flags ...string) *Relay {
	t.Helper()
	p := Start(t, "lanyard-relay", slices.Concat([]string{
		"LANYARD_CONTROL=" + c.Controls[len(c.Relays)%len(c.Controls)].Addr, "LANYARD_NATS=nats://" + c.NATS.Addr,
		"--insecure", "--bind", "127.0.0.1", "--port", "0", "--drain-timeout", "0",
	}, c.layout.RelayFlags, flags)...)
	c.Relays = append(c.Relays, awaitRelays(t, p, 1)...)
	return c.Relays[len(c.Relays)-1]
}

// StartEtcd starts a one-member etcd.
func StartEtcd(t testing.TB, flags ...string) *Service {
	t.Helper()
	addr, peer, scheme := freeAddr(), "http://"+freeAddr(), "http://"
	if slices.Contains(flags, "--cert-file") {
		scheme = "https://"
	}
	return startService(t, addr, "ready to serve client requests", "etcd", slices.Concat([]string{
		"--data-dir", t.TempDir(), "--heartbeat-interval", "10", "--election-timeout", "100",
		"--listen-client-urls", scheme + addr, "--advertise-client-urls", scheme + addr,
		"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, "--initial-cluster", "default=" + peer,
	}, flags)...)
}

// StartNATS starts a NATS server.
func StartNATS(t testing.TB, flags ...string) *Service {
	t.Helper()
	port := strconv.Itoa(FreePort())
	return startService(t, "127.0.0.1:"+port, "Server is ready", "nats-server", append([]string{"-a", "127.0.0.1", "-p", port}, flags...)...)
}

// Call makes a JSON call with a key, if that is not empty, and returns the status and the decoded answer.
func (c *Control) Call(t testing.TB, key, method, path, body string) (int, map[string]any) {
	t.Helper()
	req, err := http.NewRequest(method, "http://"+c.Addr+path, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	if key != "" {
		req.Header.Set("Authorization", "Bearer "+key)
	}
	req.Close = true
	resp, err := (&http.Client{Timeout: Patience}).Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	var answer map[string]any
	if err = cmp.Or(err, json.Unmarshal(text, &answer)); err != nil {
		t.Fatalf("%s %s answered %d %q: %v", method, path, resp.StatusCode, text, err)
	}
	return resp.StatusCode, answer
}

// Must makes a JSON call with the admin key, and fails the test unless it succeeds.
func (c *Control) Must(t testing.TB, method, path string, request map[string]any) map[string]any {
	t.Helper()
	var body []byte
	if request != nil {
		body, _ = json.Marshal(request)
	}
	status, answer := c.Call(t, AdminKey, method, path, string(body))
	if status != http.StatusOK {
		t.Fatalf("%s %s %s answered %d: %v", method, path, body, status, answer)
	}
	return answer
}

// Fingerprint gets the cluster's from the API.
func (c *Cluster) Fingerprint(t testing.TB) string {
	t.Helper()
	return fmt.Sprint(c.Controls[0].Must(t, "POST", "/v1/tickets", map[string]any{"network": "any", "player": "any"})["fingerprint"])
}

// Ticket gets a ticket from the API.
func (c *Cluster) Ticket(t testing.TB, network, player string) string {
	t.Helper()
	return fmt.Sprint(c.Controls[0].Must(t, "POST", "/v1/tickets", map[string]any{"network": network, "player": player})["ticket"])
}
