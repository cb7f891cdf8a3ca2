package controlplane

import (
	"context"
	"encoding/json"
	"errors"
	"strings"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/lanyard-relay/lanyard/api/lanyardv1"
	"github.com/lanyard-relay/lanyard/controlplane/internal/registry"
	"github.com/lanyard-relay/lanyard/internal/link"
)

func (s keyService) ListSigningKeys(ctx context.Context, _ *lanyardv1.ListSigningKeysRequest) (*lanyardv1.ListSigningKeysResponse, error) {
	keys, err := s.registry.SigningKeys(ctx)
	resp := new(lanyardv1.ListSigningKeysResponse)
	for i, k := range keys {
		resp.SigningKeys = append(resp.SigningKeys, signingKeyMessage(k, i == len(keys)-1))
	}
	return resp, unavailable(err)
}

func (s keyService) RotateSigningKey(ctx context.Context, _ *lanyardv1.RotateSigningKeyRequest) (*lanyardv1.RotateSigningKeyResponse, error) {
	key, err := s.registry.RotateSigningKey(ctx)
	if err != nil {
		return nil, unavailable(err)
	}
	s.audit(ctx, "signing key rotated", "id", key.ID)
	return &lanyardv1.RotateSigningKeyResponse{SigningKey: signingKeyMessage(key, true)}, nil
}

func (s keyService) DeleteSigningKey(ctx context.Context, req *lanyardv1.DeleteSigningKeyRequest) (*lanyardv1.DeleteSigningKeyResponse, error) {
	if req.Id == "" {
		return nil, invalid("id", "is required")
	}
	if err := s.registry.DeleteSigningKey(ctx, req.Id); err != nil {
		return nil, changeError(err, "signing key", req.Id)
	}
	s.audit(ctx, "signing key deleted", "id", req.Id)
	return new(lanyardv1.DeleteSigningKeyResponse), nil
}

func signingKeyMessage(k registry.SigningKey, current bool) *lanyardv1.SigningKey {
	return &lanyardv1.SigningKey{Id: k.ID, Current: current, CreatedAt: timestamppb.New(k.Created)}
}

// backup is the format of a backup. Every later release must read it.
type backup struct {
	Format     string                `json:"format"`
	Keys       []registry.SigningKey `json:"keys"`
	ClusterKey link.ClusterKey       `json:"clusterKey,omitempty"`
}

const backupFormat = "lanyard-signing-keys-1"

func (s keyService) BackUpSigningKeys(ctx context.Context, _ *lanyardv1.BackUpSigningKeysRequest) (*lanyardv1.BackUpSigningKeysResponse, error) {
	keys, err := s.registry.SigningKeys(ctx)
	if err != nil {
		return nil, unavailable(err)
	}
	text, err := json.MarshalIndent(backup{Format: backupFormat, Keys: keys, ClusterKey: s.registry.ClusterKey()}, "", "  ")
	s.audit(ctx, "signing keys backed up")
	return &lanyardv1.BackUpSigningKeysResponse{Backup: string(text) + "\n"}, err
}

func parseBackup(text string) (b backup, _ error) {
	if err := json.Unmarshal([]byte(strings.TrimPrefix(text, "\uFEFF")), &b); err != nil {
		return b, invalid("backup", "is not a backup of signing keys: %v", err)
	}
	if b.Format != backupFormat || len(b.Keys) == 0 {
		return b, invalid("backup", "has the format %q and %d keys, and should have %q and at least one", b.Format, len(b.Keys), backupFormat)
	}
	if b.ClusterKey != nil && b.ClusterKey.Check() != nil {
		return b, invalid("backup", "has a cluster key that is damaged")
	}
	for i, key := range b.Keys {
		// More spellings of a time are read than can be written again.
		b.Keys[i].Created = key.Created.UTC()
		if timestamppb.New(key.Created).CheckValid() != nil {
			return b, invalid("backup", "has a key whose year of creation is %d", key.Created.UTC().Year())
		}
	}
	return b, nil
}

func (s keyService) RestoreSigningKeys(ctx context.Context, req *lanyardv1.RestoreSigningKeysRequest) (*lanyardv1.RestoreSigningKeysResponse, error) {
	b, err := parseBackup(req.Backup)
	if err != nil {
		return nil, err
	}
	added, err := s.registry.AddSigningKeys(ctx, b.Keys)
	if err == nil && b.ClusterKey != nil {
		err = s.registry.SetClusterKey(ctx, b.ClusterKey)
	}
	if errors.Is(err, registry.ErrBadKey) {
		return nil, invalid("backup", "has an %v", err)
	} else if err != nil {
		return nil, unavailable(err)
	}
	s.audit(ctx, "signing keys restored", "added", added, "fingerprint", s.fingerprint())
	return &lanyardv1.RestoreSigningKeysResponse{Added: uint32(added), Fingerprint: s.fingerprint()}, nil
}
