package integration

import (
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"
)

// startWithPinsTaken returns a pool of two, and the client that has its one pin.
func startWithPinsTaken(t *testing.T, settings table) (*pooler, *client) {
	settings["default_pool_size"] = 2
	p := startPooler(t, config{"pooler": settings})
	first := p.connect()
	first.exec("SELECT pg_advisory_lock(8)")
	return p, first
}

func TestARequestWaitsForAPinAndHoldsNoBackendMeanwhile(t *testing.T) {
	each(t, pinKinds(), func(t *testing.T, kind pin) {
		p, first := startWithPinsTaken(t, table{})
		second := p.connect()
		for _, request := range []message{query(kind.take), append(oneShot(kind.take), syncMessage()...)} {
			second.send(request)
			p.awaitPools("cl_waiting", 1)
			equal(t, "what another client finds, with the first one's lock", p.connect().value(leftovers), "1")
			first.exec("SELECT pg_advisory_unlock(8)")
			second.succeeds()
			equal(t, "rows once there is room", len(second.exec(kind.use).rows()), 1)
			second.exec(kind.release)
			first.exec("SELECT pg_advisory_lock(8)")
		}
	})
}

func TestARequestThatGetsNoPinIsRefusedBeforeItRuns(t *testing.T) {
	each(t, map[string]table{"query_wait_timeout": {"query_wait_timeout": 0.2}, "allows none": {"max_pinned_connections": 0}}, func(t *testing.T, settings table) {
		settings["default_pool_size"] = 2
		p := startPooler(t, config{"pooler": settings})
		p.db.define(`CREATE FUNCTION make_scratch() RETURNS void LANGUAGE plpgsql AS $$BEGIN CREATE TEMP TABLE t (); END$$`)
		p.connect().query(takeLock)
		c := p.connect()
		for protocol, send := range protocols() {
			for _, sql := range []string{"CREATE TEMP TABLE t AS " + countedRun, "SELECT pg_try_advisory_lock(nextval('runs'))", "SELECT make_scratch(), nextval('runs')"} {
				refusal := send(c, sql).failure()
				equal(t, protocol+" "+sql, refusal.Severity+" "+refusal.Code, "ERROR 53400")
				contains(t, refusal.Message+refusal.Detail, "max_pinned_connections", "has not run")
			}
			c.exec("BEGIN; INSERT INTO events VALUES (1)")
			equal(t, "in a transaction", send(c, createScratch).failure().Code, "53400")
			equal(t, "the transaction afterwards", c.query("SELECT 1").failure().Code, "25P02")
			c.exec("COMMIT")
		}
		equal(t, "rows stored", c.value("SELECT count(*) FROM events"), "0")
		p.db.assertNothingRan()
	})
}

func TestWhatLeavesNothingDoesNotWaitForAPin(t *testing.T) {
	t.Parallel()
	p, _ := startWithPinsTaken(t, table{})
	p.db.define(`CREATE FUNCTION tidy() RETURNS void LANGUAGE plpgsql AS $$BEGIN CREATE TEMP TABLE t (); DROP TABLE t; END$$`)
	c := p.connect()
	c.exec("SELECT pg_advisory_unlock_all(); CLOSE ALL; UNLISTEN *; RESET ALL")
	c.exec("CREATE TEMP TABLE t () ON COMMIT DROP; SELECT pg_advisory_xact_lock(1)")
	c.exec("SELECT tidy()")
	equal(t, "a lone Parse", c.batch(parse("s", takeLock), describe("s")).failure().Message, "")
	equal(t, "pins", len(p.pins()), 1)
}

func TestAPinThatWasNotForeseenExceedsTheLimitOnce(t *testing.T) {
	t.Parallel()
	p := startPooler(t, config{"pooler": {"default_pool_size": 3, "max_pinned_connections": 1, "query_wait_timeout": 0.2}})
	p.db.define(`CREATE FUNCTION refill() RETURNS void LANGUAGE plpgsql AS $$BEGIN
		INSERT INTO events VALUES (1); DROP TABLE IF EXISTS t; CREATE TEMP TABLE t (); END$$`)
	p.connect().exec(takeLock)
	c := p.connect()
	c.exec("SELECT refill()")
	c.exec("TABLE t")
	equal(t, "the next call", p.connect().query("SELECT refill()").failure().Code, "53400")
	equal(t, "rows stored", c.value("SELECT count(*) FROM events"), "1")
}

func TestAWaitForAPinCanBeCanceled(t *testing.T) {
	t.Parallel()
	p, _ := startWithPinsTaken(t, table{})
	c := p.connect()
	p.enqueue(c, "SELECT pg_advisory_lock(nextval('runs'))", 1)
	c.cancel()
	equal(t, "the error", c.ready(1).failure().Code, "57014")
	p.awaitPools("cl_waiting", 0)
	c.exec("BEGIN; SELECT 1")
	c.send(query("SELECT pg_advisory_lock(nextval('runs'))"))
	eventually(t, "the request has arrived", true, func() bool {
		return slices.ContainsFunc(p.console().exec("SHOW SOCKETS").rows(), func(r row) bool { return r["pkt_avail"] != "0" })
	})
	c.cancel()
	equal(t, "the error in a transaction", c.ready(1).failure().Code, "57014")
	p.db.assertNothingRan()
}

