package integration

import (
	"fmt"
	"strconv"
	"testing"
)

func TestWhatMovesToAStandbyAndWhatStays(t *testing.T) {
	t.Parallel()
	c := startCluster(t, `
		CREATE UNLOGGED TABLE scratch (n int);
		CREATE VIEW over_scratch AS TABLE scratch;
		CREATE VIEW uptime AS SELECT pg_postmaster_start_time();
		CREATE VIEW sessions AS SELECT count(*) FROM pg_stat_activity;
		CREATE VIEW dice AS SELECT random();
		CREATE VIEW plain AS SELECT name, upper(name) AS version, id AS share FROM fruit;
		CREATE FUNCTION careless() RETURNS int LANGUAGE sql AS 'SELECT 1';
		CREATE FUNCTION wraps() RETURNS int STABLE LANGUAGE plpgsql AS 'BEGIN RETURN careless(); END';
		CREATE FUNCTION recovering() RETURNS bool STABLE LANGUAGE sql AS 'SELECT pg_is_in_recovery()';`)
	p := c.startRouting(nil, nil)
	for rest, reason := range map[string]string{
		"":                                                 "",
		" FROM plain WHERE share > 0":                      "",
		", version, 'update' FROM plain":                   "",
		", current_setting('app.tenant')":                  "",
		", '/* pooler: primary */'":                        "",
		", random() /* pooler: standby */":                 "",
		" /* pooler: primary */":                           "client_choice",
		" FROM fruit FOR UPDATE":                           "lock",
		" FROM fruit FOR KEY SHARE":                        "lock",
		", pg_advisory_xact_lock(1)":                       "lock",
		", pg_advisory_xact_lock(1) /* pooler: standby */": "lock",
		", nextval('runs')":                                "sequence",
		" FROM runs":                                       "sequence",
		", random()":                                       "volatile",
		", careless()":                                     "volatile",
		", wraps()":                                        "volatile",
		" FROM dice":                                       "volatile",
		", count(*) FROM scratch":                          "unlogged_or_foreign",
		", count(*) FROM over_scratch":                     "unlogged_or_foreign",
		", pg_is_in_recovery()":                            "describes_server",
		", recovering()":                                   "describes_server",
		", version()":                                      "describes_server",
		", current_setting('hot_standby')":                 "describes_server",
		" FROM pg_stat_database":                           "describes_server",
		" FROM uptime":                                     "describes_server",
		" FROM sessions":                                   "describes_server",
		", set_config('app.tenant','b',false)":             "connection_state",
	} {
		for protocol, send := range protocols() {
			what, want := fmt.Sprintf("%s%s, %s", whereAmI, rest, protocol), "standby"
			reader, before := p.with("app.tenant", "a").connect(), 0
			if reason != "" {
				want, before = "primary", p.stayed(reason)
			}
			equal(t, what, c.place(send(reader, whereAmI+rest).value()), want)
			if reason != "" {
				equal(t, "the count of "+reason+" for "+what, p.stayed(reason), before+1)
			}
		}
	}
	reader := p.connect()
	equal(t, "a write in WITH", c.place(reader.value("WITH w AS (DELETE FROM events) "+whereAmI)), "primary")
	equal(t, "reads that a standby has refused", p.stayed("standby_failed"), 0)

	reader.batch(parse("named", whereAmI))
	equal(t, "a prepared statement", c.place(reader.batch(run("named")).value()), "standby")
	reader.exec("PREPARE by_sql AS " + whereAmI)
	equal(t, "EXECUTE", c.place(reader.value("EXECUTE by_sql")), "standby")
	equal(t, "what the client has been told", reader.reported["in_hot_standby"], "off")
	for _, step := range [][2]string{
		{"SET pooler.read_routing = off", "RESET pooler.read_routing"},
		{"SET pooler.read_routing = 'nonsense'", "RESET pooler.read_routing"},
		{"SET default_transaction_isolation = serializable", "RESET default_transaction_isolation"},
		{"SELECT pg_advisory_lock(7)", "SELECT pg_advisory_unlock(7)"},
		{"BEGIN", "COMMIT"},
	} {
		reader.exec(step[0])
		equal(t, "after "+step[0], c.place(reader.value(whereAmI)), "primary")
		reader.exec(step[1])
		equal(t, "after "+step[1], c.place(reader.value(whereAmI)), "standby")
	}
}

