//go:build cluster

// Package cluster tests the chart on the Kubernetes cluster that KUBECONFIG names. The players are in the test's own
// process, and come in by NodePort.
package cluster

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	corev1 "k8s.io/api/core/v1"

	"github.com/lanyard-relay/lanyard/api/lanyardv1"
	"github.com/lanyard-relay/lanyard/internal/link"
)

const (
	chart = "../../charts/lanyard"
	// patience covers a drain, and pods that start on a busy machine.
	patience = 2 * time.Minute
)

// A release is the chart, installed in a namespace of its own.
type release struct {
	namespace string
	node      string
	conn      *grpc.ClientConn // with the admin key
}

// install enforces the restricted profile on the namespace, unless the settings need a host port.
func install(t *testing.T, settings ...string) *release {
	r := &release{namespace: "lanyard-test-" + strings.ToLower(rand.Text()[:6])}
	r.node = cmp.Or(os.Getenv("NODE_ADDRESS"),
		r.kubectl(t, "get", "nodes", "-o", `jsonpath={.items[0].status.addresses[?(@.type=="InternalIP")].address}`))
	r.node = strings.Fields(r.node)[0]

	profile := "restricted"
	if strings.Contains(strings.Join(settings, ","), "HostPort") {
		profile = "privileged"
	}
	r.kubectl(t, "create", "namespace", r.namespace)
	t.Cleanup(func() { r.remove(t) })
	r.kubectl(t, "label", "namespace", r.namespace, "pod-security.kubernetes.io/enforce="+profile)
	r.helm(t, "install", "lanyard", chart, "--wait", "--set", strings.Join(settings, ","),
		"--set", "api.service.type=NodePort,publicAddress="+r.node,
		"--set-string", "image.registry="+os.Getenv("REGISTRY")+",image.tag="+os.Getenv("TAG"))
	r.conn = r.dialAPI(t, r.secret(t, "lanyard-admin-key", "key"))
	return r
}

func (r *release) remove(t *testing.T) {
	if t.Failed() {
		t.Log(r.kubectl(t, "get", "pods,events", "-o", "wide"))
		logs, _ := exec.Command("kubectl", "-n", r.namespace, "logs", "-l", "app.kubernetes.io/name=lanyard", "--prefix", "--tail=30").CombinedOutput()
		t.Logf("%s", logs)
	}
	if r.helm(t, "list", "--short") != "" {
		r.helm(t, "uninstall", "lanyard")
	}
	r.kubectl(t, "delete", "namespace", r.namespace, "--wait=false")
}

func run(t *testing.T, program string, args ...string) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.Command(program, args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %v\n%s", cmd, err, &stderr)
	}
	return strings.TrimSpace(string(out))
}

func (r *release) kubectl(t *testing.T, args ...string) string {
	t.Helper()
	return run(t, "kubectl", append([]string{"-n", r.namespace}, args...)...)
}

func (r *release) helm(t *testing.T, args ...string) string {
	t.Helper()
	return run(t, "../../scripts/tool", append([]string{"helm", "-n", r.namespace}, args...)...)
}

// upgrade returns when the new pods are ready and the old ones are gone.
func (r *release) upgrade(t *testing.T, relays int, settings ...string) {
	t.Helper()
	r.helm(t, "upgrade", "lanyard", chart, "--reuse-values", "--wait",
		"--set", strings.Join(append(settings, fmt.Sprint("relay.replicas=", relays)), ","))
	eventually(t, fmt.Sprint(relays, " relays and 2 replicas of the control plane"), func() bool {
		return len(r.pods(t, "relay")) == relays && len(r.pods(t, "control")) == 2 && len(r.relays(t)) == relays
	})
}

func (r *release) secret(t *testing.T, name, key string) string {
	t.Helper()
	value, err := base64.StdEncoding.DecodeString(r.kubectl(t, "get", "secret", name, "-o", fmt.Sprintf("go-template={{index .data %q}}", key)))
	must(t, err)
	return string(value)
}

// pods returns a component's pods by name.
func (r *release) pods(t *testing.T, component string) map[string]corev1.Pod {
	t.Helper()
	var list corev1.PodList
	must(t, json.Unmarshal([]byte(r.kubectl(t, "get", "pods", "-l", "app.kubernetes.io/component="+component, "-o", "json")), &list))
	pods := map[string]corev1.Pod{}
	for _, pod := range list.Items {
		pods[pod.Name] = pod
	}
	return pods
}

// dialAPI trusts only the release's own authority.
func (r *release) dialAPI(t *testing.T, key string) *grpc.ClientConn {
	t.Helper()
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(r.secret(t, "lanyard-api-tls", "ca.crt")))
	port := r.kubectl(t, "get", "service", "lanyard-control", "-o", "jsonpath={.spec.ports[0].nodePort}")
	conn, err := grpc.NewClient(net.JoinHostPort(r.node, port), grpc.WithNoProxy(), link.Reconnect,
		grpc.WithTransportCredentials(credentials.NewTLS(&tls.Config{RootCAs: roots, ServerName: "localhost"})),
		link.WithBearer(func() (string, error) { return key, nil }), grpc.WithDefaultCallOptions(grpc.WaitForReady(true)))
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn
}

func (r *release) relays(t *testing.T) []*lanyardv1.Relay {
	t.Helper()
	list, err := lanyardv1.NewAdminServiceClient(r.conn).ListRelays(patient(t), new(lanyardv1.ListRelaysRequest))
	must(t, err)
	return list.Relays
}

// homes returns the pod that has each member's TCP connection, by the player's name.
func (r *release) homes(t *testing.T) map[string]string {
	t.Helper()
	list, err := lanyardv1.NewAdminServiceClient(r.conn).ListMembers(patient(t), new(lanyardv1.ListMembersRequest))
	must(t, err)
	pods, homes := map[string]string{}, map[string]string{}
	for _, relay := range r.relays(t) {
		pods[relay.Id] = relay.Name
	}
	for _, member := range list.Members {
		homes[member.Player] = pods[member.Relay]
	}
	return homes
}

func patient(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for start := time.Now(); !holds(); time.Sleep(250 * time.Millisecond) {
		if time.Since(start) > patience {
			t.Fatalf("waited %v for %s", patience, what)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
