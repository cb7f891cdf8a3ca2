package charts

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func wantSet(t *testing.T, what string, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		t.Errorf("%s: got %q, want %q", what, got, want)
	}
}

func wantArgs(t *testing.T, pod corev1.PodSpec, want ...string) {
	t.Helper()
	for _, arg := range want {
		if !slices.Contains(pod.Containers[0].Args, arg) {
			t.Errorf("%s is not among %q", arg, pod.Containers[0].Args)
		}
	}
}

func TestEveryPodIsRestrictedAndBounded(t *testing.T) {
	all := render(t, "")
	if len(all.pods()) != 5 || len(every[*policyv1.PodDisruptionBudget](all)) != 4 {
		t.Errorf("want four components with a disruption budget each, and the test")
	}
	for name, pod := range all.pods() {
		c := pod.Containers[0]
		if !*pod.SecurityContext.RunAsNonRoot || pod.SecurityContext.SeccompProfile.Type != "RuntimeDefault" ||
			*c.SecurityContext.AllowPrivilegeEscalation || !*c.SecurityContext.ReadOnlyRootFilesystem || c.SecurityContext.Capabilities.Drop[0] != "ALL" {
			t.Errorf("%s is not restricted", name)
		}
		if c.Resources.Requests.Cpu().IsZero() || c.Resources.Limits.Memory().IsZero() {
			t.Errorf("%s has resources %v", name, c.Resources)
		}
		if mount := pod.AutomountServiceAccountToken; (mount == nil || *mount) != (name == "control") {
			t.Errorf("%s: only the control plane should have a token for the API server", name)
		}
	}
}

func TestEachPodReadsOnlyTheSecretsThatItNeeds(t *testing.T) {
	pods := render(t, "").pods()
	certificate := func(link string, more ...string) []string {
		return append(more, "lanyard-"+link+"-tls/ca.crt", "lanyard-"+link+"-tls/tls.crt", "lanyard-"+link+"-tls/tls.key")
	}
	wantSet(t, "relay", secretsOf(pods["relay"]), certificate("nats", "lanyard-api-tls/ca.crt")...)
	wantSet(t, "control", secretsOf(pods["control"]), certificate("etcd", certificate("api", "lanyard-admin-key/key")...)...)
	wantSet(t, "etcd", secretsOf(pods["etcd"]), certificate("etcd")...)
	wantSet(t, "nats", secretsOf(pods["nats"]), certificate("nats")...)
}

func TestACertificateIsGoodOnItsOwnLinkAndNoOther(t *testing.T) {
	all := render(t, "api: {tls: {names: [api.example.com]}}")
	hosts := map[string]string{"api": "api.example.com", "etcd": "lanyard-etcd.games.svc", "nats": "lanyard-nats-2.lanyard-nats-peers.games.svc"}
	for link, host := range hosts {
		data := named[*corev1.Secret](t, all, "lanyard-"+link+"-tls").Data
		pair, err := tls.X509KeyPair(data["tls.crt"], data["tls.key"])
		if err != nil {
			t.Fatal(err)
		}
		for authority := range hosts {
			roots := x509.NewCertPool()
			roots.AppendCertsFromPEM(named[*corev1.Secret](t, all, "lanyard-"+authority+"-tls").Data["ca.crt"])
			if _, err := pair.Leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: host}); (err == nil) != (authority == link) {
				t.Errorf("%s's certificate under %s's authority: error %v", link, authority, err)
			}
		}
	}
}

func TestNamedSecretsReplaceTheGeneratedOnes(t *testing.T) {
	all := render(t, `
auth: {adminKey: {existingSecret: my-key}}
api: {tls: {existingSecret: my-api}}
etcd: {tls: {existingSecret: my-etcd}}
nats: {tls: {existingSecret: my-nats}}`)
	if n := len(every[*corev1.Secret](all)); n != 0 {
		t.Errorf("%d Secrets were generated", n)
	}
	for name, pod := range all.pods() {
		if secrets := secretsOf(pod); slices.ContainsFunc(secrets, func(s string) bool { return !strings.HasPrefix(s, "my-") }) {
			t.Errorf("%s reads %q", name, secrets)
		}
	}
}

