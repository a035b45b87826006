package integration

import (
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"
)

// columns lists a result's columns: text bare, integer with #, numeric with %.
func columns(result replies) string {
	marks := map[uint32]string{textOID: "", int4OID: "#", numericOID: "%"}
	var names []string
	for _, field := range decode[pgproto3.RowDescription](result.ofKind('T')[0]).Fields {
		mark, known := marks[field.DataTypeOID]
		if !known {
			mark = fmt.Sprint(":", field.DataTypeOID)
		}
		names = append(names, string(field.Name)+mark)
	}
	return strings.Join(names, " ")
}

func TestShowHasPgBouncersColumns(t *testing.T) {
	t.Parallel()
	const sockets = `type user database replication state addr port# local_addr local_port# connect_time request_time
		wait# wait_us# close_needed# ptr link remote_pid# tls application_name prepared_statements# id#`
	p := startPooler(t, nil)
	for what, want := range map[string]string{
		"POOLS": `database user cl_active# cl_waiting# cl_active_cancel_req# cl_waiting_cancel_req# sv_active# sv_active_cancel#
			sv_being_canceled# sv_idle# sv_used# sv_tested# sv_login# maxwait# maxwait_us# pool_mode load_balance_hosts`,
		"CLIENTS": sockets,
		"SERVERS": sockets,
		"STATS": `database total_server_assignment_count% total_xact_count% total_query_count% total_received% total_sent%
			total_xact_time% total_query_time% total_wait_time% total_client_parse_count% total_server_parse_count%
			total_bind_count% total_client_login_count% avg_server_assignment_count% avg_xact_count% avg_query_count%
			avg_recv% avg_sent% avg_xact_time% avg_query_time% avg_wait_time% avg_client_parse_count%
			avg_server_parse_count% avg_bind_count% avg_client_login_count%`,
		"DATABASES": `name host port# database force_user pool_size# min_pool_size# reserve_pool_size# server_lifetime# pool_mode
			load_balance_hosts max_connections# current_connections# max_client_connections# current_client_connections#
			paused# disabled#`,
		"CONFIG":  "key value default changeable",
		"VERSION": "version",
	} {
		equal(t, "SHOW "+what, columns(p.console().exec("SHOW "+what)), strings.Join(strings.Fields(want), " "))
	}
	help := decode[pgproto3.NoticeResponse](p.console().exec("show help;").ofKind('N')[0])
	contains(t, help.Detail, "POOLS", "PAUSE", "RESUME", "RECONNECT", "RELOAD", "SHUTDOWN")
}

func hasValues(t *testing.T, got, want row) {
	t.Helper()
	for column, value := range want {
		equal(t, column, got[column], value)
	}
}

func TestShowTellsWhatIsHappening(t *testing.T) {
	t.Parallel()
	p := startPooler(t, config{"pooler": {"default_pool_size": 1}})
	holder, waiter := p.with("application_name", "holder").connect(), p.with("application_name", "waiter").connect()
	backend := holder.hold()
	p.enqueue(waiter, "SELECT 1", 1)

	hasValues(t, p.showOne("POOLS", "database", "app"), row{"user": "app", "cl_active": "1", "sv_active": "1", "sv_idle": "0"})
	hasValues(t, p.showOne("CLIENTS", "application_name", "waiter"), row{"type": "C", "state": "waiting", "addr": loopback})
	linked := p.showOne("CLIENTS", "application_name", "holder")
	hasValues(t, p.showOne("SERVERS", "remote_pid", backend), row{"type": "S", "state": "active", "link": linked["ptr"], "ptr": linked["link"]})
	hasValues(t, p.showOne("DATABASES", "name", "app"), row{"database": p.db.name, "pool_size": "1", "current_connections": "1"})
	hasValues(t, p.showOne("CONFIG", "key", "default_pool_size"), row{"value": "1", "default": "20", "changeable": "yes"})

	holder.exec("COMMIT")
	waiter.succeeds()
	eventually(t, "transactions and queries", "2 3", func() string {
		totals := p.showOne("STATS", "database", "app")
		return totals["total_xact_count"] + " " + totals["total_query_count"]
	})
}

func TestTheConsoleIsForAdminAndStatsUsers(t *testing.T) {
	t.Parallel()
	p := startPooler(t, config{"pooler": {"stats_users": "other"}})
	equal(t, "the login of anyone else", p.in("pgbouncer").beginLogin().untilClosed().failure().Severity, "FATAL")
	watcher := p.as("other").in("pooler").connect()
	for _, command := range []string{"PAUSE", "RESUME", "RECONNECT", "RELOAD", "SHUTDOWN"} {
		equal(t, command, watcher.query(command).failure().Message, "admin access needed")
	}
	contains(t, watcher.value("SHOW VERSION"), "pooler")
	p.connect().exec("SELECT 1")
}

func TestTheConsoleSurvivesMistakes(t *testing.T) {
	t.Parallel()
	console := startPooler(t, nil).console()
	for _, command := range []string{"SHOW NONSENSE", "SELECT * FROM pools", "PAUSE nowhere", "RECONNECT nowhere"} {
		equal(t, command, console.query(command).failure().Severity, "ERROR")
	}
	console.exec("SHOW POOLS")
}

func TestPauseWaitsForTransactionsAndHoldsQueriesUntilResume(t *testing.T) {
	each(t, map[string]string{"everything": "", "one database": " app"}, func(t *testing.T, scope string) {
		p := startPooler(t, nil)
		holder, c, operator := p.connect(), p.connect(), p.as("postgres").in("pgbouncer").connect()
		holder.hold()
		c.exec("SELECT 1")
		operator.send(query("PAUSE" + scope))
		p.db.awaitBackends("true", 1)
		p.enqueue(c, countedRun, 1)
		holder.exec("INSERT INTO events VALUES (1)")
		holder.exec("COMMIT")
		operator.succeeds()
		p.db.awaitBackends("true", 0)
		p.db.assertNothingRan()

		operator.exec("RESUME" + scope)
		equal(t, "the held query", c.succeeds().value(), "1")
	})
}

func TestPausingOneDatabaseSparesTheOthers(t *testing.T) {
	t.Parallel()
	p := startPooler(t, config{"databases.twin": nil})
	p.console().exec("PAUSE twin")
	equal(t, "paused", p.showOne("DATABASES", "name", "twin")["paused"], "1")
	p.connect().exec("SELECT 1")
}

func TestReconnectReplacesEachBackendOnceItIsFree(t *testing.T) {
	t.Parallel()
	p := startPooler(t, nil)
	holder, c := p.connect(), p.connect()
	busy, idle := holder.hold(), c.backendPID()
	p.console().exec("RECONNECT")
	p.db.awaitBackends("pid = "+idle, 0)
	equal(t, "backend inside the transaction", holder.backendPID(), busy)
	holder.exec("COMMIT")
	p.db.awaitBackends("pid = "+busy, 0)
	c.exec("SELECT 1")
}

func TestShutdownEndsTheProcessAndCommitsNothing(t *testing.T) {
	t.Parallel()
	p := startPooler(t, nil)
	c := p.connect()
	c.exec("BEGIN; INSERT INTO events VALUES (1)")
	p.console().send(query("SHUTDOWN"))
	equal(t, "exit status", p.awaitExit(), 0)
	c.untilClosed()
	p.db.awaitBackends("true", 0)
	equal(t, "rows stored", p.db.admin.value(countEvents), "0")
}
