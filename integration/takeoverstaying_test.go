package integration

import (
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"pooler/internal/process/takeover"
)

// pin returns a client that holds an advisory lock, under an application_name.
func (g target) pin(name string, lock int) *client {
	g.t.Helper()
	c := g.with("application_name", name).connect()
	c.exec(fmt.Sprintf("SELECT pg_advisory_lock(%d)", lock))
	return c
}

func TestAClientThatStaysShowsInTheViewsOfTheNewestProcess(t *testing.T) {
	first, cfg := startWithEndpoints(t)
	pinned := first.pin("first", 1)
	backend := pinned.backendPID()
	second := first.takeOver(cfg)
	second.as("other").pin("second", 2)
	last := second.takeOver(cfg)
	last.awaitClients(2)
	client := last.showOne("CLIENTS", "application_name", "first")
	server := last.showOne("SERVERS", "application_name", "first")
	equal(t, "the address", net.JoinHostPort(client["addr"], client["port"]), pinned.conn.LocalAddr().String())
	equal(t, "the link", client["link"], server["ptr"])
	equal(t, "the backend", server["remote_pid"], backend)
	equal(t, "the activity", last.showOne("ACTIVITY", "application_name", "first")["state"], "pinned")
	equal(t, "the pins", len(last.show("PINS", "database", "app")), 2)
	equal(t, "the pool's clients", last.showOne("POOLS", "user", "other")["cl_active"], "1")
	equal(t, "the pool's backends", last.showOne("POOLS", "user", "other")["sv_active"], "1")
	equal(t, "the database's clients", last.showOne("DATABASES", "name", "app")["current_client_connections"], "2")
	contains(t, metricsPage(t, cfg["pooler"]["http_addr"].(string)), "pooler_client_connections 2")

	pinned.send(terminate())
	last.awaitClients(1)
}

func TestTheNewestConsoleCancelsAndKillsAClientThatStays(t *testing.T) {
	t.Parallel()
	first := startPooler(t, nil)
	pinned, other, spared := first.pin("pinned", 7), first.as("other").pin("other", 8), first.pin("spared", 9)
	last := first.takeOver(nil).takeOver(nil)
	last.awaitClients(3)
	id := last.showOne("CLIENTS", "application_name", "pinned")["id"]
	first.db.closeGate()
	for _, cancel := range []func(){pinned.cancel, func() { last.console().exec("CANCEL_CLIENT " + id) }} {
		pinned.send(query(throughGate))
		first.db.awaitAtGate(1)
		cancel()
		equal(t, "a canceled query", pinned.ready(1).failure().Code, "57014")
	}
	last.console().exec("KILL_CLIENT " + id)
	pinned.dies("57P01", "admin forced")
	last.console().exec("KILL_USER other")
	other.dies("57P01", "admin forced")
	spared.exec("SELECT 1")
}

func TestLaterUpgradesLeaveAPinnedClientAloneAndItMovesToTheNewest(t *testing.T) {
	t.Parallel()
	first, cfg, secure := startWithTLS(t, nil)
	pinned := secure.pin("pinned", 7)
	pinned.exec("SET search_path = north")
	second := first.takeOver(cfg)
	third := second.takeOver(cfg)
	last := third.takeOver(cfg)
	equal(t, "it still had the lock", pinned.value("SELECT pg_advisory_unlock(7)"), "t")
	first.awaitLog(onlyRelays)
	equal(t, "the second's exit status", second.awaitExit(), 0)
	equal(t, "the third's exit status", third.awaitExit(), 0)
	equal(t, "its setting", pinned.value("SHOW search_path"), "north")
	last.awaitClients(1)
}

func TestThreeProcessesShareOnePoolSize(t *testing.T) {
	t.Parallel()
	const size = 4
	cfg := config{"pooler": {"default_pool_size": size, "server_budget": "off"}}
	first := startPooler(t, cfg)
	oldest := first.pin("first", 1)
	second := first.takeOver(cfg)
	second.pin("second", 2)
	last := second.takeOver(cfg)
	last.holdBackends(size - 2)
	queued := last.connect()
	last.enqueue(queued, countedRun, 1)
	first.db.assertNothingRan()
	oldest.send(terminate())
	equal(t, "the queued request", queued.succeeds().value(), "1")
}

func TestAPauseReachesEveryOlderProcess(t *testing.T) {
	t.Parallel()
	first := startPooler(t, nil)
	pinned := first.pin("pinned", 7)
	last := first.takeOver(nil).takeOver(nil)
	last.console().send(query("PAUSE app"))
	first.awaitLog("pausing")
	pinned.exec("SELECT pg_advisory_unlock(7)")
	last.console().succeeds()
	equal(t, "backends once PAUSE has returned", first.db.backends("true"), 0)
	last.console().exec("RESUME app")
	pinned.exec("SELECT 1")
}

func TestAConsoleOfTheOldProcessCannotPause(t *testing.T) {
	t.Parallel()
	old := startPooler(t, nil)
	old.pin("pinned", 7)
	console := old.console()
	old.takeOver(nil)
	for _, command := range []string{"PAUSE app", "PAUSE app TIMEOUT 1", "RESUME app", "KILL app"} {
		contains(t, console.query(command).failure().Message, "a new process has taken over")
	}
}