func TestExternalServicesReplaceTheChartsOwn(t *testing.T) {
	all := render(t, `
etcd: {external: {urls: ["https://a:2379", "https://b:2379"], userSecret: login}}
nats: {external: {urls: ["tls://n:4222"], caSecret: ca, credsSecret: creds}}`)
	for _, object := range every[metav1.Object](all) {
		if name := object.GetName(); strings.Contains(name, "etcd") || strings.Contains(name, "nats") {
			t.Errorf("%T %s is still there", object, name)
		}
	}
	env := func(component string) (set []string) {
		for _, e := range all.pods()[component].Containers[0].Env {
			set = append(set, e.Name+"="+e.Value)
		}
		return set
	}
	wantSet(t, "control", env("control"),
		"LANYARD_ADMIN_KEY=", "LANYARD_ETCD=https://a:2379,https://b:2379", "LANYARD_ETCD_USER=", "LANYARD_ETCD_PASSWORD=")
	wantSet(t, "relay", env("relay"),
		"POD_IP=", "LANYARD_NATS=tls://n:4222", "LANYARD_NATS_CA=/etc/lanyard/nats/ca.crt", "LANYARD_NATS_CREDS=/etc/lanyard/nats/user.creds")
	wantSet(t, "relay's secrets", secretsOf(all.pods()["relay"]), "lanyard-api-tls/ca.crt", "ca/ca.crt", "creds/user.creds")
}

// openPorts lists the ways to the relays from outside.
func openPorts(t *testing.T, all objects) (open []string) {
	service := named[*corev1.Service](t, all, "lanyard-relay").Spec
	for _, p := range service.Ports {
		switch service.Type {
		case corev1.ServiceTypeLoadBalancer:
			open = append(open, fmt.Sprintf("LoadBalancer %s %d", p.Protocol, p.Port))
		case corev1.ServiceTypeNodePort:
			open = append(open, fmt.Sprintf("node %s %d", p.Protocol, p.NodePort))
		}
	}
	for _, p := range all.pods()["relay"].Containers[0].Ports {
		if p.HostPort != 0 {
			open = append(open, fmt.Sprintf("host %s %d", p.Protocol, p.HostPort))
		}
	}
	return open
}

func TestPublicPortsAndPairingAreOpenedEveryWay(t *testing.T) {
	for expose, way := range map[string]string{"LoadBalancer": "LoadBalancer", "NodePort": "node", "HostPort": "host"} {
		all := render(t, "relay: {expose: "+expose+", port: 31300, publicPorts: {first: 30000, last: 30001}, pairing: {existingSecret: mine}}")
		var want, allowed []string
		for _, port := range []string{"TCP 31300", "UDP 31300", "TCP 30000", "UDP 30000", "TCP 30001", "UDP 30001", "UDP 6060"} {
			want = append(want, way+" "+port)
		}
		for _, p := range named[*networkingv1.NetworkPolicy](t, all, "lanyard-relay").Spec.Ingress[1].Ports {
			allowed = append(allowed, fmt.Sprint(way, " ", *p.Protocol, " ", p.Port))
		}
		wantSet(t, expose, openPorts(t, all), want...)
		wantSet(t, "the policy", allowed, want[2:]...)
		pod := all.pods()["relay"]
		if wantArgs(t, pod, "--public-ports=30000-30001", "--pair-port=6060"); !slices.Contains(secretsOf(pod), "mine/key") {
			t.Errorf("the relay reads %q", secretsOf(pod))
		}
	}
}

