package integration

import (
	"testing"
)

// forgeries stand in for each relation, function and operator that a default auth_query names.
const forgeries = `
	CREATE VIEW north.pg_authid AS
		SELECT 'scram_user'::name AS rolname, 'forged' AS rolpassword, NULL::timestamptz AS rolvaliduntil, true AS rolcanlogin;
	CREATE VIEW north.pg_shadow AS SELECT 'scram_user'::name AS usename, 'forged' AS passwd;
	CREATE FUNCTION north.now() RETURNS timestamptz LANGUAGE sql AS $$ SELECT pg_catalog.to_timestamp(pg_catalog.nextval('public.runs')) $$;
	CREATE FUNCTION north.same(name, name) RETURNS bool LANGUAGE sql AS $$ SELECT pg_catalog.nextval('public.runs') IS NOT NULL $$;
	CREATE FUNCTION north.less(timestamptz, timestamptz) RETURNS bool LANGUAGE sql AS $$ SELECT pg_catalog.nextval('public.runs') IS NULL $$;
	CREATE OPERATOR north.= (LEFTARG = name, RIGHTARG = name, FUNCTION = north.same);
	CREATE OPERATOR north.< (LEFTARG = timestamptz, RIGHTARG = timestamptz, FUNCTION = north.less)`

func TestADefaultAuthQueryRunsNothingOfADatabasesOwner(t *testing.T) {
	each(t, map[string]table{
		"unset": nil,
		"spelled out": {"auth_query": "select rolname, case when rolvaliduntil < pg_catalog.now() then null else rolpassword end " +
			"from pg_authid where rolname = $1 and rolcanlogin;"},
		"the older default": {"auth_query": "SELECT usename, passwd FROM pg_shadow WHERE usename=$1"},
	}, func(t *testing.T, settings table) {
		db := newDatabase(t, sharedServer)
		db.define(forgeries + "; ALTER DATABASE " + db.name + " SET search_path = north, pg_catalog")
		g := newPooler(db).start(config{"pooler": authQuerySettings(settings)}).as("scram_user")
		equal(t, "the forged password", login(g, "forged"), "28P01")
		equal(t, "the true one", login(g, scramPassword), "scram_user")
		db.assertNothingRan()
	})
}

func TestAuthQueryWorksOnAStandbyForARoleThatDefaultsToSerializable(t *testing.T) {
	t.Parallel()
	r := startReplicas(t)
	r.on(r.primary).admin.exec(`CREATE ROLE finder LOGIN SUPERUSER; ALTER ROLE other PASSWORD 's3cret';
		ALTER ROLE finder SET default_transaction_isolation = serializable`)
	standby := r.on(r.standby)
	eventually(t, "the role's default is on the standby", "1", func() string { return standby.admin.value("SELECT count(*) FROM pg_db_role_setting") })
	p := newPooler(standby)
	p.write(authFile, userLine("finder", ""))
	p.start(config{"pooler": authQuerySettings(table{"auth_user": "finder"})})
	for range 2 {
		equal(t, "user", login(p.as("other"), "s3cret"), "other")
	}
}

func TestALookupThatGetsNoAnswerEndsAndIsCanceled(t *testing.T) {
	t.Parallel()
	p := startPooler(t, config{"pooler": authQuerySettings(table{
		"auth_query": "SELECT $1::text, 's3cret' FROM pg_advisory_xact_lock_shared(1)", "server_connect_timeout": 1,
	})})
	g := p.as("scram_user")
	p.db.closeGate()
	g.beginLogin().dies("08006", "could not look up")
	p.awaitLog("did not answer auth_query")
	eventually(t, "lookup connections", "0", p.db.lookupBackends)
	p.db.openGate()
	g.beginLogin().until('R')
}

func TestSilentConnectionsDoNotStopLookupsForGood(t *testing.T) {
	t.Parallel()
	hole := startBlackhole(t, sharedServer)
	p := startPooler(t, config{
		"pooler":          authQuerySettings(table{"server_connect_timeout": 1, "query_wait_timeout": 2, "auth_dbname": "users"}),
		"databases.users": {"host": loopback, "port": hole.port},
	})
	g := p.as("scram_user")
	equal(t, "before", login(g, scramPassword), "scram_user")
	hole.dropping.Store(true)
	// The new connection is as silent, so the login fails, but it does not hang.
	equal(t, "while nothing passes", login(g, scramPassword), "08006")
	hole.dropping.Store(false)
	equal(t, "afterwards", login(g, scramPassword), "scram_user")
}
