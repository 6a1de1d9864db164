VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
PREFIX  ?= /usr/local
BINDIR   = $(DESTDIR)$(PREFIX)/bin

DIST      ?= dist
PLATFORMS ?= linux_amd64 linux_arm64 darwin_amd64 darwin_arm64
HOST       = $(shell go env GOHOSTOS)_$(shell go env GOHOSTARCH)

PROGRAMS = credd git-credential-vault docker-credential-vault tofu-credentials-vault
LDFLAGS  = -s -w -X credd/internal/wire.Release=$(VERSION)
GOBUILD  = go build -buildvcs=false -ldflags '$(LDFLAGS)'

# Builds, tests and the linter compile with the same flags, so each package is compiled once.
export CGO_ENABLED = 0
export GOFLAGS := $(shell go env GOFLAGS) -trimpath

NFPM_VERSION = v2.48.0
NFPM         = .tools/nfpm-$(NFPM_VERSION)/nfpm

# A slow machine with cold caches needs more than go test's own 10 minutes.
TIMEOUT ?= 60m

.PHONY: build install image dist demo test unit e2e cluster lint tools clean help FORCE

build: ## Build the four static binaries into bin/
	$(GOBUILD) -o bin/ $(PROGRAMS:%=./cmd/%)

install: build ## Install them into PREFIX/bin (default /usr/local), under DESTDIR if set
	mkdir -p '$(BINDIR)'
	install -m 0755 $(PROGRAMS:%=bin/%) '$(BINDIR)'
	ln -sf tofu-credentials-vault '$(BINDIR)/terraform-credentials-vault'

image: $(addprefix $(DIST)/build/,$(filter linux_%,$(PLATFORMS))) ## Write the container image to dist/image, with no Docker engine
	rm -rf '$(DIST)/image'
	go run ./packaging/image '$(DIST)/image' LICENSE $^

dist: $(addprefix $(DIST)/build/,$(HOST) $(PLATFORMS)) $(NFPM) ## Write archives, debs, rpms, the Helm chart and checksums to dist/; PLATFORMS=linux_amd64 picks some
	scripts/dist.sh '$(DIST)' '$(VERSION)' $(NFPM) $(HOST) $(PLATFORMS)

$(DIST)/build/%: FORCE
	GOOS=$(word 1,$(subst _, ,$*)) GOARCH=$(word 2,$(subst _, ,$*)) $(GOBUILD) -o '$@/' $(PROGRAMS:%=./cmd/%)

# By version, which keeps its many requirements out of go.mod.
$(NFPM):
	GOBIN='$(CURDIR)/$(@D)' go install -ldflags '-s -w' github.com/goreleaser/nfpm/v2/cmd/nfpm@$(NFPM_VERSION)

demo: ## Show real git, crane and tofu getting their credentials from a real Vault
	@scripts/tools.sh demo
	@go run ./test/demo

# The end-to-end tests take longest and often wait, so the other two run beside them in turn.
test: ## Run every check but `make cluster`
	@$(MAKE) --no-print-directory --jobs=2 --keep-going e2e unit lint

# By default the race detector sleeps for a second at the end of each package.
unit: ## Run the tests that need only Go
	CGO_ENABLED=1 GOGC=300 GORACE=atexit_sleep_ms=0 go test -race -vet=off -timeout $(TIMEOUT) ./...

e2e: tools ## Run the tests that use real servers and clients; RUN=regexp picks some
	@scripts/e2e.sh -timeout $(TIMEOUT) -run '$(RUN)'

cluster: tools ## Run credd under a real kubelet, in namespaces of its own; needs root and Debian; HOLD=1 leaves it running
	@scripts/runtime.sh dist/cluster/runtime
	umask 022 && $(MAKE) --no-print-directory image DIST=dist/cluster PLATFORMS=$(HOST)
	umask 022 && go test -tags cluster -count=1 -run '$(RUN)' -v ./test/cluster $(if $(HOLD),-timeout 0 -hold,-timeout $(TIMEOUT))

# A shared lint cache would point at the files of other checkouts, which may be gone.
lint: tools ## Check formatting, then run go vet on the source and golangci-lint on all code
	@files=$$(gofmt -l cmd internal packaging test) && test -z "$$files" || { echo "run gofmt -w on:" $$files >&2; exit 1; }
	go vet ./cmd/... ./internal/... ./packaging/...
	GOGC=300 GOLANGCI_LINT_CACHE="$(CURDIR)/.tools/lint-cache" PATH="$(CURDIR)/.tools/main/bin:$$PATH" golangci-lint run

tools: $(NFPM) ## Install the pinned servers and clients into .tools/
	@scripts/tools.sh

clean: ## Remove what was built; .tools/ stays
	rm -rf bin dist

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "make %-8s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

include bench.mk
