package e2e

import (
	"crypto/ed25519"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/lanyard-relay/lanyard/api/wire"
	"github.com/lanyard-relay/lanyard/e2e/internal/testbed"
)

func TestTickets(t *testing.T) {
	t.Parallel()
	for mode, flags := range map[string][]string{"open": nil, "secret": {"--secret", "s"}, "required": {"--require-tickets"}} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			check(t, testbed.StartServer(t, append(flags, "--relays", "2", "--public-address", "lan.example:1")...),
				aTicketIsAStandardJWT,
				aTicketDecidesNetworkAndName,
				badTicketsAreRejected,
				anAddressWaitsForItsSubject,
				anExpiredTicketOnlyReclaims,
				aTicketAdmitsFourAtOnce,
				aBadRequestNamesItsField,
			)
		})
	}
}

func (l *lan) api() *testbed.Control { return l.cluster.Controls[0] }

// issue returns the API's answer for a ticket to this network. Further fields come as names and values.
func (l *lan) issue(player string, fields ...any) map[string]any {
	l.t.Helper()
	request := map[string]any{"network": l.name, "player": player}
	for i := 0; i < len(fields); i += 2 {
		request[fields[i].(string)] = fields[i+1]
	}
	return l.api().Must(l.t, "POST", "/v1/tickets", request)
}

func (l *lan) ticket(player string, fields ...any) string {
	l.t.Helper()
	return l.issue(player, fields...)["ticket"].(string)
}

func bearing(ticket string, address wire.Addr) wire.Hello {
	return wire.Hello{Version: wire.Version, Network: "ignored", Player: "ignored", Ticket: ticket, Address: address}
}

func (l *lan) joinWith(ticket string, address wire.Addr) *testbed.Player {
	l.t.Helper()
	return testbed.Join(l.t, l.nextRelay(), bearing(ticket, address))
}

var jwtBase64 = base64.RawURLEncoding

func jwtPart(t *testing.T, ticket string, i int) (fields map[string]any) {
	t.Helper()
	text, err := jwtBase64.DecodeString(strings.Split(ticket, ".")[i])
	noError(t, err)
	noError(t, json.Unmarshal(text, &fields))
	return fields
}

func awaitExpiry(t *testing.T, ticket string) {
	time.Sleep(time.Until(time.Unix(int64(jwtPart(t, ticket, 1)["exp"].(float64)), 0)))
}

func aTicketIsAStandardJWT(t *testing.T, l *lan) {
	answer := l.issue("Zoë")
	header, claims := jwtPart(t, answer["ticket"].(string), 0), jwtPart(t, answer["ticket"].(string), 1)
	expiry := time.Unix(int64(claims["exp"].(float64)), 0).UTC()
	same(t, []any{header["alg"], claims["sub"], claims["jti"], answer["server"], answer["expiresAt"]},
		[]any{"EdDSA", "Zoë", answer["id"], "lan.example:1", expiry.Format(time.RFC3339)})
	if lifetime := claims["exp"].(float64) - claims["iat"].(float64); header["kid"] == nil || lifetime < 86399 || lifetime > 86401 {
		t.Fatalf("key id %v, lifetime %v s", header["kid"], lifetime)
	}
}

func aTicketDecidesNetworkAndName(t *testing.T, l *lan) {
	alice, bob := l.joinWith(l.ticket("Alice"), 0), l.joinWith(l.ticket("Bob"), 0)
	stranger := l.joinWith(l.ticket("Eve", "network", l.name+"2"), 0)
	expectMessage(t, alice, wire.PeerJoined{ClientID: bob.ClientID, Address: bob.Address, Name: "Bob"})
	expectOverTCP(t, bob, alice)
	testbed.ExpectNone[wire.PeerJoined](alice, stranger)
}

