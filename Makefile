# `make help` lists the targets.

SERVERS := ./cmd/lanyard-server ./cmd/lanyard-control ./cmd/lanyard-relay
GENERATE := scripts/tool buf generate --template proto/buf.gen.yaml
FUZZ_TIME ?= 30s
SOAK_TIME ?= 10m
SEED ?= 1
BENCH ?= .
DIST ?= dist
PLATFORMS ?= linux/amd64 linux/arm64 windows/amd64 darwin/amd64 darwin/arm64

CHART := charts/lanyard
IMAGES := lanyard lanyard-control lanyard-relay
REGISTRY ?= localhost
TAG ?= $(shell sed -n 's/^appVersion: //p' $(CHART)/Chart.yaml)
BUILD_STATIC := GOOS=linux go build -ldflags '-s -w'
MAKE_HOOK = $(MAKE) -C hook -j$(shell nproc)
TEST_RACING := CGO_ENABLED=1 TESTBED_SERVERS=build/race go test -race -vet=off -count=1 -timeout 15m

# The images need this, and any build without it would compile most dependencies once more.
export CGO_ENABLED := 0

.PHONY: help run build hook images push dist services service-images games demo test test-dist test-outside test-winsock test-openarena test-cluster soak bench fuzz lint generate

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "make %-14s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

run: build ## Start lanyard-server, with flags from ARGS
	@bin/lanyard-server $(ARGS)

build: ## Build the four programs into bin/
	go build -o bin/ ./cmd/lanyard $(SERVERS)

hook: ## Build the players' files into bin/windows/ and bin/linux{32,64}/, and the C library into bin/client/
	scripts/install-packages hook
	$(MAKE_HOOK) all
	GOOS=windows GOARCH=amd64 go build -o bin/windows/ ./cmd/lanyard

images: ## Build the chart's images into build/images/, named by REGISTRY and TAG
	$(BUILD_STATIC) -o build/static/ $(IMAGES:%=./cmd/%)
	@for name in $(IMAGES); do \
		scripts/image $(REGISTRY)/$$name:$(TAG) build/images/$$name.tar build/static/$$name /$$name || exit; done

push: images ## Build the images and push them to REGISTRY
	@for name in $(IMAGES); do scripts/tool crane push build/images/$$name.tar $(REGISTRY)/$$name:$(TAG) || exit; done

dist: hook ## Pack release TAG into dist/, with servers for PLATFORMS
	scripts/install-packages dist
	REGISTRY=$(REGISTRY) scripts/dist $(DIST) $(TAG) $(PLATFORMS)

# etcd and NATS as programs of their own, at the versions that lanyard-server embeds.
services:
	$(BUILD_STATIC) -o build/services/etcd go.etcd.io/etcd/server/v3
	$(BUILD_STATIC) -o build/services/nats-server github.com/nats-io/nats-server/v2

# For a test cluster that cannot pull: those programs, with the names, paths and user (root) of their makers' images.
chart_image = $(shell sed -n 's|^  image: \(.*/$1:.*\)|\1|p' $(CHART)/values.yaml)
service-images: services
	IMAGE_USER= scripts/image $(call chart_image,etcd) build/images/etcd.tar build/services/etcd /usr/local/bin/etcd
	IMAGE_USER= scripts/image $(call chart_image,nats) build/images/nats.tar build/services/nats-server /nats-server

games: hook
	scripts/install-packages test
	scripts/wine-prefix
	scripts/build-doom
	$(MAKE_HOOK) probe
	go test -c -tags inside -o bin/probe/inside ./e2e/inside
	GOOS=windows GOARCH=amd64 go test -c -tags inside -o bin/probe/inside.exe ./e2e/inside

demo: build games ## Play a Doom match across two relays, and tell what happens
	go test ./e2e -count=1 -v -run '^TestDoom'

# Each end-to-end suite has the machine to itself. Vetting is left to `make lint`.
# The last two go without the race detector: under it, clusters are too slow for their own timers, and for 10,000 joins.
test: build games services ## Run the Go, C and real-game tests
	$(MAKE_HOOK) test
	scripts/tool helm version --short
	CGO_ENABLED=1 go build -race -ldflags -w -o build/race/ $(SERVERS)
	$(TEST_RACING) $$(go list ./... | grep -vE '/e2e(/faults|/console)?$$')
	$(TEST_RACING) ./e2e
	go test -vet=off -count=1 -p 1 ./e2e/console ./e2e/faults

