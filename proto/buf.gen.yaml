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
