package integration

import (
	"strings"
	"testing"

	"pooler/internal/testlab/pgtest"
)

// These test that our own SQL works wherever the client's does.

// useState makes each kind of state on two backends, and checks that it stays its client's.
func useState(p *pooler) {
	t := p.t
	t.Helper()
	const show = "SELECT pg_catalog.concat(pg_catalog.current_setting('app.tenant', true), '|', pg_catalog.current_setting('work_mem'))"
	a, b, holder := p.with("application_name", "web").with("app.tenant", "début's").connect(), p.connect(), p.connect()
	a.exec("SET work_mem = '7MB'")
	a.batch(parse("s", "SELECT '2020-01-01'::pg_catalog.timestamptz"))
	a.exec("SET TimeZone = 'Asia/Tokyo'")
	for range 2 {
		equal(t, "the client's settings", a.value(show), "début's|7MB")
		equal(t, "its statement", a.batch(run("s")).failure().Message, "")
		equal(t, "another's settings", b.value(show), "|4MB")
		holder.exec("COMMIT; BEGIN")
	}
	holder.exec("COMMIT")
	a.exec("SET app.tenant = 'x'; RESET ALL")
	equal(t, "after RESET ALL", a.value(show), "début's|4MB")
	equal(t, "pins", len(p.pins()), 0)
}

func TestStateIsCarriedWhateverIsRevoked(t *testing.T) {
	each(t, map[string]string{
		"set_config":                     "EXECUTE ON FUNCTION set_config",
		"every catalog":                  "SELECT ON ALL TABLES IN SCHEMA pg_catalog",
		"the functions behind the views": "EXECUTE ON FUNCTION pg_show_all_settings, pg_lock_status, pg_cursor, pg_prepared_statement",
	}, func(t *testing.T, privilege string) {
		p := newPooler(newDatabase(t, sharedServer))
		p.db.admin.exec("REVOKE " + privilege + " FROM PUBLIC")
		p.start(config{"pooler": {"default_pool_size": 2}})
		useState(p)
		for _, kind := range pinKinds() {
			c := p.connect()
			c.exec(kind.take)
			c.exec("SELECT 1")
			hasValues(t, p.showOne("PINS", "user", "app"), row{"reason": kind.reason})
			c.exec("DISCARD ALL")
			p.awaitNoPin()
		}
	})
}

func TestAStatementKeepsItsTimeZoneWithoutSetConfig(t *testing.T) {
	t.Parallel()
	p := startPooler(t, config{"pooler": {"default_pool_size": 1}})
	p.db.admin.exec("REVOKE EXECUTE ON FUNCTION set_config FROM PUBLIC")
	c := p.connect()
	c.exec("SET TimeZone = 'Asia/Tokyo'")
	c.batch(parse("s", "SELECT extract(epoch FROM '1970-01-01 09:00'::timestamptz)::int"))
	c.exec("RESET TimeZone")
	p.console().exec("RECONNECT")
	equal(t, "the result", c.batch(run("s")).value(), "0")
}

func TestAListKeepsItsItemsWithoutSetConfig(t *testing.T) {
	t.Parallel()
	p := startPooler(t, config{"pooler": {"default_pool_size": 1}})
	p.db.admin.exec(`REVOKE EXECUTE ON FUNCTION set_config FROM PUBLIC; CREATE SCHEMA "a, ""B""" AUTHORIZATION app`)
	c := p.with("search_path", `NORTH,"a, ""B""" , south`).connect()
	for _, sql := range []string{"", "SET search_path = public; RESET search_path"} {
		c.exec(sql)
		p.connect().exec("SELECT 1")
		equal(t, "the schemas", c.value("SELECT array_to_string(current_schemas(false), '|')"), `north|a, "B"|south`)
	}
}

func TestStateThatCannotBeReadPinsAndShowsTheServersError(t *testing.T) {
	t.Parallel()
	p := startPooler(t, config{"pooler": {"default_pool_size": 2, "max_pinned_connections": 0}})
	p.db.admin.exec("REVOKE EXECUTE ON FUNCTION current_setting(text), current_setting(text, bool) FROM PUBLIC")
	c := p.connect()
	notices := c.exec("SET app.tenant = 7").ofKind('N')
	equal(t, "notices", len(notices), 1)
	contains(t, string(notices[0].body), "permission denied for function current_setting")
	p.awaitLog("permission denied for function current_setting")
	equal(t, "the setting", c.value("SHOW app.tenant"), "7")
	equal(t, "another client sees it", p.connect().query("SHOW app.tenant").value() == "7", false)
}

