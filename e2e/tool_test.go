package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/lanyard-relay/lanyard/api/lanyardv1"
	"github.com/lanyard-relay/lanyard/api/wire"
	"github.com/lanyard-relay/lanyard/e2e/internal/testbed"
)

// toolArgs points `lanyard` at the cluster, from the shell of an operator who is also a player.
func (l *lan) toolArgs(args ...string) []string {
	return append([]string{
		"LANYARD_CONTROL=" + l.api().Addr, "LANYARD_ADMIN_KEY=" + testbed.AdminKey,
		"LANYARD_TICKET=own", "LANYARD_NETWORK=own", "LANYARD_ADDRESS=10.13.37.77", "LANYARD_SUBJECT=own", "LANYARD_ID=1",
	}, args...)
}

func (l *lan) tool(args ...string) string {
	l.t.Helper()
	return strings.TrimSuffix(output(l.t, l.toolArgs(args...)...), "\n")
}

func (l *lan) toolJSON(answer any, args ...string) {
	l.t.Helper()
	noError(l.t, json.Unmarshal([]byte(l.tool(append(args, "--json")...)), answer))
}

func (l *lan) expectToolError(want string, args ...string) {
	l.t.Helper()
	expectFailure(l.t, want, l.toolArgs(args...)...)
}

func expectText(t *testing.T, text, pattern string, args ...any) {
	t.Helper()
	if pattern = fmt.Sprintf(pattern, args...); !regexp.MustCompile("(?m)" + pattern).MatchString(text) {
		t.Fatalf("want %s in:\n%s", pattern, text)
	}
}

func TestTheTool(t *testing.T) {
	t.Parallel()
	check(t, testbed.StartServer(t, "--relays", "2"),
		theToolIssuesAndRevokesTickets,
		theToolListsAndDisconnectsMembers,
		theToolWatchesUntilItIsStopped,
		theToolManagesAPIKeys,
		theToolFollowsEveryPage,
		theToolCompletesLiveValues,
		theToolNamesAMistake,
		theToolGuardsKeysBeyondLoopback,
	)
}

func theToolIssuesAndRevokesTickets(t *testing.T, l *lan) {
	issue := []string{"ticket", "issue", "--network", l.name, "--player", "Al", "--subject", l.name}
	var issued struct{ Ticket, ID string }
	l.toolJSON(&issued, append(issue, "--fixed-address", fixed)...)
	first, second := l.joinWith(issued.Ticket, 0), l.joinWith(l.tool(issue...), 0)
	same(t, []wire.Addr{first.Address, second.Address}, []wire.Addr{virtual(fixed), virtual("10.13.37.1")})

	same(t, l.tool("ticket", "revoke", "id", issued.ID), "Revoked, and disconnected 1 member.")
	expectDropped(second, first)
	same(t, l.tool("ticket", "revoke", "subject", l.name, "--json"), `{"disconnected":1}`)
	second.ExpectClosed()
}

func theToolListsAndDisconnectsMembers(t *testing.T, l *lan) {
	witness, p := l.join("Witness"), l.join("Zoë\x1b[2J\tx")
	p.Send(numbered(witness.Address, 0, 2048))
	testbed.Expect[wire.Datagram](witness)
	expectText(t, l.tool("network", "list"), `^%s +2 +\d{4}-`, l.name)
	expectText(t, l.tool("member", "list"), `^%d +%s +10\.13\.37\.2 +Zoë\\x1b\[2J\\tx +- +\w+ +tcp +2\.0 KiB +0 B +(-|[\d.]+ms) +\d{4}-`, p.ClientID, l.name)

	var list struct {
		Members []struct{ ID, Player, Relay string }
	}
	l.toolJSON(&list, "member", "list", l.name)
	same(t, []any{len(list.Members), list.Members[1].Player}, []any{2, "Zoë\x1b[2J\tx"})
	expectText(t, l.tool("relay", "list"), `^%s +\S+ +serving +[1-9]`, list.Members[1].Relay)
	awaitPeer(witness, p)
	l.tool("member", "disconnect", list.Members[1].ID)
	expectDropped(witness, p)
}

func theToolWatchesUntilItIsStopped(t *testing.T, l *lan) {
	l.join("Al")
	forPeople := testbed.Start(t, "lanyard", l.toolArgs("member", "watch", l.name)...)
	forScripts := testbed.Start(t, "lanyard", l.toolArgs("member", "watch", l.name, "--json")...)
	forPeople.Await(t, &forPeople.Stdout, `present +member \d+ +10\.13\.37\.1 +"Al" in .*\n.*watching`)
	forScripts.Await(t, &forScripts.Stdout, `(?m)^{"event":"MEMBER_EVENT_CURRENT".*}$`)
	l.join("Bob\x1b").Close()
	forPeople.Await(t, &forPeople.Stdout, `joined .*"Bob\\x1b".*\n.*left .*"Bob\\x1b"`)
	forScripts.Await(t, &forScripts.Stdout, `(?m)^{"event":"MEMBER_EVENT_LEFT".*"player":"Bob\\u001b".*}$`)
	same(t, []int{forPeople.Stop(t), forScripts.Stop(t)}, []int{0, 0})
}

