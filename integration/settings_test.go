package integration

import "testing"

const (
	// A custom setting that another client has created on the backend reads as empty, not as NULL.
	tenant       = "coalesce(current_setting('app.tenant', true), '')"
	showTenant   = "SELECT " + tenant
	showSettings = showTenant + `, coalesce(current_setting('app.region', true), ''), current_user, session_user,
		current_setting('work_mem'), current_setting('lock_timeout'), current_setting('search_path'), current_setting('TimeZone'),
		current_setting('transaction_isolation')`
	boundSetConfig = "SELECT set_config($1, $2, $3)"
)

// besideABystander runs the steps in one client, and then looks at its settings and at those of another.
func besideABystander(s *scriptRun, steps func(*client)) {
	a, b := s.client(), s.client()
	steps(a)
	s.everywhere(showSettings, b, a)
}

func TestSettingsFollowTheirClientInAnySpelling(t *testing.T) {
	compareAll(t, nil, inBothProtocols(map[string][]string{
		"SET":             {"SET work_mem = '5MB'", "SET SESSION lock_timeout TO 900", "SET app.tenant = 'a'"},
		"special forms":   {"SET TIME ZONE -7", "SET SCHEMA 'north'", "SET SESSION CHARACTERISTICS AS TRANSACTION ISOLATION LEVEL SERIALIZABLE"},
		"case and quotes": {`sEt "Work_Mem"=5000`, `SET "App"."Tenant" TO a`, `SET U&"app.regio\006E" = $q$north$q$`},
		"comments":        {"/* a /* nested */ one */SET/**/app.tenant--\r\n=\t'a'", "-- SET app.region = 'north'"},
		"awkward values":  {`SET app.tenant = 'it''s \''; SELECT 1/0; -- "$$ é'`, `SET search_path = "a, b", '$user', ''`},
		"set_config": {"SELECT set_config('app.tenant', 'a', false)", `SELECT pg_catalog."set_config"('work_mem', 2 + 3 || 'MB', 1 = 2)`,
			"SELECT set_config('app.region', name, false) FROM fruit ORDER BY id"},
		"a computed name":    {"SELECT set_config('work' || '_mem', '5MB', false)"},
		"pg_settings":        {"UPDATE pg_settings SET setting = '5000' WHERE name = 'work_mem'"},
		"DO":                 {"DO $$BEGIN SET work_mem = '5MB'; PERFORM set_config('app.tenant', 'a', false); EXECUTE 'SET app.region = north'; END$$"},
		"several statements": {"SELECT ';'; SET app.tenant = 'a'; SELECT 2; SET work_mem = '5MB'"},
		"RESET":              {"SET work_mem = '5MB'", "SET app.tenant = 'a'", "SET lock_timeout = 900", "RESET work_mem", "SET app.tenant TO DEFAULT"},
		"RESET ALL":          {"SET work_mem = '5MB'", "SET app.tenant = 'a'", "RESET ALL", "SET app.region = 'north'"},
		"DISCARD ALL":        {"SET work_mem = '5MB'", "SET app.tenant = 'a'", "DISCARD ALL"},
	}, besideABystander))
}

func TestSettingsObeyTransactions(t *testing.T) {
	const kept, undone = "SET app.tenant = 'kept'", "SET app.tenant = 'undone'"
	compareAll(t, nil, inBothProtocols(map[string][]string{
		"commit":          {"BEGIN", kept, "COMMIT"},
		"rollback":        {kept, "BEGIN", undone, "SET work_mem = '5MB'", "ROLLBACK"},
		"undone reset":    {kept, "BEGIN", "RESET ALL", "ROLLBACK"},
		"savepoint":       {"BEGIN", kept, "SAVEPOINT s", undone, divideByZero, "ROLLBACK TO s", "COMMIT"},
		"failure":         {kept, "BEGIN", undone, divideByZero, "COMMIT"},
		"implicit":        {kept, undone + "; " + divideByZero},
		"commit and fail": {"BEGIN; " + kept + "; COMMIT; " + divideByZero},
		"chain":           {"BEGIN", kept, "COMMIT AND CHAIN", undone, "ROLLBACK"},
		"local":           {"BEGIN", kept, "SET LOCAL app.tenant = 'brief'", "SELECT set_config('work_mem', '5MB', true)", showSettings, "COMMIT"},
		"bad value":       {"SET work_mem = '5MB'", "SET work_mem = 'lots'", "SET no_such_setting = 1"},
	}, besideABystander))
}

func TestRolesFollowTheirClient(t *testing.T) {
	compareAllAs(t, "postgres", nil, inBothProtocols(map[string][]string{
		"SET ROLE":                  {"SET ROLE app"},
		"set_config":                {"SELECT set_config('role', 'app', false)"},
		"RESET ROLE":                {"SET ROLE app", "RESET ROLE"},
		"RESET ALL leaves it":       {"SET ROLE app", "RESET ALL"},
		"rolled back":               {"SET ROLE app", "BEGIN", "SET ROLE other", "ROLLBACK"},
		"session authorization":     {"SET SESSION AUTHORIZATION other"},
		"both":                      {"SET SESSION AUTHORIZATION other", "SET ROLE app"},
		"authorization ends a role": {"SET ROLE app", "SET SESSION AUTHORIZATION other"},
		"DISCARD ALL ends both":     {"SET SESSION AUTHORIZATION other", "SET ROLE app", "DISCARD ALL"},
		"after a superuser's SET":   {"SET log_min_duration_statement = '1h'", "SET SESSION AUTHORIZATION app"},
	}, besideABystander))
}

