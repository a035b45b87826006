package integration

import (
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"
)

// lockHolder returns a client that a session-level advisory lock pins to its backend.
func (p *pooler) lockHolder() *client {
	p.t.Helper()
	c := p.with("application_name", "migrator").connect()
	c.exec("SELECT pg_advisory_lock(7)")
	return c
}

// beginPause sends a PAUSE on a console of its own, and returns once that has said what it waits for.
func (p *pooler) beginPause(command string) (console *client, notice string) {
	p.t.Helper()
	console = p.as("postgres").in("pgbouncer").connect()
	console.send(query(command))
	return console, console.nextNotice()
}

func (c *client) nextNotice() string {
	c.t.Helper()
	notice := decode[pgproto3.NoticeResponse](c.until('N').ofKind('N')[0])
	return notice.Message + "\n" + notice.Detail
}

func (p *pooler) isPaused() bool { return p.showOne("DATABASES", "name", "app")["paused"] == "1" }

func TestAPauseThatTimesOutResumesAndNamesTheBlocker(t *testing.T) {
	each(t, map[string]message{
		"simple":    query("PAUSE app TIMEOUT 2"),
		"extended":  append(oneShot("PAUSE app TIMEOUT 2"), encode(&pgproto3.Sync{})...),
		"every one": query("PAUSE TIMEOUT 2000ms"),
	}, func(t *testing.T, command message) {
		p := startPooler(t, nil)
		holder, waiter := p.lockHolder(), p.connect()
		id := p.showOne("CLIENTS", "application_name", "migrator")["id"]
		names := []string{"client " + id + " ", `user "app"`, `application "migrator"`, holder.conn.LocalAddr().String(), "advisory lock for "}
		console := p.as("postgres").in("pgbouncer").connect()
		console.send(command)
		contains(t, console.nextNotice(), names...)
		p.enqueue(waiter, "SELECT 1", 1)

		failure := console.ready(1).failure()
		equal(t, "code", failure.Code, "57014")
		contains(t, failure.Message, append(names, "has resumed")...)
		waiter.succeeds()
		equal(t, "the holder still has its lock", holder.value("SELECT pg_advisory_unlock(7)"), "t")
	})
}

func TestAPauseThatIsCompleteInTimeStays(t *testing.T) {
	t.Parallel()
	p := startPooler(t, nil)
	holder := p.lockHolder()
	console, _ := p.beginPause("PAUSE app TIMEOUT 1h")
	holder.exec("SELECT pg_advisory_unlock(7)")
	console.succeeds()
	equal(t, "paused", p.isPaused(), true)
	p.db.awaitBackends("true", 0)
}

func TestAWaitingPauseSaysWhyEachClientBlocksIt(t *testing.T) {
	t.Parallel()
	p := startPooler(t, config{"users.other": {"pool_mode": "session"}, "databases.elsewhere": {}})
	p.in("elsewhere").with("application_name", "bystander").connect().hold()
	p.with("application_name", "bystander").connect().exec("SELECT 1")
	p.connect().exec("CREATE TEMP TABLE scratch ()")
	p.as("other").connect().exec("SELECT 1")
	inTransaction := p.connect()
	inTransaction.hold()
	p.db.closeGate()
	p.connect().send(query("SELECT pg_advisory_xact_lock_shared(1)"))
	p.db.awaitAtGate(1)

	console, notice := p.beginPause("PAUSE app")
	contains(t, notice, "temporary object for", "session mode for", "open transaction (idle) for", "running query for")
	equal(t, "blockers in "+notice, strings.Count(notice, "client "), 4)
	inTransaction.exec("COMMIT")
	equal(t, "blockers in the next notice", strings.Count(console.nextNotice(), "client "), 3)
	p.db.openGate()
}

func TestAPauseNamesOnlySoManyBlockers(t *testing.T) {
	t.Parallel()
	p := startPooler(t, nil)
	for range 12 {
		p.connect().hold()
	}
	failure := p.console().query("PAUSE app TIMEOUT 0.1").failure()
	equal(t, "named", strings.Count(failure.Message+failure.Detail, "client "), 10)
	contains(t, failure.Detail, "2 more")
}

func TestATimeoutLeavesThePausesOfOtherCommands(t *testing.T) {
	t.Parallel()
	p := startPooler(t, nil)
	holder := p.lockHolder()
	patient, _ := p.beginPause("PAUSE app")
	contains(t, p.console().query("PAUSE app TIMEOUT 0.1").failure().Message, "still in force")
	contains(t, p.console().query("PAUSE TIMEOUT 0.1").failure().Message, "has resumed")
	equal(t, "paused by the earlier command", p.isPaused(), true)
	p.console().exec("RESUME app")
	contains(t, patient.ready(1).failure().Message, "resumed before")

	first, _ := p.beginPause("PAUSE app TIMEOUT 1h")
	second, _ := p.beginPause("PAUSE app TIMEOUT 1h")
	first.cancel()
	equal(t, "the canceled command", first.ready(1).failure().Code, "57014")
	equal(t, "paused by the later command", p.isPaused(), true)
	second.cancel()
	second.ready(1)
	equal(t, "paused once both are canceled", p.isPaused(), false)
	holder.exec("SELECT 1")
}

func TestAPauseTimesOutAfterItsConsoleHasGone(t *testing.T) {
	t.Parallel()
	p := startPooler(t, nil)
	p.lockHolder()
	waiter := p.connect()
	console, _ := p.beginPause("PAUSE app TIMEOUT 1")
	console.vanish()
	waiter.exec("SELECT 1")
}

func TestAPauseGivesUpOnTheOldProcessOfATakeover(t *testing.T) {
	t.Parallel()
	p := startPooler(t, nil)
	holder := p.lockHolder()
	next := p.takeOver(nil)
	next.awaitClients(1)
	failure := next.console().query("PAUSE app TIMEOUT 0.5").failure()
	contains(t, failure.Message, "has resumed", `application "migrator"`, "advisory lock")
	next.connect().exec("SELECT 1")
	holder.exec("SELECT pg_advisory_unlock(7)")
	holder.exec("SELECT 1")
}

func TestATakeoverDoesNotInheritAPauseThatMayTimeOut(t *testing.T) {
	t.Parallel()
	p := startPooler(t, nil)
	p.lockHolder()
	p.beginPause("PAUSE app TIMEOUT 1h")
	next := p.successor(nil)
	next.mayExit = true
	next.launch("-R", configFile)
	next.awaitExit()
	contains(t, next.log(), "PAUSE with a TIMEOUT")
}
