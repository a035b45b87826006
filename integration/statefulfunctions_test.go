package integration

import (
	"fmt"
	"testing"
)

const listedCall = "SELECT opaque()"

// startWithOpaque has a function that stands for one whose state nobody can see, and a view that calls it.
func startWithOpaque(t *testing.T, cfg config) *pooler {
	db := newDatabase(t, sharedServer)
	db.define("CREATE FUNCTION opaque() RETURNS int LANGUAGE sql AS 'SELECT 1'; CREATE VIEW v AS SELECT opaque()")
	return newPooler(db).start(cfg)
}

func listed() table { return table{"stateful_functions": []string{"unused", "opaque"}} }

func TestAListedFunctionPinsItsCallerUntilThatLeaves(t *testing.T) {
	each(t, map[string]string{"called": listedCall, "through a view": "TABLE v"}, func(t *testing.T, sql string) {
		p := startWithOpaque(t, config{"pooler": listed()})
		for protocol, send := range protocols() {
			owner := p.connect()
			equal(t, protocol, send(owner, sql).failure().Message, "")
			backend := owner.backendPID()
			owner.exec("DISCARD ALL")
			equal(t, "the pinned backend", p.showOne("PINS", "user", "app")["server_pid"], backend)
			owner.vanish()
			p.db.awaitBackends("pid = "+backend, 0)
			p.awaitNoPin()
		}
	})
}

func TestEachDatabaseHasItsOwnListAndCheck(t *testing.T) {
	t.Parallel()
	p := startWithOpaque(t, config{"pooler": {"default_pool_size": 1}, "databases.listing": listed(), "databases.asking": checkAlways()})
	p.connect().exec(listedCall)
	p.awaitNoPin()
	p.in("listing").connect().exec(listedCall)
	equal(t, "the pinned database", p.showOne("PINS", "user", "app")["database"], "listing")

	// Only a pool that always asks follows a plain query with one of its own.
	for database, want := range map[string]int{"app": 0, "asking": 1} {
		c := p.in(database).connect()
		eventually(t, "checked backends of "+database, want, func() int {
			return p.db.backends("pid = " + c.backendPID() + " AND query NOT LIKE '%pg_backend_pid()' AND query NOT LIKE '%txid_current_snapshot%'")
		})
	}
}

func TestAChangeOfWhatIsCheckedRetiresTheOldBackends(t *testing.T) {
	each(t, map[string]func(*pooler){
		"always":                func(p *pooler) { p.reload(config{"pooler": checkAlways()}) },
		"always, by SET":        func(p *pooler) { p.console().exec("SET session_state_check = 'always'") },
		"always for a database": func(p *pooler) { p.reload(config{"databases.app": checkAlways()}) },
		"a list":                func(p *pooler) { p.reload(config{"pooler": listed()}) },
		"a list for a database": func(p *pooler) { p.reload(config{"databases.app": listed()}) },
	}, func(t *testing.T, change func(*pooler)) {
		p := startWithOpaque(t, nil)
		busy, idle := p.connect(), p.connect()
		idle.exec("SET app.tenant = 'a'")
		old := fmt.Sprintf("pid IN (%s, %s)", busy.hold(), idle.backendPID())
		p.console().exec("RELOAD")
		equal(t, "old backends after a reload that changes nothing", p.db.backends(old), 2)
		change(p)
		busy.exec("COMMIT")
		equal(t, "a query runs on an old backend", idle.value("SELECT "+old+" FROM pg_backend_pid() pid"), "f")
		equal(t, "the tenant", idle.value(showTenant), "a")
		p.db.awaitBackends(old, 0)
	})
}

func TestDblinkPinsWhileAConnectionIsOpen(t *testing.T) {
	each(t, map[string]string{"named": "'mine'", "unnamed": ""}, func(t *testing.T, name string) {
		first := name
		if name != "" {
			first += ", "
		}
		db := newDatabase(t, sharedServer)
		connect := fmt.Sprintf("dblink_connect(%s'host=%s port=%d dbname=%s user=app')", first, db.server.Host, db.server.Port, db.name)
		use := "SELECT n FROM dblink(" + first + "'SELECT 7') AS remote (n int)"
		db.define("RESET ROLE; CREATE EXTENSION dblink;" + plpgsql("link()", "PERFORM "+connect))
		p := newPooler(db).start(config{"pooler": {"default_pool_size": 2}})
		owner, other := p.as("postgres").connect(), p.as("postgres").connect()
		for _, open := range []string{"SELECT " + connect, "SELECT link()", "SELECT link(); " + divideByZero} {
			owner.query(open)
			equal(t, "pins after "+open, len(p.pins()), 1)
			equal(t, "the other client's connections", other.value("SELECT dblink_get_connections()"), "")
			equal(t, "the other client can use it", other.query(use).failure().Code == "", false)
			equal(t, "the owner's row", owner.value(use), "7")
			owner.exec("SELECT dblink_disconnect(" + name + ")")
			p.awaitNoPin()
		}
	})
}