func TestADatabaseThatOnlyTheNewestProcessHasCanBePaused(t *testing.T) {
	t.Parallel()
	first := startPooler(t, nil)
	first.pin("pinned", 7)
	last := first.takeOver(nil).takeOver(config{"databases.added": nil})
	last.console().exec("PAUSE added")
	equal(t, "paused", last.showOne("DATABASES", "name", "added")["paused"], "1")
}

func TestClientsThatAreStillMovingDoNotEscapeKillUser(t *testing.T) {
	t.Parallel()
	const clients = 400
	cfg := config{"pooler": {"max_client_conn": 2 * clients}}
	first := startPooler(t, cfg)
	first.pin("pinned", 7)
	var killed []*client
	for range clients {
		killed = append(killed, first.as("other").connect())
	}
	first.takeOver(cfg).takeOver(cfg).console().exec("KILL_USER other")
	for _, c := range killed {
		c.untilClosed()
	}
}

func TestAProcessThatHasBeenGivenUpOnDoesNotResume(t *testing.T) {
	t.Parallel()
	old := startPooler(t, nil)
	pinned := old.pin("pinned", 7)
	link := old.askToTakeOver().Link
	must(t, link.Send(takeover.Ready{}))
	_, err := link.Receive(new(takeover.Round))
	must(t, err)
	old.signal(syscall.SIGSTOP)
	must(t, link.Send(takeover.Report{}))
	must(t, link.Send(takeover.Report{Leave: true, Replaced: true}))
	link.Close()
	old.signal(syscall.SIGCONT)
	pinned.dies("57P01", "shutting down")
	equal(t, "exit status", old.awaitExit(), 0)
}

func TestTheOldestProcessDoesNotResumeWhenOneInTheMiddleDies(t *testing.T) {
	t.Parallel()
	first := startPooler(t, nil)
	pinned := first.pin("pinned", 7)
	second := first.takeOver(nil)
	last := second.takeOver(nil)
	// The pause has passed through the second process, and so has the news of the third.
	last.console().send(query("PAUSE app"))
	first.awaitLog("pausing")
	second.signal(syscall.SIGKILL)
	pinned.dies("57P01", "shutting down")
	equal(t, "exit status", first.awaitExit(), 0)
	last.console().succeeds()
	last.console().exec("RESUME app")
	last.connect().exec("SELECT 1")
}

func TestClientsThatStayAreClosedSpreadOverTheSecondHalfOfTheTimeout(t *testing.T) {
	t.Parallel()
	const clients, timeout = 4, 4 * time.Second
	cfg := config{"pooler": {"pool_mode": "session", "takeover_timeout": timeout.Seconds()}}
	old := startPooler(t, cfg)
	for range clients {
		old.connect().exec("SELECT 1")
	}
	began := time.Now()
	old.takeOver(cfg)
	// A slow machine can only make a close later, so these bounds hold on any.
	for closed := 1; closed <= clients; closed++ {
		eventually(t, "clients closed", true, func() bool { return len(old.logLines("client disconnected")) >= closed })
		earliest := timeout/2 + time.Duration(closed)*timeout/2/clients
		equal(t, "close "+strconv.Itoa(closed)+" came no sooner than its turn", time.Since(began) >= earliest, true)
	}
	equal(t, "exit status", old.awaitExit(), 0)
	beforeDrain, _, _ := strings.Cut(old.log(), drains)
	contains(t, beforeDrain, "server shutting down")
}

func TestATakeoverFromAnEarlierReleaseAndBack(t *testing.T) {
	release := os.Getenv("OLD_BINARY")
	if release == "" {
		t.Skip("`make test-upgrade` builds the release that this needs")
	}
	ca := newAuthority(t)
	cfg := config{"pooler": ca.clientTLS("allow", nil)}
	first := newPooler(newDatabase(t, sharedServer))
	first.executable = release
	first.start(cfg)
	moves, secure := first.connect(), first.over(ca.trusted()).connect()
	moves.exec("SET search_path = north; LISTEN news")
	moves.batch(parse("named", "SELECT crates * $1 FROM depot"))
	first.db.direct().tool("pgbench", "-i", "-q", "-I", "dtgp")
	stop := first.startPgbench()
	check := func() {
		first.db.awaitMoreHistory()
		equal(t, "the statement", moves.batch(run("named", "2")).value(), "14")
		first.db.admin.exec("NOTIFY news, 'still'")
		equal(t, "the notification", moves.nextNotification().Payload, "still")
		secure.exec("SELECT 1")
	}
	check()
	second := first.takeOver(cfg)
	check()
	third := second.takeOver(cfg)
	third.awaitClients(pgbenchClients + 1)
	check()

	back := third.successor(cfg)
	back.executable, third.mayExit = release, true
	back.configure(cfg)
	back.launch("-R", configFile)
	back.awaitLog("process up")
	back.awaitClients(pgbenchClients + 1)
	check()
	secure.send(terminate())
	for _, p := range []*pooler{first, second, third} {
		equal(t, "exit status", p.awaitExit(), 0)
	}
	assertPgbenchHadNoError(t, stop())
}
