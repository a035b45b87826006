package integration

import (
	"fmt"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"

	"pooler/internal/testlab/pgtest"
)

const updateApple = "UPDATE fruit SET name = 'quince' WHERE id = 1"

// incident is a pooler with a pool of 5, whose diagnosis is read on the console and in the metrics.
type incident struct {
	*pooler
	httpAddr string
}

func startIncident(db *database, settings, entry table) incident {
	db.t.Helper()
	i := incident{httpAddr: target{host: loopback, port: freePort(db.t)}.address()}
	cfg := config{"pooler": {"http_addr": i.httpAddr, "default_pool_size": 5}}
	for name, value := range settings {
		cfg["pooler"][name] = value
	}
	if entry != nil {
		cfg["databases.app"] = entry
	}
	i.pooler = newPooler(db).start(cfg)
	return i
}

// adviceFor returns nil if there is no such row.
func (i incident) adviceFor(database, user string) row {
	i.t.Helper()
	for _, r := range i.show("ADVICE", "database", database) {
		if r["user"] == user {
			return r
		}
	}
	return nil
}

// awaitDiagnosis waits until the metric and SHOW ADVICE both have it, and the row mentions all of some words.
func (i incident) awaitDiagnosis(database, user, diagnosis, severity string, mentions ...string) (got row) {
	i.t.Helper()
	eventually(i.t, "what SHOW ADVICE lacks", "", func() string {
		got = i.adviceFor(database, user)
		for _, mention := range mentions {
			if !strings.Contains(got["cause"]+got["evidence"], mention) {
				return fmt.Sprintf("%q in %v", mention, got)
			}
		}
		if got["diagnosis"] != diagnosis || got["severity"] != severity {
			return fmt.Sprintf("%s and %s in %v", diagnosis, severity, got)
		}
		return ""
	})
	level := map[string]int{"fine": 0, "degraded": 1, "failing": 2}[severity]
	awaitSample(i.t, i.httpAddr, fmt.Sprintf(`pooler_diagnosis_severity{database=%q,diagnosis=%q,user=%q} %d`, database, diagnosis, user, level))
	equal(i.t, "it advises a larger pool", strings.Contains(got["action"], "Raise pool_size"), false)
	i.t.Log(got)
	return got
}

func (i incident) awaitRecovery() {
	i.t.Helper()
	eventually(i.t, "the fault that remains", "", func() string {
		for _, r := range i.console().exec("SHOW ADVICE").rows() {
			if r["severity"] != "fine" || r["diagnosis"] == "too_small" {
				return fmt.Sprint(r)
			}
		}
		return ""
	})
}

// sendFrom logs in so many clients, and then has each send the query.
func (i incident) sendFrom(n int, sql string) (clients []*client) {
	for range n {
		clients = append(clients, i.connect())
	}
	for _, c := range clients {
		c.send(query(sql))
	}
	return clients
}

func allSucceed(clients []*client) {
	for _, c := range clients {
		c.succeeds()
	}
}

func TestDiagnosisNamesAStoppedServerWithAndWithoutAQueue(t *testing.T) {
	t.Parallel()
	db := smallServer(t, 50)
	i := startIncident(db, nil, nil)
	clients := i.sendFrom(20, "SELECT pg_sleep(0.01)")
	allSucceed(clients)
	address := db.direct().address()

	must(t, db.server.Halt())
	hasValues(t, i.awaitDiagnosis("app", "app", "server_down", "failing", address, "refused"), row{"waiting": "0"})
	equal(t, "the budget claims free connections", i.budget("free") > 0, false)
	must(t, db.server.Resume())
	i.awaitRecovery()

	must(t, db.server.Halt())
	for _, c := range clients {
		c.send(query("SELECT 1"))
	}
	i.awaitDiagnosis("app", "app", "server_down", "failing", address, "20 clients are waiting")
	must(t, db.server.Resume())
	allSucceed(clients)
	i.awaitRecovery()
}

func TestDiagnosisNamesAFullServer(t *testing.T) {
	t.Parallel()
	db := smallServer(t, 8)
	others := db.occupy(4)
	i := startIncident(db, nil, nil)
	i.beginLogin()
	i.awaitDiagnosis("app", "app", "server_full", "failing", db.direct().address())
	for _, c := range others {
		c.vanish()
	}
	i.awaitRecovery()
}

