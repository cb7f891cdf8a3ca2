package registry

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/lanyard-relay/lanyard/api/wire"
)

// ErrNotFound means that what was to be changed does not exist.
var ErrNotFound = errors.New("not found")

// banTarget is whom a ban keeps out.
type banTarget struct{ kind, name string }

const (
	banTicket  = "ticket"
	banSubject = "subject" // those of its tickets that are older than the ban
	banPlayer  = "player"  // in one network
)

func playerTarget(s Seat) banTarget { return banTarget{banPlayer, s.NetworkID.String() + s.Owner} }

func (t banTarget) key() string {
	return banPrefix + t.kind + "/" + base64.RawURLEncoding.EncodeToString([]byte(t.name))
}

func parseBanTarget(key string) (banTarget, error) {
	kind, encoded, _ := strings.Cut(strings.TrimPrefix(key, banPrefix), "/")
	name, err := base64.RawURLEncoding.DecodeString(encoded)
	return banTarget{kind, string(name)}, err
}

type ban struct {
	At    time.Time `json:"at"`
	Until time.Time `json:"until,omitzero"` // zero for ever

	revision int64
}

func (b ban) over(now time.Time) bool { return !b.Until.IsZero() && !now.Before(b.Until) }

// allBans is the stamp that each ban renews and each join compares, so that no join slips past a ban.
var allBans NetworkID

type bans map[banTarget]ban

// revoked reports whether the seat's ticket is void.
func (all bans) revoked(s Seat) bool {
	_, byID := all[banTarget{banTicket, s.TicketID}]
	b, bySubject := all[banTarget{banSubject, s.Subject}]
	return byID || bySubject && !s.IssuedAt.After(b.At)
}

// refusal is nil for a player who may join.
func (all bans) refusal(s Seat, now time.Time) error {
	if all.revoked(s) {
		return wire.Reject{Code: wire.RejectUnauthorized, Message: "the ticket has been revoked"}
	}
	if b, found := all[playerTarget(s)]; found && !b.over(now) {
		return wire.Reject{
			Code:    wire.RejectUnauthorized,
			Message: fmt.Sprintf("an operator has disconnected this player; try again in %v", b.Until.Sub(now).Round(time.Second)),
		}
	}
	return nil
}

// RevokeTicket voids a ticket, drops its members and returns their number. expiry is zero if it is not known.
func (r *Registry) RevokeTicket(ctx context.Context, id string, expiry time.Time) (int, error) {
	b := ban{At: time.Now().UTC()}
	if !expiry.IsZero() {
		// An expired ticket can still reclaim an address, until its hold has lapsed.
		b.Until = b.At.Add(max(expiry.Sub(b.At), 0)).Add(r.rules.Hold + time.Hour)
	}
	return r.revoke(ctx, banTarget{banTicket, id}, b)
}

// RevokeSubject voids the tickets that a subject has been given so far, drops their members and returns their number.
func (r *Registry) RevokeSubject(ctx context.Context, subject string) (int, error) {
	b := ban{At: time.Now().UTC()}
	for _, s := range r.mirror.seatsWhere(func(s Seat) bool { return s.Subject == subject }) {
		if s.IssuedAt.After(b.At) { // by an issuer whose clock is ahead
			b.At = s.IssuedAt
		}
	}
	return r.revoke(ctx, banTarget{banSubject, subject}, b)
}

func (r *Registry) revoke(ctx context.Context, target banTarget, b ban) (int, error) {
	// They are counted first, as a sweep may drop them the moment that the ban is there.
	affected := bans{target: b}
	count := len(r.mirror.seatsWhere(func(s Seat) bool { return s.Live() && affected.revoked(s) }))
	if err := r.impose(ctx, target, b); err != nil {
		return 0, err
	}
	return count, r.dropRevoked(ctx)
}

// impose returns once the mirror has every join that came before the ban.
func (r *Registry) impose(ctx context.Context, target banTarget, b ban) error {
	resp, err := r.commit(ctx, nil, put(target.key(), b), stamp{network: allBans}.renew())
	if err != nil {
		return err
	}
	return r.mirror.awaitRevision(ctx, resp.Header.Revision)
}

func (r *Registry) dropRevoked(ctx context.Context) error {
	return r.expel(ctx, r.mirror.revokedMembers())
}

// Disconnect drops a member, and keeps its player out of the network for a while.
func (r *Registry) Disconnect(ctx context.Context, id int64, outFor time.Duration) error {
	member := r.mirror.seatsWhere(func(s Seat) bool { return s.Live() && s.ID() == id })
	if len(member) == 0 {
		return ErrNotFound
	}
	ctx, now, was := context.WithoutCancel(ctx), time.Now().UTC(), member[0] // no sweep would finish this
	if err := r.impose(ctx, playerTarget(was), ban{At: now, Until: now.Add(outFor)}); err != nil {
		return err
	}
	// The player may have connected again in the meantime.
	return r.expel(ctx, r.mirror.seatsWhere(func(s Seat) bool {
		return s.Live() && s.NetworkID == was.NetworkID && s.Address == was.Address && s.Owner == was.Owner
	}))
}

// spentBans returns the deletions of the bans that are over.
func (m *mirror) spentBans(now time.Time) (deletions []clientv3.Op) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for target, b := range m.bans {
		if b.over(now) {
			deletions = append(deletions, only(unchanged(target.key(), b.revision), clientv3.OpDelete(target.key())))
		}
	}
	return deletions
}

func (m *mirror) revokedMembers() []Seat {
	return m.seatsWhere(func(s Seat) bool { return s.Live() && m.bans.revoked(s) })
}

// banned returns the refusal for a player who may not join, and the stamp as of which that is so.
func (m *mirror) banned(s Seat, now time.Time) (stamp, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return stamp{allBans, m.stamps[allBans]}, m.bans.refusal(s, now)
}
