package auth

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/json" // which, unlike the standard one, tells "sub" from "SUB"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/lanyard-relay/lanyard/api/wire"
)

// clockSkew is how far an issuer's clock may be ahead before its new tickets are refused.
const clockSkew = time.Minute

// asymmetric leaves out HMAC, with which anyone who has read the issuer's keys could sign.
var asymmetric = []jose.SignatureAlgorithm{
	jose.EdDSA, jose.ES256, jose.ES384, jose.ES512, jose.RS256, jose.RS384, jose.RS512, jose.PS256, jose.PS384, jose.PS512,
}

// Issuer admits the bearers of JWTs that a community's own account system has signed.
type Issuer struct {
	name, audience string
	keys           *keySet
	otherwise      Authenticator
}

// NewIssuer returns an Issuer that judges the JWTs whose iss is issuer, and leaves all other tickets to otherwise.
func NewIssuer(jwksURL, issuer, audience string, otherwise Authenticator) *Issuer {
	return &Issuer{name: issuer, audience: audience, keys: newKeySet(jwksURL), otherwise: otherwise}
}

type accountClaims struct {
	jwt.Claims
	Network  string `json:"network"`
	Player   string `json:"player"`
	Address  string `json:"address"`
	Expose   bool   `json:"expose"`
	Name     string `json:"name"`
	Username string `json:"preferred_username"`
}

// Authenticate implements Authenticator.
func (i *Issuer) Authenticate(ctx context.Context, hello wire.Hello) (Grant, error) {
	if claimedIssuer(hello.Ticket) != i.name {
		return i.otherwise.Authenticate(ctx, hello)
	}
	signed, err := jose.ParseSignedCompact(hello.Ticket, asymmetric)
	if err != nil {
		return Grant{}, unauthorized("the ticket is incomplete, or is not signed with EdDSA, ECDSA or RSA")
	}
	payload, ok := verify(signed, i.keys.cached())
	if !ok {
		// A Reject is final, so first make sure that the issuer has not changed its keys.
		keys, err := i.keys.fresh(ctx)
		if err != nil {
			return Grant{}, fmt.Errorf("fetching the issuer's keys from %v: %w", i.keys.endpoint, err)
		}
		if payload, ok = verify(signed, keys); !ok {
			return Grant{}, unauthorized("the ticket was altered, or was not signed by its issuer")
		}
	}
	return i.grant(payload, hello)
}

// claimedIssuer is empty for a ticket that is not a JWT.
func claimedIssuer(ticket string) string {
	parts := strings.Split(ticket, ".")
	if len(parts) != 3 {
		return ""
	}
	var unverified struct {
		Issuer string `json:"iss"`
	}
	payload, err := base64.RawURLEncoding.DecodeString(parts[1])
	if err != nil || json.Unmarshal(payload, &unverified) != nil {
		return ""
	}
	return unverified.Issuer
}

func verify(signed *jose.JSONWebSignature, keys []jose.JSONWebKey) (payload []byte, ok bool) {
	header := signed.Signatures[0].Header
	for _, key := range keys {
		if header.KeyID != "" && header.KeyID != key.KeyID || key.Algorithm != "" && key.Algorithm != header.Algorithm {
			continue
		}
		if payload, err := signed.Verify(key); err == nil {
			return payload, true
		}
	}
	return nil, false
}

// grant judges the claims of a ticket whose signature is good.
func (i *Issuer) grant(payload []byte, hello wire.Hello) (Grant, error) {
	var c accountClaims
	err := json.Unmarshal(payload, &c)
	address, addressOK := fixedAddress(c.Address)
	now := time.Now()
	switch latest := now.Add(clockSkew); {
	case err != nil:
		return Grant{}, unauthorized("one of the ticket's claims has the wrong type")
	case !slices.Contains(c.Audience, i.audience):
		return Grant{}, unauthorized("the ticket's aud claim does not name this server")
	case c.Expiry == nil:
		return Grant{}, unauthorized("the ticket has no exp claim")
	case c.NotBefore.Time().After(latest) || c.IssuedAt.Time().After(latest):
		return Grant{}, unauthorized("the ticket's nbf or iat claim is in the future")
	case !inCalendar(c.IssuedAt.Time()):
		return Grant{}, unauthorized("the ticket's iat claim is not a time in seconds since 1970")
	case c.Subject == "":
		return Grant{}, unauthorized("the ticket has no sub claim")
	case len(c.Subject) > maxIdentity || len(c.ID) > maxIdentity:
		return Grant{}, unauthorized(fmt.Sprintf("the ticket's sub or jti claim has more than %d bytes", maxIdentity))
	case !addressOK:
		return Grant{}, unauthorized("the ticket's address claim is not an IPv4 address")
	}
	return Grant{
		Network: cmp.Or(c.Network, hello.Network),
		Player:  cmp.Or(c.Player, c.Name, c.Username, c.Subject),
		Subject: c.Subject,
		// Not a digest of the whole ticket: its bearer could respell the signature to escape a revocation.
		TicketID: cmp.Or(c.ID, digest(payload)),
		IssuedAt: c.IssuedAt.Time().UTC(),
		Address:  address,
		Expose:   c.Expose,
		Expired:  !now.Before(c.Expiry.Time()),
	}, nil
}
