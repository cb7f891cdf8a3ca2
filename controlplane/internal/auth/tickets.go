package auth

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"fmt"
	"regexp"
	"strconv"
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
	VerifyingKey(ctx context.Context, id string) (ed25519.PublicKey, error)
}

// Tickets signs tickets, and admits their bearers.
type Tickets struct {
	Keys Keyring
	// Otherwise, if set, judges the Hellos whose ticket does not claim to be Lanyard's.
	Otherwise Authenticator
}

type claims struct {
	jwt.Claims
	Network string `json:"network"`
	Player  string `json:"player"`
	Address string `json:"address,omitempty"`
	Expose  bool   `json:"expose,omitempty"`
	// IssuedMicro tells a ticket from one that was revoked within the same second.
	IssuedMicro int64 `json:"iat_us"`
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
	now := time.Now()
	c := claims{
		Claims: jwt.Claims{
			Issuer: issuer, Audience: jwt.Audience{issuer}, Subject: g.Subject,
			ID:       rand.Text() + "-" + strconv.FormatInt(expiry.Unix(), 36),
			IssuedAt: jwt.NewNumericDate(now), Expiry: jwt.NewNumericDate(expiry),
		},
		Network: g.Network, Player: g.Player, Expose: g.Expose, IssuedMicro: now.UnixMicro(),
	}
	if g.Address != 0 {
		c.Address = g.Address.String()
	}
	ticket, err = jwt.Signed(signer).Claims(c).Serialize()
	return ticket, c.ID, err
}

// ownID is random text and the expiry in base 36.
var ownID = regexp.MustCompile(`^[A-Z2-7]{26,}-([0-9a-z]{6,7})$`)

// ExpiryOf reads a ticket's expiry from its id, which tells how long to remember its revocation.
// It is zero for an id that Issue did not make.
func ExpiryOf(id string) time.Time {
	match := ownID.FindStringSubmatch(id)
	if match == nil {
		return time.Time{}
	}
	seconds, _ := strconv.ParseInt(match[1], 36, 64) // the pattern allows only what fits
	return time.Unix(seconds, 0)
}

// Authenticate implements Authenticator.
func (t Tickets) Authenticate(ctx context.Context, hello wire.Hello) (Grant, error) {
	var c claims
	token, err := jwt.ParseSigned(hello.Ticket, []jose.SignatureAlgorithm{jose.EdDSA})
	switch {
	case err == nil && token.UnsafeClaimsWithoutVerification(&c) == nil && c.Issuer == issuer:
	case t.Otherwise != nil:
		return t.Otherwise.Authenticate(ctx, hello)
	case hello.Ticket == "":
		return Grant{}, unauthorized("this server requires a ticket")
	default:
		return Grant{}, unauthorized("the ticket is wrong or incomplete")
	}
	key, err := t.Keys.VerifyingKey(ctx, token.Headers[0].KeyID)
	if err != nil {
		return Grant{}, err
	}
	if key == nil || token.Claims(key) != nil { // which checks the signature of what was read
		return Grant{}, unauthorized("the ticket was altered, or was not signed by this server")
	}
	address, _ := fixedAddress(c.Address) // Issue wrote it
	return Grant{
		Network: c.Network, Player: c.Player, Subject: c.Subject, TicketID: c.ID, Address: address, Expose: c.Expose,
		IssuedAt: time.UnixMicro(c.IssuedMicro).UTC(), Expired: !time.Now().Before(c.Expiry.Time()),
	}, nil
}
