# `make help` lists the targets.

SERVERS := ./cmd/lanyard-server ./cmd/lanyard-control ./cmd/lanyard-relay
GENERATE := scripts/tool buf generate --template proto/buf.gen.yaml
FUZZ_TIME ?= 30s

.PHONY: help run build hook services games demo test test-outside fuzz lint generate

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "make %-14s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

run: build ## Start lanyard-server, with flags from ARGS
	@bin/lanyard-server $(ARGS)

build: ## Build the four programs into bin/
	go build -o bin/ ./cmd/lanyard $(SERVERS)

hook: ## Build the players' files into bin/windows/
	scripts/install-packages hook
	$(MAKE) -C hook all
	GOOS=windows GOARCH=amd64 go build -o bin/windows/ ./cmd/lanyard

# etcd and NATS as programs of their own, at the versions that lanyard-server embeds.
services:
	go build -o build/services/etcd go.etcd.io/etcd/server/v3
	go build -o build/services/nats-server github.com/nats-io/nats-server/v2

games: hook
	scripts/install-packages test
	scripts/wine-prefix
	scripts/build-doom
	$(MAKE) -C hook probe

demo: build games ## Play a Doom match across two relays, and tell what happens
	go test ./e2e -count=1 -v -run '^TestDoom'

# One package at a time, so that the end-to-end tests have the machine to themselves.
test: build games services ## Run the Go, C and real-game tests
	$(MAKE) -C hook test
	go build -race -o build/race/ $(SERVERS)
	TESTBED_SERVERS=build/race go test -race -count=1 -p 1 -timeout 15m ./...

test-outside: build services ## Run an outside checker of version 1, named by V1CHECK
	V1CHECK=$(abspath $(or $(V1CHECK),$(error give the checker's path as V1CHECK))) \
		go test -tags outside ./e2e -count=1 -v -run '^TestAnOutsideClient'

fuzz: ## Run each Go fuzz test for FUZZ_TIME
	@git grep -o '^func Fuzz[A-Za-z]*' -- '*_test.go' | while IFS=': ' read -r file _ name; do \
		go test ./$$(dirname $$file) -run '^$$' -fuzz "^$$name$$" -fuzztime $(FUZZ_TIME) || exit; done

lint: ## Run the linters, and check that generated code is current
	scripts/install-packages hook lint
	go mod tidy -diff
	go vet -tags outside ./...
	GOOS=windows go vet ./api/... ./cmd/...
	GOOS=darwin go vet ./api/... ./cmd/...
	scripts/tool golangci-lint run --build-tags outside
	GOOS=windows scripts/tool golangci-lint run ./api/... ./cmd/lanyard ./dataplane/...
	scripts/tool buf lint proto
	scripts/tool buf format --diff --exit-code proto
	rm -rf build/generated && $(GENERATE) --output build/generated
	diff -r build/generated/api/lanyardv1 api/lanyardv1
	diff -r build/generated/internal/clusterv1 internal/clusterv1
	rm -r build/generated
	$(MAKE) -C hook lint
	shellcheck scripts/* .ci/run

generate: ## Regenerate the code for proto/
	$(GENERATE)
