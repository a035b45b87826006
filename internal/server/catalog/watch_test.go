package catalog

import (
	"testing"

	"pooler/internal/sql/sqlscan"
)

const setsTenant = "BEGIN PERFORM set_config('app.tenant', '1', false); RETURN NULL; END"

func TestATextIsChargedWithWhatItReaches(t *testing.T) {
	f := setUp(t, function("set_tenant() RETURNS int", setsTenant)+function("audit() RETURNS trigger", setsTenant)+
		function("set_local() RETURNS void", "BEGIN PERFORM set_config('app.tenant', '1', true); END")+
		function("outermost() RETURNS void", "BEGIN PERFORM set_tenant(); END")+
		function("take_lock() RETURNS void", "DECLARE n int; comment text := pg_advisory_lock(1); BEGIN END")+
		function("run(q text) RETURNS void", "BEGIN EXECUTE q; END")+
		function("filter(q text) RETURNS void", "BEGIN EXECUTE 'SELECT 1 WHERE ' || q; END")+
		function("own_sql(n int) RETURNS int STABLE", "DECLARE q text := 'SELECT 1'; BEGIN EXECUTE q; RETURN n; END")+
		function("to_int(p point) RETURNS int", "DECLARE q text := 'SELECT 1'; BEGIN EXECUTE q; RETURN 1; END")+
		function("dispatch(n text) RETURNS void", "BEGIN EXECUTE format('SELECT %I(NULL)', n); END")+`
		CREATE CAST (point AS int) WITH FUNCTION to_int(point) AS IMPLICIT;
		CREATE TABLE plain (n int);
		CREATE TABLE customers (id int PRIMARY KEY);
		CREATE TABLE orders (customer int REFERENCES customers ON DELETE CASCADE);
		CREATE TRIGGER audit BEFORE INSERT OR DELETE ON orders FOR EACH ROW EXECUTE FUNCTION audit();
		CREATE VIEW exported AS SELECT query_to_xml('SELECT set_tenant()', true, true, '')`)
	snapshot := f.check(NeedRecent())
	const compared = sqlscan.Sets | sqlscan.Locks | sqlscan.Hides | sqlscan.CallsUnknown | sqlscan.Defines
	const anything = compared & sqlscan.Opaque
	for sql, want := range map[string]sqlscan.Flags{
		"SELECT count(*) FROM plain":             0,
		"INSERT INTO plain (n) VALUES (1)":       0,
		"SELECT set_local()":                     0,
		"SELECT 'set_tenant()' -- set_tenant()":  0,
		"SELECT * FROM orders":                   0,
		"DROP FUNCTION set_tenant()":             0,
		"SELECT own_sql(1)":                      0,
		`SELECT public . "set_tenant" ()`:        sqlscan.Sets,
		"SELECT OUTERMOST()":                     sqlscan.Sets,
		"COPY orders FROM STDIN":                 sqlscan.Sets,
		"DELETE FROM customers":                  sqlscan.Sets,
		"SELECT take_lock()":                     sqlscan.Locks,
		"SELECT made_later()":                    sqlscan.CallsUnknown,
		"ALTER TABLE orders RENAME TO purchases": sqlscan.Sets | sqlscan.Defines,
		"SELECT run('')":                         anything,
		"SELECT filter('')":                      anything,
		"TABLE exported":                         anything,
		"SELECT dispatch('')":                    anything &^ sqlscan.Defines,
	} {
		if got := scan(snapshot, sql).Flags & compared; got != want {
			t.Errorf("%s: got flags %b, want %b", sql, got, want)
		}
	}
}

func TestATextThatReachesNothingAllocatesNothing(t *testing.T) {
	f := setUp(t, function("set_tenant() RETURNS int", setsTenant)+function("price(n int) RETURNS int", "BEGIN RETURN n; END"))
	f.check(NeedRecent())
	text := []byte("SELECT price(id), lower(name) FROM products WHERE id IN (1, 2)")
	var scanner sqlscan.Scanner
	allocations := testing.AllocsPerRun(100, func() {
		snapshot, _ := f.watch.Current()
		scanner.Reset(sqlscan.Options{Catalog: snapshot})
		scanner.Feed(text)
		if scanner.Finish().Effects().Any() {
			t.Fatal("the text is suspected")
		}
	})
	if allocations != 0 {
		t.Errorf("got %v allocations", allocations)
	}
}

func TestOnlyAChangeToANameInUseWipesBackends(t *testing.T) {
	f := setUp(t, function("audit() RETURNS trigger", setsTenant)+function("plain() RETURNS int", "BEGIN RETURN 1; END")+`
		CREATE TABLE old (n int); CREATE TABLE new (n int);
		CREATE TRIGGER audit BEFORE INSERT ON new FOR EACH ROW EXECUTE FUNCTION audit()`)
	f.check(NeedRecent())
	for _, step := range []struct {
		sql            string
		queries, wipes int
	}{
		{"INSERT INTO old VALUES (1); TRUNCATE old; CREATE TEMP TABLE scratch (n serial)", 1, 0},
		{function("brand_new() RETURNS int", setsTenant), 2, 0},
		{function("plain() RETURNS int", setsTenant), 2, 1},
		{"ALTER TABLE old RENAME TO x; ALTER TABLE new RENAME TO old; ALTER TABLE x RENAME TO new", 2, 1},
		{"DROP TRIGGER audit ON old", 2, 0},
	} {
		f.queries, f.wipes = 0, 0
		f.exec(step.sql)
		f.check(NeedNew())
		if f.queries != step.queries || f.wipes != step.wipes {
			t.Errorf("%s: got %d queries and %d wipes, want %d and %d", step.sql, f.queries, f.wipes, step.queries, step.wipes)
		}
	}
}

func TestWhileNothingCommitsNoDigestIsComputed(t *testing.T) {
	f := setUp(t, function("plain() RETURNS int", "BEGIN RETURN 1; END"))
	// Autovacuum may commit between two checks.
	for range 20 {
		f.queries = 0
		f.check(NeedNew())
		if f.queries == 0 {
			return
		}
	}
	t.Error("every check has computed the digest")
}

func TestAChangeThroughAnotherNameIsCheckedAtOnce(t *testing.T) {
	f := setUp(t, function("plain() RETURNS int", "BEGIN RETURN 1; END"))
	changes := new(Changes)
	f.watch.Configure(nil, changes)
	f.check(NeedRecent())
	f.exec(function("plain() RETURNS int", setsTenant))
	changes.Note()
	if scan(f.check(NeedRecent()), "SELECT plain()").Flags&sqlscan.Sets == 0 {
		t.Error("the old snapshot is still in use")
	}
}

func TestNamedFunctionsAreKnownWithoutTheCatalog(t *testing.T) {
	f := setUp(t, "REVOKE SELECT ON pg_proc FROM PUBLIC")
	f.watch.Configure([]string{"vault.Unlock"}, new(Changes))
	snapshot := f.check(NeedRecent())
	if snapshot.Failure == "" {
		t.Fatal("the catalog was read")
	}
	for _, sql := range []string{"SELECT unlock()", `SELECT vault."Unlock"()`, "SELECT dblink_connect('c', '')"} {
		if scan(snapshot, sql).Flags&sqlscan.KeepsState == 0 {
			t.Errorf("%s keeps no state", sql)
		}
	}
}