func TestDeclaredRoutingMovesOnlyReadOnlyTransactions(t *testing.T) {
	t.Parallel()
	c := startCluster(t, "")
	p := c.startRouting(table{"defer_begin": false}, table{"read_routing": "declared"})
	reader := p.connect()
	equal(t, "an autocommit read", c.place(reader.value(whereAmI)), "primary")
	for begin, want := range map[string]string{
		"BEGIN": "primary", "BEGIN READ ONLY": "standby", "START TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY": "standby",
		"BEGIN ISOLATION LEVEL SERIALIZABLE READ ONLY": "primary",
	} {
		for protocol, send := range protocols() {
			send(reader, begin)
			for range 2 {
				equal(t, begin+", "+protocol, c.place(send(reader, whereAmI).value()), want)
			}
			equal(t, "its end", outcomes(send(reader, "COMMIT")), "I")
		}
		equal(t, begin+" in one Query", c.place(reader.value(begin+"; "+whereAmI+"; COMMIT")), want)
		equal(t, begin+" as JDBC sends it", c.place(reader.batch(oneShot(begin), oneShot(whereAmI)).value()), want)
		reader.exec("ROLLBACK")
	}
	reader.exec("SET default_transaction_read_only = on")
	equal(t, "read-only by default", c.place(reader.value(whereAmI)), "standby")
	reader.exec("BEGIN READ WRITE")
	equal(t, "READ WRITE", c.place(reader.value(whereAmI)), "primary")
}

