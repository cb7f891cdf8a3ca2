package auth

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/lanyard-relay/lanyard/api/wire"
)

// maxMessage is a few lines in a player's log.
const maxMessage = 256

// Webhook asks a community's own server about each Hello.
type Webhook struct {
	endpoint endpoint
	key      string
}

// NewWebhook returns a Webhook that posts to url, with the key as a bearer unless it is empty.
func NewWebhook(url, key string) *Webhook { return &Webhook{newEndpoint(url), key} }

type question struct {
	Network string `json:"network"`
	Player  string `json:"player"`
	Ticket  string `json:"ticket"`
	Address string `json:"address,omitempty"`
}

type verdict struct {
	Allow    *bool  `json:"allow"`
	Message  string `json:"message"`
	Network  string `json:"network"`
	Player   string `json:"player"`
	Subject  string `json:"subject"`
	Address  string `json:"address"`
	Expose   bool   `json:"expose"`
	IssuedAt string `json:"issuedAt"`
}

// Authenticate implements Authenticator.
func (w *Webhook) Authenticate(ctx context.Context, hello wire.Hello) (Grant, error) {
	v, err := w.ask(ctx, hello)
	if err != nil {
		return Grant{}, fmt.Errorf("asking the webhook at %v: %w", w.endpoint, err)
	}
	if !*v.Allow {
		return Grant{}, unauthorized(v.reason(hello.Ticket, w.key))
	}
	grant, err := v.grant(hello)
	if err != nil {
		return Grant{}, fmt.Errorf("the answer of the webhook at %v: %w", w.endpoint, err)
	}
	return grant, nil
}

// ask returns a verdict whose Allow is set.
func (w *Webhook) ask(ctx context.Context, hello wire.Hello) (v verdict, _ error) {
	q := question{Network: hello.Network, Player: hello.Player, Ticket: hello.Ticket}
	if hello.Address != 0 {
		q.Address = hello.Address.String()
	}
	body, err := json.Marshal(q)
	if err != nil {
		return v, err
	}
	header := http.Header{
		"Content-Type": {"application/json"},
		// This is not sent. It lets net/http ask again when an idle connection turns out to be closed.
		"Idempotency-Key": nil,
	}
	if w.key != "" {
		header.Set("Authorization", "Bearer "+w.key)
	}
	status, answer, err := w.endpoint.ask(ctx, http.MethodPost, header, bytes.NewReader(body))
	if err != nil {
		return v, err
	}
	switch err := json.Unmarshal(answer, &v); {
	case status == http.StatusForbidden && err == nil && v.Allow != nil && !*v.Allow:
		// Any other 403 may be a proxy's, or about the key, and must not turn players away for good.
	case status != http.StatusOK:
		return v, unexpectedStatus(status)
	case err != nil:
		return v, fmt.Errorf("the answer is unreadable: %w", err)
	case v.Allow == nil:
		return v, errors.New(`the answer has no "allow"`)
	}
	return v, nil
}

// reason is what the player is told. It is also logged, so a message that repeats a secret is left out.
func (v verdict) reason(secrets ...string) string {
	message := v.Message
	for _, secret := range secrets {
		if secret != "" && strings.Contains(message, secret) {
			message = ""
		}
	}
	message = strings.ToValidUTF8(message[:min(len(message), maxMessage)], "")
	return cmp.Or(message, "the community's account server refused this player")
}

func (v verdict) grant(hello wire.Hello) (Grant, error) {
	address, addressOK := fixedAddress(v.Address)
	issuedAt, err := time.Parse(time.RFC3339, v.IssuedAt)
	switch {
	case !addressOK:
		return Grant{}, errors.New("address is not an IPv4 address")
	case v.IssuedAt != "" && err != nil || !inCalendar(issuedAt):
		return Grant{}, errors.New("issuedAt is not a time such as 2030-01-31T18:00:00Z")
	case len(v.Subject) > maxIdentity:
		return Grant{}, fmt.Errorf("subject has %d bytes, and the limit is %d", len(v.Subject), maxIdentity)
	}
	grant := Grant{
		Network: cmp.Or(v.Network, hello.Network), Player: cmp.Or(v.Player, hello.Player),
		Subject: v.Subject, IssuedAt: issuedAt.UTC(), Address: address, Expose: v.Expose,
	}
	if hello.Ticket != "" {
		grant.TicketID = digest([]byte(hello.Ticket))
	}
	return grant, nil
}
