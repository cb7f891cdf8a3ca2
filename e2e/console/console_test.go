// Package console tests the operators' web page in a real browser, by keyboard alone.
package console

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/lanyard-relay/lanyard/api/client"
	"github.com/lanyard-relay/lanyard/api/invite"
	"github.com/lanyard-relay/lanyard/api/wire"
	"github.com/lanyard-relay/lanyard/e2e/internal/testbed"
	"github.com/lanyard-relay/lanyard/internal/wake"
)

func TestMain(m *testing.M) { testbed.Main(m) }

func (b *browser) signIn(key string) {
	b.t.Helper()
	b.await("h2", "Sign in")
	b.press(key + enter)
	b.await("h1", "Overview")
}

func (b *browser) visit(view string) {
	b.t.Helper()
	b.use(view)
	b.await("h1", view)
}

func (b *browser) expect(expression, want string) {
	b.t.Helper()
	if got := b.eval(expression, ""); got != want {
		b.t.Fatalf("%s is %q, want %q", expression, got, want)
	}
}

func TestSigningInAndEveryEmptyAndErrorState(t *testing.T) {
	cluster, b := testbed.StartCluster(t, testbed.Layout{}), startBrowser(t)
	control := cluster.Controls[0]
	newKey := func(scope string) map[string]any {
		return control.Must(t, "POST", "/v1/apiKeys", object{"name": "test", "scope": scope})
	}
	for key, want := range map[string]string{"wrong": "not one of this server's", "ключ": "only ASCII", newKey("SCOPE_LAUNCHER")["key"].(string): "needs an admin key"} {
		b.open("http://" + control.Addr + "/console/")
		b.await("h2", "Sign in")
		b.press(key + enter)
		b.await("[role=alert]", want)
	}
	b.screenshot("sign-in")
	admin := newKey("SCOPE_ADMIN")
	b.open("http://" + control.Addr)
	b.signIn(admin["key"].(string))
	b.await("main", "No relay is running")
	b.screenshot("empty")
	for view, want := range map[string]string{"Networks": "while somebody is in it", "Members": "Nobody is playing", "Events": "nothing to tell"} {
		b.visit(view)
		b.await("main", want)
	}
	b.visit("Tickets")
	b.press(tab + "friday" + tab + " " + enter)
	b.await("[role=alert]", "player is required")
	b.press("Al" + enter)
	b.await(".result", "--public-address")

	b.visit("Overview")
	relay := cluster.AddRelay(t)
	b.await("table", "serving")
	relay.Kill()
	b.await("table", "unreachable")
	control.Kill()
	b.await(".banner", "does not answer")
	b.screenshot("error")
	control.Restart(t)
	testbed.Eventually(t, "the banner to go", func() bool { return b.text(".banner") == "" })

	control.Must(t, "DELETE", fmt.Sprint("/v1/apiKeys/", admin["apiKey"].(object)["id"]), nil)
	b.await("[role=alert]", "Signed out")
	b.signIn(testbed.AdminKey)
	b.use("Sign out")
	b.await("h2", "Sign in")
	b.expect("sessionStorage.length + localStorage.length + document.cookie", "0")
	b.expectNoComplaints()
}

func TestAnOperatorIssuesFindsDisconnectsAndRevokes(t *testing.T) {
	const name, network = `<img src=x onerror=alert(1)>`, `"><script>a&b#c</script>`
	cluster, b := testbed.StartServer(t, "--require-tickets"), startBrowser(t)
	b.open("http://" + cluster.Controls[0].Addr)
	b.signIn(testbed.AdminKey)
	b.visit("Tickets")
	b.press(tab + network + tab + name + enter)
	b.await("textarea", "NetworkRelay:")
	b.screenshot("ticket")
	invitation, err := invite.Parse(strings.Fields(b.text("textarea"))[2])
	must(t, err)
	b.await("textarea", "Ticket: "+invitation.Ticket)
	config := client.Config{Server: invitation.Server, Fingerprint: invitation.Fingerprint, Ticket: invitation.Ticket}
	invited, err := client.Join(t.Context(), config)
	must(t, err)
	defer invited.Close()
	bob := testbed.Join(t, invitation.Server, wire.Hello{Ticket: cluster.Ticket(t, "other", "Bob\u202E\x1b")})

	b.visit("Networks")
	b.await("table", network)
	b.use(network)
	b.await("table", name)
	b.await("table", " ms")
	b.await("table", "encrypted")
	b.expect(`[document.querySelectorAll("tbody tr").length, document.querySelectorAll("main img, main script").length]`, "1,0")
	b.use("Revoke " + name)
	b.await("dialog", "Every ticket")
	b.press(escape)
	b.use("Revoke " + name)
	b.use("Revoke")
	b.await("[role=status]", "Revoked, and disconnected 1 member.")
	testbed.Eventually(t, "the member to be dropped for good", func() bool { return invited.State().Status == client.Closed })

	b.use("Show all")
	b.await("table", `Bob\u{202e}\u{1b}`)
	b.use("Disconnect Bob\u202E\x1b")
	b.screenshot("confirm")
	b.use("Disconnect")
	bob.ExpectClosed()
	b.await("main", "Nobody is playing")

	b.visit("Events")
	b.await("table", "has ended the membership")
	b.screenshot("events")
	b.press("/revoked")
	b.await("tr:has(.bad)", name)
	testbed.Eventually(t, "only that to be left", func() bool { return !strings.Contains(b.text("table"), "joined") })
	b.expectNoComplaints()
}