func TestDiagnosisNamesAPause(t *testing.T) {
	type commands struct{ pause, resume, user, mention string }
	each(t, map[string]commands{
		"PAUSE": {"PAUSE", "RESUME", "app", "paused"}, "of one database": {"PAUSE app", "RESUME app", "app", "paused"},
		"SUSPEND": {"SUSPEND", "RESUME", "app", "suspended"}, "KILL": {"KILL app", "RESUME app", "app", "KILL"},
	}, func(t *testing.T, c commands) {
		i := startIncident(newDatabase(t, sharedServer), nil, nil)
		clients := i.sendFrom(12, "SELECT 1")
		allSucceed(clients)
		i.console().exec(c.pause)
		if strings.HasPrefix(c.pause, "PAUSE") {
			for place, waiter := range clients {
				i.enqueue(waiter, "SELECT 1", place+1)
			}
		}
		i.awaitDiagnosis("app", c.user, "paused", "degraded", c.mention)
		awaitSample(t, i.httpAddr, `pooler_database_paused{database="app"} 1`)
		i.console().exec(c.resume)
		i.awaitRecovery()
		awaitSample(t, i.httpAddr, `pooler_database_paused{database="app"} 0`)
	})
}

func TestDiagnosisNamesABlockerThatIsOurClient(t *testing.T) {
	t.Parallel()
	i := startIncident(newDatabase(t, sharedServer), nil, nil)
	blocker := i.with("application_name", "migration").connect()
	blocker.exec("BEGIN; " + updateApple)
	id := i.showOne("CLIENTS", "application_name", "migration")["id"]
	clients := i.sendFrom(12, updateApple)
	got := i.awaitDiagnosis("app", "app", "blocked", "failing", `Blocked by client `+id+` (application "migration"), idle in transaction.`)
	equal(t, "the cause names the client", strings.Contains(got["cause"], "migration"), false)
	equal(t, "a value is shown", strings.Contains(fmt.Sprint(got), "quince"), false)

	// The history must be long enough for advice about the size.
	eventually(t, "the queue is old", true, func() bool { return figure(t, i.adviceFor("app", "app"), "max_wait_seconds") > 11 })
	blocker.exec("COMMIT")
	allSucceed(clients)
	i.awaitRecovery()
}

func TestDiagnosisNamesAnOutsideBlockerAtTheRootOfAChainDespiteAHostileSearchPath(t *testing.T) {
	t.Parallel()
	db := newDatabase(t, sharedServer)
	db.define(`CREATE FUNCTION north.pg_blocking_pids(int) RETURNS int[] LANGUAGE sql AS 'SELECT ARRAY[1]'`)
	db.admin.exec("ALTER DATABASE " + db.name + " SET search_path = north, pg_catalog, public")
	i := startIncident(db, nil, nil)
	root := db.direct().as("postgres").with("application_name", "forgotten").connect()
	pid := root.backendPID()
	root.exec("BEGIN; UPDATE fruit SET name = 'fig' WHERE id = 2")
	middle := db.direct().connect()
	middle.exec("BEGIN; " + updateApple)
	middle.send(query("UPDATE fruit SET name = 'lime' WHERE id = 2; COMMIT"))
	db.awaitBackends("wait_event_type = 'Lock'", 1)
	clients := i.sendFrom(12, updateApple)
	i.awaitDiagnosis("app", "app", "blocked", "failing", `Blocked by server process `+pid+` (application "forgotten", user "postgres")`)
	root.exec("COMMIT")
	allSucceed(clients)
	i.awaitRecovery()
}

func TestDiagnosisNamesAPreparedTransactionEvenWithNoQueue(t *testing.T) {
	t.Parallel()
	server, err := pgtest.Start(pgtest.Options{Settings: map[string]string{"max_prepared_transactions": "1"}})
	must(t, err)
	t.Cleanup(server.Stop)
	must(t, server.Exec("postgres", "CREATE ROLE app LOGIN"))
	db := newDatabase(t, server)
	i := startIncident(db, table{"default_pool_size": 20}, nil)
	db.admin.exec("BEGIN; " + updateApple + "; PREPARE TRANSACTION 'left'")
	clients := i.sendFrom(4, updateApple)
	i.awaitDiagnosis("app", "app", "blocked", "degraded", "Blocked by a prepared transaction")
	db.admin.exec("ROLLBACK PREPARED 'left'")
	allSucceed(clients)
}

