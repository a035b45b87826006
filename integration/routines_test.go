package integration

import (
	"fmt"
	"testing"
)

// reach is some objects, and a statement that sets app.tenant to a through them.
type reach struct{ ddl, use string }

func reachesThroughRoutines() map[string]reach {
	const call = "SELECT f()"
	chain := plpgsql("f0()", "PERFORM set_tenant('a')")
	for depth := 1; depth <= 30; depth++ {
		chain += plpgsql(fmt.Sprintf("f%d()", depth), fmt.Sprintf("PERFORM f%d()", depth-1))
	}
	return map[string]reach{
		"SQL":          {"", "SELECT set_tenant('a')"},
		"in FROM":      {"", `SELECT * FROM Public . /* here */ "set_tenant" ('a')`},
		"as a field":   {"", "SELECT ('a'::text).set_tenant"},
		"in a DO":      {"", "DO $$BEGIN PERFORM set_tenant('a'); END$$"},
		"EXPLAIN":      {"", "EXPLAIN (ANALYZE, COSTS OFF, TIMING OFF, SUMMARY OFF, BUFFERS OFF) SELECT set_tenant('a')"},
		"COPY a query": {"", "COPY (SELECT set_tenant('a')) TO STDOUT"},
		"PL/pgSQL":     {plpgsql("f()", "SET app.tenant = 'a'"), call},
		"assignment":   {plpgsql("f(x text = '')", "x := set_tenant('a')"), call},
		"BEGIN ATOMIC": {"CREATE FUNCTION f() RETURNS text BEGIN ATOMIC SELECT set_config('app.tenant', 'a', false); END", call},
		"RETURN":       {"CREATE FUNCTION f() RETURNS text RETURN set_tenant('a')", call},
		"called STABLE": {
			"CREATE FUNCTION f() RETURNS text STABLE LANGUAGE sql AS $$SELECT set_config('app.tenant', 'a', false)$$", call},
		"with a SET clause": {
			"CREATE FUNCTION f() RETURNS text SECURITY DEFINER SET search_path = public LANGUAGE sql AS $$SELECT set_tenant('a')$$", call},
		"argument's default": {plpgsql("f(x text = set_tenant('a'))", "NULL"), call},
		"overload":           {plpgsql("f(int)", "NULL") + plpgsql("south.f()", "SET app.tenant = 'a'"), "SELECT south.f()"},
		"thirty calls deep":  {chain, "SELECT f30()"},
		"recursion": {plpgsql("ping(n int)", "PERFORM pong(n - 1)") +
			plpgsql("pong(n int)", "IF n > 0 THEN PERFORM ping(n); ELSE SET app.tenant = 'a'; END IF"), "SELECT ping(3)"},
		"procedure": {"CREATE PROCEDURE p() LANGUAGE sql AS $$SET app.tenant = 'a'$$", "CALL p()"},
		"procedure that commits and fails": {
			"CREATE PROCEDURE p() LANGUAGE plpgsql AS $$BEGIN SET app.tenant = 'a'; COMMIT; RAISE 'late'; END$$", "CALL p()"},
		"aggregate": {`CREATE FUNCTION fold(text, int) RETURNS text RETURN set_tenant('a');
			CREATE AGGREGATE gather(int) (sfunc = fold, stype = text)`, "SELECT gather(id) FROM fruit"},
		"aggregate's final function": {"CREATE AGGREGATE gather(text) (sfunc = textcat, stype = text, initcond = '', finalfunc = set_tenant)",
			"SELECT gather('a')"},
		"dynamic SQL":             {plpgsql("f()", "EXECUTE 'SET app.tenant = a'"), call},
		"dynamic SQL by format":   {plpgsql("f()", "EXECUTE format('SET app.tenant = %L', 'a')"), call},
		"dynamic call":            {plpgsql("f()", "EXECUTE 'SELECT set_tenant($1)' USING 'a'"), call},
		"dynamic SQL from a call": {plpgsql("f(sql text)", "EXECUTE sql"), "SELECT f('SELECT set_tenant(''a'')')"},
		"dynamic SQL from a table": {"CREATE TABLE jobs AS SELECT 'SET app.tenant = a' AS sql;" + plpgsql("f()", "EXECUTE (SELECT sql FROM jobs)"),
			call},
		"quoted name":    {plpgsql(`"Log ""In"""()`, "SET app.tenant = 'a'"), `SELECT "Log ""In"""()`},
		"non-ASCII name": {plpgsql("Écrire_租户()", "SET app.tenant = 'a'"), "SELECT ÉCRIRE_租户()"},
		"escaped name":   {plpgsql("café()", "SET app.tenant = 'a'"), `SELECT U&"caf\00E9"()`},
		"truncated name": {plpgsql(fmt.Sprintf("f%062d()", 0), "SET app.tenant = 'a'"), fmt.Sprintf("SELECT f%070d()", 0)},
	}
}

