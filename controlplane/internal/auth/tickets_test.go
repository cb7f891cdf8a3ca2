package auth

import (
	"context"
	"crypto/ed25519"
	"encoding/base64"
	"testing"
	"time"

	"github.com/lanyard-relay/lanyard/api/wire"
)

type oneKey struct{ key ed25519.PrivateKey }

func (k oneKey) SigningKey() (string, ed25519.PrivateKey) { return "K1", k.key }

func (k oneKey) VerifyingKey(context.Context, string) (ed25519.PublicKey, error) {
	return k.key.Public().(ed25519.PublicKey), nil
}

// This is a ticket as releases have issued it. It must always be good.
func TestATicketOfTheFirstFormatIsRead(t *testing.T) {
	keys, encode := oneKey{ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))}, base64.RawURLEncoding.EncodeToString
	const id = "ABCDEFGHIJKLMNOPQRSTUVWXYZ-1vuhmo0"
	signed := encode([]byte(`{"alg":"EdDSA","kid":"K1","typ":"JWT"}`)) + "." + encode([]byte(
		`{"iss":"lanyard","aud":"lanyard","sub":"7","jti":"`+id+`","iat":1767225600,"iat_us":1767225600000001,`+
			`"exp":4102444800,"network":"friday","player":"Zoë","address":"10.13.37.9"}`))
	got, err := Tickets{Keys: keys}.Authenticate(t.Context(), wire.Hello{Ticket: signed + "." + encode(ed25519.Sign(keys.key, []byte(signed)))})
	want := Grant{Network: "friday", Player: "Zoë", Subject: "7", TicketID: id, Address: 0x0A0D2509, IssuedAt: time.Date(2026, 1, 1, 0, 0, 0, 1000, time.UTC)}
	if err != nil || got != want || ExpiryOf(id).Unix() != 4102444800 {
		t.Fatalf("got %+v, expiring at %d: %v", got, ExpiryOf(id).Unix(), err)
	}
}

func TestAnotherIssuersIDTellsNoExpiry(t *testing.T) {
	for _, id := range []string{"", "session-1", "01ARZ3NDEKTSV4RRFFQ69G5FAV-1", "123e4567-e89b-12d3-a456-426614174000"} {
		if expiry := ExpiryOf(id); !expiry.IsZero() {
			t.Errorf("%q expires at %v", id, expiry)
		}
	}
}
