VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
PREFIX  ?= /usr/local
BINDIR   = $(DESTDIR)$(PREFIX)/bin

PROGRAMS = credd git-credential-vault docker-credential-vault tofu-credentials-vault
LDFLAGS  = -s -w -X credd/internal/wire.Release=$(VERSION)

.PHONY: build install demo test unit e2e lint tools clean help
.NOTPARALLEL:

build: ## Build the four static binaries into bin/
	CGO_ENABLED=0 go build -trimpath -ldflags '$(LDFLAGS)' -o bin/ $(PROGRAMS:%=./cmd/%)

install: build ## Install them into PREFIX/bin (default /usr/local), under DESTDIR if set
	mkdir -p '$(BINDIR)'
	install -m 0755 $(PROGRAMS:%=bin/%) '$(BINDIR)'
	ln -sf tofu-credentials-vault '$(BINDIR)/terraform-credentials-vault'

demo: ## Show real git, crane and tofu getting their credentials from a real Vault
	@scripts/tools.sh demo
	@go run ./internal/lab/demo

test: lint unit e2e ## Run every check

unit: ## Run the tests that need only Go
	go test -race ./...

# These tests mostly wait, so more run at once than there are cores. They build
# credd themselves, out of sight of Go's test cache, hence -count=1.
e2e: tools ## Run the tests that use real servers and clients; RUN=regexp picks some
	go test -tags e2e -count=1 -parallel 6 -run '$(RUN)' ./internal/lab/... ./internal/e2e/...

lint: tools ## Check formatting, then run go vet and golangci-lint
	@files=$$(gofmt -l cmd internal) && test -z "$$files" || { echo "run gofmt -w on:" $$files >&2; exit 1; }
	go vet -tags e2e ./...
	PATH="$(CURDIR)/.tools/main/bin:$$PATH" golangci-lint run

tools: ## Install the pinned servers and clients into .tools/
	@scripts/tools.sh

clean: ## Remove what was built; .tools/ stays
	rm -rf bin dist

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "make %-8s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)
