//go:build cluster

package cluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	corev1 "k8s.io/api/core/v1"

	"github.com/lanyard-relay/lanyard/api/client"
	"github.com/lanyard-relay/lanyard/api/wire"
	"github.com/lanyard-relay/lanyard/internal/clusterv1"
)

func TestADefaultRelease(t *testing.T) {
	r := install(t, "relay.expose=NodePort")
	// Two players on each pod: one with UDP, which the Service sends to either pod, and one without.
	players := r.seat(t, client.Config{}, client.Config{DisableUDP: true})
	m := play(t, players)
	step := func(name string, f func(*testing.T)) {
		if !t.Run(name, func(t *testing.T) {
			if f(t); m.check(t) > 0 {
				t.Error("datagrams were lost")
			}
		}) {
			t.FailNow() // each step starts from where the last one ended
		}
	}

	step("carries datagrams and a stream between pods", func(t *testing.T) { exchangeStream(t, players[0], players[1]) })
	step("passes helm test", func(t *testing.T) {
		out := r.helm(t, "test", "lanyard", "--logs")
		for pod := range r.pods(t, "relay") {
			if !strings.Contains(out, pod) {
				t.Errorf("the test did not list %s:\n%s", pod, out)
			}
		}
	})
	step("refuses a player without a ticket", func(t *testing.T) {
		_, err := client.Join(patient(t), client.Config{Server: players[0].State().Relay.String(), Network: "friday"})
		if reject, ok := errors.AsType[wire.Reject](err); !ok || reject.Code != wire.RejectUnauthorized {
			t.Errorf("got %v, want Reject 2", err)
		}
	})
	step("takes only a relay's token for a relay's", r.checkTokens)
	step("exports what the alerts and the dashboard read", r.checkMetrics)
	step("scales to four relays", func(t *testing.T) { r.upgrade(t, 4) })
	step("scales down by the emptiest relay", r.checkEmptiestGoes)
	step("scales to one relay", func(t *testing.T) { r.upgrade(t, 1) })
	step("replaces every server in an upgrade, and keeps its secrets", r.checkUpgrade)
	step("still carries a stream", func(t *testing.T) { exchangeStream(t, players[0], players[1]) })
	step("lets guests in by the ports that the upgrade has opened", r.checkGuests)
}

func TestAKilledRelaysMembersAreReleasedBeforeItsLeaseCouldDoIt(t *testing.T) {
	// With this much grace, only word from Kubernetes can release anyone. The long delay keeps the relay from
	// leaving by itself before it is killed.
	r := install(t, "relay.expose=HostPort", "relay.replicas=1", "relay.drain.delaySeconds=30", "control.args={--relay-grace=1h,--resume-window=0}")
	var cutOff atomic.Bool // a player who came back would take their own address over
	p := r.join(t, client.Config{Player: "victim", DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
		if cutOff.Load() {
			return nil, net.ErrClosed
		}
		return new(net.Dialer).DialContext(ctx, network, address)
	}})
	cutOff.Store(true)

	r.kubectl(t, "delete", "pod", r.homes(t)[p.name], "--grace-period=1", "--wait=false")
	eventually(t, "the relay to die", func() bool { return p.State().Status != client.Connected })
	killed := time.Now()
	eventually(t, "its member to be released", func() bool { return len(r.homes(t)) == 0 })
	took := time.Since(killed)
	t.Logf("released %v after the kill", took.Round(time.Millisecond))
	if defaultGrace := 10 * time.Second; took >= defaultGrace {
		t.Errorf("that is no sooner than the default grace of %v", defaultGrace)
	}
	if logs := r.kubectl(t, "logs", "-l", "app.kubernetes.io/component=control", "--tail=-1"); !strings.Contains(logs, "container has ended") {
		t.Errorf("the control plane gives another reason:\n%s", logs)
	}
}

func TestThreeReplicasOfEtcdAndNATSSurviveTheLossOfEach(t *testing.T) {
	r := install(t, "relay.expose=NodePort", "relay.nodePort=31301", "etcd.replicas=3", "nats.replicas=3")
	players := r.seat(t, client.Config{DisableUDP: true})
	m := play(t, players)
	for n := range 3 {
		pods := []string{fmt.Sprint("pod/lanyard-etcd-", n), fmt.Sprint("pod/lanyard-nats-", n)}
		r.kubectl(t, append([]string{"delete"}, pods...)...)
		r.join(t, client.Config{Player: fmt.Sprint("latecomer-", n)})
		for _, pod := range pods {
			r.kubectl(t, "wait", pod, "--for=create")
			r.kubectl(t, "wait", pod, "--for=condition=Ready", "--timeout", patience.String())
		}
		m.check(t)
	}
	exchangeStream(t, players[0], players[1])
}