func TestDiagnosisAsksNoServerBeyondALimitAndSaysSo(t *testing.T) {
	each(t, map[string]string{"max_db_connections": "max_db_connections", "server_budget": "connection budget"}, func(t *testing.T, mention string) {
		setting := t.Name()[strings.LastIndex(t.Name(), "/")+1:]
		db := newDatabase(t, sharedServer)
		i := startIncident(db, table{setting: 5}, nil)
		i.with("application_name", "migration").connect().exec("BEGIN; " + updateApple)
		i.sendFrom(12, updateApple)
		i.awaitDiagnosis("app", "app", "stalled", "failing", "could not be asked", mention, `"migration"), idle in transaction`)
		equal(t, "within the limit", db.backends("true") <= 5, true)
	})
}

func TestDiagnosisNamesTheClientsThatAreIdleInTransactions(t *testing.T) {
	t.Parallel()
	i := startIncident(newDatabase(t, sharedServer), nil, nil)
	allSucceed(i.sendFrom(20, "SELECT pg_sleep(0.05)"))
	var names []string
	for n := range 5 {
		names = append(names, fmt.Sprint("idler", n))
	}
	last, waiter := i.with("application_name", names[4]).connect(), i.connect()
	for _, name := range names[:4] {
		i.with("application_name", name).connect().hold()
	}
	i.awaitDiagnosis("app", "app", "idle_in_transaction", "fine", names[:4]...)
	last.hold()
	i.enqueue(waiter, "SELECT 1", 1)
	i.awaitDiagnosis("app", "app", "idle_in_transaction", "failing", names...)
	last.exec("COMMIT")
	waiter.succeeds()
	i.awaitRecovery()
}

func TestDiagnosisNamesTheClientsThatKeepTheirBackends(t *testing.T) {
	t.Parallel()
	i := startIncident(newDatabase(t, sharedServer), table{"default_pool_size": 1, "pool_mode": "session"}, nil)
	i.with("application_name", "keeper").connect().exec("SELECT 1")
	i.sendFrom(1, "SELECT 1")
	i.awaitDiagnosis("app", "app", "pinned", "failing", "keeper")
}

func TestDiagnosisGivesTheAgeOfAStalledQueue(t *testing.T) {
	t.Parallel()
	i := startIncident(newDatabase(t, sharedServer), nil, nil)
	i.sendFrom(8, "SELECT pg_sleep(60)")
	got := i.awaitDiagnosis("app", "app", "stalled", "failing", "3 clients are waiting, the oldest for", "Timeout:PgSleep")
	equal(t, "the queue's age", figure(t, got, "max_wait_seconds") >= 3, true)
	i.db.admin.exec("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'app' AND datname = current_database()")
}

func TestDiagnosisSaysWhyClientsAreRefused(t *testing.T) {
	type refusal struct {
		settings, entry         table
		command, asksFor        string
		database, user, mention string
	}
	each(t, map[string]refusal{
		"max_client_conn":             {settings: table{"max_client_conn": 1}, database: "*", user: "*", mention: "max_client_conn"},
		"max_db_client_connections":   {entry: table{"max_db_client_connections": 1}, database: "app", user: "*", mention: "max_db_client_connections"},
		"max_user_client_connections": {settings: table{"max_user_client_connections": 1}, database: "*", user: "*", mention: "max_user_client_connections"},
		"DISABLE":                     {command: "DISABLE app", database: "app", user: "*", mention: "disabled"},
		"a name in no configuration":  {asksFor: "typo", database: "*", user: "*", mention: "no such database: typo"},
		"a dbname that is missing":    {entry: table{"dbname": "gone"}, database: "app", user: "app", mention: `database "gone" does not exist`},
		"a password that is refused":  {entry: table{"user": "scram_user", "password": "not-this"}, database: "app", user: "scram_user", mention: "password authentication failed"},
	}, func(t *testing.T, c refusal) {
		i := startIncident(newDatabase(t, sharedServer), c.settings, c.entry)
		if c.user == "*" {
			i.connect()
		}
		if c.command != "" {
			i.console().exec(c.command)
		}
		refused := i.target
		if c.asksFor != "" {
			refused = i.in(c.asksFor)
		}
		refused.beginLogin().untilClosed()
		got := i.awaitDiagnosis(c.database, c.user, "refusing_clients", "failing", c.mention, "refused")
		equal(t, "the password is shown", strings.Contains(fmt.Sprint(got), "not-this"), false)
		if c.command != "" {
			i.console().exec("ENABLE app")
			i.awaitRecovery()
		}
	})
}

