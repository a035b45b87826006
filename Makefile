PORT ?= 6432
export RACE

.PHONY: build run test lint bench postgres need-postgres slapd need-slapd

build:
	CGO_ENABLED=0 go build -trimpath -o bin/pooler ./cmd/pooler

# A throwaway PostgreSQL with the pooler in front of it, until Ctrl-C.
run: build need-postgres
	@go build -o .tools/run ./scripts/run
	@exec .tools/run -port $(PORT)

# RACE=1 turns the race detector on, also in the pooler that the integration tests build.
test: need-postgres need-slapd
	go test -count=1 $(if $(filter 1,$(RACE)),-race) ./...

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

.tools/slapd/slapd:
	scripts/install-slapd

.tools/postgres/bin/postgres:
	scripts/install-tool postgres postgresql=18

.tools/lint/bin/golangci-lint:
	scripts/install-tool lint golangci-lint=2.12
