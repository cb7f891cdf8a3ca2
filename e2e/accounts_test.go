package e2e

import (
	"crypto/ed25519"
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/lanyard-relay/lanyard/api/lanyardv1"
	"github.com/lanyard-relay/lanyard/api/wire"
	"github.com/lanyard-relay/lanyard/e2e/internal/testbed"
)

// signer is a community's key. Its JWTs are made by hand, apart from the library that checks them.
type signer struct{ key ed25519.PrivateKey }

func newSigner() signer {
	_, key, _ := ed25519.GenerateKey(nil)
	return signer{key}
}

func (s signer) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	fmt.Fprintf(w, `{"keys": [{"kty": "OKP", "crv": "Ed25519", "kid": "k", "x": %q}]}`, jwtBase64.EncodeToString(s.key.Public().(ed25519.PublicKey)))
}

// sign returns a ticket that is good, unless the changes spoil it.
func (s signer) sign(subject string, changes map[string]any) string {
	claims := map[string]any{"iss": "community", "aud": "games", "sub": subject, "network": "friday", "exp": time.Now().Add(time.Hour).Unix()}
	maps.Copy(claims, changes)
	payload, _ := json.Marshal(claims)
	signed := jwtBase64.EncodeToString([]byte(`{"alg":"EdDSA","kid":"k"}`)) + "." + jwtBase64.EncodeToString(payload)
	return signed + "." + jwtBase64.EncodeToString(ed25519.Sign(s.key, []byte(signed)))
}

func issuerFlags(url string) []string {
	return []string{"--jwks-url", url, "--jwt-issuer", "community", "--jwt-audience", "games"}
}

func serveAccounts(t *testing.T, handler http.Handler) *httptest.Server {
	site := httptest.NewServer(handler)
	t.Cleanup(site.Close)
	return site
}

func TestACommunitysIssuerAdmitsItsPlayers(t *testing.T) {
	t.Parallel()
	community := newSigner()
	l := &lan{t: t, cluster: testbed.StartServer(t, issuerFlags(serveAccounts(t, community).URL)...), name: "friday"}
	ticket := community.sign("7", map[string]any{"name": "Alice", "address": fixed, "iat": time.Now().Unix()})
	witness, alice := l.joinWith(l.ticket("Witness"), 0), l.joinWith(ticket, 0)
	expectMessage(t, witness, wire.PeerJoined{ClientID: alice.ClientID, Address: virtual(fixed), Name: "Alice"})

	for _, bad := range []string{
		"",
		newSigner().sign("8", nil),
		community.sign("8", map[string]any{"aud": "forum"}),
		community.sign("8", map[string]any{"iss": "another"}),
		community.sign("8", map[string]any{"iss": "lanyard", "aud": "lanyard"}),
		community.sign("8", map[string]any{"exp": time.Now().Unix() - 1}),
	} {
		l.expectRefusedEverywhere(bearing(bad, 0))
	}
	outside := bearing(community.sign("8", map[string]any{"address": "192.168.1.5"}), 0)
	if err := l.connect().Hello(outside); !strings.Contains(fmt.Sprint(err), "192.168.1.5") {
		t.Errorf("got %v, want a Reject that names the address", err)
	}

	same(t, l.revoke(0, &lanyardv1.RevokeTicketsRequest{Subject: "7"}), 1)
	expectDropped(witness, alice)
	l.expectRefusedEverywhere(bearing(ticket, 0))
	l.expectRefusedEverywhere(bearing(community.sign("7", nil), 0))
	later := community.sign("7", map[string]any{"iat": time.Now().Unix() + 1, "jti": "later"})
	alice = l.joinWith(later, 0)
	awaitPeer(witness, alice)
	same(t, l.revoke(0, &lanyardv1.RevokeTicketsRequest{Id: "later"}), 1)
	expectDropped(witness, alice)
	l.expectRefusedEverywhere(bearing(later, 0))
}

func TestACommunitysWebhookAnswersForAHello(t *testing.T) {
	t.Parallel()
	site := serveAccounts(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var hello struct{ Player, Ticket string }
		if json.NewDecoder(r.Body).Decode(&hello) != nil || r.Header.Get("Authorization") != "Bearer hunter2" {
			w.WriteHeader(http.StatusUnauthorized)
		} else if subject, ok := strings.CutPrefix(hello.Ticket, "session-"); ok {
			fmt.Fprintf(w, `{"allow": true, "network": "friday", "player": "[clan] %s", "subject": %q}`, hello.Player, subject)
		} else {
			fmt.Fprint(w, `{"allow": false, "message": "log in first"}`)
		}
	}))
	l := &lan{t: t, cluster: testbed.StartServer(t, "--auth-webhook", site.URL, "--auth-webhook-key", "hunter2"), name: "friday"}
	hello := wire.Hello{Version: wire.Version, Network: "ignored", Player: "Al", Ticket: "session-7"}
	witness, alice := l.joinWith(l.ticket("Witness"), 0), testbed.Join(t, l.nextRelay(), hello)
	expectMessage(t, witness, wire.PeerJoined{ClientID: alice.ClientID, Address: alice.Address, Name: "[clan] Al"})
	same(t, l.expectRefusedEverywhere(l.hello("Eve")), "log in first")

	same(t, l.revoke(0, &lanyardv1.RevokeTicketsRequest{Id: l.admin(0).listed(t, l.name, 2)[1].TicketId}), 1)
	expectDropped(witness, alice)
	l.expectRefusedEverywhere(hello)

	bob := l.joinWith("session-8", 0)
	site.Close()
	expectOverTCP(t, bob, witness)
}

func TestWhileAccountsAreUnreachableNobodyIsAdmittedOrRejected(t *testing.T) {
	t.Parallel()
	community, address := newSigner(), fmt.Sprint("127.0.0.1:", testbed.FreePort())
	url := "http://user:hunter2@" + address
	flags := append(issuerFlags(url+"/keys?token=hunter2"), "--auth-webhook", url+"/hello?token=hunter2", "--auth-webhook-key", "hunter2")
	l := &lan{t: t, cluster: testbed.StartCluster(t, testbed.Layout{Relays: 1, ControlFlags: flags}), name: "friday"}
	tickets := []string{community.sign("7", nil), "session-hunter2"}
	for _, ticket := range tickets {
		expectError(t, l.connect().Hello(bearing(ticket, 0)), testbed.ErrHungUp)
	}
	witness := l.joinWith(l.ticket("Witness"), 0)
	l.admin(0).listed(t, l.name, 1)
	if logs := l.api().Stderr.String() + l.relay(0).Stderr.String(); !strings.Contains(logs, address) || strings.Contains(logs, "hunter2") {
		t.Errorf("the logs should name %s and no secret:\n%s", address, logs)
	}

	mux := http.NewServeMux()
	mux.Handle("GET /keys", community)
	mux.HandleFunc("POST /hello", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"allow": true, "network": "friday"}`) })
	listener, err := net.Listen("tcp", address)
	noError(t, err)
	site := &httptest.Server{Listener: listener, Config: &http.Server{Handler: mux}}
	site.Start()
	defer site.Close()
	for _, ticket := range tickets {
		expectOverTCP(t, l.joinWith(ticket, 0), witness)
	}
}