func (r *release) checkTokens(t *testing.T) {
	audience := "--audience=lanyard-control." + r.namespace + ".svc"
	token := func(account string, args ...string) string {
		pod := slices.Collect(maps.Keys(r.pods(t, account)))[0]
		return r.kubectl(t, append([]string{"create", "token", "lanyard-" + account, "--bound-object-kind=Pod", "--bound-object-name=" + pod}, args...)...)
	}
	for _, c := range []struct {
		name, token string
		want        codes.Code
	}{
		{"a relay's token", token("relay", audience), codes.InvalidArgument}, // admitted, with an empty request
		{"another account's token", token("control", audience), codes.Unauthenticated},
		{"a relay's token for the API server", token("relay"), codes.Unauthenticated},
		{"the admin key", r.secret(t, "lanyard-admin-key", "key"), codes.Unauthenticated},
	} {
		_, err := clusterv1.NewControlServiceClient(r.dialAPI(t, c.token)).Detach(patient(t), new(clusterv1.DetachRequest))
		if status.Code(err) != c.want {
			t.Errorf("%s: got %v, want %v", c.name, err, c.want)
		}
	}
}

func (r *release) checkMetrics(t *testing.T) {
	var exported strings.Builder
	for _, component := range []string{"control", "relay"} {
		for pod := range r.pods(t, component) {
			exported.WriteString(r.kubectl(t, "get", "--raw", "/api/v1/namespaces/"+r.namespace+"/pods/"+pod+":9090/proxy/metrics"))
		}
	}
	for _, file := range []string{"alerts.yaml", "dashboard.json"} {
		text, err := os.ReadFile(chart + "/monitoring/" + file)
		must(t, err)
		used := regexp.MustCompile(`(\w+)\{job=`).FindAllSubmatch(text, -1)
		if len(used) == 0 {
			t.Errorf("found no metric in %s", file)
		}
		for _, metric := range used {
			if !regexp.MustCompile(fmt.Sprintf(`(?m)^%s[ {]`, metric[1])).MatchString(exported.String()) {
				t.Errorf("%s reads %s, which no pod exports", file, metric[1])
			}
		}
	}
}

// checkEmptiestGoes fills the two new relays of four, so that the emptiest is an old one. Left to itself,
// Kubernetes would remove a new one.
func (r *release) checkEmptiestGoes(t *testing.T) {
	pods := slices.SortedFunc(maps.Values(r.pods(t, "relay")), func(a, b corev1.Pod) int {
		return a.CreationTimestamp.Compare(b.CreationTimestamp.Time)
	})
	want := map[string]string{pods[0].Name: "2"}
	for i, more := range []int{1, 3, 3} {
		pod := pods[i+1].Name
		for n := range more {
			r.joinAt(t, pod, client.Config{Player: fmt.Sprint("bystander-", i, n), DisableUDP: true})
		}
		want[pod] = "3"
	}
	eventually(t, fmt.Sprint("deletion costs of ", want), func() bool {
		return maps.EqualFunc(r.pods(t, "relay"), want, func(pod corev1.Pod, cost string) bool {
			return pod.Annotations[corev1.PodDeletionCost] == cost
		})
	})
	r.upgrade(t, 3)
	if _, stayed := r.pods(t, "relay")[pods[0].Name]; stayed {
		t.Errorf("%s had the fewest members, and another was removed", pods[0].Name)
	}
}

func (r *release) checkUpgrade(t *testing.T) {
	lasting := func() []string {
		return []string{
			r.secret(t, "lanyard-admin-key", "key"), r.secret(t, "lanyard-api-tls", "ca.crt"),
			r.secret(t, "lanyard-etcd-tls", "tls.key"), r.secret(t, "lanyard-nats-tls", "tls.key"),
			string(r.pods(t, "etcd")["lanyard-etcd-0"].UID), string(r.pods(t, "nats")["lanyard-nats-0"].UID),
		}
	}
	before, certificate := lasting(), r.secret(t, "lanyard-api-tls", "tls.crt")
	old := r.pods(t, "relay")
	maps.Copy(old, r.pods(t, "control"))

	r.kubectl(t, "create", "secret", "generic", "pairing", "--from-literal=key=a2V5")
	r.upgrade(t, 1, "telemetry.logLevel=debug", "api.tls.names={api.example.com}",
		"relay.publicPorts.first=30001,relay.publicPorts.last=30001,relay.pairing.existingSecret=pairing,relay.pairing.port=30002")
	for _, component := range []string{"relay", "control"} {
		for pod := range r.pods(t, component) {
			if _, ok := old[pod]; ok {
				t.Errorf("%s was not replaced", pod)
			}
		}
	}
	if !slices.Equal(before, lasting()) {
		t.Error("the upgrade replaced a key, an authority, etcd or NATS")
	}
	if r.secret(t, "lanyard-api-tls", "tls.crt") == certificate {
		t.Error("the API's certificate was not made again for its new name")
	}
}
