// Package auth decides who may join which network, and signs the tickets that say so.
package auth

import (
	"context"
	"time"

	"github.com/lanyard-relay/lanyard/api/wire"
	"github.com/lanyard-relay/lanyard/internal/link"
)

// Grant is what a client may join as.
type Grant struct {
	Network string
	Player  string
	// Subject and TicketID are empty for a player who came without a ticket.
	Subject  string
	TicketID string
	// IssuedAt is zero if it is not known, which counts as before any revocation.
	IssuedAt time.Time
	// Address, if not zero, is the only address that the client may have.
	Address wire.Addr
	// Expose lets the client open public ports.
	Expose bool
	// Expired limits the client to the address that is held for its ticket.
	Expired bool
}

// Authenticator judges a Hello, and may override its network and player.
// A wire.Reject as the error is final for the client; after any other error it tries again.
type Authenticator interface {
	Authenticate(ctx context.Context, hello wire.Hello) (Grant, error)
}

// Secret admits those whose ticket field holds the shared secret, under the names that they sent.
// An empty secret thus admits everyone who has no ticket.
type Secret struct {
	Secret string
	// Otherwise judges all other Hellos.
	Otherwise Authenticator
}

// Authenticate implements Authenticator.
func (s Secret) Authenticate(ctx context.Context, hello wire.Hello) (Grant, error) {
	if link.SameSecret(hello.Ticket, s.Secret) {
		return Grant{Network: hello.Network, Player: hello.Player, Expose: true}, nil
	}
	return s.Otherwise.Authenticate(ctx, hello)
}

func unauthorized(message string) error {
	return wire.Reject{Code: wire.RejectUnauthorized, Message: message}
}