# With -trimpath, as in a real release, everything would be compiled once more.
test-dist: games ## Play Doom from a release's archives alone, and run a fresh clone
	scripts/install-packages test-dist
	rm -rf build/dist && DIST_FLAGS= $(MAKE) dist DIST=build/dist PLATFORMS=linux/amd64 TAG=1.2.3-test REGISTRY=registry.example.com/games
	go test -tags dist -vet=off ./e2e -count=1 -run '^TestARelease|^TestAFreshClone'

test-outside: build services ## Run an outside checker of version 1, named by V1CHECK
	V1CHECK=$(abspath $(or $(V1CHECK),$(error give the checker's path as V1CHECK))) \
		go test -tags outside ./e2e -count=1 -v -run '^TestAnOutsideClient'

test-winsock: build games ## Run Wine's own Winsock tests with and without the hook, and compare
	scripts/build-winsock-tests
	go test -tags winsock ./e2e -count=1 -v -run '^TestWineSuite'

test-openarena: build hook ## Have an OpenArena client find a server by broadcast, and join it
	scripts/install-packages test openarena
	go test -tags openarena ./e2e -count=1 -v -run '^TestOpenArena'

test-cluster: ## Test the chart on the cluster that KUBECONFIG names, with the images of REGISTRY and TAG
	REGISTRY=$(REGISTRY) TAG=$(TAG) go test -tags cluster ./e2e/cluster -count=1 -v -timeout 20m

# The mix and the million joins each have the machine to themselves.
FAULTS = go test ./e2e/faults -count=1 -v -timeout 0 -full -seed $(SEED)
soak: build services ## Mix faults for SOAK_TIME from SEED, then run the fault suite at full length
	$(FAULTS) -run MixOfFaults -soak $(SOAK_TIME)
	$(FAULTS) -skip 'MixOfFaults|EndlessJoins'
	$(FAULTS) -run EndlessJoins

bench: build hook services ## Measure speed beside the baselines, into build/bench/; BENCH picks by name
	scripts/install-packages test bench
	scripts/wine-prefix
	scripts/turnserver --version
	$(MAKE_HOOK) gauges
	go test ./e2e/bench -run '^$$' -bench '$(BENCH)' -benchtime 1x -timeout 30m $(BENCH_FLAGS)
	@cat build/bench/figures.md

fuzz: ## Run each fuzzer, in Go and in C, for FUZZ_TIME, given in seconds
	$(MAKE_HOOK) test FUZZ_FLAGS=-max_total_time=$(FUZZ_TIME:s=)
	@git grep -o '^func Fuzz[A-Za-z]*' -- '*_test.go' | while IFS=': ' read -r file _ name; do \
		go test ./$$(dirname $$file) -run '^$$' -fuzz "^$$name$$" -fuzztime $(FUZZ_TIME) || exit; done

# The underscore hides the generated copy from any go command that runs meanwhile.
lint: ## Run the linters, and check that generated code is current
	scripts/install-packages hook lint
	go mod tidy -diff
	go vet -tags dist,outside,winsock,openarena,cluster,inside ./...
	GOOS=windows go vet ./api/... ./cmd/...
	GOOS=darwin go vet ./api/... ./cmd/...
	scripts/tool golangci-lint run --build-tags dist,outside,winsock,openarena,cluster,inside
	GOOS=windows scripts/tool golangci-lint run --build-tags inside ./api/... ./cmd/lanyard ./dataplane/... ./e2e/inside
	scripts/tool buf lint proto
	scripts/tool buf format --diff --exit-code proto
	rm -rf build/_generated && $(GENERATE) --output build/_generated
	diff -r --exclude openapi.go build/_generated/api/lanyardv1 api/lanyardv1
	diff -r --exclude ports.go build/_generated/internal/clusterv1 internal/clusterv1
	rm -r build/_generated
	$(MAKE_HOOK) lint
	scripts/tool helm lint --strict $(CHART)
	scripts/promtool check rules --lint-fatal $(CHART)/monitoring/alerts.yaml
	scripts/promtool test rules $(CHART)/monitoring/alerts_test.yaml
	cd controlplane/console && ../../scripts/tool biome ci --colors=off --error-on-warnings . && ../../scripts/tool tsc --project .
	scripts/tool actionlint
	shellcheck scripts/* .ci/*

generate: ## Regenerate the code for proto/, and docs/flags.md
	$(GENERATE)
	$(MAKE) build
	scripts/flag-reference >docs/flags.md
