package integration

import (
	"net"
	"testing"
)

// operator opens a second console connection, for a command that blocks.
func (p *pooler) operator() *client {
	p.t.Helper()
	return p.as("postgres").in("pgbouncer").connect()
}

// startWithSocket starts a pooler, and also returns the target for its Unix socket.
func startWithSocket(t *testing.T) (*pooler, target) {
	t.Helper()
	p := newPooler(newDatabase(t, sharedServer))
	local := p.target
	local.host = p.dir
	p.start(config{"pooler": {"unix_socket_dir": p.dir}}).console()
	return p, local
}

func (p *pooler) awaitState(state string) {
	p.t.Helper()
	eventually(p.t, state, "yes", func() string { return p.showOne("STATE", "key", state)["value"] })
}

func (p *pooler) clientID(applicationName string) string {
	p.t.Helper()
	return p.showOne("CLIENTS", "application_name", applicationName)["id"]
}

func TestDisableRefusesOnlyNewClientsOfThatDatabase(t *testing.T) {
	t.Parallel()
	cfg := config{"databases.twin": nil}
	p := startPooler(t, cfg)
	early := p.connect()
	p.console().exec("DISABLE app")
	p.reload(cfg)
	equal(t, "disabled", p.showOne("DATABASES", "name", "app")["disabled"], "1")
	p.beginLogin().dies("57P03", `database "app" is disabled`)
	early.exec("SELECT 1")
	p.in("twin").connect().exec("SELECT 1")
	p.console().exec("ENABLE app")
	p.connect().exec("SELECT 1")
	contains(t, p.console().query("DISABLE nowhere").failure().Message, "no such database")
}

func TestKillDropsEveryConnectionAndPauses(t *testing.T) {
	each(t, map[string]string{"everything": "", "one database": " app"}, func(t *testing.T, scope string) {
		p := startGated(t, 2)
		idle, writer, running, waiter := p.connect(), p.connect(), p.connect(), p.connect()
		writer.exec("BEGIN; INSERT INTO events VALUES (1)")
		running.send(query(throughGate))
		p.db.awaitAtGate(1)
		p.enqueue(waiter, countedRun, 1)
		p.console().exec("KILL" + scope)
		equal(t, "clients left", len(p.show("CLIENTS", "database", "app")), 0)
		for _, c := range []*client{idle, writer, running, waiter} {
			c.dies("57P01", "killed")
		}
		p.db.awaitBackends("true", 0)
		p.db.assertNothingRan()

		late := p.connect()
		p.enqueue(late, countEvents, 1)
		p.console().exec("RESUME" + scope)
		equal(t, "rows stored", late.succeeds().value(), "0")
	})
}

func TestKillClientDropsOneClientOrConsole(t *testing.T) {
	t.Parallel()
	p := startPooler(t, nil)
	named := p.with("application_name", "victim")
	bystander := p.connect()
	for _, g := range []target{named, named.as("postgres").in("pgbouncer")} {
		victim := g.connect()
		victim.exec("BEGIN")
		command := "KILL_CLIENT " + p.clientID("victim")
		p.console().exec(command)
		victim.dies("57P01", "admin forced disconnect")
		contains(t, p.console().query(command).failure().Message, "client not found")
	}
	bystander.exec("SELECT 1")
}

func TestKillClientDropsAConsoleThatDoesNotRead(t *testing.T) {
	t.Parallel()
	p, local := startWithSocket(t)
	stuck := local.as("postgres").in("pgbouncer").with("application_name", "stuck").connect()
	requests := make([]message, 1000)
	for i := range requests {
		requests[i] = query("SHOW CONFIG; SHOW CONFIG; SHOW CONFIG; SHOW CONFIG; SHOW CONFIG")
	}
	stuck.send(requests...)
	stuck.until('T')
	p.console().exec("KILL_CLIENT " + p.clientID("stuck"))
	equal(t, "consoles", len(p.show("CLIENTS", "database", "pgbouncer")), 1)
}

func TestWaitCloseReturnsWhenTheOldBackendsAreGone(t *testing.T) {
	t.Parallel()
	p := startPooler(t, nil)
	holder, operator := p.connect(), p.operator()
	old := holder.hold()
	operator.exec("WAIT_CLOSE; RECONNECT app")
	equal(t, "close_needed", p.showOne("SERVERS", "remote_pid", old)["close_needed"], "1")
	operator.send(query("WAIT_CLOSE app; SHOW SERVERS"))
	holder.exec("SELECT pg_sleep(0.05); COMMIT")
	equal(t, "backends after the wait", len(operator.succeeds().rows()), 0)
}

func TestACancelEndsAWaitingCommand(t *testing.T) {
	each(t, map[string]string{"PAUSE": "PAUSE", "WAIT_CLOSE": "WAIT_CLOSE"}, func(t *testing.T, command string) {
		p := startPooler(t, nil)
		holder, operator := p.connect(), p.operator()
		holder.hold()
		operator.exec("RECONNECT")
		operator.send(query(command))
		p.awaitLog(command + " command issued")
		operator.cancel()
		equal(t, "error", operator.ready(1).failure().Code, "57014")
		equal(t, "the pause stands", operator.query("RESUME").failure().Code == "", command == "PAUSE")
		holder.exec("COMMIT")
	})
}

func TestAPauseFailsWhenAnotherConsoleResumesFirst(t *testing.T) {
	t.Parallel()
	p := startPooler(t, nil)
	holder, operator := p.connect(), p.operator()
	holder.hold()
	operator.send(query("PAUSE"))
	p.awaitState("paused")
	contains(t, p.console().query("SUSPEND").failure().Message, "already suspended/paused")
	p.console().exec("RESUME")
	contains(t, operator.ready(1).failure().Message, "resumed before the pause was complete")
	p.connect().exec("SELECT 1")
}

