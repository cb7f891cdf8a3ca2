package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/lanyard-relay/lanyard/api/client"
	"github.com/lanyard-relay/lanyard/e2e/internal/testbed"
)

// expectDiagnosis runs the doctor on a host, and expects each pattern to match some of its lines.
func expectDiagnosis(t *testing.T, host *testbed.Host, args []string, patterns ...string) {
	t.Helper()
	cmd := host.Command(testbed.Bin("lanyard"), append([]string{"doctor"}, args...)...)
	out, _ := cmd.CombinedOutput()
	for _, pattern := range patterns {
		expectText(t, string(out), "%s", pattern)
	}
	fails := slices.ContainsFunc(patterns, func(p string) bool { return strings.Contains(p, "FAIL") })
	if cmd.ProcessState.Success() == fails {
		t.Fatalf("the doctor ended with %v after:\n%s", cmd.ProcessState, out)
	}
}

func TestTheDoctorNamesEachFaultAndItsCure(t *testing.T) {
	t.Parallel()
	l, host := startInviting(t), testbed.NewHost(t, "alice")
	invite, dir := l.inviteAlice(), newFolder(t, "probe/proxied32.exe")
	game := dir.path("proxied32.exe")
	with := func(args ...string) []string { return append([]string{invite}, args...) }

	expectDiagnosis(t, host, with(), `^warn +Members +nobody else is in "friday"\n +A friend`)
	l.start(client.Config{Ticket: l.ticket("Alice"), Fingerprint: l.cluster.Fingerprint(t), Address: virtual("10.13.37.9").IP()}, &goClient{})
	expectDiagnosis(t, host, with(), `^warn +Members +nobody else is in "friday" but "Alice" at 10.13.37.9, who has your name`)
	l.start(client.Config{Ticket: l.ticket("Bob\x1b[2J"), Fingerprint: l.cluster.Fingerprint(t)}, &goClient{})
	expectDiagnosis(t, host, with(game), `^ok +Game +proxied32.exe is a 32-bit Windows`, `^ok +Hook +.lanyard play`, `^ok +DNS .*192\.0\.2\.1`,
		`^warn +TCP +127\.0\.0\.9`, `^ok +TCP +192\.0\.2\.1`, `^ok +Ticket .*"friday" as 10\.13\.37\.1`, `^ok +Encryption`, `^ok +UDP`,
		`Round trip +[\d.]+.?s to the relay`, `^ok +Members +"Bob\\x1b\[2J" at 10\.13\.37\.2`, `^ok +Subnet`)
	expectDiagnosis(t, host, with(testbed.Bin("probe/probe32")), `32-bit Linux program\nok +Hook`)

	expectDiagnosis(t, host, with("--server", "nowhere.test"), `^FAIL +DNS +nowhere.test is unknown\n +Check the spelling`)
	expectDiagnosis(t, host, with("--server", serverName(1)), `^FAIL +TCP +192.0.2.1:1 .*refused\n +Ask whether the server is running`)
	expectDiagnosis(t, host, with("--ticket", "wrong"), `^FAIL +Ticket +the ticket is wrong.*\n +Ask the operator`)
	expectDiagnosis(t, host, with("--fingerprint", "sha256:"+strings.Repeat("0", 64)), `^FAIL +Encryption .*fingerprint is.*\n +Get a new invite`)
	expectDiagnosis(t, host, with(testbed.Bin("lanyard")), `^FAIL +Hook .*statically linked`)
	expectDiagnosis(t, host, with(dir.path("absent.exe")), `^FAIL +Game .*no such file`, `^ok +Ticket`)

	output(t, "install", invite, game)
	expectDiagnosis(t, host, []string{game}, `^ok +Hook +the game loads it by itself, as version.dll`, `^ok +Config`, `^ok +Ticket`)
	expectDiagnosis(t, host, []string{game, "--server", fmt.Sprint(testbed.RelayIP, ":", l.relay(0).Port)}, `^ok +DNS +192`, `^ok +Ticket`)
	wrong, err := os.ReadFile(testbed.Bin("windows/proxy64/version.dll"))
	noError(t, err)
	dir.write(t, "version.dll", string(wrong))
	dir.write(t, ".lanyard/Config.yml", "NetworkRelay: [")
	expectDiagnosis(t, host, []string{game}, `^FAIL +Hook +version.dll .* 64-bit hook\n +Delete it`, `^FAIL +Config .*line 1`)
	dir.write(t, ".lanyard/Config.yml", l.tool("ticket", "issue", "--network", l.name, "--player", "A: [b\n", "--format", "config"))
	expectDiagnosis(t, host, []string{game}, `^FAIL +Hook`, `^ok +Config`, `^ok +Encryption`)

	host.BlockUDP(t)
	testbed.Cable(t, host, "10.13.37.200", testbed.NewHost(t, "printer"), "10.13.37.201")
	expectDiagnosis(t, host, with("--server", fmt.Sprint(testbed.RelayIP, ":", l.relay(0).Port)), `^warn +UDP +gets no answer.*\n +Let UDP through`, `^FAIL +Subnet .*overlaps 10.13.37.200/24, of your adapter eth1\n +The game`)
}