func TestSettingsFollowTheirClientInHarderCases(t *testing.T) {
	compareAll(t, nil, map[string]script{
		"bound arguments": func(s *scriptRun) {
			a, b := s.client(), s.client()
			a.batch(parse("set", boundSetConfig), run("set", "app.tenant", "a", "false"), run("set", "app.region", "brief", "true"))
			s.swapBackend()
			a.batch(run("set", "work_mem", "5MB", "false"))
			b.batch(oneShot("SELECT set_config('app.tenant', $1, false)", "b"))
			s.everywhere(showSettings, a, b, s.client())
		},
		"a prepared SET acts when it runs": func(s *scriptRun) {
			a := s.client()
			a.batch(parse("set", "SET app.tenant = 'a'"))
			s.everywhere(showSettings, a)
			a.batch(run("set"))
			s.everywhere(showSettings, s.client(), a)
		},
		"in a pipeline": func(s *scriptRun) {
			a := s.client()
			a.send(query("SET app.tenant = 'a'"), query(showSettings), oneShot("SET work_mem = '5MB'"), syncMessage(), query(showSettings))
			a.ready(4)
			s.everywhere(showSettings, s.client(), a)
		},
		"not from a client that has left": func(s *scriptRun) {
			a := s.client()
			a.send(query("SET app.tenant = 'a'; SET work_mem = '5MB'"), terminate())
			a.untilClosed()
			s.everywhere(showSettings, s.client())
		},
		"a search_path in LATIN1": func(s *scriptRun) {
			a, b := s.client("client_encoding", "LATIN1"), s.client()
			b.query("CREATE SCHEMA café; CREATE TABLE café.depot AS SELECT 'crème'")
			defer b.query("DROP SCHEMA café CASCADE")
			a.query("SET search_path = \"caf\xe9\", public", "SET app.tenant = 'Ren\xe9e'")
			s.everywhere(showSettings, b, a)
			s.everywhere("TABLE depot", b, a)
			a.query("RESET search_path", "SET client_encoding = UTF8")
			s.everywhere(showSettings, b, a)
		},
		"a prepared VACUUM": func(s *scriptRun) {
			a := s.client("application_name", "sweeper")
			a.batch(parse("vacuum", "VACUUM (INDEX_CLEANUP 'on') fruit"), parse("discard", "DISCARD ALL"))
			a.query("SET TimeZone = 'Asia/Tokyo'")
			s.swapBackend()
			a.batch(run("vacuum"))
			a.batch(run("discard"))
			s.everywhere(showReported, a)
		},
		"past a COPY that fails in the middle of a message": func(s *scriptRun) {
			a, b := s.client(), s.client()
			a.send(query("BEGIN; SET TimeZone = 'Asia/Tokyo'; SET app.tenant = 'a'; COMMIT; " + copyIn))
			a.until('G')
			data := copyData("1\n2\n3\n")
			a.send(copyData("pear\n"), data[:7])
			a.ready(1)
			a.send(data[7:], copyDone())
			s.everywhere(showSettings, b, a)
		},
	})
}

func TestARequestDoesNotRunIfItsRoleCannotBeRestored(t *testing.T) {
	t.Parallel()
	p := startPooler(t, config{"pooler": {"default_pool_size": 1}})
	role := p.db.name + "_reader"
	p.db.admin.exec("CREATE ROLE " + role + " ROLE app")
	c, next := p.connect(), p.connect()
	c.exec("SET ROLE " + role)
	equal(t, "the next client's role", next.value("SELECT current_user"), "app")
	p.db.admin.exec("DROP ROLE " + role)
	c.send(query(countedRun))
	contains(t, c.until('E').failure().Message, role)
	next.exec("SELECT 1")
	p.db.assertNothingRan()
}

func TestAChangedServerDefaultDoesNotStickToAClient(t *testing.T) {
	t.Parallel()
	server, err := startServer()
	must(t, err)
	t.Cleanup(server.Stop)
	p := newPooler(newDatabase(t, server)).start(config{"pooler": {"default_pool_size": 1}})
	c := p.connect()
	c.exec("SELECT 1")
	for _, value := range []string{"on", "off"} {
		p.db.admin.exec("ALTER SYSTEM SET default_transaction_read_only = " + value)
		p.db.admin.exec("SELECT pg_reload_conf()")
		eventually(t, "the client's value", value, func() string { return c.value("SHOW default_transaction_read_only") })
		p.console().exec("RECONNECT")
		equal(t, "the value on a new backend", c.value("SHOW default_transaction_read_only"), value)
	}
	c.exec("INSERT INTO events VALUES (1)")
}