func TestPlayersAreToldThePortThatIsOpenFromOutside(t *testing.T) {
	for _, c := range []struct {
		relay, udpFlag, server string
		open                   []string
	}{
		{"{}", "--public-udp-port=41300", "lan.example:41300", []string{"LoadBalancer TCP 41300", "LoadBalancer UDP 41300"}},
		{"{port: 443, udp: false}", "--no-udp", "lan.example:443", []string{"LoadBalancer TCP 443"}},
		{"{expose: NodePort, nodePort: 30001}", "--public-udp-port=30001", "lan.example:30001", []string{"node TCP 30001", "node UDP 30001"}},
		{"{expose: HostPort, port: 5000}", "--public-udp-port=5000", "lan.example:5000", []string{"host TCP 5000", "host UDP 5000"}},
	} {
		all := render(t, "publicAddress: lan.example\nrelay: "+c.relay)
		wantSet(t, c.relay, openPorts(t, all), c.open...)
		wantArgs(t, all.pods()["relay"], c.udpFlag)
		wantArgs(t, all.pods()["control"], "--public-address="+c.server)
	}
}

func TestEncryptionCanBeRequiredAndHaveAPublicCertificate(t *testing.T) {
	pod := render(t, "relay: {encryption: {required: true, existingSecret: mine}}").pods()["relay"]
	relay := pod.Containers[0]
	mounted := slices.ContainsFunc(relay.VolumeMounts, func(m corev1.VolumeMount) bool { return m.MountPath == "/etc/lanyard/players" })
	if !mounted || !slices.Contains(relay.Args, "--require-encryption") || !slices.Contains(relay.Args, "--player-tls-key=/etc/lanyard/players/tls.key") ||
		!slices.ContainsFunc(secretsOf(pod), func(s string) bool { return strings.HasPrefix(s, "mine") }) {
		t.Errorf("the relay has %q, and reads %q", relay.Args, secretsOf(pod))
	}
}

func TestTheGracePeriodOutlastsTheDrain(t *testing.T) {
	relay := render(t, "relay: {drain: {timeoutSeconds: 3600}}").pods()["relay"]
	wantArgs(t, relay, "--drain-timeout=3600s")
	if grace := *relay.TerminationGracePeriodSeconds; grace <= 3600 {
		t.Errorf("the grace period is %d s", grace)
	}
}

func TestAnUpgradeLeavesTheCountOfRelaysToTheAutoscaler(t *testing.T) {
	all := render(t, "relay: {autoscaling: {enabled: true}}")
	target := named[*autoscalingv2.HorizontalPodAutoscaler](t, all, "lanyard-relay").Spec.ScaleTargetRef.Name
	if replicas := named[*appsv1.Deployment](t, all, target).Spec.Replicas; replicas != nil {
		t.Errorf("the Deployment asks for %d replicas", *replicas)
	}
}

func TestNetworkPoliciesOpenEachPortToItsUsersOnly(t *testing.T) {
	all := render(t, `
networkPolicy:
  apiFrom: [{podSelector: {matchLabels: {app.kubernetes.io/component: launcher}}}]
  metricsFrom: [{podSelector: {matchLabels: {app.kubernetes.io/component: prometheus}}}]`)
	var allowed []string
	for _, policy := range every[*networkingv1.NetworkPolicy](all) {
		for _, rule := range policy.Spec.Ingress {
			var from []string
			for _, peer := range rule.From {
				from = append(from, peer.PodSelector.MatchLabels[component])
			}
			for _, port := range rule.Ports {
				allowed = append(allowed, fmt.Sprintf("%s:%s %s", policy.Spec.PodSelector.MatchLabels[component], port.Port, from))
			}
		}
	}
	wantSet(t, "rules", allowed,
		"relay:41300 []", "relay:41300 []", "relay:41381 [control]", "relay:9090 [prometheus]",
		"control:41380 [relay test]", "control:41380 [launcher]", "control:9090 [prometheus]",
		"etcd:2379 [control]", "etcd:2380 [etcd]", "nats:4222 [relay]", "nats:6222 [nats]")
}

