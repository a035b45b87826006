package sqlscan

import (
	"fmt"
	"strings"
	"testing"
)

const (
	runs    = Runs | AdvancesSequence
	parsing = Sets | AltersParsing
)

// example gives the settings as names joined by spaces, with $n for a parameter and ?n for LocalParam.
type example struct {
	sql      string
	flags    Flags
	settings string
}

var ordinaryWork = []example{
	{"SELECT abalance FROM pgbench_accounts WHERE aid = 12345;", 0, ""},
	{"UPDATE t SET a = 1", 0, ""},
	{"ALTER ROLE r SET search_path = x; ALTER TABLE t RESET (fillfactor)", 0, ""},
	{"INSERT INTO temp VALUES (1) ON CONFLICT DO UPDATE SET a = 1 RETURNING a", AdvancesSequence | Returning, ""},
	{"SET LOCAL app.tenant = 'a'; SET TRANSACTION READ ONLY; SET CONSTRAINTS ALL DEFERRED", 0, ""},
	{"SET SESSION TRANSACTION READ ONLY", 0, ""},
	{"SET LOCAL ROLE r", AltersParsing, ""},
	{"SET LOCAL SESSION AUTHORIZATION r", AltersParsing, ""},
	{"SELECT set_config('app.tenant', $1, true), set_config('a.b', f(1, 2), 't'::boolean)", 0, ""},
	{"SELECT set_config('TimeZone', 'UTC', TRUE)", AltersParsing, ""},
	{"SELECT set_config($1, $2, true)", AltersParsing, ""},
	{"SELECT set_config('app.' || $1, $2, true)", 0, ""},
	{"SELECT pg_advisory_xact_lock(1), pg_try_advisory_xact_lock(2)", 0, ""},
	{`SELECT '; SET a = 1', "; SET a = 1", $x$; SET a = 1 $$ $y$ $x$, E'\'; SET a = 1' -- ; SET a = 1`, 0, ""},
	{"SELECT 1 /* /* */ ; SET a = 1 */", 0, ""},
	{"SELECT E'a' -- c\n -- d\n '\\'; SET a = 1'", 0, ""},
	{`SELECT "SET_CONFIG"('a', 'b', false), 'pg_advisory_lock(1)'`, 0, ""},
	{"GRANT CREATE, TEMP ON DATABASE d TO r; GRANT EXECUTE ON FUNCTION set_config(text, text, bool) TO r", 0, ""},
	{"PREPARE TRANSACTION 'x'", 0, ""},
	{"CREATE FUNCTION f() RETURNS void SET a = 1 AS $$ SET b = 1 $$ LANGUAGE sql", Creates, ""},
	{"CREATE PROCEDURE f() BEGIN ATOMIC SELECT 1; SELECT set_config('a', 'b', false); END", Creates, ""},
	{"DO $$ BEGIN UPDATE t SET a = 1; SELECT 1 INTO temp; RAISE NOTICE 'set a = 1'; x := 'set a = 1'; END $$", runs, ""},
	{"DO $$ BEGIN EXECUTE 'UPDATE ' || t || ' SET a = 1'; EXECUTE format('ALTER TABLE %I SET LOGGED', t); END $$", runs, ""},
	{"DO $$ BEGIN MERGE INTO t USING u ON true WHEN MATCHED THEN UPDATE SET a = 1; END $$ LANGUAGE 'plpgsql'", runs, ""},
}

