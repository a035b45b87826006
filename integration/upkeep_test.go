package integration

import (
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"
)

func TestTransactionTimeoutEndsABusyOrIdleTransaction(t *testing.T) {
	for name, sql := range map[string]string{"idle": "SELECT 1", "busy": "SELECT pg_sleep(60)"} {
		t.Run(name, func(t *testing.T) {
			p := startWithTimeout(t, "transaction_timeout")
			earlier, c := p.connect(), p.connect()
			earlier.exec("BEGIN; COMMIT")
			notEarly(t, func() {
				c.send(query("BEGIN; INSERT INTO events VALUES (1); " + sql))
				c.dies("25P04", "transaction timeout")
			})
			equal(t, "rows stored", earlier.value(countEvents), "0")
		})
	}
}

func TestAUsersTransactionTimeoutSparesASessionBetweenTransactions(t *testing.T) {
	t.Parallel()
	p := startPooler(t, config{"pooler": {"pool_mode": "session"}, "users.app": {"transaction_timeout": shortTimeout.Seconds()}})
	c := p.connect()
	c.query("BEGIN", "COMMIT")
	p.as("other").connect().exec(outlastTimeout)
	notEarly(t, func() {
		c.hold()
		c.dies("25P04", "transaction timeout")
	})
}

func TestQueryWaitNotifyTellsAWaiterOnceAndKeepsItsPlace(t *testing.T) {
	t.Parallel()
	p := startPooler(t, config{"pooler": {"query_wait_notify": 1, "default_pool_size": 1}})
	holder, c := p.connect(), p.connect()
	holder.hold()
	notEarly(t, func() {
		c.send(query("SELECT 1"))
		contains(t, decode[pgproto3.NoticeResponse](c.until('N')[0]).Message, "client being queued")
	})
	holder.exec("COMMIT")
	rest := c.succeeds()
	equal(t, "further notices", len(rest.ofKind('N')), 0)
	equal(t, "the query", rest.value(), "1")
}

func TestServerRoundRobinUsesEveryBackend(t *testing.T) {
	each(t, map[string]int{"off": 1, "on": 3}, func(t *testing.T, want int) {
		p := startPooler(t, config{"pooler": {"server_round_robin": want > 1}})
		clients := []*client{p.connect(), p.connect(), p.connect()}
		for _, sql := range []string{"BEGIN; SELECT 1", "COMMIT"} {
			for _, c := range clients {
				c.exec(sql)
			}
		}
		used := map[string]bool{}
		for range 6 {
			used[clients[0].backendPID()] = true
		}
		equal(t, "backends used", len(used), want)
	})
}

func TestServerFastCloseEndsASessionOnlyBetweenTransactions(t *testing.T) {
	t.Parallel()
	p := startPooler(t, config{"pooler": {"pool_mode": "session", "server_fast_close": true}})
	idle, writer := p.connect(), p.connect()
	idle.exec("SELECT 1")
	writer.exec("BEGIN; INSERT INTO events VALUES (1)")
	p.console().exec("RECONNECT")
	idle.dies("57P01", "database configuration changed")
	writer.exec("COMMIT")
	writer.dies("57P01", "database configuration changed")
	equal(t, "rows stored", p.connect().value(countEvents), "1")
}

func TestPoolIdleTimeoutDropsAnEmptyPoolAndKeepsItsStatistics(t *testing.T) {
	t.Parallel()
	p := startPooler(t, config{"pooler": {"pool_idle_timeout": 0.1, "server_idle_timeout": 0.1}})
	stays, leaves := p.as("other").connect(), p.connect()
	leaves.exec("SELECT 1")
	leaves.vanish()
	eventually(t, "pools of the user that left", 0, func() int { return len(p.show("POOLS", "user", "app")) })
	p.showOne("POOLS", "user", "other")
	equal(t, "queries", p.showOne("STATS", "database", "app")["total_query_count"], "1")
	stays.exec("SELECT 1")
	p.connect().exec("SELECT 1")
}

func TestServerResetQueryAlwaysCleansUpAfterEachTransaction(t *testing.T) {
	each(t, protocols(), func(t *testing.T, send func(*client, string) replies) {
		p := startPooler(t, config{"pooler": {"server_reset_query_always": true, "track_session_state": false, "default_pool_size": 1}})
		c, next := p.with("lock_timeout", "3s").connect(), p.connect()
		backend := c.hold()
		send(c, "SET work_mem = '7MB'")
		send(c, "CREATE TEMP TABLE scratch ()")
		equal(t, "inside the transaction", send(c, "SHOW work_mem").value(), "7MB")
		send(c, "COMMIT")
		equal(t, "a startup parameter", send(c, "SHOW lock_timeout").value(), "3s")
		equal(t, "the setting", send(next, "SHOW work_mem").value(), "4MB")
		equal(t, "the table", send(next, "TABLE scratch").failure().Code, "42P01")
		equal(t, "the backend", next.backendPID(), backend)
	})
}

func TestServerResetQueryAlwaysIsInvisibleWithTracking(t *testing.T) {
	compareAll(t, table{"server_reset_query_always": true}, map[string]script{
		"pipelined": func(s *scriptRun) {
			c := s.client("application_name", "pipeline")
			for range 3 {
				c.send(query("SET work_mem = '7MB'"), oneShot("SHOW work_mem"), syncMessage(), query("SELECT 1/0"), query("SHOW application_name"))
				c.ready(4)
			}
		},
		"prepared statements": func(s *scriptRun) {
			c := s.client()
			c.exec("PREPARE spelled AS SELECT name FROM fruit WHERE id = $1")
			c.batch(parse("named", "SELECT $1::int + 1"), parse("", "SELECT 'unnamed'"))
			for range 3 {
				c.send(run("named", "1"), syncMessage(), run(""), syncMessage())
				c.ready(2)
				s.swapBackend()
			}
			s.everywhere("EXECUTE spelled(2)", c)
		},
		"carried and pinned state": func(s *scriptRun) {
			c, other := s.client(), s.client()
			c.query("SET search_path = north", "SET app.tenant = '7'", "SET timezone = 'Asia/Tokyo'")
			s.everywhere("SELECT current_schema, nullif(current_setting('app.tenant', true), ''), to_timestamp(0)", c, other)
			c.query("CREATE TEMP TABLE scratch AS SELECT 1", "TABLE scratch", "DROP TABLE scratch", "SHOW app.tenant")
		},
	})
}
