package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/lanyard-relay/lanyard/e2e/internal/testbed"
)

func TestTheHookJoinsOnlyAServerThatItCanTrust(t *testing.T) {
	t.Parallel()
	serve := func(c testbed.Certificates) (*testbed.Cluster, string) {
		cluster := testbed.StartServer(t, "--bind", "0.0.0.0", "--player-tls-cert", c.Cert, "--player-tls-key", c.Key)
		return cluster, serverName(cluster.Relays[0].Port)
	}
	good, expired := testbed.NewPublicCertificates(t, time.Hour), testbed.NewPublicCertificates(t, -time.Hour)
	cluster, server := serve(good)
	_, expiredServer := serve(expired)
	_, strangeServer := serve(testbed.NewPublicCertificates(t, time.Hour))
	address, fingerprint := fmt.Sprint(testbed.RelayIP, ":", cluster.Relays[0].Port), cluster.Fingerprint(t)

	for name, m := range map[string]machine{
		"Windows": windowsMachine(testbed.NewWindowsHost(t, "alice"), 32),
		"Linux":   linuxMachine(testbed.NewHost(t, "bob"), 64),
	} {
		t.Run(name, func(t *testing.T) {
			m.host.Trust(t, good, expired)
			dir, launcher, game := m.install(t)
			expect := func(outcome, server string, flags ...string) {
				t.Helper()
				p := m.start(t, launcher, append(append([]string{"play", "--server", server}, flags...), "--", game)...)
				p.Stderr.Next(t, outcome)
				p.quit(t)
			}
			expect(", encrypted", server, "--encrypt")
			expect("its certificate is not for the name or address", address, "--encrypt")
			expect("its certificate is out of date", expiredServer, "--encrypt")
			expect("its certificate is not from an authority that this system trusts", strangeServer, "--encrypt")
			expect(", encrypted", address, "--fingerprint", fingerprint)
			expect("its fingerprint is "+fingerprint, server, "--fingerprint", wrongFingerprint)

			dir.write(t, ".lanyard/Config.yml/so that it cannot be read", "")
			expect("no network is joined", server)
		})
	}
}
