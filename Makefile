# `make help` lists the targets.

PROGRAMS := ./cmd/lanyard ./cmd/lanyard-server ./cmd/lanyard-control ./cmd/lanyard-relay
SERVERS := $(filter ./cmd/lanyard-%,$(PROGRAMS))

.PHONY: help run build services generate

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "make %-14s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

run: build ## Start lanyard-server, with flags from ARGS
	bin/lanyard-server $(ARGS)

build: ## Build the four programs into bin/
	go build -o bin/ $(PROGRAMS)

# etcd and NATS as programs of their own, at the versions that lanyard-server embeds.
services:
	go build -o build/services/etcd go.etcd.io/etcd/server/v3
	go build -o build/services/nats-server github.com/nats-io/nats-server/v2

generate: ## Regenerate the code for proto/
	scripts/tool buf generate --template proto/buf.gen.yaml
