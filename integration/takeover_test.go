package integration

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"pooler/internal/testlab/pgtest"
)

func TestFiveTakeoversUnderPgbenchFailNoTransaction(t *testing.T) {
	each(t, map[string]int{"a pool of 1": 1, "a pool of 4": 4}, func(t *testing.T, size int) {
		// With no budget, a connection beyond the pool's size would be refused by the server, and logged.
		cfg := config{"pooler": {"default_pool_size": size, "server_budget": "off"}}
		p := startPooler(t, cfg)
		p.db.direct().tool("pgbench", "-i", "-q", "-I", "dtgp")
		p.db.awaitBackends("true", 0)
		p.db.admin.exec(fmt.Sprintf("ALTER DATABASE %s CONNECTION LIMIT %d", p.db.name, size+1)) // one is the test's own
		stop := p.startPgbench()
		for range 5 {
			p.db.awaitMoreHistory()
			p = p.replace(cfg)
		}
		p.db.awaitMoreHistory()
		p.awaitClients(pgbenchClients)
		assertPgbenchHadNoError(t, stop())
		equal(t, "the server refused", strings.Contains(sharedServer.Log(), `too many connections for database "`+p.db.name), false)
		equal(t, "the balances match the history", p.db.admin.value(`SELECT (SELECT sum(abalance) FROM pgbench_accounts)
			= (SELECT sum(delta) FROM pgbench_history)`), "t")
	})
}

const pgbenchClients = 12

// startPgbench runs pgbench until stop, which returns its output. After an error, a pgbench client prints it and quits.
func (g target) startPgbench() (stop func() string) {
	program, err := pgtest.Tool("pgbench")
	must(g.t, err)
	var out strings.Builder
	cmd := command(g.t.Context(), program, "-n", "-M", "prepared", "-c", strconv.Itoa(pgbenchClients), "-T", "600", g.url(""))
	cmd.Stdout, cmd.Stderr = &out, &out
	must(g.t, cmd.Start())
	return func() string {
		must(g.t, cmd.Process.Kill())
		_ = cmd.Wait() // reports the kill
		return out.String()
	}
}

func assertPgbenchHadNoError(t *testing.T, out string) {
	t.Helper()
	equal(t, "pgbench reported an error in:\n"+out, strings.Contains(out, "error") || strings.Contains(out, "abort"), false)
}

func (db *database) awaitMoreHistory() {
	db.t.Helper()
	more := "SELECT count(*) > 50 + " + db.admin.value("SELECT count(*) FROM pgbench_history") + " FROM pgbench_history"
	eventually(db.t, "pgbench makes progress", "t", func() string { return db.admin.value(more) })
}

func TestATakeoverKeepsSettingsAndStatements(t *testing.T) {
	t.Parallel()
	p := startPooler(t, nil)
	c := p.as("other").with("application_name", "first").connect()
	c.exec("SET search_path = north; SET app.tenant = 'é''1'; SET application_name = second; SET ROLE app")
	c.exec("PREPARE by_sql(int) AS SELECT crates + $1 FROM depot")
	c.batch(parse("named", "SELECT crates * $1 FROM depot"), describe("named"))
	c.batch(parse("reshaped", "SELECT * FROM public.events"), describe("reshaped"))
	c.batch(parse("", "SELECT crates - $1 FROM depot"))
	halved := p.connect()
	request := query("SELECT 'whole'")
	halved.send(request[:3])

	p.replace(nil).replace(nil)
	equal(t, "the unnamed statement", c.batch(run("", "1")).value(), "6")
	equal(t, "the named statement", c.batch(run("named", "2")).value(), "14")
	equal(t, "the SQL statement", c.value("EXECUTE by_sql(3)"), "10")
	equal(t, "the settings", c.value("SELECT concat_ws(' ', current_user, current_setting('app.tenant'), current_setting('application_name'))"), "app é'1 second")
	equal(t, "after RESET", c.value("RESET application_name; SHOW application_name"), "first")
	p.db.admin.exec("ALTER TABLE events ADD more int")
	equal(t, "a statement whose shape has changed", c.batch(run("reshaped")).failure().Code, "0A000")
	halved.send(request[3:])
	equal(t, "a request that began before", halved.succeeds().value(), "whole")
}