func TestAReadOnlyTransactionStaysFreshAndMovesWhenItMust(t *testing.T) {
	t.Parallel()
	const read = readCounter
	c := startCluster(t, "CREATE UNLOGGED TABLE scratch (n int)")
	p := c.startRouting(nil, table{"replica_wait": 0.5})
	reader, report := p.connect(), p.connect()
	for _, sql := range []string{"SELECT count(*) FROM scratch", "SET LOCAL app.x = 1", "SELECT pg_advisory_xact_lock(1)", "SAVEPOINT a"} {
		c.beginOnStandby(reader, "BEGIN READ ONLY")
		equal(t, sql, outcomes(reader.query(sql)), "T")
		equal(t, "the server after "+sql, c.place(reader.value(whereAmI)), "primary")
		equal(t, "a write", outcomes(reader.query("DELETE FROM events")), "25006 E")
	}
	c.beginOnStandby(reader, "BEGIN READ ONLY")
	equal(t, "a failure", outcomes(reader.query("SELECT 1 / n FROM counters", read, "COMMIT")), "22012 E 25P02 E I")

	c.beginOnStandby(reader, "BEGIN READ ONLY")
	c.beginOnStandby(report, "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
	c.pauseReplay()
	c.db.admin.exec("UPDATE counters SET n = 1")
	equal(t, "a later statement under READ COMMITTED", reader.value(read), "1")
	equal(t, "its end", outcomes(reader.query("COMMIT")), "I")
	equal(t, "one under REPEATABLE READ", report.value(read), "0")
	equal(t, "a cursor", outcomes(report.query("DECLARE c CURSOR FOR TABLE fruit", "FETCH 1 c")), "T T")
	equal(t, "a lock that would exclude nobody", outcomes(report.query("SELECT pg_advisory_lock(1)", "ROLLBACK")), "0A000 E I")
	equal(t, "the next read", report.value(read), "1")
}

func TestEachConsistencyKeepsItsPromiseWhileReplayIsPaused(t *testing.T) {
	t.Parallel()
	const read = "SELECT n FROM counters WHERE id = 1"
	c := startCluster(t, "")
	p := c.startRouting(nil, table{"replica_wait": 0.05, "max_replica_lag": 3600})
	with := func(consistency string) *client {
		reader := p.with("pooler.read_consistency", consistency).connect()
		eventually(t, "the server for "+consistency, "standby", func() string { return c.place(reader.value(whereAmI)) })
		return reader
	}
	strong, writer, bystander, eventual := with("strong"), with("session"), with("session"), with("eventual")
	c.pauseReplay()
	writer.exec("BEGIN; SET LOCAL synchronous_commit = off; UPDATE counters SET n = 1; COMMIT")
	equal(t, "strong", strong.value(read), "1")
	equal(t, "session, for the writer", writer.value(read), "1")
	equal(t, "session, for another client", bystander.value(read), "0")
	equal(t, "eventual", eventual.value(read), "0")
	equal(t, "session, on the primary", bystander.value(read+" /* pooler: primary */"), "1")
	equal(t, "session, after that", bystander.value(read), "1")
	eventually(t, "the standby's problem", "it has not caught up within replica_wait", func() string { return p.hostRow(c.standby)["problem"] })

	p.configure(c.routing(nil, table{"max_replica_lag": 0.1}))
	p.console().exec("RELOAD")
	eventually(t, "eventual, beyond max_replica_lag", "1", func() string { return eventual.value(read) })
	c.resumeReplay()
	p.awaitReadsAt(c.standby, c.second)
}

func TestAnIdleStandbyIsFreshWhateverTheWALEndsIn(t *testing.T) {
	t.Parallel()
	c := startCluster(t, "")
	p := c.startRouting(nil, nil)
	reader, open := p.connect(), c.db.direct().connect()
	for _, sql := range []string{"UPDATE counters SET n = 1; SELECT pg_switch_wal()", "SELECT pg_logical_emit_message(false, 'a', 'b')"} {
		c.db.admin.exec("UPDATE counters SET n = 2")
		c.db.admin.exec(sql)
		equal(t, "after "+sql, c.place(reader.value(whereAmI)), "standby")
	}
	open.exec("BEGIN; DELETE FROM fruit")
	equal(t, "beside a transaction that has written", c.place(reader.value(whereAmI)), "standby")
	equal(t, "reads that have waited in vain", p.stayed("lag"), 0)
}

func TestAReadThatTurnsOutToWriteRunsOnceOnThePrimaryAndIsRemembered(t *testing.T) {
	t.Parallel()
	c := startCluster(t, `CREATE VIEW locking AS SELECT * FROM fruit FOR UPDATE;
		CREATE FUNCTION hidden() RETURNS bigint STABLE LANGUAGE plpgsql AS
			$$DECLARE n bigint; BEGIN EXECUTE 'SELECT next' || 'val(''ru' || 'ns'')' INTO n; RETURN n; END$$`)
	p := c.startRouting(nil, nil)
	reader := p.connect()
	const locks = "SELECT port() FROM locking WHERE id = $1"
	got := reader.batch(parse("s", locks), describe("s"), run("s", "1"))
	equal(t, "the replies", fmt.Sprint(len(got.ofKind('1')), len(got.ofKind('T')), " ", outcomes(got), " ", c.place(got.value())), "1 1 I primary")
	equal(t, "refusals", p.stayed("standby_failed"), 1)
	equal(t, "the second run", c.place(reader.batch(run("s", "2")).value()), "primary")
	equal(t, "refusals and remembered reads", fmt.Sprint(p.stayed("standby_failed"), p.stayed("remembered")), "1 1")
	for want := 1; want <= 3; want++ {
		equal(t, "the sequence", reader.value("SELECT hidden()"), strconv.Itoa(want))
	}
}

func TestAClientsStateAndItsCancelReachAStandby(t *testing.T) {
	t.Parallel()
	c := startCluster(t, "")
	p := c.startRouting(nil, nil)
	reader := p.as("other").connect()
	reader.query("SET search_path = north, public", "SET ROLE app", "SET app.tenant = 'a'", "LISTEN news")
	eventually(t, "the user's reads", "standby", func() string { return c.place(reader.value(whereAmI)) })
	const facts = "SELECT concat_ws(' ', crates, current_user, current_setting('app.tenant'), port() <> %d) FROM depot"
	for range 4 {
		equal(t, "its state", reader.value(fmt.Sprintf(facts, c.primary.Port)), "7 app a t")
	}
	c.db.admin.exec("NOTIFY news")
	reader.until('A')

	reader.send(query("/* pooler: standby */ SELECT pg_sleep(60)"))
	first, second := c.on(c.standby), c.on(c.second)
	eventually(t, "sleepers", 1, func() int {
		return first.backends("wait_event = 'PgSleep'") + second.backends("wait_event = 'PgSleep'")
	})
	reader.cancel()
	equal(t, "the outcome", outcomes(reader.ready(1)), "57014 I")
}

func TestAReadWhoseStandbyDiesRunsOnThePrimary(t *testing.T) {
	t.Parallel()
	// The function is slow on a standby, and hides that from the pooler.
	c := startCluster(t, "")
	c.db.define(fmt.Sprintf(`CREATE FUNCTION stuck() RETURNS int STABLE LANGUAGE plpgsql AS
		$$BEGIN WHILE port() <> %d LOOP END LOOP; RETURN port(); END$$`, c.primary.Port))
	p := c.startRouting(nil, nil)
	reader, between := p.connect(), p.connect()
	first, second := c.on(c.standby), c.on(c.second)
	between.exec("BEGIN READ ONLY")
	equal(t, "the transaction's server", c.place(between.value(whereAmI)), "standby")
	reader.send(parse("s", "SELECT stuck()"), run("s"), syncMessage())
	const running = "state = 'active' AND query LIKE '%stuck%'"
	eventually(t, "reads under way", 1, func() int { return first.backends(running) + second.backends(running) })
	c.standby.Stop()
	c.second.Stop()
	equal(t, "the read", c.place(reader.succeeds().value()), "primary")
	equal(t, "the transaction", c.place(between.value(whereAmI)), "primary")
	equal(t, "its end", outcomes(between.query("COMMIT")), "I")
	eventually(t, "the standby's health", "down", func() string { return p.hostRow(c.standby)["health"] })
	contains(t, p.hostRow(c.standby)["last_error"], "connect failed")
}

func TestAStandbyOfTheOldPrimaryGetsNoReadsUntilItFollowsTheNew(t *testing.T) {
	t.Parallel()
	c := startCluster(t, "")
	p := c.startRouting(nil, nil)
	must(t, c.standby.Promote())
	// The second standby gets further along the old timeline than the new primary is along its own.
	c.db.admin.exec("INSERT INTO events SELECT generate_series(1, 100000)")
	eventually(t, "the old standby's problem", "it is not known to follow the primary", func() string { return p.hostRow(c.second)["problem"] })
	reader, promoted := p.connect(), c.on(c.standby)
	for n := 1; n <= 50; n++ {
		promoted.admin.exec("UPDATE counters SET n = n + 1")
		equal(t, "a read", reader.value("SELECT max(n) FROM counters"), strconv.Itoa(n))
	}
	hasValues(t, p.hostRow(c.standby), row{"role": "primary", "health": "up"})
}

func TestAStandbyThatFollowsAPromotionGetsReadsAgain(t *testing.T) {
	t.Parallel()
	c := startCluster(t, "")
	p := c.startRouting(nil, nil)
	c.primary.Stop()
	must(t, c.standby.Promote())
	c.follow(c.second, c.standby)
	eventually(t, "the new primary's role", "primary", func() string { return p.hostRow(c.standby)["role"] })
	p.awaitReadsAt(c.second)
}

func TestAStandbyWithOtherDefaultsGetsNoReads(t *testing.T) {
	t.Parallel()
	c := startCluster(t, "")
	must(t, c.second.Exec("postgres", "ALTER SYSTEM SET TimeZone = 'Pacific/Auckland'"))
	must(t, c.second.Exec("postgres", "SELECT pg_reload_conf()"))
	p := newPooler(c.db).start(c.routing(nil, nil))
	reader := p.connect()
	eventually(t, "the standby has been tried", true, func() bool {
		equal(t, "a read on the wrong standby", reader.value(whereAmI) == strconv.Itoa(c.second.Port), false)
		return p.hostRow(c.second)["last_error"] != ""
	})
	contains(t, p.hostRow(c.second)["last_error"], `TimeZone is "Pacific/Auckland" on the standby`)
}

func TestPauseReloadAndTakeoverCoverTheStandbys(t *testing.T) {
	t.Parallel()
	c := startCluster(t, "")
	p := c.startRouting(nil, nil)
	reader, first := p.connect(), c.on(c.standby)
	const pooled = "application_name NOT LIKE 'pooler%'"
	p.console().exec("PAUSE app")
	first.awaitBackends(pooled, 0)
	p.enqueue(reader, whereAmI, 1)
	p.console().exec("RESUME app")
	reader.succeeds()

	p = p.replace(c.routing(nil, nil))
	eventually(t, "reads after the takeover", "standby", func() string { return c.place(reader.value(whereAmI)) })
	p.configure(c.routing(nil, table{"read_routing": "off"}))
	p.console().exec("RELOAD")
	equal(t, "reads with routing off", c.place(reader.value(whereAmI)), "primary")
	first.awaitBackends(pooled, 0)
	p.configure(c.routing(nil, nil))
	p.console().exec("RELOAD")
	p.awaitReadsAt(c.standby, c.second)
}

func TestHostsAreShownWithRoutingOff(t *testing.T) {
	t.Parallel()
	c := startCluster(t, "")
	web := fmt.Sprintf("%s:%d", loopback, freePort(t))
	p := newPooler(c.db).start(c.routing(table{"http_addr": web}, table{"read_routing": "off"}))
	p.connect().exec("SELECT 1")
	eventually(t, "the standby's lag", "0", func() string { return p.hostRow(c.standby)["lag_seconds"] })
	c.pauseReplay()
	c.second.Stop()
	c.db.admin.exec("UPDATE counters SET n = 1")
	eventually(t, "a lag of a second", true, func() bool { return figure(t, p.hostRow(c.standby), "lag_seconds") > 1 })
	hasValues(t, p.hostRow(c.primary), row{"role": "primary", "health": "up"})
	hasValues(t, p.hostRow(c.second), row{"role": "standby", "health": "down"})
	contains(t, metricsPage(t, web), fmt.Sprintf(`pooler_host_up{address="127.0.0.1:%d",database="app",host="127.0.0.1"} 0`, c.second.Port))
}
