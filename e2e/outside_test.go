//go:build outside

package e2e

import (
	"os"
	"os/exec"
	"strconv"
	"testing"

	"github.com/lanyard-relay/lanyard/e2e/internal/testbed"
)

// TestAnOutsideClientAgrees runs a checker that shares no code with Lanyard. `make test-outside` names it.
func TestAnOutsideClientAgrees(t *testing.T) {
	secret := []string{"--secret", "sesame"}
	for name, cluster := range map[string]*testbed.Cluster{
		"one relay":           testbed.StartServer(t, secret...),
		"two in one process":  testbed.StartServer(t, append(secret, "--relays", "2")...),
		"two relay processes": testbed.StartCluster(t, testbed.Layout{Relays: 2, ControlFlags: secret}),
	} {
		t.Run(name, func(t *testing.T) {
			checker := exec.Command("python3", append([]string{"-B", os.Getenv("V1CHECK")}, secret...)...)
			for _, relay := range cluster.Relays {
				checker.Args = append(checker.Args, strconv.Itoa(relay.Port))
			}
			checker.Stdout, checker.Stderr = t.Output(), t.Output()
			noError(t, checker.Run())
		})
	}
}
