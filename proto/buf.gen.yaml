# Run from the repository's root by `make generate`.
version: v2
inputs:
  - directory: proto
plugins:
  - local: [scripts/tool, protoc-gen-go]
    out: .
    opt: module=github.com/lanyard-relay/lanyard
  - local: [scripts/tool, protoc-gen-go-grpc]
    out: .
    opt: module=github.com/lanyard-relay/lanyard
  - local: [scripts/tool, protoc-gen-grpc-gateway]
    out: .
    strategy: all
    opt: [module=github.com/lanyard-relay/lanyard, grpc_api_configuration=proto/routes.yaml]
  - local: [scripts/tool, protoc-gen-openapiv2]
    out: api
    strategy: all
    exclude_types: [lanyard.cluster.v1]
    opt:
      - grpc_api_configuration=proto/routes.yaml
      - openapi_configuration=proto/openapi.yaml
      - allow_merge=true
      - merge_file_name=lanyardv1/lanyard
