package controlplane

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"

	"github.com/lanyard-relay/lanyard/api/wire"
	"github.com/lanyard-relay/lanyard/controlplane/internal/registry"
	"github.com/lanyard-relay/lanyard/internal/clusterv1"
	"github.com/lanyard-relay/lanyard/internal/cursor"
)

// secretFor returns what a member resumes with: its key, and a MAC of that. So none is stored.
func (s *Server) secretFor(key registry.MemberKey) []byte {
	be := binary.BigEndian
	secret := be.AppendUint64(be.AppendUint32(key.Network[:], uint32(key.Address)), uint64(key.ID))
	mac := hmac.New(sha256.New, s.registry.TokenKey())
	mac.Write([]byte("lanyard resume"))
	mac.Write(secret)
	return mac.Sum(secret)
}

// resume returns registry.ErrNotFound for a Hello that is to be taken as a join. It does not look at the ticket,
// which may have expired since, or come from an issuer that is down.
func (s *Server) resume(ctx context.Context, req *clusterv1.JoinRequest) (registry.Seat, registry.Roster, error) {
	var key registry.MemberKey
	c := cursor.New(req.Secret)
	copy(key.Network[:], c.Bytes(len(key.Network)))
	key.Address, key.ID = wire.Addr(c.U32()), int64(c.U64())
	if c.Short() || !hmac.Equal(req.Secret, s.secretFor(key)) {
		return registry.Seat{}, registry.Roster{}, registry.ErrNotFound
	}
	return s.registry.Resume(ctx, key, registry.Seat{Relay: registry.RelayID(req.Relay), Connection: req.Connection, Encrypted: req.Encrypted})
}
