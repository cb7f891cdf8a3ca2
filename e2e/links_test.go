package e2e

import (
	"crypto/tls"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/lanyard-relay/lanyard/e2e/internal/testbed"
	"github.com/lanyard-relay/lanyard/internal/clusterv1"
	"github.com/lanyard-relay/lanyard/internal/link"
)

const relayKey, natsPassword = "the-relay-key", "the-nats-password"

// secured is a cluster that is started without --insecure. Each link has an authority of its own.
type secured struct {
	*lan
	api, etcd, nats testbed.Certificates
}

func startSecured(t *testing.T) *secured {
	s := &secured{api: testbed.NewCertificates(t), etcd: testbed.NewCertificates(t), nats: testbed.NewCertificates(t)}
	s.lan = &lan{t: t, name: "lan", cluster: testbed.StartCluster(t, testbed.Layout{
		Relays:    2,
		EtcdFlags: []string{"--cert-file", s.etcd.Cert, "--key-file", s.etcd.Key, "--trusted-ca-file", s.etcd.CA, "--client-cert-auth"},
		NATSFlags: []string{"--tlsverify", "--tlscert", s.nats.Cert, "--tlskey", s.nats.Key, "--tlscacert", s.nats.CA, "--user", "relay", "--pass", natsPassword},
		ControlFlags: []string{
			"--insecure=false", "--open", "--relay-key", relayKey, "--tls-cert", s.api.Cert, "--tls-key", s.api.Key,
			"--etcd-ca", s.etcd.CA, "--etcd-cert", s.etcd.Cert, "--etcd-key", s.etcd.Key,
		},
		RelayFlags: s.relayFlags(),
	})}
	return s
}

func (s *secured) relayFlags() []string {
	return []string{
		"--insecure=false", "--relay-key", relayKey, "--control-ca", s.api.CA,
		"--nats-ca", s.nats.CA, "--nats-cert", s.nats.Cert, "--nats-key", s.nats.Key, "--nats-user", "relay", "--nats-password", natsPassword,
	}
}

func TestSecuredLinksCarryAGameAndOutliveTheirCertificates(t *testing.T) {
	t.Parallel()
	s := startSecured(t)
	a, b := s.pair()
	expectOverTCP(t, a, b)
	control := s.cluster.Controls[0]
	admin := []string{"--control", control.Addr, "--control-ca", s.api.CA, "--admin-key", testbed.AdminKey}

	noError(t, os.WriteFile(s.api.Key, []byte("half written"), 0o600))
	output(t, append([]string{"ticket", "issue", "--network", "n", "--player", "p"}, admin...)...)

	for _, certificates := range []testbed.Certificates{s.api, s.etcd, s.nats} {
		certificates.Renew(t)
	}
	for _, service := range []*testbed.Service{s.cluster.Etcd, s.cluster.NATS} {
		service.Kill()
		service.Restart(t)
	}
	output(t, append([]string{"ticket", "issue", "--network", "n", "--player", "p"}, admin...)...)
	s.joinSoon(0, s.hello("after etcd's renewal"))
	control.Kill()
	control.Restart(t)
	late := s.joinSoon(1, s.hello("after the API's renewal"))
	for _, relay := range s.cluster.Relays {
		relay.Await(t, &relay.Stderr, "connected to NATS again")
	}
	near, far := establish(t, late, a, 1)
	noError(t, near.finish([]byte("secured")))
	data, _ := far.drain()
	same(t, string(data), "secured")

	logs := control.Stderr.String() + s.relay(0).Stderr.String()
	if strings.Contains(logs, relayKey) || strings.Contains(logs, natsPassword) {
		t.Fatalf("a key is in the log:\n%s", logs)
	}
}

// expectRefused calls every method of a service, and expects each to want other credentials.
func expectRefused(t *testing.T, service grpc.ServiceDesc, address, key string) {
	t.Helper()
	conn, err := grpc.NewClient(address, link.WithKey(key), grpc.WithTransportCredentials(credentials.NewTLS(&tls.Config{InsecureSkipVerify: true})))
	noError(t, err)
	defer conn.Close()
	var names []string
	for _, method := range service.Methods {
		names = append(names, method.MethodName)
	}
	for _, stream := range service.Streams {
		names = append(names, stream.StreamName)
	}
	for _, name := range names {
		err := conn.Invoke(t.Context(), "/"+service.ServiceName+"/"+name, new(emptypb.Empty), new(emptypb.Empty))
		if status.Code(err) != codes.Unauthenticated {
			t.Errorf("%s with the key %q: %v", name, key, err)
		}
	}
}