func TestTheIngressServesOnlyTheJSONAPIAndOnlyOverTLS(t *testing.T) {
	all := render(t, "api: {ingress: {enabled: true, host: api.example.com, existingSecret: public}}")
	spec := named[*networkingv1.Ingress](t, all, "lanyard-control").Spec
	route := spec.Rules[0].HTTP.Paths[0]
	port := named[*corev1.Service](t, all, route.Backend.Service.Name).Spec.Ports[0]
	if route.Path != "/v1" || route.Backend.Service.Port.Name != port.Name || spec.TLS[0].SecretName != "public" || spec.TLS[0].Hosts[0] != spec.Rules[0].Host {
		t.Errorf("got %v", &spec)
	}
}

func TestACommunitysOwnAccountsReachTheControlPlane(t *testing.T) {
	control := render(t, `
auth:
  jwt: {jwksURL: "https://id.example/keys", issuer: id, audience: lan}
  webhook: {url: "https://id.example/hello", existingSecret: hook}`).pods()["control"]
	wantArgs(t, control, "--jwks-url=https://id.example/keys", "--jwt-issuer=id", "--jwt-audience=lan", "--auth-webhook=https://id.example/hello")
	if secrets := secretsOf(control); !slices.Contains(secrets, "hook/key") {
		t.Errorf("it reads only %q", secrets)
	}
}

func TestAlertsWatchThePodMonitorsJob(t *testing.T) {
	all := render(t, "telemetry: {podMonitor: {enabled: true}, alerts: {enabled: true, labels: {release: prom}}, dashboard: {enabled: true}}")
	custom := map[string]*unstructured.Unstructured{}
	for _, object := range every[*unstructured.Unstructured](all) {
		custom[object.GetKind()] = object
	}
	rules, job := fmt.Sprint(custom["PrometheusRule"].Object["spec"]), `{job="games/`+custom["PodMonitor"].GetName()+`"`
	if n := strings.Count(rules, job); n == 0 || n != strings.Count(rules, "{job=") {
		t.Errorf("not every rule has %s: %s", job, rules)
	}
	if labels := custom["PrometheusRule"].GetLabels(); labels["release"] != "prom" {
		t.Errorf("the rules have labels %v", labels)
	}
	if !json.Valid([]byte(named[*corev1.ConfigMap](t, all, "lanyard-monitoring").Data["lanyard.json"])) {
		t.Error("the dashboard is not JSON")
	}
}

func TestTheDefaultImagesAreTheVersionsThatTheTestsRun(t *testing.T) {
	pods := render(t, "").pods()
	for name, module := range map[string]string{"etcd": "go.etcd.io/etcd/server/v3", "nats": "github.com/nats-io/nats-server/v2"} {
		version, err := exec.Command("go", "list", "-m", "-f", "{{slice .Version 1}}", module).Output()
		if err != nil {
			t.Fatal(err)
		}
		if image := pods[name].Containers[0].Image; !strings.HasSuffix(strings.TrimSuffix(image, "-scratch")+"\n", string(version)) {
			t.Errorf("the chart has %s, and go.mod has %s", image, version)
		}
	}
}

func TestBadValuesAreRefusedByName(t *testing.T) {
	for values, name := range map[string]string{
		"relay: {publicPorts: {first: 2000}}":             "publicPorts",
		"relay: {publicPorts: {last: 2000}}":              "publicPorts",
		"relay: {publicPorts: {first: 9000, last: 9100}}": "port 9090",
		"relay: {replica: 3}":                             "replica",
		"relay: {expose: Ingress}":                        "expose",
		"relay: {drain: {timeoutSeconds: 5}}":             "timeoutSeconds",
		"etcd: {replicas: 2}":                             "replicas",
		"etcd: {external: {urls: ['http://a:2379']}}":     "urls",
		"api: {ingress: {enabled: true, host: a}}":        "existingSecret",
		"auth: {jwt: {jwksURL: 'https://a'}}":             "issuer",
	} {
		if _, err := helmTemplate(values); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("%s: got error %v, want one about %s", values, err, name)
		}
	}
}
