package integration

import "testing"

func TestTheSharedListenerIsNotOpenedUnderALimitOfOne(t *testing.T) {
	type limit struct {
		settings table
		sql      string
	}
	each(t, map[string]limit{
		"server_budget":        {settings: table{"server_budget": 1}},
		"of the role":          {sql: "ALTER ROLE app CONNECTION LIMIT 1"},
		"of the role, unknown": {table{"server_budget": "off"}, "ALTER ROLE app CONNECTION LIMIT 1"},
		"of the database":      {sql: "DO $$BEGIN EXECUTE format('ALTER DATABASE %I CONNECTION LIMIT 2', current_database()); END$$"}, // One is the test's own.
	}, func(t *testing.T, l limit) {
		db := smallServer(t, 50)
		db.admin.exec(l.sql)
		p := newPooler(db).start(config{"pooler": l.settings})
		c := p.connect()
		c.exec("LISTEN x")
		db.admin.exec("NOTIFY x")
		c.until('A')
		equal(t, "listening connections", db.backends(sharedListener), 0)
		c.vanish()
		equal(t, "another client's query", p.connect().value("SELECT 42"), "42")
	})
}

func TestTheSharedListenerGivesWayWhenALimitFallsToOne(t *testing.T) {
	t.Parallel()
	db := smallServer(t, 50)
	p := newPooler(db).start(config{"pooler": {"server_idle_timeout": 0.05}})
	listener, other := p.connect(), p.connect()
	listener.exec("LISTEN x")
	db.awaitBackends("NOT "+sharedListener, 0)
	db.admin.exec("ALTER ROLE app CONNECTION LIMIT 1")
	equal(t, "the query", other.value("SELECT 42"), "42")
	listener.dies("53300", "queries need it")
}

func TestTheSharedListenerOpensUnderAFleetsSmallLease(t *testing.T) {
	t.Parallel()
	db := smallServer(t, 50)
	c := newPooler(db).start(member(1)).connect()
	c.exec("LISTEN x")
	equal(t, "listening connections", db.backends(sharedListener), 1)
}