func TestOnlyRelaysAndTheControlPlaneCanCallEachOther(t *testing.T) {
	t.Parallel()
	s := startSecured(t)
	service := "127.0.0.1:" + strconv.Itoa(testbed.FreePort())
	s.cluster.AddRelay(t, "--service-address", service)
	for _, key := range []string{"", "wrong", testbed.AdminKey} {
		expectRefused(t, clusterv1.ControlService_ServiceDesc, s.cluster.Controls[0].Addr, key)
		expectRefused(t, clusterv1.RelayService_ServiceDesc, service, key)
	}
	expectRefused(t, clusterv1.RelayService_ServiceDesc, service, relayKey)
	p := testbed.Start(t, "lanyard", "member", "list", "--control", s.cluster.Controls[0].Addr, "--control-ca", s.api.CA, "--admin-key", relayKey)
	p.Await(t, &p.Stderr, "the key is not one of this server's")
}

func TestALinkThatIsNotSecuredIsNamed(t *testing.T) {
	t.Parallel()
	s, stranger, plainNATS := startSecured(t), testbed.NewCertificates(t), testbed.StartNATS(t)
	relay := slices.Concat([]string{
		"lanyard-relay", "LANYARD_CONTROL=" + s.cluster.Controls[0].Addr, "LANYARD_NATS=" + s.cluster.NATS.Addr,
		"--bind", "127.0.0.1", "--port", "0", "--startup-timeout", "2s",
	}, s.relayFlags())
	control := []string{
		"lanyard-control", "LANYARD_ETCD=https://" + s.cluster.Etcd.Addr, "--listen", "127.0.0.1:0", "--startup-timeout", "2s",
		"--tls-cert", s.api.Cert, "--tls-key", s.api.Key, "--relay-key", relayKey,
	}
	etcd := []string{"--etcd-cert", s.etcd.Cert, "--etcd-key", s.etcd.Key}
	running := map[string]*testbed.Process{}
	for want, command := range map[string][]string{
		"(--control): only relays may call this": slices.Concat(relay, []string{"--relay-key", "wrong"}),
		"(--control): connection error: desc = \"transport: authentication handshake failed: tls: failed to verify": slices.Concat(relay, []string{"--control-ca", stranger.CA}),
		"(--nats): nats: Authorization Violation":               slices.Concat(relay, []string{"--nats-password", "wrong"}),
		"(--nats): nats: secure connection not available":       slices.Concat(relay, []string{"--nats", plainNATS.Addr}),
		"--control-ca: " + s.api.Key + " holds no PEM":          slices.Concat(relay, []string{"--control-ca", s.api.Key}),
		"--nats-cert and --nats-key: tls: private key does not": slices.Concat(relay, []string{"--nats-key", stranger.Key}),
		"needs --relay-key":                                     slices.Concat(relay, []string{"--relay-key", ""}),
		"unknown authority":                                     slices.Concat(control, etcd, []string{"--etcd-ca", stranger.CA}),
		"etcd needs --etcd-cert":                                control,
		"--etcd needs https://":                                 slices.Concat(control, []string{"--etcd", "http://" + s.cluster.Etcd.Addr}),
		"relays need a --relay-key":                             slices.Concat(control, etcd, []string{"--relay-key", ""}),
	} {
		running[want] = testbed.Start(t, command[0], command[1:]...)
	}
	for want, p := range running {
		if code, text := p.Wait(t), p.Stderr.String(); code != 1 || strings.Count(text, "\n") != 1 || !strings.Contains(text, want) {
			t.Errorf("status %d, want one line with %q, got:\n%s", code, want, text)
		}
	}
}

func TestEtcdMayWantAPassword(t *testing.T) {
	t.Parallel()
	l := openCluster(t, 1, 0)
	etcd, err := clientv3.New(clientv3.Config{Endpoints: []string{l.cluster.Etcd.Addr}, DialTimeout: time.Minute, Logger: zap.NewNop()})
	noError(t, err)
	defer etcd.Close()
	ok := func(_ any, err error) { t.Helper(); noError(t, err) }
	ctx := t.Context()
	ok(etcd.RoleAdd(ctx, "lanyard"))
	ok(etcd.RoleGrantPermission(ctx, "lanyard", "/lanyard/", "/lanyard0", clientv3.PermissionType(clientv3.PermReadWrite)))
	for _, user := range []string{"root", "lanyard"} {
		ok(etcd.UserAdd(ctx, user, "sesame"))
		ok(etcd.UserGrantRole(ctx, user, user))
	}
	l.api().Kill()
	ok(etcd.AuthEnable(ctx))

	control := l.cluster.AddControl(t, "--etcd-user", "lanyard", "--etcd-password", "sesame")
	l.cluster.AddRelay(t, "--control", control.Addr)
	a, b := l.pair()
	depart(t, a, b)
}
