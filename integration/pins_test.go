package integration

import (
	"strconv"
	"strings"
	"testing"
)

const (
	takeLock      = "SELECT pg_advisory_lock(7)"
	createScratch = "CREATE TEMP TABLE scratch AS SELECT 1 AS n"
	declareHeld   = "DECLARE held CURSOR WITH HOLD FOR SELECT generate_series(1, 9)"
	// leftovers counts what any backend of the database has of these three, or for cursors what this one has.
	leftovers = `SELECT (SELECT count(*) FROM pg_locks l JOIN pg_database d ON d.oid = l.database
			WHERE locktype = 'advisory' AND datname = current_database())
		+ (SELECT count(*) FROM pg_class WHERE relpersistence = 't') + (SELECT count(*) FROM pg_cursors WHERE is_holdable)`
)

// pin is a statement that needs its backend, a query that shows it is still there, and a statement that ends the need.
type pin struct{ reason, take, use, release string }

func pinKinds() map[string]pin {
	return map[string]pin{
		"lock":   {"advisory lock", takeLock, "SELECT objid FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()", "SELECT pg_advisory_unlock(7)"},
		"table":  {"temporary object", createScratch, "TABLE scratch", "DROP TABLE scratch"},
		"cursor": {"held cursor", declareHeld, "FETCH held", "CLOSE held"},
	}
}

func (p *pooler) pins() []row { return p.console().exec("SHOW PINS").rows() }

func (p *pooler) awaitNoPin() {
	p.t.Helper()
	p.awaitPools("sv_active", 0)
	equal(p.t, "pins", len(p.pins()), 0)
}

func TestAPinLastsUntilItsCauseIsGone(t *testing.T) {
	const lock, temporary = "advisory lock", "temporary object"
	cases := pinKinds()
	for name, c := range map[string]pin{
		"shared lock":          {reason: lock, take: "SELECT pg_try_advisory_lock_shared(1, 2)", release: "SELECT pg_advisory_unlock_all()"},
		"lock in a block":      {reason: lock, take: "DO $$BEGIN PERFORM pg_advisory_lock(7); END$$", release: "DISCARD ALL"},
		"SELECT INTO":          {reason: temporary, take: "SELECT 1 INTO TEMPORARY scratch", release: "DISCARD TEMP"},
		"table in pg_temp":     {reason: temporary, take: "CREATE TABLE pg_temp.scratch ()", release: "DISCARD ALL"},
		"view":                 {reason: temporary, take: "CREATE OR REPLACE TEMP VIEW v AS SELECT 1", release: "DROP VIEW v"},
		"function":             {reason: temporary, take: "CREATE FUNCTION pg_temp.f() RETURNS int RETURN 1", release: "DROP FUNCTION pg_temp.f"},
		"cursor and CLOSE ALL": {reason: "held cursor", take: declareHeld, release: "CLOSE ALL"},
	} {
		cases[name] = c
	}
	each(t, cases, func(t *testing.T, kind pin) {
		p := startPooler(t, config{"pooler": {"default_pool_size": 2}})
		owner, bystander := p.connect(), p.connect()
		for protocol, send := range protocols() {
			equal(t, protocol, send(owner, kind.take).failure().Message, "")
			backend := owner.backendPID()
			equal(t, "the bystander got the pinned backend", bystander.backendPID() == backend, false)
			hasValues(t, p.showOne("PINS", "user", "app"), row{"reason": kind.reason, "server_pid": backend})
			if kind.use != "" {
				equal(t, "rows for the owner", len(owner.exec(kind.use).rows()), 1)
			}
			equal(t, protocol, send(owner, kind.release).failure().Message, "")
			p.awaitNoPin()
		}
	})
}

func TestWhatEndsWithItsTransactionPinsNothing(t *testing.T) {
	compareAll(t, nil, inBothProtocols(map[string][]string{
		"transaction-level lock": {"SELECT pg_advisory_xact_lock(7)"},
		"lock given back":        {"BEGIN", takeLock, "SELECT pg_advisory_unlock(7)", "COMMIT"},
		"ON COMMIT DROP":         {"BEGIN", "CREATE TEMP TABLE scratch () ON COMMIT DROP", "TABLE scratch", "COMMIT"},
		"rolled back":            {"BEGIN", createScratch, declareHeld, "ROLLBACK"},
		"plain cursor":           {"BEGIN", "DECLARE c CURSOR WITHOUT HOLD FOR SELECT 1", "COMMIT"},
		"only mentioned":         {"SELECT 'pg_advisory_lock(7)' AS temp -- " + createScratch},
	}, func(s *scriptRun, steps func(*client)) {
		a := s.client()
		steps(a)
		s.everywhere(leftovers, a)
	}))
}