func theToolManagesAPIKeys(t *testing.T, l *lan) {
	key := l.tool("key", "create", "--name", l.name, "--network-prefix", "lan-")
	issue := []string{"ticket", "issue", "--network", l.name, "--player", "Al", "--admin-key", key}
	l.joinWith(l.tool(issue...), 0)
	l.expectToolError("needs an admin key", "key", "list", "--admin-key", key)

	var admin struct{ Key string }
	l.toolJSON(&admin, "key", "create", "--name", "deputy", "--scope", "admin")
	table := l.tool("key", "list", "--admin-key", admin.Key)
	expectText(t, table, `^\w+ +deputy +admin +- `)
	expectText(t, table, `^\w+ +%s +launcher +lan- `, l.name)
	l.tool("key", "delete", regexp.MustCompile(`(\w+) +` + l.name).FindStringSubmatch(table)[1])
	l.expectToolError("not one of this server's", issue...)
}

func theToolFollowsEveryPage(t *testing.T, l *lan) {
	const moreThanAPage = 1001
	admin := l.admin(0)
	var creating errgroup.Group
	creating.SetLimit(32)
	for range moreThanAPage {
		creating.Go(func() error {
			_, err := admin.CreateApiKey(admin.ctx, &lanyardv1.CreateApiKeyRequest{Name: l.name})
			return err
		})
	}
	noError(t, creating.Wait())
	same(t, strings.Count(l.tool("key", "list"), l.name), moreThanAPage)
	list := l.tool("key", "list", "--json")
	same(t, []int{strings.Count(list, l.name), strings.Count(list, `"nextPageToken":""`)}, []int{moreThanAPage, 1})
}

func theToolCompletesLiveValues(t *testing.T, l *lan) {
	issued, key := l.issue("Al", "subject", l.name), l.newKey(lanyardv1.Scope_SCOPE_LAUNCHER, "")
	p := l.joinWith(issued["ticket"].(string), 0)
	l.joinWith(l.ticket("Eve", "network", l.name+"$(date)"), 0)
	for command, want := range map[string]any{
		"":                       "signing-key",
		"member list":            l.name,
		"ticket issue --network": l.name,
		"member disconnect":      p.ClientID,
		"ticket revoke id":       issued["id"],
		"ticket revoke subject":  l.name,
		"key delete":             key.ApiKey.Id,
	} {
		expectText(t, l.tool(slices.Concat([]string{"__complete"}, strings.Fields(command), []string{""})...), `^%v\t`, want)
	}
	same(t, l.tool("__complete", "member", "watch", l.name), l.name+"\t1 member\n:4")
	for _, shell := range []string{"bash", "zsh", "fish", "powershell"} {
		expectText(t, l.tool("completion", shell), "__complete")
	}
}

func theToolNamesAMistake(_ *testing.T, l *lan) {
	for command, want := range map[string]string{
		"membre":                        `unknown command "membre"`,
		"member kick 1":                 `unknown command "kick": "lanyard member" takes one of disconnect, list, watch`,
		"completion csh":                `unknown command "csh"`,
		"ticket revoke":                 "takes one of id, subject",
		"ticket revoke id":              "usage: lanyard ticket revoke id ID",
		"ticket revoke subject":         "usage: lanyard ticket revoke subject SUBJECT",
		"member disconnect":             "usage: lanyard member disconnect ID",
		"member disconnect Al":          `"Al" is not a member's id`,
		"member disconnect 99999999":    `no member has the id "99999999"`,
		"key create":                    "name is required",
		"key create --scope root":       "want launcher or admin",
		"signing-key restore nowhere":   "open nowhere: no such file",
		"signing-key restore -":         "is not a backup",
		"relay list --control-ca /none": "--control-ca: open /none",
	} {
		l.expectToolError(want, strings.Fields(command)...)
	}
}

func theToolGuardsKeysBeyondLoopback(t *testing.T, l *lan) {
	// On Linux this still reaches the test's own server, which has no certificate.
	notLoopback := strings.Replace(l.api().Addr, "127.0.0.1", "0.0.0.0", 1)
	l.expectToolError("over TLS", "relay", "list", "--control", notLoopback)
	l.expectToolError("over TLS", "relay", "list", "--control", "https://"+l.api().Addr)
	l.expectToolError("sent only to loopback", "relay", "list", "--control", notLoopback, "--insecure", "--admin-key=")
	expectText(t, l.tool("relay", "list", "--control", notLoopback, "--insecure"), "serving")
	expectText(t, l.tool("relay", "list", "--control", "http://"+notLoopback), "serving")
}

func TestTheToolRotatesBacksUpAndRestoresSigningKeys(t *testing.T) {
	t.Parallel()
	l, file := &lan{t: t, cluster: testbed.StartServer(t), name: "lan"}, filepath.Join(t.TempDir(), "keys.json")
	ticket := l.ticket("Al")
	old := jwtPart(t, ticket, 0)["kid"].(string)
	same(t, l.tool("signing-key", "backup", file, "--json"), "{}")
	printed := l.tool("signing-key", "backup", "-")

	var rotated struct{ SigningKey struct{ ID string } }
	l.toolJSON(&rotated, "signing-key", "rotate")
	expectText(t, l.tool("signing-key", "list"), `^%s +false .*\n%s +true `, old, rotated.SigningKey.ID)
	expectText(t, l.tool("__complete", "signing-key", "delete", ""), `\A%s\t.*\n:4\z`, old)
	l.expectToolError("exists", "signing-key", "backup", file)
	saved, err := os.ReadFile(file)
	noError(t, err)
	info, err := os.Stat(file)
	noError(t, err)
	same(t, []any{string(saved), info.Mode().Perm()}, []any{printed + "\n", os.FileMode(0o600)})

	l.tool("signing-key", "delete", old)
	l.expectRefusedEverywhere(bearing(ticket, 0))
	same(t, l.tool("signing-key", "restore", file), "Added 1 signing key. The fingerprint is "+l.cluster.Fingerprint(t)+".")
	l.joinWith(ticket, 0)
}