var settingChanges = []example{
	{"SET a = 1", Sets, "a"},
	{"sEt/**/SESSION\vApp . \"Tenant\"/*x*/TO'a'", Sets, "app.tenant"},
	{"SET local.x = 1; SET session.y = 2; SET transaction.z = 3; SET role.w = 4", Sets, "local.x session.y transaction.z role.w"},
	{"SET a FROM CURRENT; SET A =-1; RESET a", Sets, "a"},
	{`SET U&"\0061.b" = 1; SET U&"!+000063.d" /**/ UESCAPE '!' = 1`, Sets, "a.b c.d"},
	{"SET É.É = 1", Sets, "É.É"},
	{"SET a." + strings.Repeat("x", 70) + " = 1", Sets, "a." + strings.Repeat("x", 63)},
	{"SET a." + strings.Repeat("é", 40) + " = 1", Sets, "a." + strings.Repeat("é", 31)},
	{"SET TIME ZONE 'UTC'; SET NAMES 'UTF8'; SET SCHEMA 's'; SET ROLE r", parsing, "timezone client_encoding search_path role"},
	{"SET SESSION AUTHORIZATION r; SET SESSION SESSION AUTHORIZATION r", parsing, "session_authorization"},
	{"RESET TIME ZONE; RESET ROLE; RESET SESSION AUTHORIZATION", parsing, "timezone role session_authorization"},
	{"SET XML OPTION DOCUMENT", Sets, "xmloption"},
	{"SET SESSION CHARACTERISTICS AS TRANSACTION READ WRITE", Sets, "default_transaction_read_only"},
	{"SET search_path = 'pg_temp'", parsing | Temporary, "search_path"},
	{"RESET ALL", parsing | SetsListed, ""},
	{"DISCARD ALL", parsing | SetsListed, ""},
	{"UPDATE ONLY pg_catalog.pg_settings SET setting = '1' WHERE name = 'x'", parsing | SetsListed, ""},
	{`SELECT '\'; SET a = 1; SELECT a$$; SET b = 1; SELECT 1+/**/--'` + "\r;SET c = 1", Sets, "a b c"},
	{`SELECT pg_catalog."set_config"('A.b', 'c', false)`, Sets, "a.b"},
	{`SELECT set_config(E'\141\x2e\u0062', 'c', NOT true), set_config('c'` + "\n'.d', '', NULL)", Sets, "a.b c.d"},
	{"SELECT set_config(('a' || $q$.$q$)::text || concat('b', CAST($2 AS varchar)), $1, $3::bool)", Sets, "a.b$2?3"},
	{"SELECT set_config(is_local => false, new_value := 'x', setting_name => text 'a.b')", Sets, "a.b"},
	{"SELECT set_config('a.b', set_config('c.d', 'x', false), true)", Sets, "c.d"},
	{"SELECT set_config('a.b', 'x', true AND f)", Sets, "a.b"},
	{"SELECT set_config($1, $2, false)", parsing, "$1"},
	{"SELECT set_config(k, v, false) FROM t", unknownSetting, ""},
	{"SELECT set_config(lower('A.B'), 'v', false)", unknownSetting, ""},
	{"SELECT set_config('a.bc'::varchar(3), 'v', false)", unknownSetting, ""},
	{"SELECT set_config(name, 'v', false) FROM t", unknownSetting, ""},
	{"SELECT set_config(name, 'view', false) FROM pg_settings WHERE name = 'x'", parsing | SetsListed, ""},
	{"DO $$ BEGIN SET a = 1; IF x THEN SET b = 1; ELSE RESET c; END IF; LOOP SET d = 1; END LOOP; END $$", runs | Sets, "a b c d"},
	{"DO LANGUAGE plpgsql 'BEGIN PERFORM set_config(''a.b'', ''c'', false); END'", runs | Sets, "a.b"},
	{`DO E'BEGIN\n\x53ET a = 1; END'; DO U&'BEGIN !0053ET b = 1; END' UESCAPE '!'`, runs | Sets, "a b"},
	{"DO $$ BEGIN comment := set_config('a.b', '', false); END $$", runs | Sets, "a.b"},
	{"DO $$ BEGIN EXECUTE 'SE' || 'T a.b = ''' || f(x, y) || '''; SET c = 1'; END $$", runs | Sets, "a.b c"},
	{"DO $$ BEGIN EXECUTE format('SET a.b = %L', v); EXECUTE 'SET ROLE ' || r; END $$", runs | parsing, "a.b role"},
	{"DO $$ BEGIN EXECUTE CASE WHEN x THEN 'SELECT 1' ELSE 'SET a = 1' END; END $$", runs | Sets, "a"},
	{"DO $$ DECLARE q text := 'SET a.b = 1'; BEGIN EXECUTE q; END $$", runs | Sets, "a.b"},
	{"DO $$ BEGIN FOR r IN EXECUTE 'SELECT 1' LOOP SET a = 1; END LOOP; END $$", runs | Sets, "a"},
	{"DO $a$ BEGIN EXECUTE $b$ DO $c$ BEGIN SET a = 1; END $c$ $b$; END $a$", runs | Sets, "a"},
	{"DO $$ BEGIN EXECUTE 'SET app.t' || n || ' = 1'; END $$", runs | unknownSetting, ""},
	{"DO $$ BEGIN EXECUTE 'RESET app.t' || n; END $$", runs | unknownSetting, ""},
	{"DO $$ BEGIN EXECUTE format('SET %I = 1', n); END $$", runs | unknownSetting, ""},
	{"DO $$ BEGIN EXECUTE format('SELECT set_config(''a.%s'', '''', false)', n); END $$", runs | unknownSetting, ""},
	{"DO $$ BEGIN EXECUTE 'SELECT set_config($1, $2, false)' USING a, b; END $$", runs | unknownSetting, ""},
	{"DO $$ anything $$ LANGUAGE plperl", runs | opaqueCode, ""},
}

