package integration

import "testing"

// migration is DDL after which a statement that was harmless sets app.tenant to a.
type migration struct{ before, change, use string }

func migrations() map[string]migration {
	const insert = "INSERT INTO events VALUES (1)"
	harmless, harmful := plpgsql("f()", "NULL"), plpgsql("f()", "SET app.tenant = 'a'")
	return map[string]migration{
		"a function is replaced": {harmless, harmful, "SELECT f()"},
		"its callee is replaced": {harmless + plpgsql("g()", "PERFORM f()"), harmful, "SELECT g()"},
		"a function is renamed": {harmless + plpgsql("g()", "SET app.tenant = 'a'"),
			"DROP FUNCTION f; ALTER FUNCTION g RENAME TO f", "SELECT f()"},
		"a trigger is added": {"", auditEvents, insert},
		"a table is renamed": {"CREATE TABLE box (n int); CREATE TRIGGER audit AFTER INSERT ON box EXECUTE FUNCTION audit()",
			"DROP TABLE events; ALTER TABLE box RENAME TO events", insert},
		"a default is added":  {"", "ALTER TABLE events ADD who text; ALTER TABLE events ALTER who SET DEFAULT set_tenant('a')", insert},
		"a view is replaced":  {"CREATE VIEW v AS SELECT 'a'::text AS x", "CREATE OR REPLACE VIEW v AS SELECT set_tenant('a') AS x", "TABLE v"},
		"a DO block migrates": {harmless, "DO $do$BEGIN " + harmful + " END$do$", "SELECT f()"},
		"a function migrates": {harmless + "CREATE FUNCTION migrate() RETURNS void LANGUAGE plpgsql AS $m$BEGIN " + harmful + " END$m$",
			"SELECT migrate()", "SELECT f()"},
	}
}

// compareMigrations has two clients use the old code, and a third look on. After migrate the two use the new code.
func compareMigrations(t *testing.T, migrate func(s *scriptRun, change string)) {
	each(t, migrations(), func(t *testing.T, m migration) {
		compare(startWithCode(t, nil, m.before), func(s *scriptRun) {
			plain, prepared, bystander := s.client(), s.client(), s.client()
			prepared.batch(parse("s", m.use), run("s"))
			s.everywhere(m.use, plain)
			migrate(s, m.change)
			prepared.batch(run("s"))
			bystander.query(showTenant)
			plain.query(m.use)
			s.everywhere(showTenant, bystander, plain, prepared)
			equal(t, "the tenant", prepared.value(showTenant), "a")
		})
	})
}

func TestDDLThroughThePoolerCountsAtOnce(t *testing.T) {
	compareMigrations(t, func(s *scriptRun, change string) { s.client().exec(change) })
}

func TestDDLThroughAnotherPoolCountsAtItsCommit(t *testing.T) {
	compareMigrations(t, func(s *scriptRun, change string) {
		c := s.as("app").connect()
		for _, sql := range []string{"BEGIN", change, "COMMIT"} {
			c.exec(sql)
		}
	})
}

func TestDDLPastThePoolerCountsAfterTheWindow(t *testing.T) {
	compareMigrations(t, func(s *scriptRun, change string) {
		s.db.direct().connect().exec(change)
		if s.parked != nil {
			waitOutWindow()
		}
	})
}

func TestDDLCountsInsideItsOwnTransaction(t *testing.T) {
	each(t, migrations(), func(t *testing.T, m migration) {
		compare(startWithCode(t, nil, m.before), func(s *scriptRun) {
			besideABystander(s, func(c *client) { c.query(m.use, "BEGIN", m.change, m.use, "COMMIT") })
		})
	})
}

func TestCodeThatIsGoneAtTheCommitStillCounts(t *testing.T) {
	create := plpgsql("f()", "SET app.tenant = 'a'")
	compareWithCode(t, nil, "", inBothProtocols(map[string][]string{
		"dropped":   {"BEGIN", create, "SELECT f()", "DROP FUNCTION f", "COMMIT"},
		"temporary": {plpgsql("pg_temp.f()", "SET app.tenant = 'a'"), "SELECT pg_temp.f()", "DROP FUNCTION pg_temp.f"},
	}, besideABystander))
}

func TestAFunctionMadePastThePoolerCountsAtOnce(t *testing.T) {
	each(t, map[string]reach{
		"a function":          {plpgsql("f()", "SET app.tenant = 'a'; SET work_mem = '5MB'; SET ROLE app"), "SELECT f()"},
		"a new setting":       {plpgsql("f()", "SET app.region = 'north'"), "SELECT f()"},
		"a caller of the old": {plpgsql("f()", "PERFORM set_tenant('a')"), "SELECT f()"},
		"a procedure":         {"CREATE PROCEDURE p() LANGUAGE sql AS $$SET app.tenant = 'a'$$", "CALL p()"},
	}, func(t *testing.T, r reach) {
		compare(startWithCode(t, nil, ""), func(s *scriptRun) {
			besideABystander(s, func(c *client) {
				c.query("TABLE fruit", r.use)
				s.db.admin.exec(r.ddl)
				c.exec(r.use)
			})
		})
	})
}

func TestWhatLeaksInTheWindowIsGoneAfterIt(t *testing.T) {
	t.Parallel()
	p := startWithCode(t, table{"default_pool_size": 1}, plpgsql("f()", "NULL"))
	a, b := p.connect(), p.connect()
	a.exec("SELECT f()")
	b.exec("SET app.region = 'north'")
	old := a.backendPID()
	p.db.admin.exec(plpgsql("f()", "SET app.tenant = 'a'; SET work_mem = '5MB'; SET ROLE app"))
	a.exec("SELECT f()")
	waitOutWindow()
	equal(t, "the other client's state", b.value("SELECT concat("+tenant+", current_user, current_setting('work_mem'))"), "other4MB")
	equal(t, "its own setting", b.value("SHOW app.region"), "north")
	p.db.awaitBackends("pid = "+old, 0)
}

func TestAPinOutlastsAMigration(t *testing.T) {
	t.Parallel()
	p := startWithCode(t, nil, plpgsql("f()", "NULL"))
	owner := p.connect()
	owner.exec(createScratch)
	p.connect().exec(plpgsql("f()", "SET app.tenant = 'a'"))
	owner.exec("SELECT f()")
	equal(t, "the temporary table", owner.value("TABLE scratch"), "1")
	owner.exec("DROP TABLE scratch")
	equal(t, "the tenant", owner.value(showTenant), "a")
}
