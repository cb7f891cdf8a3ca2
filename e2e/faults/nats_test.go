package faults

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/lanyard-relay/lanyard/api/wire"
	"github.com/lanyard-relay/lanyard/e2e/internal/testbed"
)

// staleAfter is the relays' limit of a second, and time for a busy machine. Every hold-up here is longer.
const staleAfter = 2500 * time.Millisecond

// A splitMatch has two gamers on each of two relays.
type splitMatch struct {
	*testbed.Match
	cluster *testbed.Cluster
	far     *cabledRelay
}

func natsConfigFile(t *testing.T, config string) []string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "nats.conf")
	if err := os.WriteFile(path, []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	return []string{"-c", path}
}

func startSplitMatch(t *testing.T, natsFlags ...string) splitMatch {
	t.Helper()
	cluster := testbed.StartCluster(t, testbed.Layout{Relays: 1, ControlFlags: []string{"--open"}, NATSFlags: natsFlags})
	near, far := cluster.Relays[0], addCabledRelay(t, cluster)
	match := testbed.StartMatch(t, "lan", seat(near, near), seat(near, nil), seat(far.Relay, far.Relay), seat(far.Relay, nil))
	return splitMatch{match, cluster, far}
}

// expectRecovery is for when NATS has just come back. Each stream between the relays must have had that many resets.
func (m splitMatch) expectRecovery(t *testing.T, resets int) {
	t.Helper()
	began := time.Now()
	m.AwaitTraffic(t, m.Gamers[0], m.Gamers[2])
	measure(t, "until datagrams and streams cross again", time.Since(began), 5*time.Second)
	m.ExpectRecovery(t)
	m.ExpectUnharmed(t, m.Gamers[:2]...)
	m.ExpectUnharmed(t, m.Gamers[2:]...)
	for from, to := range testbed.Pairs(m.Gamers[1:3]) {
		if f := m.Flow(from, to); f.Lost == 0 || f.Resets != resets {
			t.Errorf("from %s to %s, want some loss and %d resets: %+v", from.Name, to.Name, resets, f)
		}
	}
	expectNobodyLeftAndNothingStale(t, m.Match)
}

func expectNobodyLeftAndNothingStale(t *testing.T, match *testbed.Match) {
	t.Helper()
	for from, to := range testbed.Pairs(match.Gamers) {
		if f := match.Flow(from, to); f.PeerLefts > 0 || f.MaxDelay > staleAfter {
			t.Errorf("from %s to %s: %+v", from.Name, to.Name, f)
		}
	}
}

func TestStreamsAreResetAcrossALongOutageOfNATS(t *testing.T) {
	t.Parallel()
	m := startSplitMatch(t)
	m.cluster.NATS.Kill()
	down := time.After(lasting(0, 3*time.Minute))
	time.Sleep(30 * time.Second) // of a stream's 40, which outlast a test's patience
	for from, to := range testbed.Pairs(m.Gamers[1:3]) {
		testbed.Eventually(t, "a reset", func() bool { return m.Flow(from, to).Resets > 0 })
	}
	<-down
	m.cluster.NATS.Restart(t)
	m.expectRecovery(t, 1)
}

func TestStreamsAreExactAcrossAShortOutageOfNATS(t *testing.T) {
	t.Parallel()
	for name, outage := range map[string]func(*testing.T, splitMatch){
		"a restart": func(t *testing.T, m splitMatch) {
			m.cluster.NATS.Kill()
			time.Sleep(time.Second)
			m.cluster.NATS.Restart(t)
		},
		"a restart that refuses the relays at first": func(t *testing.T, m splitMatch) {
			m.cluster.NATS.Kill()
			_, port, _ := strings.Cut(m.cluster.NATS.Addr, ":")
			strict := testbed.StartNATS(t, "-p", port, "--auth", "a token that no relay has")
			strict.Await(t, &strict.Stderr, `(?s)(authentication error.*){6}`)
			strict.Kill()
			m.cluster.NATS.Restart(t)
		},
		// The connections outlast the short one, and bring all that waited in them.
		"a freeze": func(_ *testing.T, m splitMatch) {
			m.cluster.NATS.Signal(syscall.SIGSTOP)
			time.Sleep(lasting(3500*time.Millisecond, 15*time.Second))
			m.cluster.NATS.Signal(syscall.SIGCONT)
		},
		"a link that goes silent": func(t *testing.T, m splitMatch) {
			defer testbed.Blackhole(t, m.far.toNATS...)()
			began := time.Now()
			m.far.Await(t, &m.far.Stderr, "lost NATS")
			measure(t, "until the relay notices", time.Since(began), 7*time.Second)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m := startSplitMatch(t)
			outage(t, m)
			m.expectRecovery(t, 0)
		})
	}
}

func TestNATSDropsASlowConsumer(t *testing.T) {
	t.Parallel()
	m := startSplitMatch(t, natsConfigFile(t, "max_pending: 1MB")...)
	m.far.natsCable.Throttle(100 * time.Millisecond) // a tenth of what the match needs, so all that crosses is ever later
	time.Sleep(5 * time.Second)

	hello := wire.Hello{Network: "another", Player: "bulk"}
	reader := testbed.Join(t, m.far.Addr, hello)
	sender := testbed.Join(t, m.cluster.Relays[0].Addr, hello)
	testbed.Eventually(t, "NATS to drop the relay", func() bool {
		for range 8 {
			sender.Send(wire.Datagram{Peer: reader.Address, Payload: make([]byte, 60_000)})
		}
		return strings.Contains(m.cluster.NATS.Stderr.String(), "Slow Consumer")
	})
	m.far.natsCable.Throttle(0)
	m.expectRecovery(t, 0)
}

func TestARelayDoesNotStartOnNATSThatCannotCarryItsTraffic(t *testing.T) {
	t.Parallel()
	cluster := testbed.StartCluster(t, testbed.Layout{})
	for config, cause := range map[string]string{
		"max_payload: 64KB": "max_payload",
		`authorization { users: [{user: u, password: p, permissions: {subscribe: {deny: ">"}}}] }`: "Permissions Violation for Subscription",
		`authorization { users: [{user: u, password: p, permissions: {publish: {deny: ">"}}}] }`:   "Permissions Violation for Publish",
	} {
		nats := testbed.StartNATS(t, natsConfigFile(t, config)...)
		relay := testbed.Start(t, "lanyard-relay", "--insecure", "--bind", "127.0.0.1", "--port", "0",
			"--control", cluster.Controls[0].Addr, "--nats", "nats://u:p@"+nats.Addr)
		if status := relay.Wait(t); status == 0 || relay.Stdout.String() != "" || !strings.Contains(relay.Stderr.String(), cause) {
			t.Errorf("with %s: status %d after %q", config, status, relay.Stdout.String())
		}
	}
}