func TestPinnedStateBehavesAsDirect(t *testing.T) {
	const try, unlock = "SELECT pg_try_advisory_lock(7)", "SELECT pg_advisory_unlock(7)"
	compareAll(t, table{"default_pool_size": 3, "max_pinned_connections": 2}, map[string]script{
		"a lock excludes others as often as it was taken": func(s *scriptRun) {
			a, b := s.client(), s.client()
			a.query("BEGIN", takeLock, takeLock, "ROLLBACK")
			for range 2 {
				b.query(try, unlock)
				a.query(unlock)
			}
			b.query(try, unlock)
		},
		"a temporary table hides another only from its client": func(s *scriptRun) {
			a, b := s.client(), s.client()
			a.batch(parse("s", "TABLE fruit"))
			b.batch(parse("s", "TABLE fruit"))
			a.query("CREATE TEMP TABLE fruit AS SELECT 9 AS id, 'quince' AS name")
			a.batch(run("s"))
			b.batch(run("s"))
			a.query("DROP TABLE fruit")
			onBothBackends(s, a, run("s"))
		},
		"the last of several ends the pin": func(s *scriptRun) {
			a := s.client()
			a.query(takeLock, createScratch, declareHeld, "SET app.tenant = 'a'", unlock, "DROP TABLE scratch")
			s.client().query("FETCH held", showTenant)
			a.query("FETCH held", "CLOSE held")
			s.everywhere(showTenant, s.client(), a)
		},
	})
}

func TestALeavingClientTakesItsPinnedStateAlong(t *testing.T) {
	each(t, map[string]func(*client){
		"Terminate":        func(c *client) { c.send(terminate()) },
		"a closed socket":  (*client).vanish,
		"in a transaction": func(c *client) { c.hold(); c.vanish() },
	}, func(t *testing.T, leave func(*client)) {
		p := startPooler(t, config{"pooler": {"default_pool_size": 1}})
		next, owner := p.connect(), p.connect()
		owner.exec(takeLock + ";" + createScratch + ";" + declareHeld)
		p.enqueue(next, "SELECT 1", 1)
		leave(owner)
		next.succeeds()
		eventually(t, "leftovers", "0", func() string { return next.value(leftovers) })
		p.awaitNoPin()
		next.exec(takeLock) // the pool's one pin is free again
	})
}

func TestShowPinsTellsWhoPinsWhyAndSinceWhen(t *testing.T) {
	t.Parallel()
	p := startPooler(t, nil)
	equal(t, "columns", columns(p.console().exec("SHOW PINS")),
		"id# database user application_name addr port# server_pid# reason age# age_us# statement")
	c := p.with("application_name", "migrator").connect()
	c.exec("CREATE TEMP TABLE scratch AS SELECT 'hunter2' AS password")
	c.exec(takeLock)
	got := p.showOne("PINS", "application_name", "migrator")
	hasValues(t, got, row{
		"id": p.showOne("CLIENTS", "application_name", "migrator")["id"], "database": "app", "user": "app", "addr": loopback,
		"server_pid": c.backendPID(), "reason": "advisory lock, temporary object",
	})
	contains(t, got["statement"], "CREATE TEMP TABLE")
	equal(t, "a literal is shown in "+got["statement"], strings.Contains(got["statement"], "hunter2"), false)
	eventually(t, "the age has reached a second", true, func() bool {
		age, err := strconv.Atoi(p.pins()[0]["age"])
		must(t, err)
		return age > 0
	})
}

func TestAClientDoesNotOutliveItsPinnedBackend(t *testing.T) {
	t.Parallel()
	p := startPooler(t, config{"pooler": {"default_pool_size": 2}})
	c := p.connect()
	c.exec(takeLock)
	p.db.admin.exec("SELECT pg_terminate_backend(" + c.backendPID() + ")")
	c.dies("57P01", "terminating connection")
	p.connect().exec(takeLock)
}
