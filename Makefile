PORT ?= 6432
export RACE

# VERSION=1.2.3 names a build. Without it, Go takes the tag or the commit from Git.
LDFLAGS = -X pooler/internal/admin.stamped=$(VERSION)

.PHONY: build notices dist check-dist vulncheck run test test-routing test-upgrade test-browser soak fuzz lint bench postgres need-postgres slapd need-slapd need-promtool

# What ships is built with the toolchain of go.mod, or a newer one. `make build GOTOOLCHAIN=local` fetches none.
build notices dist: export GOTOOLCHAIN = auto

build:
	CGO_ENABLED=0 go build -trimpath -ldflags '$(LDFLAGS)' -o bin/pooler ./cmd/pooler

# The licence notices that must go wherever bin/pooler does.
notices:
	mkdir -p bin
	CGO_ENABLED=0 scripts/notices ./cmd/pooler >bin/THIRD_PARTY_NOTICES

# Tarballs, Debian packages and checksums, in dist/. PLATFORMS=linux/amd64 builds only that one.
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
dist: export GOFLAGS += -buildvcs=auto
dist: build .tools/nfpm/nfpm
	LDFLAGS='$(LDFLAGS)' scripts/dist $(PLATFORMS)

# Installs what `make dist` left, apart from the machine's own files, and pools through it. Needs root, on Debian.
check-dist: need-postgres
	scripts/check-dist

# Known vulnerabilities in the code that ships. VULNDB=file:///path reads a copy of the database.
VULNDB ?= https://vuln.go.dev
vulncheck: .tools/govulncheck/govulncheck build
	$< -db '$(VULNDB)' -mode binary -show verbose bin/pooler

# A throwaway PostgreSQL with the pooler in front of it, until Ctrl-C.
run: build need-postgres
	@go build -o .tools/run ./scripts/run
	@exec .tools/run -port $(PORT)

# RACE=1 turns the race detector on, also in the pooler that the integration tests build.
test: need-postgres need-slapd need-promtool
	go test -count=1 -timeout 30m $(if $(filter 1,$(RACE)),-race) ./...

# The same tests on another major version, which is installed first: make test-postgres-15
test-postgres-%: .tools/postgres-%
	PG_BINDIR='$(CURDIR)/$</bin' $(MAKE) --no-print-directory test

# The comparisons with PostgreSQL, and the Go drivers, with their reads routed to a standby.
test-routing: need-postgres
	READ_ROUTING=1 go test -count=1 -timeout 30m -run 'AsDirect|Random' ./integration
	READ_ROUTING=1 go test -count=1 ./drivers

# A takeover from a release, which is built from this repository's history, and one back to it.
RELEASE ?= 0eb5b49
test-upgrade: need-postgres .tools/release-$(RELEASE)/pooler
	OLD_BINARY='$(CURDIR)/.tools/release-$(RELEASE)/pooler' go test -count=1 -run EarlierRelease ./integration

.tools/release-%/pooler:
	mkdir -p $(@D)/source
	git archive $* | tar -x -C $(@D)/source
	cd $(@D)/source && go build -buildvcs=false -o ../pooler ./cmd/pooler

# The status page in Chromium and Firefox and behind nginx, which are too big for `make test` to install.
test-browser: need-postgres .tools/geckodriver/bin/geckodriver .tools/axe/node_modules/axe-core/axe.min.js
	PATH="$$PATH:/usr/sbin:$(CURDIR)/.tools/geckodriver/bin" go test -count=1 -timeout 20m -tags browser -run Browser ./integration

.tools/geckodriver/bin/geckodriver:
	scripts/install-tool geckodriver geckodriver

.tools/axe/node_modules/axe-core/axe.min.js:
	npm install --silent --no-save --ignore-scripts --prefix .tools/axe axe-core@4.10.3

# The ledger workload with every feature on, under a mix of faults and takeovers. RACE=1 works too. Linux only.
SOAK ?= 20m
SEED ?= 1
soak: need-postgres
	go test -count=1 -v -timeout 0 -run '^TestSoak' ./integration -soak $(SOAK) -fault-seed $(SEED)

# Each fuzz target in turn. An input that fails is saved in its package's testdata/, where `make test` runs it from then on.
FUZZTIME ?= 10s
fuzz:
	@grep -rHo --include='*_test.go' '^func Fuzz[A-Za-z0-9]*' cmd internal | { status=0; while IFS=': ' read -r file _ name; do \
		echo "$$name"; \
		go test -run '^$$' -fuzz "^$$name\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 1x "./$${file%/*}" || status=1; \
	done; exit $$status; }

# The linter cannot read the standard library of a Go that is newer than its own.
lint: export GOTOOLCHAIN = local
lint: .tools/lint/bin/golangci-lint
	@files=$$(gofmt -l $$(go list -f '{{.Dir}}' ./...)) && test -z "$$files" || { echo "needs gofmt: $$files"; exit 1; }
	go vet ./...
	$< run ./...

# make bench PGBOUNCER=/path/to/pgbouncer BENCH_FLAGS='-only select-64 -rounds 9'
bench: build need-postgres
	@go run ./bench -pgbouncer '$(PGBOUNCER)' $(BENCH_FLAGS)

# Tests prefer this copy to the machine's own PostgreSQL.
postgres: .tools/postgres/bin/postgres

need-postgres:
	@go run ./scripts/havepg || { test -z "$$PG_BINDIR" && $(MAKE) --no-print-directory postgres; }

# The LDAP server that the tests log in against.
slapd: .tools/slapd/slapd

need-slapd:
	@go run ./scripts/haveslapd || $(MAKE) --no-print-directory slapd

# Checks the metrics and the alert rules.
need-promtool:
	@command -v promtool >/dev/null || $(MAKE) --silent .tools/promtool/promtool

# conda-forge's openldap has no server, and its prometheus no promtool.
.tools/slapd/slapd:
	scripts/unpack-deb slapd slapd /usr/sbin/slapd

.tools/promtool/promtool:
	scripts/unpack-deb promtool prometheus /usr/bin/promtool

.tools/postgres/bin/postgres:
	scripts/install-tool postgres postgresql=18

.tools/lint/bin/golangci-lint:
	scripts/install-tool lint golangci-lint=2.12

.tools/nfpm/nfpm:
	CGO_ENABLED=0 GOBIN='$(CURDIR)/.tools/nfpm' go install github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.48.0

.tools/govulncheck/govulncheck:
	GOBIN='$(CURDIR)/.tools/govulncheck' go install golang.org/x/vuln/cmd/govulncheck@v1.11.0

include drivers/drivers.mk
