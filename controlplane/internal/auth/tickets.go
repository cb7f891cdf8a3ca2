package auth

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"fmt"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/lanyard-relay/lanyard/api/wire"
)

// issuer is the iss and aud of the tickets that Lanyard signs.
const issuer = "lanyard"

// Keyring holds the cluster's signing keys.
type Keyring interface {
	// SigningKey returns the key for new tickets.
	SigningKey() (id string, key ed25519.PrivateKey)
	// VerifyingKey returns nil for an id that is not the cluster's.
	VerifyingKey(id string) ed25519.PublicKey
}

// Tickets signs tickets, and admits their bearers.
type Tickets struct{ Keys Keyring }

type claims struct {
	jwt.Claims
	Network string `json:"network"`
	Player  string `json:"player"`
}

// Issue signs a ticket, and returns it and its id.
func (t Tickets) Issue(g Grant, expiry time.Time) (ticket, id string, err error) {
	keyID, key := t.Keys.SigningKey()
	signer, err := jose.NewSigner(
		jose.SigningKey{Algorithm: jose.EdDSA, Key: jose.JSONWebKey{Key: key, KeyID: keyID}},
		new(jose.SignerOptions).WithType("JWT"))
	if err != nil {
		return "", "", fmt.Errorf("signing key %s: %w", keyID, err)
	}
	id = rand.Text()
	ticket, err = jwt.Signed(signer).Claims(claims{
		Claims: jwt.Claims{
			Issuer: issuer, Audience: jwt.Audience{issuer}, Subject: g.Subject, ID: id,
			IssuedAt: jwt.NewNumericDate(time.Now()), Expiry: jwt.NewNumericDate(expiry),
		},
		Network: g.Network,
		Player:  g.Player,
	}).Serialize()
	return ticket, id, err
}

// Authenticate implements Authenticator.
func (t Tickets) Authenticate(_ context.Context, hello wire.Hello) (Grant, error) {
	if hello.Ticket == "" {
		return Grant{}, unauthorized("this server requires a ticket")
	}
	token, err := jwt.ParseSigned(hello.Ticket, []jose.SignatureAlgorithm{jose.EdDSA})
	if err != nil {
		return Grant{}, unauthorized("the ticket is wrong or incomplete")
	}
	key := t.Keys.VerifyingKey(token.Headers[0].KeyID)
	var c claims
	if key == nil || token.Claims(key, &c) != nil {
		return Grant{}, unauthorized("the ticket was altered, or was not signed by this server")
	}
	return Grant{
		Network: c.Network, Player: c.Player, Subject: c.Subject, TicketID: c.ID,
		Expired: !time.Now().Before(c.Expiry.Time()),
	}, nil
}