func TestCancelKeysWorkInBothProcesses(t *testing.T) {
	t.Parallel()
	old := startPooler(t, nil)
	running, moved := old.connect(), old.speaking(2).connect()
	old.db.closeGate()
	running.send(query(throughGate))
	old.db.awaitAtGate(1)
	next := old.takeOver(nil)
	next.awaitClients(2)
	running.cancel()
	equal(t, "the query in the old process", running.ready(1).failure().Code, "57014")
	old.awaitExit()
	for _, c := range []*client{running, moved} {
		c.send(query(throughGate))
		old.db.awaitAtGate(1)
		c.cancel()
		equal(t, "a query in the new process", c.ready(1).failure().Code, "57014")
	}
}

func TestPassThroughOutlivesATakeover(t *testing.T) {
	t.Parallel()
	p := newPooler(newDatabase(t, sharedServer))
	role := p.db.newRole("scram")
	p.write(authFile, userLine(role, p.db.secretOf(role)))
	cfg := config{"pooler": {"auth_type": "scram-sha-256"}}
	who := stayConnected(p.start(cfg).as(role), rolePassword)
	equal(t, "before", who(), role)
	p.replace(cfg).replace(cfg)
	equal(t, "after", who(), role)
}

func TestAQueuedRequestMovesAndRunsOnce(t *testing.T) {
	t.Parallel()
	cfg := config{"pooler": {"default_pool_size": 1}}
	old := startPooler(t, cfg)
	holder, queued := old.connect(), old.connect()
	holder.hold()
	old.enqueue(queued, countedRun, 1)
	old.takeOver(cfg).awaitPools("cl_waiting", 1)
	old.db.assertNothingRan()
	holder.exec("COMMIT")
	equal(t, "the queued request", queued.succeeds().value(), "1")
	old.awaitExit()
	equal(t, "the next", holder.value(countedRun), "2")
}

func TestNoNotificationIsLostOrDoubledInATakeover(t *testing.T) {
	t.Parallel()
	p := startPooler(t, nil)
	listeners := []*client{p.connect(), p.connect(), p.connect()}
	heard := make([]int, len(listeners))
	for i, c := range listeners {
		c.exec("LISTEN news")
		c.observe = func(r reply) {
			if r.kind == 'A' {
				heard[i]++
				contains(t, string(r.body[4:]), fmt.Sprintf("news\x00%d\x00", heard[i]))
			}
		}
	}
	stop := p.db.streamNotifications()
	for range 3 {
		listeners[0].nextNotification()
		next := p.takeOver(nil)
		eventually(t, "the old process has exited", true, func() bool {
			listeners[1].exec("SELECT 1") // one is busy, one reads, and one does neither
			listeners[0].nextNotification()
			return p.hasExited()
		})
		p = next
	}
	sent := stop()
	for i, c := range listeners {
		for heard[i] < sent {
			c.nextNotification()
		}
		c.exec("SELECT 1")
		equal(t, "notifications", heard[i], sent)
	}
}

// streamNotifications sends notifications numbered from 1 until stop is called, which returns the last number.
func (db *database) streamNotifications() (stop func() int) {
	ctx, cancel := context.WithTimeout(db.t.Context(), 3*hangTimeout)
	db.t.Cleanup(cancel)
	conn, err := pgconn.Connect(ctx, db.direct().url(""))
	must(db.t, err)
	var stopped atomic.Bool
	var sending sync.WaitGroup
	sent := 0
	sending.Go(func() {
		defer conn.Close(ctx)
		for ; !stopped.Load() && err == nil; sent++ {
			err = conn.Exec(ctx, fmt.Sprintf("SELECT pg_sleep(0.0005); NOTIFY news, '%d'", sent+1)).Close()
		}
	})
	return func() int {
		stopped.Store(true)
		sending.Wait()
		must(db.t, err)
		return sent
	}
}