func badTicketsAreRejected(t *testing.T, l *lan) {
	good, expired := l.ticket("Alice"), l.ticket("Alice", "lifetime", "1s")
	parts, other := strings.Split(good, "."), strings.Split(l.ticket("Bob"), ".")
	_, foreignKey, _ := ed25519.GenerateKey(nil)
	signed := parts[0] + "." + parts[1]
	unsigned := jwtBase64.EncodeToString(fmt.Appendf(nil, `{"alg":"none","kid":%q}`, jwtPart(t, good, 0)["kid"]))
	awaitExpiry(t, expired)
	for _, ticket := range []string{
		"junk",
		good[:len(good)-5],
		parts[0] + "." + other[1] + "." + parts[2],
		signed + "." + jwtBase64.EncodeToString(ed25519.Sign(foreignKey, []byte(signed))),
		unsigned + "." + parts[1] + ".",
		expired,
	} {
		l.expectReject(bearing(ticket, 0), wire.RejectUnauthorized)
	}
	if log := l.api().Stderr.String(); strings.Contains(log, parts[2][:20]) || strings.Contains(log, testbed.AdminKey) {
		t.Fatalf("a ticket or key is in the log:\n%s", log)
	}
}

func anAddressWaitsForItsSubject(t *testing.T, l *lan) {
	witness, first := l.joinWith(l.ticket("Witness"), 0), l.joinWith(l.ticket("Al", "subject", "7"), 0)
	depart(t, first, witness)
	if namesake := l.joinWith(l.ticket("Al", "subject", "8"), first.Address); namesake.Address == first.Address {
		t.Fatal("a namesake got the address")
	}
	same(t, l.joinWith(l.ticket("Renamed", "subject", "7"), 0).Address, first.Address)
}

func anExpiredTicketOnlyReclaims(t *testing.T, l *lan) {
	witness, ticket := l.joinWith(l.ticket("Witness"), 0), l.ticket("Al", "lifetime", "5s")
	first := l.joinWith(ticket, 0)
	awaitExpiry(t, ticket)
	l.expectReject(bearing(ticket, first.Address), wire.RejectUnauthorized)
	depart(t, first, witness)
	second := l.joinWith(ticket, virtual("10.13.37.99"))
	second.Mute()
	same(t, []wire.Addr{second.Address, l.joinWith(ticket, first.Address).Address}, []wire.Addr{first.Address, first.Address})
}

func aTicketAdmitsFourAtOnce(_ *testing.T, l *lan) {
	ticket := l.ticket("Al")
	for range 4 {
		l.joinWith(ticket, 0)
	}
	l.expectReject(bearing(ticket, 0), wire.RejectUnauthorized)
}

func aBadRequestNamesItsField(t *testing.T, l *lan) {
	for body, field := range map[string]string{
		`{"player": "p"}`:                                                                "network",
		`{"network": "n", "player": " "}`:                                                "player",
		`{"network": "n", "player": "p", "lifetime": "-1s"}`:                             "lifetime",
		`{"network": "n", "player": "p", "lifetiem": "60s"}`:                             "lifetiem",
		`{"player": "p", "network": "` + strings.Repeat("n", 129) + `"}`:                 "network",
		`{"player": "p", "network": "n", "subject": "` + strings.Repeat("s", 257) + `"}`: "subject",
	} {
		status, answer := l.api().Call(t, testbed.AdminKey, "POST", "/v1/tickets", body)
		if status != http.StatusBadRequest || !strings.Contains(fmt.Sprint(answer["message"]), field) {
			t.Errorf("%s: %d %v", body, status, answer)
		}
	}
}

func TestWithoutATicketOrKeyNobodyGetsIn(t *testing.T) {
	t.Parallel()
	for _, cluster := range []*testbed.Cluster{testbed.StartServer(t, "--require-tickets"), testbed.StartCluster(t, testbed.Layout{Relays: 1})} {
		l := &lan{t: t, cluster: cluster, name: "lan"}
		l.expectReject(l.hello("p"), wire.RejectUnauthorized)
		for _, key := range []string{"", "wrong"} {
			status, _ := l.api().Call(t, key, "POST", "/v1/tickets", `{"network": "n", "player": "p"}`)
			same(t, status, http.StatusUnauthorized)
		}
	}
}