// play has the players send datagrams until the test ends, in waves, and some to nobody.
func play(t *testing.T, players []*testbed.Player) {
	var playing sync.WaitGroup
	ctx, stop := context.WithCancel(t.Context())
	t.Cleanup(func() { stop(); playing.Wait() })
	playing.Go(func() {
		for tick := 0; wake.After(ctx, 50*time.Millisecond); tick++ {
			for i, p := range players[:len(players)*(6+tick/30%5)/10] {
				d := wire.Datagram{Peer: wire.Broadcast, Payload: make([]byte, 120)}
				if i == tick%(len(players)*2) {
					d.Peer = p.Address + 100
				}
				_ = p.TrySend(d) // a failure shows as a graph without a line
			}
		}
	})
}

func TestTenThousandMembersOnADesktopAndAPhone(t *testing.T) {
	cluster := testbed.StartServer(t, "--relays", "3", "--client-timeout", "10m")
	names, games := []string{"Alice", "Bob", "Carol", "Dmitri", "Eun-ji", "Farid", "Grace", "Zoë"}, []string{"doom", "quake", "descent", "openarena", "warcraft"}
	players := make([]*testbed.Player, 10_000)
	var joins sync.WaitGroup
	for i := range players {
		players[i] = testbed.Connect(t, cluster.Relays[i%3].Addr)
		joins.Go(func() {
			network := i / len(names)
			hello := wire.Hello{Network: fmt.Sprint(games[network%len(games)], "-", network), Player: fmt.Sprint(names[i%len(names)], " ", i)}
			if err := players[i].Hello(hello); err != nil {
				t.Error(err)
			}
		})
		if i%200 == 199 {
			joins.Wait()
		}
	}
	b := startBrowser(t)
	b.open("http://" + cluster.Controls[0].Addr)
	b.signIn(testbed.AdminKey)
	play(t, players[:40])
	b.await(".figures", "10,000")
	b.await(".legend", "no_such_member")
	testbed.Eventually(t, "the graph to fill", func() bool { return b.eval(`document.querySelector("polyline").points.length > 5`, "") == "true" })
	b.screenshot("overview")

	b.visit("Members")
	b.await(".pages", "10,000 members, page\u00a01")
	b.expect(`document.querySelectorAll("tbody tr").length`, "50")
	b.screenshot("members")
	first := b.text("tbody tr:first-child td:first-child")
	b.use("Next")
	b.await(".pages", "page\u00a02")
	if b.text("tbody tr:first-child td:first-child") == first {
		t.Fatal("the second page is the first")
	}
	b.press("/zoë 9999")
	b.await(".pages", "1 member")
	b.await("table", "warcraft-1249")

	// A refresh leaves the focus where it is.
	b.tabTo("Disconnect Zoë 9999")
	players[9999].Send(wire.Datagram{Peer: wire.Broadcast, Payload: make([]byte, 777)})
	b.await("table", "777 B")
	if got := b.focused(); got != "Disconnect Zoë 9999" {
		t.Fatalf("the focus has moved to %q", got)
	}

	b.resize(360, 740)
	b.devTools("Emulation.setEmulatedMedia", object{"features": []object{{"name": "prefers-color-scheme", "value": "dark"}}}, nil)
	for _, view := range []struct{ title, shows string }{{"Tickets", "Revoke"}, {"Overview", "serving"}, {"Networks", "1,250"}, {"Members", "10,000"}, {"Events", "joined"}} {
		b.open("http://" + cluster.Controls[0].Addr + "/#" + strings.ToLower(view.title))
		b.await("main", view.shows)
		b.expect(`[...document.querySelectorAll("html, nav, .table")].every(e => e.scrollWidth <= e.clientWidth) && innerWidth`, "360")
		b.screenshot("phone-" + strings.ToLower(view.title))
	}
	b.expect(`performance.getEntriesByType("resource").every(r => r.name.startsWith(origin))`, "true")
	b.expectNoComplaints()
}
