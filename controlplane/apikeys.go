package controlplane

import (
	"context"
	"strings"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/lanyard-relay/lanyard/api/lanyardv1"
	"github.com/lanyard-relay/lanyard/controlplane/internal/registry"
)

const maxKeyName = 128

type keyService struct {
	lanyardv1.UnimplementedKeyServiceServer
	*Server
}

//nolint:revive // the generated interface spells it so
func (s keyService) CreateApiKey(ctx context.Context, req *lanyardv1.CreateApiKeyRequest) (*lanyardv1.CreateApiKeyResponse, error) {
	admin := req.Scope == lanyardv1.Scope_SCOPE_ADMIN
	switch _, known := lanyardv1.Scope_name[int32(req.Scope)]; {
	case strings.TrimSpace(req.Name) == "":
		return nil, invalid("name", "is required")
	case len(req.Name) > maxKeyName:
		return nil, tooLong("name", req.Name, maxKeyName)
	case !known:
		return nil, invalid("scope", "is %d, which is not a scope", req.Scope)
	case admin && req.NetworkPrefix != "":
		return nil, invalid("network_prefix", "is only for a launcher's key")
	case len(req.NetworkPrefix) > s.cfg.maxNetworkName:
		return nil, tooLong("network_prefix", req.NetworkPrefix, s.cfg.maxNetworkName)
	}
	record, key, err := s.registry.CreateAPIKey(ctx, registry.APIKey{Name: req.Name, Admin: admin, NetworkPrefix: req.NetworkPrefix})
	if err != nil {
		return nil, unavailable(err)
	}
	s.audit(ctx, "API key created", "id", record.ID, "name", record.Name, "admin", admin)
	return &lanyardv1.CreateApiKeyResponse{Key: key, ApiKey: apiKeyMessage(record)}, nil
}

//nolint:revive // the generated interface spells it so
func (s keyService) ListApiKeys(ctx context.Context, req *lanyardv1.ListApiKeysRequest) (*lanyardv1.ListApiKeysResponse, error) {
	keys, err := s.registry.APIKeys(ctx)
	if err != nil {
		return nil, unavailable(err)
	}
	resp := new(lanyardv1.ListApiKeysResponse)
	keys, resp.NextPageToken, err = page(req, "keys", keys, func(k registry.APIKey) string { return k.ID })
	for _, k := range keys {
		resp.ApiKeys = append(resp.ApiKeys, apiKeyMessage(k))
	}
	return resp, err
}

//nolint:revive // the generated interface spells it so
func (s keyService) DeleteApiKey(ctx context.Context, req *lanyardv1.DeleteApiKeyRequest) (*lanyardv1.DeleteApiKeyResponse, error) {
	if req.Id == "" {
		return nil, invalid("id", "is required")
	}
	if err := s.registry.DeleteAPIKey(ctx, req.Id); err != nil {
		return nil, changeError(err, "API key", req.Id)
	}
	s.audit(ctx, "API key deleted", "id", req.Id)
	return new(lanyardv1.DeleteApiKeyResponse), nil
}

func apiKeyMessage(k registry.APIKey) *lanyardv1.ApiKey {
	scope := lanyardv1.Scope_SCOPE_LAUNCHER
	if k.Admin {
		scope = lanyardv1.Scope_SCOPE_ADMIN
	}
	return &lanyardv1.ApiKey{Id: k.ID, Name: k.Name, Scope: scope, NetworkPrefix: k.NetworkPrefix, CreatedAt: timestamppb.New(k.Created)}
}
