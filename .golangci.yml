version: "2"

run:
  allow-parallel-runners: true

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gocritic
    - intrange
    - misspell
    - modernize
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    depguard:
      rules:
        api:
          files: ["**/api/**"]
          deny:
            - { pkg: github.com/lanyard-relay/lanyard/controlplane, desc: api imports neither plane }
            - { pkg: github.com/lanyard-relay/lanyard/dataplane, desc: api imports neither plane }
        controlplane:
          files: ["**/controlplane/**"]
          deny:
            - { pkg: github.com/lanyard-relay/lanyard/dataplane, desc: the planes meet only over gRPC }
            - { pkg: github.com/nats-io, desc: the control plane is off the packet path }
        dataplane:
          files: ["**/dataplane/**"]
          deny:
            - { pkg: github.com/lanyard-relay/lanyard/controlplane, desc: the planes meet only over gRPC }
            - { pkg: go.etcd.io, desc: relays are stateless }
            - { pkg: k8s.io, desc: only the control plane knows of Kubernetes }
        tool:
          files: ["**/cmd/lanyard/**"]
          deny:
            - { pkg: github.com/lanyard-relay/lanyard/controlplane, desc: the players' tool links no server code }
            - { pkg: github.com/lanyard-relay/lanyard/dataplane, desc: the players' tool links no server code }
            - { pkg: github.com/lanyard-relay/lanyard/internal/embedded, desc: the players' tool links no server code }
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/lanyard-relay/lanyard]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