func TestMetricsShowBackendTimeByUserAndAFailedReload(t *testing.T) {
	t.Parallel()
	i := startIncident(newDatabase(t, sharedServer), nil, nil)
	i.connect().exec("SELECT pg_sleep(0.1)")
	const held = `pooler_pool_held_seconds_total{database="app",user="app"} `
	eventually(t, "backend time", true, func() bool {
		page := metricsPage(t, i.httpAddr)
		return strings.Contains(page, held) && !strings.Contains(page, held+"0\n")
	})
	awaitSample(t, i.httpAddr, "pooler_config_last_reload_successful 1")
	i.configure(config{"pooler": {"http_addr": i.httpAddr, "pool_mode": "none"}})
	i.console().query("RELOAD")
	awaitSample(t, i.httpAddr, "pooler_config_last_reload_successful 0")
	i.configure(config{"pooler": {"http_addr": i.httpAddr}})
	i.console().exec("RELOAD")
	awaitSample(t, i.httpAddr, "pooler_config_last_reload_successful 1")
}

func TestDiagnosisFindsABlockerOnEachVersionWithoutPrivileges(t *testing.T) {
	t.Parallel()
	pgtest.OnEachVersion(t, pgtest.Options{}, func(t *testing.T, server *pgtest.Server) {
		must(t, server.Exec("postgres", "CREATE ROLE app LOGIN; ALTER DATABASE postgres OWNER TO app; REVOKE ALL ON pg_stat_activity, pg_locks FROM PUBLIC"))
		db := &database{t: t, server: server, name: "postgres"}
		db.admin = db.direct().as("postgres").with("application_name", "gatekeeper").connect()
		i := startIncident(db, nil, nil)
		db.closeGate()
		clients := i.sendFrom(6, throughGate)
		i.awaitDiagnosis("app", "app", "blocked", "failing", "Lock:advisory", `(application "gatekeeper", user "postgres")`)
		db.openGate()
		allSucceed(clients)
	})
}

func TestDiagnosisNamesAServerThatHasFallenSilent(t *testing.T) {
	t.Parallel()
	var silent atomic.Bool
	port := freePort(t)
	startGateway(t, port, func(_ int, conn net.Conn) bool {
		if silent.Load() {
			_, _ = io.Copy(io.Discard, conn) // It ends when the pooler gives up.
		} else {
			forward(t, conn, nil)
		}
		return false
	})
	db := newDatabase(t, sharedServer)
	i := startIncident(db, nil, table{"host": loopback, "port": port})
	// To the pooler, a query at the gate is one that the server has not answered.
	db.closeGate()
	clients := i.sendFrom(6, throughGate)
	db.awaitAtGate(5)
	silent.Store(true)
	i.awaitDiagnosis("app", "app", "server_down", "failing", "does not answer")
	silent.Store(false)
	db.openGate()
	allSucceed(clients)
	i.awaitRecovery()
}

func TestDiagnosisFillsTheBlockerOfOneClientInAPoolThatIsNotStuck(t *testing.T) {
	t.Parallel()
	p := startPooler(t, nil)
	blocker, victim := p.with("application_name", "migration").connect(), p.with("application_name", "victim").connect()
	blocker.exec("BEGIN; " + updateApple)
	victim.send(query(updateApple))
	want := fmt.Sprintf(`client %s (application "migration"), idle in transaction`, p.showOne("CLIENTS", "application_name", "migration")["id"])
	p.db.awaitBackends("wait_event_type = 'Lock'", 1)
	eventually(t, "the blocker", "Lock:transactionid "+want, func() string {
		got := p.showOne("ACTIVITY", "application_name", "victim")
		return got["wait_event"] + " " + got["blocker"]
	})
	equal(t, "the pool's severity", p.showOne("ADVICE", "database", "app")["severity"], "fine")
	blocker.exec("COMMIT")
	victim.succeeds()
}