func reachesThroughTables() map[string]reach {
	const (
		insert    = "INSERT INTO events VALUES (1)"
		box       = "INSERT INTO box VALUES (1)"
		auditRows = " FOR EACH ROW EXECUTE FUNCTION audit();"
		parts     = "CREATE TABLE box (n int) PARTITION BY LIST (n); CREATE TABLE part PARTITION OF box DEFAULT;"
		secured   = "ALTER TABLE fruit ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;"
		domain    = "CREATE DOMAIN checked AS int CHECK (set_tenant('a') <> VALUE::text);"
		seeds     = "CREATE TABLE seeds (id int REFERENCES fruit ON DELETE CASCADE ON UPDATE SET NULL); INSERT INTO seeds VALUES (1);"
	)
	return map[string]reach{
		"trigger":               {auditEvents, insert},
		"trigger in WITH":       {auditEvents, "WITH added AS (" + insert + ") SELECT 1"},
		"trigger by MERGE":      {auditEvents, "MERGE INTO events USING fruit ON n = id WHEN NOT MATCHED THEN INSERT VALUES (id)"},
		"trigger by a function": {auditEvents + plpgsql("f()", insert), "SELECT f()"},
		"trigger by a view":     {auditEvents + "CREATE VIEW box AS TABLE events", box},
		"trigger on UPDATE":     {"CREATE TRIGGER audit BEFORE UPDATE ON fruit" + auditRows, "UPDATE ONLY public.fruit SET name = 'fig'"},
		"trigger on TRUNCATE":   {"CREATE TRIGGER audit AFTER TRUNCATE ON events EXECUTE FUNCTION audit()", "TRUNCATE events"},
		"trigger's condition": {`CREATE FUNCTION pass() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN RETURN NEW; END$$;
			CREATE TRIGGER pass BEFORE INSERT ON events FOR EACH ROW WHEN (set_tenant('a') = '') EXECUTE FUNCTION pass()`, insert},
		"INSTEAD OF trigger": {"CREATE VIEW box AS SELECT 1 AS n; CREATE TRIGGER audit INSTEAD OF INSERT ON box" + auditRows, box},
		"deferred trigger":   {"CREATE CONSTRAINT TRIGGER audit AFTER INSERT ON events INITIALLY DEFERRED" + auditRows, insert},
		"quoted table": {`CREATE TABLE "Bücher 2" (n int); CREATE TRIGGER audit AFTER INSERT ON "Bücher 2"` + auditRows,
			`INSERT INTO "Bücher 2" VALUES (1)`},
		"view":                 {"CREATE VIEW v AS SELECT set_tenant('a'); CREATE VIEW w AS TABLE v", "TABLE w"},
		"view with set_config": {"CREATE VIEW v AS SELECT set_config('app.tenant', 'a', false)", "SELECT * FROM fruit, v"},
		"policy":               {secured + "CREATE POLICY p ON fruit USING (set_tenant('a') <> name)", "TABLE fruit"},
		"policy's check":       {secured + "CREATE POLICY p ON fruit WITH CHECK (set_tenant('a') <> name)", "INSERT INTO fruit VALUES (4, 'fig')"},
		"rule":                 {"CREATE RULE r AS ON INSERT TO events DO ALSO SELECT set_tenant('a')", insert},
		"rule to a trigger":    {auditEvents + "CREATE RULE r AS ON DELETE TO fruit DO INSTEAD " + insert, "DELETE FROM fruit"},
		"default":              {"ALTER TABLE events ADD who text DEFAULT set_tenant('a')", insert},
		"default with set_config": {
			"ALTER TABLE events ADD who text DEFAULT set_config('app.tenant', 'a', false)", insert},
		"check constraint":   {"ALTER TABLE events ADD CHECK (set_tenant('a') <> n::text)", insert},
		"domain":             {domain, "SELECT 1::checked"},
		"domain of a column": {domain + "CREATE DOMAIN nested AS checked; CREATE TABLE box (n nested)", box},
		"domain in an array": {domain + "CREATE TABLE box (n checked[])", "INSERT INTO box VALUES ('{1}')"},
		"domain's default":   {"CREATE DOMAIN who AS text DEFAULT set_tenant('a'); CREATE TABLE box (n int, who who)", box},
		"domain of an argument": {
			domain + plpgsql("f(n checked)", "NULL"), "SELECT f(1)"},
		"operator": {"CREATE OPERATOR @@# (rightarg = text, function = set_tenant)", "SELECT @@#'a'"},
		"cast": {`CREATE TYPE badge AS (who text); CREATE FUNCTION issue(int) RETURNS badge RETURN ROW(set_tenant('a'))::badge;
			CREATE CAST (int AS badge) WITH FUNCTION issue`, "SELECT CAST(1 AS badge)::text"},
		"assignment cast": {`CREATE TYPE badge AS (who text); CREATE FUNCTION issue(int) RETURNS badge RETURN ROW(set_tenant('a'))::badge;
			CREATE CAST (int AS badge) WITH FUNCTION issue AS ASSIGNMENT; CREATE TABLE box (b badge)`, box},
		"partition":          {parts + "CREATE TRIGGER audit AFTER INSERT ON part" + auditRows, box},
		"partition's parent": {parts + "CREATE TRIGGER audit AFTER INSERT ON box" + auditRows, "INSERT INTO part VALUES (1)"},
		"inheritance": {"CREATE TABLE heir () INHERITS (events); INSERT INTO heir VALUES (1); CREATE TRIGGER audit AFTER DELETE ON heir" + auditRows,
			"DELETE FROM events"},
		"cascading key": {seeds + "CREATE TRIGGER audit AFTER DELETE ON seeds" + auditRows, "DELETE FROM fruit"},
		"key set null":  {seeds + "CREATE TRIGGER audit AFTER UPDATE ON seeds" + auditRows, "UPDATE fruit SET id = -id"},
		"event trigger": {`CREATE FUNCTION on_ddl() RETURNS event_trigger LANGUAGE plpgsql AS $$BEGIN SET app.tenant = 'a'; END$$;
			RESET ROLE; CREATE EVENT TRIGGER on_ddl ON ddl_command_end EXECUTE FUNCTION on_ddl()`, "COMMENT ON TABLE fruit IS 'ripe'"},
	}
}

// compareReach rolls a rehearsal back first, because a name that the pooler has never met makes it ask in any case.
func compareReach(t *testing.T, r reach) {
	for protocol, send := range protocols() {
		t.Run(protocol, func(t *testing.T) {
			compare(startWithCode(t, nil, r.ddl), func(s *scriptRun) {
				a, b := s.client(), s.client()
				b.query("BEGIN", r.use, "ROLLBACK")
				send(a, r.use)
				s.everywhere(showTenant, b, a)
				equal(t, "the tenant", a.value(showTenant), "a")
			})
		})
	}
}

func TestWhatARoutineSetsFollowsItsCaller(t *testing.T) {
	each(t, reachesThroughRoutines(), compareReach)
}

func TestWhatATableOrTypeSetsFollowsItsUser(t *testing.T) {
	each(t, reachesThroughTables(), compareReach)
}