func TestOurSQLRunsOnAStandbyWhoseDefaultIsSerializable(t *testing.T) {
	t.Parallel()
	r := startReplicas(t)
	must(t, r.primary.Exec("postgres", "ALTER ROLE app SET default_transaction_isolation = serializable"))
	standby := r.on(r.standby)
	eventually(t, "the standby has the default", "1", func() string { return standby.admin.value("SELECT count(*) FROM pg_db_role_setting") })
	p := newPooler(standby).start(config{"pooler": {"default_pool_size": 1}})
	a, b := p.with("application_name", "web").connect(), p.with("app.tenant", "7").connect()
	a.exec("SET default_transaction_isolation = 'repeatable read'")
	equal(t, "the other's setting", b.value("SHOW app.tenant"), "7")
	b.exec("SET app.tenant = 8")
	equal(t, "a query", a.value("SELECT current_setting('application_name')"), "web")
	equal(t, "the other's new setting", b.value("SHOW app.tenant"), "8")
	equal(t, "pins", len(p.pins()), 0)
}

func TestOtherClientsTemporaryTablesDoNotFixTempBuffers(t *testing.T) {
	each(t, map[string]func(*pooler) *client{
		"at login": func(p *pooler) *client { return p.with("temp_buffers", "64MB").connect() },
		"by SET": func(p *pooler) *client {
			c := p.connect()
			c.exec("SET temp_buffers = '64MB'")
			return c
		},
	}, func(t *testing.T, connect func(*pooler) *client) {
		p := startPooler(t, config{"pooler": {"default_pool_size": 12}})
		for range 2 {
			var earlier []*client
			for range 12 {
				c := p.connect()
				c.exec("BEGIN; CREATE TEMP TABLE t ON COMMIT DROP AS SELECT 1")
				earlier = append(earlier, c)
			}
			for _, c := range earlier {
				c.exec("COMMIT")
			}
			equal(t, "temp_buffers", connect(p).value("SHOW temp_buffers"), "64MB")
		}
	})
}

func TestCancelsThatLandOnOurStatementsDisconnectNobody(t *testing.T) {
	t.Parallel()
	p := startPooler(t, config{"pooler": {"default_pool_size": 1}})
	c, canceler := p.with("app.tenant", "7").connect(), p.db.direct().as("postgres").connect()
	// Unlike the client's own requests, these come whatever the backend is doing.
	canceler.send(query("DO $$BEGIN FOR i IN 1..1000 LOOP PERFORM pg_cancel_backend(" + c.backendPID() + "), pg_sleep(0.001); END LOOP; END$$"))
	for range 100 {
		for _, reply := range c.query("LISTEN news", "SET app.a = 1", "DISCARD ALL").ofKind('E') {
			equal(t, "a fatal error", strings.Contains(string(reply.body), "FATAL"), false)
		}
	}
	canceler.succeeds()
	equal(t, "its setting", c.value("SHOW app.tenant"), "7")
}

func TestStateIsCarriedUnderAHostileSearchPath(t *testing.T) {
	each(t, map[string]string{"suspect": "suspect", "always": "always"}, func(t *testing.T, check string) {
		p := newPooler(newDatabase(t, sharedServer))
		p.db.admin.exec(pgtest.ShadowCatalog)
		p.db.admin.exec("ALTER DATABASE " + p.db.name + " SET search_path = " + pgtest.ShadowPath)
		p.start(config{"pooler": {"default_pool_size": 2, "session_state_check": check}, "databases.app": {"connect_query": "SET app.a = 1"}})
		useState(p)
		c := p.connect()
		c.exec("SET ROLE app; LISTEN news; PREPARE s AS SELECT 1; DO $$BEGIN PREPARE t AS SELECT 2; END$$; RESET ROLE")
		c.exec("SELECT pg_catalog.pg_advisory_lock(7); CREATE TEMP TABLE t (); DECLARE c CURSOR WITH HOLD FOR SELECT 1")
		hasValues(t, p.showOne("PINS", "user", "app"), row{"reason": "advisory lock, temporary object, held cursor"})
		c.exec("DISCARD ALL")
		p.awaitNoPin()
		equal(t, "a statement of ours has failed", p.hasLogged("shadow") || p.hasLogged("cannot"), false)
	})
}
