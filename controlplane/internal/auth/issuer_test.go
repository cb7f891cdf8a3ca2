package auth

import (
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/lanyard-relay/lanyard/api/wire"
)

type fields = map[string]any

// accounts is a community's issuer, and the Issuer that trusts it.
type accounts struct {
	t       *testing.T
	issuer  *Issuer
	key     jose.JSONWebKey
	site    site
	fetches int
}

type passedOn struct{}

func (passedOn) Authenticate(context.Context, wire.Hello) (Grant, error) {
	return Grant{Player: "passed on"}, nil
}

func withAccounts(t *testing.T, test func(*testing.T, *accounts)) {
	synctest.Test(t, func(t *testing.T) {
		a := &accounts{t: t, issuer: NewIssuer(secretURL, "community", "games", passedOn{}), key: newKey("first")}
		a.publish(a.key)
		a.issuer.keys.endpoint.client.Transport = site(func(w http.ResponseWriter, r *http.Request) {
			a.fetches++
			a.site(w, r)
		})
		test(t, a)
	})
}

func newKey(id string) jose.JSONWebKey {
	_, key, _ := ed25519.GenerateKey(nil)
	return jose.JSONWebKey{Key: key, KeyID: id, Algorithm: string(jose.EdDSA)}
}

func jwks(keys ...jose.JSONWebKey) string {
	set := []any{fields{"kty": "of the future"}}
	for _, key := range keys {
		set = append(set, key.Public())
	}
	text, _ := json.Marshal(fields{"keys": set})
	return string(text)
}

func (a *accounts) publish(keys ...jose.JSONWebKey) { a.site = answering(http.StatusOK, jwks(keys...)) }

// sign returns a good ticket, but for the changes. A nil removes a claim.
func (a *accounts) sign(key jose.JSONWebKey, changes fields) string {
	a.t.Helper()
	claims := fields{"iss": "community", "aud": "games", "sub": "42", "jti": "one", "exp": time.Now().Add(time.Hour).Unix()}
	maps.Copy(claims, changes)
	maps.DeleteFunc(claims, func(_ string, value any) bool { return value == nil })
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.SignatureAlgorithm(key.Algorithm), Key: key}, nil)
	if err != nil {
		a.t.Fatal(err)
	}
	ticket, err := jwt.Signed(signer).Claims(claims).Serialize()
	if err != nil {
		a.t.Fatal(err)
	}
	return ticket
}

func (a *accounts) present(ticket string) (Grant, error) {
	return a.issuer.Authenticate(a.t.Context(), wire.Hello{Network: "asked", Player: "ignored", Ticket: ticket})
}

func (a *accounts) admit(ticket string) Grant {
	a.t.Helper()
	grant, err := a.present(ticket)
	if err != nil {
		a.t.Error(err)
	}
	return grant
}

func (a *accounts) expectReject(ticket, reason string) {
	a.t.Helper()
	_, err := a.present(ticket)
	expectReject(a.t, err, reason)
}

func TestAnIssuersClaimsMakeTheGrant(t *testing.T) {
	withAccounts(t, func(t *testing.T, a *accounts) {
		now := time.Now().UTC()
		for _, c := range []struct {
			claims fields
			want   Grant
		}{
			{nil, Grant{Network: "asked", Player: "42"}},
			{fields{"aud": []string{"forum", "games"}, "nbf": now.Add(clockSkew).Unix()}, Grant{Network: "asked", Player: "42"}},
			{fields{"preferred_username": "al"}, Grant{Network: "asked", Player: "al"}},
			{fields{"preferred_username": "al", "name": "Alice"}, Grant{Network: "asked", Player: "Alice"}},
			{fields{"name": "Alice", "player": "Ace", "network": "friday"}, Grant{Network: "friday", Player: "Ace"}},
			{fields{"address": "10.13.37.9", "iat": now.Unix()}, Grant{Network: "asked", Player: "42", Address: 0x0A0D2509, IssuedAt: now}},
			{fields{"exp": now.Unix()}, Grant{Network: "asked", Player: "42", Expired: true}},
		} {
			c.want.Subject, c.want.TicketID = "42", "one"
			if got := a.admit(a.sign(a.key, c.claims)); got != c.want {
				t.Errorf("%v: got %+v, want %+v", c.claims, got, c.want)
			}
		}
	})
}

func TestABadClaimIsRejectedByName(t *testing.T) {
	withAccounts(t, func(_ *testing.T, a *accounts) {
		later := time.Now().Add(clockSkew + time.Second).Unix()
		for claim, values := range map[string][]any{
			"aud": {nil, "forum"}, "exp": {nil}, "nbf": {later}, "iat": {later}, "address": {"::1", "soon"},
			"sub": {nil, strings.Repeat("s", maxIdentity+1)}, "jti": {strings.Repeat("j", maxIdentity+1)},
		} {
			for _, value := range values {
				a.expectReject(a.sign(a.key, fields{claim: value}), claim)
			}
		}
		a.expectReject(a.sign(a.key, fields{"network": 7}), "wrong type")
	})
}