// unmovableClients are the kinds of client that cannot move.
func unmovableClients() map[string]func(*testing.T, table) (*pooler, *client, config) {
	start := func(t *testing.T, settings table, sql string) (*pooler, *client, config) {
		cfg := config{"pooler": settings}
		p := startPooler(t, cfg)
		c := p.connect()
		c.exec(sql)
		return p, c, cfg
	}
	return map[string]func(*testing.T, table) (*pooler, *client, config){
		"pinned": func(t *testing.T, settings table) (*pooler, *client, config) {
			return start(t, settings, "CREATE TEMP TABLE mine (n int)")
		},
		"session mode": func(t *testing.T, settings table) (*pooler, *client, config) {
			settings["pool_mode"] = "session"
			return start(t, settings, "SELECT 1")
		},
	}
}

func TestAClientThatCannotMoveStaysUntilItLeaves(t *testing.T) {
	each(t, unmovableClients(), func(t *testing.T, start func(*testing.T, table) (*pooler, *client, config)) {
		old, c, cfg := start(t, table{"default_pool_size": 2})
		next := old.takeOver(cfg)
		newcomer := next.connect()
		newcomer.hold()
		c.exec("SELECT 1")
		next.awaitClients(2)
		c.send(terminate())
		equal(t, "exit status", old.awaitExit(), 0)
		next.connect().hold() // the whole pool is the new process's now
	})
}

func TestTakeoverTimeoutClosesAClientThatCannotMoveAfterItsTransaction(t *testing.T) {
	each(t, unmovableClients(), func(t *testing.T, start func(*testing.T, table) (*pooler, *client, config)) {
		old, c, cfg := start(t, table{"takeover_timeout": shortTimeout.Seconds()})
		c.exec("BEGIN; INSERT INTO events VALUES (1)")
		old.takeOver(cfg)
		old.awaitLog(drains)
		c.exec("COMMIT")
		c.dies("57P01", "shutting down")
		equal(t, "exit status", old.awaitExit(), 0)
		equal(t, "rows stored", old.db.admin.value(countEvents), "1")
	})
}

func TestAClientMovesOnceItsTransactionOrPinEnds(t *testing.T) {
	t.Parallel()
	cfg := config{"pooler": {"takeover_timeout": shortTimeout.Seconds()}}
	old := startPooler(t, cfg)
	slow, pinned := old.connect(), old.connect()
	slow.hold()
	pinned.exec("SELECT pg_advisory_lock(7)")
	pinned.hold()
	next := old.takeOver(cfg)
	old.awaitLog(drains)
	slow.exec("COMMIT")
	pinned.exec("SELECT pg_advisory_unlock(7); COMMIT")
	old.awaitExit()
	next.awaitClients(2)
	slow.exec("SELECT 1")
	pinned.exec("SELECT 1")
}

func TestPinsThatStayDoNotStarveOtherClients(t *testing.T) {
	t.Parallel()
	ca := newAuthority(t)
	cfg := config{"pooler": ca.clientTLS("allow", table{"default_pool_size": 2})}
	old := startPooler(t, cfg)
	old.connect().exec("SELECT pg_advisory_lock(7)")
	secure := old.over(ca.trusted()).connect()
	idle := old.takeOver(cfg).connect()
	for range 2 {
		idle.exec("SELECT 1")
		secure.exec("SELECT 1")
	}
}

func TestPauseAndDisableCarryOver(t *testing.T) {
	t.Parallel()
	ca := newAuthority(t)
	cfg := config{"pooler": ca.clientTLS("allow", nil), "databases.closed": nil}
	old := startPooler(t, cfg)
	plain, secure := old.connect(), old.over(ca.trusted()).connect()
	old.console().exec("DISABLE closed; PAUSE app")
	old.enqueue(plain, countedRun, 1)
	old.enqueue(secure, countedRun, 2)
	next := old.takeOver(cfg)
	next.awaitPools("cl_waiting", 2)
	next.in("closed").beginLogin().dies("57P03", "disabled")
	old.db.assertNothingRan()
	next.console().exec("RESUME app")
	plain.succeeds()
	secure.succeeds()

	next.console().exec("PAUSE")
	equal(t, "backends once PAUSE has returned", old.db.backends("true"), 0)
}
