package admin

import (
	"fmt"

	"pooler/internal/observe/stats"
)

func activityColumns(a stats.Activity) []cell {
	addr, port := splitAddress(a.Remote)
	return []cell{
		integer("id", ShownID(a.ClientID)),
		text("database", a.Database),
		text("user", a.User),
		text("application_name", a.ApplicationName),
		text("addr", addr),
		integer("port", port),
		integer("login_pid", a.LoginPID),
		optional("server", a.Server),
		integer("server_pid", a.ServerPID).nullIf(a.ServerPID == 0),
		text("state", string(a.State)),
		seconds("state_seconds", a.StateAge),
		seconds("transaction_seconds", a.TransactionAge).nullIf(a.TransactionAge == 0),
		optional("wait_event", a.WaitEvent),
		optional("blocker", a.Blocker),
		optional("statement", a.Statement),
	}
}

func queryColumns(q stats.Query) []cell {
	return []cell{
		text("database", q.Database),
		text("fingerprint", fmt.Sprintf("%016x", q.Fingerprint)),
		rounded("share", q.Share, 3),
		numeric("calls", q.Calls),
		numeric("errors", q.Errors),
		seconds("backend_seconds", q.BackendTime),
		seconds("wait_seconds", q.WaitTime),
		seconds("idle_in_transaction_seconds", q.IdleTime),
		rounded("p50_ms", q.P50.Seconds()*1000, 3),
		rounded("p99_ms", q.P99.Seconds()*1000, 3),
		text("statement", q.Statement),
	}
}