func TestOnlyTheIssuersOwnSignatureAdmits(t *testing.T) {
	withAccounts(t, func(_ *testing.T, a *accounts) {
		good, other := strings.Split(a.sign(a.key, nil), "."), strings.Split(a.sign(a.key, fields{"sub": "1"}), ".")
		public := jose.JSONWebKey{Key: []byte(a.key.Public().Key.(ed25519.PublicKey)), KeyID: "first", Algorithm: "HS256"}
		forEncryption := newKey("second")
		forEncryption.Use = "enc"
		a.publish(a.key, forEncryption)
		a.expectReject(good[0]+"."+other[1]+"."+good[2], "altered")
		a.expectReject(a.sign(newKey("first"), nil), "not signed by its issuer")
		a.expectReject(a.sign(forEncryption, nil), "not signed by its issuer")
		a.expectReject(a.sign(public, nil), "not signed with")
		a.expectReject(base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"none"}`))+"."+good[1]+".", "not signed with")
	})
}

func TestATicketWithoutAnIDKeepsOneUnderAnySignature(t *testing.T) {
	rsaKey, _ := rsa.GenerateKey(rand.Reader, 2048)
	ecKey, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	withAccounts(t, func(t *testing.T, a *accounts) {
		claims := fields{"jti": nil, "exp": time.Now().Add(time.Hour).Unix()}
		id := a.admit(a.sign(a.key, claims)).TicketID
		if other := a.admit(a.sign(a.key, fields{"jti": nil, "sub": "1"})).TicketID; id == "" || id == other {
			t.Errorf("two tickets have the ids %q and %q", id, other)
		}
		for algorithm, private := range map[string]crypto.Signer{"RS256": rsaKey, "PS512": rsaKey, "ES256": ecKey} {
			key := jose.JSONWebKey{Key: private, Algorithm: algorithm}
			a.publish(a.key, key)
			if got := a.admit(a.sign(key, claims)).TicketID; got != id {
				t.Errorf("%s: got the id %q, want %q", algorithm, got, id)
			}
		}
	})
}

func TestOtherTicketsArePassedOnWithoutAFetch(t *testing.T) {
	withAccounts(t, func(t *testing.T, a *accounts) {
		for _, ticket := range []string{"", "secret", "a.b.c", a.sign(a.key, fields{"iss": "other"}), a.sign(a.key, fields{"iss": nil})} {
			if got := a.admit(ticket); got.Player != "passed on" || a.fetches != 0 {
				t.Errorf("%q: got %+v after %d fetches", ticket, got, a.fetches)
			}
		}
	})
}

func TestAWithdrawnKeyLastsAMinute(t *testing.T) {
	withAccounts(t, func(_ *testing.T, a *accounts) {
		ticket := a.sign(a.key, nil)
		a.admit(ticket)
		a.publish(newKey("second"))
		time.Sleep(time.Minute - time.Second)
		a.admit(ticket)
		time.Sleep(time.Second)
		a.expectReject(ticket, "not signed by its issuer")
	})
}

func TestAKeyThatIsPublishedDuringAFetchAdmits(t *testing.T) {
	withAccounts(t, func(_ *testing.T, a *accounts) {
		old, second := a.site, newKey("second")
		a.site = func(w http.ResponseWriter, r *http.Request) {
			a.publish(second)
			time.Sleep(2 * time.Second)
			old(w, r)
		}
		var first sync.WaitGroup
		defer first.Wait()
		first.Go(func() { a.admit(a.sign(a.key, nil)) })
		time.Sleep(time.Second)
		a.admit(a.sign(second, nil))
	})
}

func TestForgedTicketsCostTheIssuerOneFetchASecond(t *testing.T) {
	withAccounts(t, func(t *testing.T, a *accounts) {
		forged := a.sign(newKey("unknown"), nil)
		var flood sync.WaitGroup
		for range 300 {
			flood.Go(func() { a.expectReject(forged, "not signed by its issuer") })
			time.Sleep(10 * time.Millisecond)
		}
		if flood.Wait(); a.fetches > 4 {
			t.Errorf("%d fetches in 3 s", a.fetches)
		}
	})
}

func TestAFailingIssuerNeitherAdmitsNorRejects(t *testing.T) {
	withAccounts(t, func(t *testing.T, a *accounts) {
		sites, ticket := faults(jwks(a.key)), a.sign(a.key, nil)
		sites["no public key"] = answering(http.StatusOK, `{"issuer": "community"}`)
		for cause, s := range sites {
			a.site = s
			_, err := a.present(ticket)
			expectFault(t, err, cause)
		}
		a.publish(a.key)
		a.admit(ticket)
	})
}

func TestAFailedFetchLeavesTheCachedKeys(t *testing.T) {
	withAccounts(t, func(t *testing.T, a *accounts) {
		a.admit(a.sign(a.key, nil))
		a.site = answering(http.StatusBadGateway, "")
		_, err := a.present(a.sign(newKey("unknown"), nil))
		expectFault(t, err, "502")
		a.admit(a.sign(a.key, nil))
	})
}