func TestClientsThatTakeTurnsAtALockAreNeverRefused(t *testing.T) {
	each(t, map[string][]string{
		"alone":            {takeLock, "INSERT INTO events VALUES (1)", "SELECT pg_advisory_unlock(7)"},
		"in a transaction": {"BEGIN", "INSERT INTO events VALUES (1)", takeLock, "COMMIT", "SELECT pg_advisory_unlock(7)"},
	}, func(t *testing.T, turn []string) {
		p := startPooler(t, config{"pooler": {"default_pool_size": 3}})
		var clients sync.WaitGroup
		for range 8 {
			conn, err := pgx.Connect(t.Context(), p.url(""))
			must(t, err)
			defer conn.Close(t.Context())
			clients.Go(func() {
				for i := range 25 * len(turn) {
					if _, err := conn.Exec(t.Context(), turn[i%len(turn)]); err != nil {
						t.Error(err)
						conn.Close(t.Context())
						return
					}
				}
			})
		}
		clients.Wait()
		equal(t, "turns", p.connect().value("SELECT count(*) FROM events"), "200")
	})
}

func TestClientsBlockedOnALockLeaveItsHolderABackend(t *testing.T) {
	each(t, map[string]string{"alone": "", "after BEGIN": "BEGIN"}, func(t *testing.T, first string) {
		p := startPooler(t, config{"pooler": {"default_pool_size": 4, "defer_begin": false}})
		holder := p.connect()
		holder.exec(takeLock)
		var blocked []*client
		for i := range 5 {
			c := p.connect()
			c.exec(first)
			c.send(query(takeLock))
			p.db.awaitAtGate(min(i+1, 2))
			p.awaitPools("cl_waiting", max(i-1, 0))
			blocked = append(blocked, c)
		}
		p.connect().exec("INSERT INTO events VALUES (1)")
		for i, next := range blocked {
			p.db.awaitAtGate(min(len(blocked)-i, 2)) // Otherwise two that get their pins could reach the server in either order.
			holder.exec("SELECT pg_advisory_unlock(7); COMMIT")
			next.succeeds()
			holder = next
		}
	})
}

func TestATransactionGivesUpItsWaitForAPinIfItStarvesThePool(t *testing.T) {
	t.Parallel()
	p, _ := startWithPinsTaken(t, table{})
	c, other := p.connect(), p.connect()
	c.exec("BEGIN; SELECT 1")
	c.send(query(createScratch))
	other.send(query("SELECT 1"))
	contains(t, c.ready(1).failure().Detail, "last server connection")
	c.exec("ROLLBACK")
	other.succeeds()
}

func TestPinsLeaveABackendUnderEveryLimit(t *testing.T) {
	each(t, map[string]func(*testing.T, table) *pooler{
		"max_db_connections": func(t *testing.T, settings table) *pooler {
			settings["max_db_connections"] = 4
			return startPooler(t, config{"pooler": settings})
		},
		"the budget": func(t *testing.T, settings table) *pooler {
			return newPooler(smallServer(t, 12)).start(config{"pooler": settings})
		},
	}, func(t *testing.T, start func(*testing.T, table) *pooler) {
		p := start(t, table{"query_wait_timeout": 1})
		for _, user := range []string{"app", "postgres"} {
			code := ""
			for job := 0; code == ""; job++ {
				code = p.as(user).connect().query("SELECT pg_try_advisory_lock(" + strconv.Itoa(job) + ")").failure().Code
			}
			equal(t, "the first error", code, "53400")
		}
		equal(t, "there are pins", len(p.pins()) >= 3, true)
		equal(t, "an ordinary query", p.connect().value("SELECT 1"), "1")
	})
}

func TestAPinWaiterThatHasRunNothingInItsTransactionHoldsNoBackend(t *testing.T) {
	each(t, map[string][]message{
		"BEGIN in the same series": {oneShot("BEGIN"), oneShot(takeLock), syncMessage(), query("COMMIT")},
		"after an INSERT":          {query("INSERT INTO events VALUES (1)"), query(takeLock)},
	}, func(t *testing.T, requests []message) {
		p, first := startWithPinsTaken(t, table{})
		c := p.connect()
		c.send(requests...)
		p.awaitPools("cl_waiting", 1)
		p.connect().exec("SELECT 1")
		first.exec("SELECT pg_advisory_unlock(8)")
		equal(t, "the error", c.ready(2).failure().Message, "")
	})
}
