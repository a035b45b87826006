# Included by the Makefile. DRIVERS=Python or POSTGRES=18 runs a part.
POSTGRES ?= 9.6 14 18
DRIVERS ?= .
DRIVER_TOOLS ?= .tools/npm/node_modules/.prisma .tools/python/bin/pytest .tools/php/bin/php .tools/java/bin/java .tools/pgjdbc

.PHONY: test-drivers
test-drivers: $(DRIVER_TOOLS) $(POSTGRES:%=.tools/postgres-%)
	@status=0; for version in $(POSTGRES); do \
		echo "PostgreSQL $$version"; \
		PG_BINDIR='$(CURDIR)'/.tools/postgres-$$version/bin go test -count=1 -tags drivers -run '$(DRIVERS)' ./drivers || status=1; \
	done; exit $$status

# Old builds do not bring their time zones. Without .PRECIOUS, make deletes what only a pattern rule asked for.
.PRECIOUS: .tools/postgres-%
.tools/postgres-%:
	scripts/install-tool postgres-$* postgresql=$* tzdata

.tools/python/bin/pytest:
	scripts/install-tool python python=3.13 psycopg=3.2 psycopg-pool=3.3 asyncpg=0.31 sqlalchemy=2.1 django=6.0 pytest

.tools/php/bin/php:
	scripts/install-tool php php=8.5

.tools/java/bin/java:
	scripts/install-tool java openjdk=25

.tools/pgjdbc:
	scripts/unpack-deb pgjdbc libpostgresql-jdbc-java

.tools/node/bin/node:
	scripts/install-tool node nodejs=24

# Prisma's client is all in its packages. Its migration engine is a separate download, which these settings leave out.
.tools/npm/node_modules/.prisma: drivers/node/package.json drivers/node/schema.prisma | .tools/node/bin/node
	mkdir -p .tools/npm && cp $^ .tools/npm
	cd .tools/npm && export PATH='$(CURDIR)/.tools/node/bin':"$$PATH" && npm install --ignore-scripts --no-audit --no-fund && \
		CHECKPOINT_DISABLE=1 PRISMA_SCHEMA_ENGINE_BINARY=/bin/false node_modules/.bin/prisma generate
	touch $@
