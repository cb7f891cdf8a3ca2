package e2e

import (
	"testing"

	"github.com/lanyard-relay/lanyard/e2e/internal/testbed"
)

func TestTheToolLoadsAServer(t *testing.T) {
	t.Parallel()
	l := &lan{t: t, cluster: testbed.StartServer(t, "--secret", "sesame")}
	bench := func(args ...string) []string {
		return append([]string{"bench", "--server", l.cluster.Relays[0].Addr, "--players", "6", "--network-size", "3", "--duration", "1s", "--no-udp"}, args...)
	}
	var report struct{ Players, Expected, Arrived int }
	l.toolJSON(&report, bench("--issue-tickets", "--broadcast", "--fingerprint", l.cluster.Fingerprint(t))...)
	if report.Players != 6 || report.Expected == 0 || report.Arrived != report.Expected {
		t.Errorf("got %+v", report)
	}

	p := testbed.Start(t, "lanyard", bench("--secret", "sesame")...)
	same(t, p.Wait(t), 0)
	expectText(t, p.Stderr.String(), `^joining 100 %%: 6 players`)
	expectText(t, p.Stdout.String(), `^Lost +0 of [1-9]`)
	testbed.Eventually(t, "its players to have left", func() bool {
		return len(l.api().Must(t, "GET", "/v1/members", nil)["members"].([]any)) == 0
	})

	refused := testbed.Start(t, "lanyard", bench()...)
	same(t, refused.Wait(t), 1)
	expectText(t, refused.Stderr.String(), `^lanyard: after 0 joins: .*ticket`)
	l.expectToolError("do not fill networks of 4", bench("--network-size", "4")...)
	l.expectToolError("--server is needed", "bench")
}
