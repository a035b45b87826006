package integration

import (
	"fmt"
	"slices"
	"testing"
)

const (
	showLocks   = "SELECT objid, mode FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid() ORDER BY 1, 2"
	showObjects = "SELECT to_regclass('scratch'), (SELECT string_agg(name, ' ') FROM pg_cursors WHERE is_holdable)"
)

func settingTexts() []string {
	return []string{
		"SET work_mem = '5MB'", "SET work_mem = '6MB'", "SET LOCAL work_mem = '7MB'", "RESET work_mem", "SET work_mem = 'lots'",
		"SET app.tenant = 'a'", "SET app.tenant = 'b'", "SET LOCAL app.tenant = 'brief'", "RESET app.tenant",
		"SELECT set_config('app.tenant', 'c', false)", "SELECT set_config('app.tenant', 'brief', true)",
		"SELECT set_config('lock_timeout', '9s', false)", "DO $$BEGIN SET app.region = 'north'; END$$",
		"SET search_path = north, public", "SET TIME ZONE 'Asia/Tokyo'", "RESET ALL",
		"SET ROLE app", "SET LOCAL ROLE app", "RESET ROLE", "SET ROLE NONE",
		showSettings, showSettings, showSettings, showSettings,
	}
}

// The locks are only tried, since another client may have them. EXECUTE has names of its own, which only ever stand
// for queries: PostgreSQL ends the connection if one stands for SAVEPOINT.
func objectTexts() []string {
	return []string{
		"PREPARE a AS SELECT 'sql a'", "PREPARE e (int) AS SELECT $1 + 1", "PREPARE f AS SELECT 'sql f'", "EXECUTE e (1)", "EXECUTE f",
		"DEALLOCATE a", "DEALLOCATE e", "DISCARD ALL",
		"SELECT pg_try_advisory_lock(1)", "SELECT pg_try_advisory_lock_shared(2)", "SELECT pg_try_advisory_xact_lock(1)",
		"SELECT pg_advisory_unlock(1)", "SELECT pg_advisory_unlock_all()", showLocks,
		"CREATE TEMP TABLE scratch AS SELECT 1 AS n", "CREATE TEMP TABLE scratch ON COMMIT DROP AS SELECT 2 AS n",
		"TABLE scratch", "DROP TABLE scratch", "DISCARD TEMP",
		"DECLARE held CURSOR WITH HOLD FOR SELECT generate_series(1, 50)", "MOVE held", "CLOSE held", showObjects,
		"LISTEN x", "LISTEN y", "UNLISTEN x", "UNLISTEN *",
	}
}

func stateTexts() []string {
	return slices.Concat(settingTexts(), objectTexts(),
		[]string{"BEGIN", "BEGIN", "COMMIT", "COMMIT", "ROLLBACK", "SAVEPOINT s", "ROLLBACK TO s", "RELEASE s", divideByZero})
}

func stateRequests() []choice {
	return append(requests(),
		simpleQuery(30, stateTexts()...),
		choice{8, func(g generator) fragment { return simpleQuery(1, g.sql()+"; "+g.sql()+"; "+g.sql()).make(g) }},
		choice{20, func(g generator) fragment {
			sql := g.sql()
			return join(fmt.Sprintf("oneShot(%q), syncMessage()", sql), oneShot(sql), syncMessage())
		}},
		fixed(2, `parse("f", "SELECT 'parsed f'"), syncMessage()`, parse("f", "SELECT 'parsed f'"), syncMessage()),
		fixed(2, `run("e", "2"), run("f"), syncMessage()`, run("e", "2"), run("f"), syncMessage()),
		choice{4, func(g generator) fragment {
			values := []string{g.oneOf("app.tenant", "app.region", "lock_timeout"), g.oneOf("11s", "12s"), g.oneOf("true", "false")}
			return join(fmt.Sprintf("oneShot(boundSetConfig, %q), syncMessage()", values), oneShot(boundSetConfig, values...), syncMessage())
		}},
	)
}

// audit ends every transaction and looks at all state. Only here is anything notified, so that no notification races a reply.
func audit(s *scriptRun) {
	s.note("-- audit")
	for _, c := range s.clients {
		c.query("COMMIT", showSettings, showLocks, showObjects, "FETCH held", showChannels, "LISTEN last")
	}
	s.db.admin.exec("NOTIFY x; NOTIFY y; NOTIFY last")
	for _, c := range s.clients {
		c.notificationsBefore("last")
	}
}

// playRounds audits after each round. Before each, when no transaction is open, it calls prepare.
func (g generator) playRounds(s *scriptRun, prepare func(round int)) {
	const rounds = 5
	s.client()
	s.client("options", "-c work_mem=3MB -c app.tenant=home")
	s.client("search_path", "south, public")
	for round := range rounds {
		prepare(round)
		g.play(s, randomSteps/rounds)
		audit(s)
	}
	for _, c := range s.clients {
		c.query("DISCARD ALL", showSettings)
	}
}

func randomStateScript(seed uint64) script {
	return func(s *scriptRun) { newGenerator(seed, stateTexts(), stateRequests()).playRounds(s, func(int) {}) }
}

func TestRandomScriptsWithSessionStateBehaveAsDirect(t *testing.T) {
	compareSeeds(t, "other", randomStateScript)
}
