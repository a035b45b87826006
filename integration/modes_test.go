package integration

import (
	"maps"
	"path"
	"testing"
)

// observedMode tells the pool mode from behaviour alone.
func observedMode(g target) string {
	c := g.connect()
	first := c.backendPID()
	if g.connect().backendPID() != first {
		return "session"
	}
	c.send(query("BEGIN"))
	for {
		r, err := c.read()
		must(g.t, err)
		switch r.kind {
		case 'E':
			return "statement"
		case 'Z':
			return "transaction"
		}
	}
}

func TestPoolModeIsSetGloballyByDatabaseOrByUser(t *testing.T) {
	type choice struct {
		global, database, user string
		want                   string
	}
	each(t, map[string]choice{
		"default":            {want: "transaction"},
		"global session":     {global: "session", want: "session"},
		"global statement":   {global: "statement", want: "statement"},
		"database overrides": {global: "statement", database: "session", want: "session"},
		"user overrides":     {global: "statement", database: "session", user: "transaction", want: "transaction"},
	}, func(t *testing.T, c choice) {
		cfg := config{}
		for header, mode := range map[string]string{"pooler": c.global, "databases.app": c.database, "users.app": c.user} {
			if mode != "" {
				cfg[header] = table{"pool_mode": mode}
			}
		}
		if cfg["pooler"] == nil {
			cfg["pooler"] = table{}
		}
		// One backend, unless session mode keeps it so long that the reserve opens another.
		maps.Copy(cfg["pooler"], table{"default_pool_size": 1, "reserve_pool_size": 1, "reserve_pool_timeout": 1})
		p := startPooler(t, cfg)
		equal(t, "mode", observedMode(p.target), c.want)
		equal(t, "mode in SHOW POOLS", p.showOne("POOLS", "database", "app")["pool_mode"], c.want)
	})
}

func TestSessionModeKeepsABackendFromFirstQueryToLogout(t *testing.T) {
	t.Parallel()
	p := startPooler(t, config{"pooler": {"pool_mode": "session", "default_pool_size": 1}})
	next, owner := p.connect(), p.connect()
	owner.exec("SET work_mem = '77MB'; CREATE TEMP TABLE scratch (); SELECT pg_advisory_lock(9)")
	owner.batch(parse("s", "SELECT 1"))
	backend := owner.backendPID()
	p.enqueue(next, "SELECT pg_backend_pid()", 1)
	equal(t, "the owner's setting", owner.value("SHOW work_mem"), "77MB")
	owner.send(terminate())

	equal(t, "the next client's backend", next.succeeds().value(), backend)
	equal(t, "what DISCARD ALL left", next.value(`SELECT concat_ws(' ', current_setting('work_mem'), to_regclass('scratch'),
		(SELECT count(*) FROM pg_prepared_statements), pg_advisory_unlock(9))`), "4MB 0 f")
}

func TestOnlySessionModeRunsServerResetQuery(t *testing.T) {
	each(t, map[string]string{"session": "2", "transaction": "1"}, func(t *testing.T, want string) {
		mode := path.Base(t.Name())
		p := startPooler(t, config{"pooler": {"pool_mode": mode, "default_pool_size": 1, "server_reset_query": countedRun}})
		next, first := p.connect(), p.connect()
		first.exec("SELECT 1")
		first.send(terminate())
		equal(t, "the sequence", next.value(countedRun), want)
	})
}

func TestStatementModeRefusesAndRollsBackAnOpenTransaction(t *testing.T) {
	const insert = "INSERT INTO events VALUES (1)"
	each(t, map[string][]message{
		"simple":   {query("BEGIN; " + insert)},
		"extended": {oneShot("BEGIN"), oneShot(insert), syncMessage()},
	}, func(t *testing.T, request []message) {
		p := startPooler(t, config{"pooler": {"pool_mode": "statement", "default_pool_size": 1}})
		c := p.connect()
		c.exec("BEGIN; INSERT INTO events VALUES (2); COMMIT")
		c.send(request...)
		c.dies("08P01", "statement")
		equal(t, "what was stored", p.connect().value("SELECT sum(n) FROM events"), "2")
		p.db.awaitBackends("state <> 'idle'", 0)
	})
}