var otherState = []example{
	{"BEGIN", Begins, ""},
	{"start transaction", Begins, ""},
	{"COPY t (a) FROM STDIN", Copy | AdvancesSequence, ""},
	{"COPY t FROM stdout", Copy | AdvancesSequence, ""},
	{"COPY t FROM '/f'", AdvancesSequence, ""},
	{"COPY (SELECT 1 FROM stdin) TO STDOUT", 0, ""},
	{`SELECT pg_catalog."pg_try_advisory_lock_shared"(1)`, Locks | Pins, ""},
	{"SELECT PG_ADVISORY_UNLOCK_ALL ()", Locks, ""},
	{"SELECT (1::bigint).pg_advisory_lock", Locks | Pins, ""},
	{"CREATE OR REPLACE LOCAL TEMPORARY VIEW v AS SELECT 1", Creates | Temporary | Pins, ""},
	{"EXPLAIN ANALYZE CREATE TEMP TABLE t AS SELECT 1", Creates | Temporary | Pins, ""},
	{"SELECT 1 INTO GLOBAL TEMP t", Creates | Temporary | Pins, ""},
	{"SELECT 1 INTO t", Creates, ""},
	{"CREATE TABLE temp (temp int)", Creates, ""},
	{`CREATE FUNCTION "pg_temp".f() RETURNS int RETURN 1`, Creates | Temporary | Pins, ""},
	{"CREATE TEMP TABLE t (n int) ON COMMIT DROP", Creates | Temporary, ""},
	{"CREATE TEMP TABLE t ON COMMIT DROP AS SELECT 1", Creates | Temporary, ""},
	{"CREATE TEMP TABLE t (drop int) ON COMMIT DELETE ROWS", Creates | Temporary | Pins, ""},
	{"CREATE FUNCTION f() RETURNS int SET search_path = public, pg_temp RETURN 1", Creates | Temporary, ""},
	{"create table if not exists pg_temp.t ()", Creates | Temporary | Pins, ""},
	{"SELECT 1 INTO pg_temp.t", Creates | Temporary | Pins, ""},
	{"INSERT INTO pg_temp.t VALUES (1)", AdvancesSequence | Temporary, ""},
	{"DISCARD TEMP", Temporary, ""},
	{"TABLE pg_temp_3.t", Temporary, ""},
	{"DO $$ BEGIN EXECUTE 'CREATE TEMP TABLE ' || n || '()'; END $$", runs | Creates | Temporary | Pins, ""},
	{"DECLARE c CURSOR WITH HOLD FOR SELECT 1", HoldsCursor | Pins, ""},
	{"DECLARE c CURSOR WITHOUT HOLD FOR SELECT 1", 0, ""},
	{"UNLISTEN *", Listens, ""},
	{"NOTIFY c", Notifies, ""},
	{"SELECT pg_notify('c', '')", Notifies, ""},
	{"DEALLOCATE ALL", Prepares, ""},
	{"PREPARE p AS SELECT pg_advisory_lock(1), set_config('a', '', false)", Prepares, ""},
	{"LOAD 'x'", Loads | Pins, ""},
	{"SELECT lastval()", ReadsSequence, ""},
	{"SELECT setval('s', 1)", AdvancesSequence, ""},
	{"CALL p()", runs, ""},
	{"SELECT * FROM pg_prepared_statements, pg_listening_channels()", ListsStatements | ListsChannels, ""},
}

func describeSettings(settings []Setting) string {
	var names []string
	for _, setting := range settings {
		name, constant := setting.Constant()
		if !constant {
			for _, part := range setting.Name {
				name += part.Text
				if part.Param != 0 {
					name += fmt.Sprint("$", part.Param)
				}
			}
		}
		if setting.LocalParam != 0 {
			name += fmt.Sprint("?", setting.LocalParam)
		}
		names = append(names, name)
	}
	return strings.Join(names, " ")
}

func check(t *testing.T, opts Options, examples []example) {
	t.Helper()
	for _, e := range examples {
		got := Scan([]byte(e.sql), opts)
		if settings := describeSettings(got.Settings); got.Flags != e.flags || settings != e.settings {
			t.Errorf("%.200s\n got %020b %q\nwant %020b %q", e.sql, got.Flags, settings, e.flags, e.settings)
		}
	}
}

func TestOrdinaryWorkIsNotSuspect(t *testing.T)        { check(t, Options{}, ordinaryWork) }
func TestSettingsAreNamedInEverySpelling(t *testing.T) { check(t, Options{}, settingChanges) }
func TestOtherStateRaisesItsFlag(t *testing.T)         { check(t, Options{}, otherState) }

func TestBackslashesFollowStandardConformingStrings(t *testing.T) {
	check(t, Options{BackslashEscapes: true}, []example{
		{`SELECT '\'; SET a = 1; --'`, 0, ""},
		{`SELECT N'\''; SET a = 1; SELECT 1 "\"; SET b = 1; SELECT $$\$$; SET c = 1`, Sets, "a b c"},
	})
}

func TestTrailingBytesAreNotASCII(t *testing.T) {
	for _, name := range []string{"SJIS", "Shift_JIS_2004", "BIG5", "gbk", "UHC", "GB18030", "JOHAB", "win932"} {
		check(t, Options{Encoding: EncodingOf(name)}, []example{
			{"SELECT E'\x95\\'; SET A.\x95A = 1", Sets, "a.\x95A"},
			{"DO $$ BEGIN PERFORM E'\x95\\'; SET a = 1; END $$", runs | Sets, "a"},
		})
	}
	hidden := []example{{"SELECT E'\xb1\\'; SET a = 1; --'", 0, ""}}
	check(t, Options{Encoding: EncodingOf("SJIS")}, hidden)
	check(t, Options{Encoding: EncodingOf("LATIN1")}, hidden)
}