func TestSuspendHoldsRequestsAndLogins(t *testing.T) {
	each(t, map[string]func(*client){
		"until RESUME":              func(operator *client) { operator.exec("RESUME") },
		"until the operator leaves": (*client).vanish,
	}, func(t *testing.T, end func(*client)) {
		p := startPooler(t, nil)
		c, victim, operator := p.connect(), p.with("application_name", "victim").connect(), p.operator()
		operator.exec("SUSPEND")
		p.awaitState("suspended")
		c.send(query(countedRun))
		victim.send(query(countedRun))
		late := p.beginLogin()
		p.db.admin.exec("SELECT pg_sleep(0.05)")
		p.console().exec("KILL_CLIENT " + p.clientID("victim"))
		equal(t, "clients", len(p.show("CLIENTS", "database", "app")), 1)
		p.db.assertNothingRan()
		end(operator)
		equal(t, "the held query", c.succeeds().value(), "1")
		late.succeeds()
		p.awaitState("active")
	})
}

func TestAClientThatSuspendHoldsIsNotIdle(t *testing.T) {
	p := startWithTimeout(t, "idle_transaction_timeout")
	c, operator := p.connect(), p.operator()
	c.hold()
	operator.exec("SUSPEND")
	c.send(query("COMMIT"))
	p.db.admin.exec(outlastTimeout)
	operator.exec("RESUME")
	c.succeeds()
}

func TestSetLastsUntilTheNextReload(t *testing.T) {
	t.Parallel()
	p := startPooler(t, config{"pooler": {"default_pool_size": 1}})
	holder, waiter := p.connect(), p.connect()
	holder.hold()
	p.enqueue(waiter, "SELECT 1", 1)
	p.console().exec("SET default_pool_size = 2")
	waiter.succeeds()
	for _, mistake := range []string{"default_pool_size = many", "listen_port = 1", "nonsense = 1", "auth_file = missing"} {
		equal(t, mistake, p.console().query("SET "+mistake).failure().Code, "08P01")
	}
	equal(t, "after SET", p.showOne("CONFIG", "key", "default_pool_size")["value"], "2")
	p.console().exec("RELOAD")
	equal(t, "after RELOAD", p.showOne("CONFIG", "key", "default_pool_size")["value"], "1")
}

// assertOnlyTheConsoleIsOpen checks a pooler that is shutting down.
func (p *pooler) assertOnlyTheConsoleIsOpen(local target) {
	p.t.Helper()
	if conn, err := new(net.Dialer).DialContext(p.t.Context(), "tcp", p.address()); err == nil {
		conn.Close()
		p.t.Fatal("the TCP port is still open")
	}
	local.beginLogin().dies("57P01", "shutting down")
	operator := local.as("postgres").in("pgbouncer").connect()
	operator.exec("SHOW POOLS")
	operator.vanish()
}

func TestShutdownWaitForServersLetsTransactionsEndAndStartsNoMore(t *testing.T) {
	t.Parallel()
	p, local := startWithSocket(t)
	writer, idle, eager := p.connect(), p.connect(), p.connect()
	writer.exec("BEGIN; INSERT INTO events VALUES (1)")
	p.console().exec("SHUTDOWN WAIT_FOR_SERVERS")
	p.assertOnlyTheConsoleIsOpen(local)
	eager.send(query(countedRun))
	eager.dies("57P01", "shutting down")
	// A pool that a reload adds must not keep the pooler alive.
	p.reload(config{"pooler": {"unix_socket_dir": p.dir}, "databases.warm": {"user": "app", "min_pool_size": 1}})
	writer.exec("COMMIT")
	idle.dies("57P01", "shutting down")
	equal(t, "exit status", p.awaitExit(), 0)
	equal(t, "rows stored", p.db.admin.value(countEvents), "1")
	p.db.assertNothingRan()
}

func TestShutdownWaitForClientsServesThemUntilTheyLeave(t *testing.T) {
	t.Parallel()
	p, local := startWithSocket(t)
	c := p.connect()
	p.console().exec("RECONNECT; SHUTDOWN WAIT_FOR_CLIENTS")
	p.console().vanish()
	p.assertOnlyTheConsoleIsOpen(local)
	c.exec("SELECT pg_sleep(0.2)")
	c.send(terminate())
	equal(t, "exit status", p.awaitExit(), 0)
}

func TestThePoolersOwnUserNeedsNoPasswordOnlyAtTheLocalConsole(t *testing.T) {
	t.Parallel()
	p, local := startWithSocket(t)
	p.console().exec("SET auth_type = scram-sha-256")
	local.as("pgbouncer").in("pgbouncer").connect().exec("PAUSE; RESUME")
	for _, g := range []target{p.as("pgbouncer").in("pgbouncer"), local.as("postgres").in("pgbouncer"), local.as("pgbouncer")} {
		first, err := g.beginLogin().read()
		must(t, err)
		equal(t, "let in as "+g.user+" to "+g.database, first.kind == 'R' && string(first.body) == "\x00\x00\x00\x00", false)
	}
}

func TestAuthTypeAnyLetsEveryoneLookButOnlyAdminUsersAct(t *testing.T) {
	t.Parallel()
	p := startPooler(t, config{"pooler": {"auth_type": "any"}, "databases.app": {"user": "app"}})
	stranger := p.as("stranger").in("pgbouncer").connect()
	stranger.exec("SHOW POOLS")
	contains(t, stranger.query("PAUSE").failure().Message, "admin access needed")
	p.console().exec("PAUSE")
}
