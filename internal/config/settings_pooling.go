package config

import (
	"math"
	"time"
)

// EmptyQuery is the server_check_query that has no text, since "" means no check.
const EmptyQuery = "<empty>"

func poolingSettings() []setting[Settings] {
	return []setting[Settings]{
		declare("pool_mode", poolMode(), "transaction", func(s *Settings) *PoolMode { return &s.PoolMode },
			"A server connection is released when the client leaves, its transaction ends or its statement ends.").inINI("session"),
		declare("default_pool_size", count(), "20", func(s *Settings) *int { return &s.DefaultPoolSize },
			"Most server connections for each user and database. 0 is no limit."),
		declare("min_pool_size", count(), "0", func(s *Settings) *int { return &s.MinPoolSize },
			"Server connections to keep open in a pool that has clients or a forced user."),
		declare("reserve_pool_size", count(), "0", func(s *Settings) *int { return &s.ReservePoolSize },
			"Extra server connections for a pool whose clients have waited `reserve_pool_timeout`."),
		declare("reserve_pool_timeout", duration(), "5", func(s *Settings) *time.Duration { return &s.ReservePoolTimeout },
			"How long a client waits before the reserve is used."),
		declare("max_client_conn", integer(1, math.MaxInt32), "10000", func(s *Settings) *int { return &s.MaxClientConn },
			"Most client connections in all.").inINI("100"),
		declare("max_db_connections", count(), "0", func(s *Settings) *int { return &s.MaxDBConnections },
			"Most server connections for each database, over all users. 0 is no limit."),
		declare("max_user_connections", count(), "0", func(s *Settings) *int { return &s.MaxUserConnections },
			"Most server connections for each user, over all databases. 0 is no limit."),
		declare("max_db_client_connections", count(), "0", func(s *Settings) *int { return &s.MaxDBClientConnections },
			"Most client connections for each database. 0 is no limit."),
		declare("max_user_client_connections", count(), "0", func(s *Settings) *int { return &s.MaxUserClientConnections },
			"Most client connections for each user. 0 is no limit."),
		declare("server_cores", count(), "0", func(s *Settings) *int { return &s.ServerCores },
			"The server's CPU cores, for [SHOW ADVICE](../guides/sizing.md#pool-size) to weigh. It limits nothing. 0 is unknown."),
		declare("server_round_robin", boolean(), "0", func(s *Settings) *bool { return &s.ServerRoundRobin },
			"Reuse the server connection that has been idle longest, not the one released last."),
		declare("defer_begin", boolean(), "1", func(s *Settings) *bool { return &s.DeferBegin },
			"In transaction mode, answer a lone `BEGIN` at once and [send it with the next statement](session-state.md#late-begin). `now()` is then later.").inINI("0"),
		declare("max_prepared_statements", count(), "200", func(s *Settings) *int { return &s.MaxPreparedStatements },
			"Prepared statements kept on each server connection in transaction and statement mode. 0 turns their tracking off."),
		declare("max_packet_size", integer(1, math.MaxInt32), "2147483647", func(s *Settings) *int { return &s.MaxPacketSize },
			"Largest protocol message, in bytes."),
	}
}

func sessionSettings() []setting[Settings] {
	return []setting[Settings]{
		declare("track_session_state", boolean(), "1", func(s *Settings) *bool { return &s.TrackSessionState },
			"In transaction and statement mode, keep each client's settings, role, SQL PREPARE, LISTEN, advisory locks and temporary objects.").inINI("0"),
		declare("session_state_check", oneOf(CheckSuspect, CheckAlways), "suspect", func(s *Settings) *StateCheck { return &s.SessionStateCheck },
			"Ask the server for a client's state after a transaction whose SQL, or code that it reaches, may have changed it, or after every one, which costs a round trip each."),
		declare("stateful_functions", list(), "", func(s *Settings) *[]string { return &s.StatefulFunctions },
			"Functions that keep state on a connection and [cannot be read](../guides/tenants.md#code-that-cannot-be-read), such as those of C extensions."),
		declare("max_pinned_connections", integer(mostOfPool, math.MaxInt32), "-1", func(s *Settings) *int { return &s.MaxPinnedConnections },
			"Most server connections in each pool that clients may keep for advisory locks, temporary objects and held cursors. "+
				"-1 is three quarters of what the pool can really have, and never all of it unless that is one. 0 allows none."),
		declare("track_extra_parameters", list(), "IntervalStyle", func(s *Settings) *[]string { return &s.TrackExtraParameters },
			"Parameters that `ignore_startup_parameters` does not drop. Every parameter that the server reports follows its client, listed or not.").restart(),
		declare("ignore_startup_parameters", list(), "", func(s *Settings) *[]string { return &s.IgnoreStartupParameters },
			"Parameters to drop from a client's startup message, but never `application_name`, `client_encoding`, `DateStyle`, "+
				"`standard_conforming_strings` or `TimeZone`."),
		declare("application_name_add_host", boolean(), "0", func(s *Settings) *bool { return &s.ApplicationNameAddHost },
			"Add the client's address and port to the `application_name` that it logs in with."),
		declare("disable_pqexec", boolean(), "0", func(s *Settings) *bool { return &s.DisablePQExec },
			"Refuse the simple query protocol, in which one message can hold several statements.").restart(),
		declare("login_notify_message", anyText(), "", func(s *Settings) *string { return &s.LoginNotifyMessage },
			"A notice sent to each client after it logs in. Empty is none."),
		declare("query_wait_notify", duration(), "0", func(s *Settings) *time.Duration { return &s.QueryWaitNotify },
			"A client that has waited this long for a server connection gets a notice. 0 is never.").inINI("5"),
		declare("notification_queue_size", integer(1, math.MaxInt32), "4194304", func(s *Settings) *int { return &s.NotificationQueueSize },
			"Most bytes of notifications that may wait for one client. Past it, the client is disconnected."),
	}
}

func serverSettings() []setting[Settings] {
	return []setting[Settings]{
		declare("server_reset_query", anyText(), "DISCARD ALL", func(s *Settings) *string { return &s.ServerResetQuery },
			"Runs when a session-mode client releases its server connection. Empty runs nothing."),
		declare("server_reset_query_always", boolean(), "0", func(s *Settings) *bool { return &s.ServerResetQueryAlways },
			"Run `server_reset_query` in every pool mode."),
		declare("server_fast_close", boolean(), "0", func(s *Settings) *bool { return &s.ServerFastClose },
			"In session mode, close a server connection that is due to be replaced as soon as it is outside a transaction, along with its client."),
		declare("server_check_query", anyText(), EmptyQuery, func(s *Settings) *string { return &s.ServerCheckQuery },
			"Tests an idle server connection before reuse. `<empty>` sends an empty query; an empty value turns the test off."),
		declare("server_check_delay", duration(), "30", func(s *Settings) *time.Duration { return &s.ServerCheckDelay },
			"How long a server connection may be idle and still be reused untested. 0 always tests."),
		declare("server_lifetime", duration(), "3600", func(s *Settings) *time.Duration { return &s.ServerLifetime },
			"An unused server connection older than this is closed. 0 uses each one once."),
		declare("server_idle_timeout", duration(), "600", func(s *Settings) *time.Duration { return &s.ServerIdleTimeout },
			"A server connection idle this long is closed. 0 is never."),
		declare("server_login_retry", duration(), "15", func(s *Settings) *time.Duration { return &s.ServerLoginRetry },
			"The longest pause between attempts to reach a server that has failed."),
		declare("server_connect_timeout", duration(), "15", func(s *Settings) *time.Duration { return &s.ServerConnectTimeout },
			"Time allowed to connect and log in to a server. 0 is no limit."),
		declare("server_down_timeout", duration(), "0", func(s *Settings) *time.Duration { return &s.ServerDownTimeout },
			"How long clients queue for a server that cannot be reached, counted from its first failure. After that they get its error at once. "+
				"0 leaves them to `query_wait_timeout`."),
	}
}

func timeoutSettings() []setting[Settings] {
	return []setting[Settings]{
		declare("client_idle_timeout", duration(), "0", func(s *Settings) *time.Duration { return &s.ClientIdleTimeout },
			"A client idle this long outside a transaction is disconnected. 0 is never."),
		declare("client_login_timeout", duration(), "60", func(s *Settings) *time.Duration { return &s.ClientLoginTimeout },
			"Time allowed for a client to log in. 0 is no limit."),
		declare("idle_transaction_timeout", duration(), "0", func(s *Settings) *time.Duration { return &s.IdleTransactionTimeout },
			"A client idle this long inside a transaction is disconnected. 0 is never."),
		declare("transaction_timeout", duration(), "0", func(s *Settings) *time.Duration { return &s.TransactionTimeout },
			"A client whose transaction lasts this long is disconnected. 0 is never."),
		declare("query_timeout", duration(), "0", func(s *Settings) *time.Duration { return &s.QueryTimeout },
			"Longest time that a query may run. 0 is no limit."),
		declare("query_wait_timeout", duration(), "120", func(s *Settings) *time.Duration { return &s.QueryWaitTimeout },
			"Longest time that a query may wait for a server connection. 0 is no limit."),
		declare("cancel_wait_timeout", duration(), "10", func(s *Settings) *time.Duration { return &s.CancelWaitTimeout },
			"Time allowed to deliver a cancel request to the server. 0 is no limit."),
		declare("suspend_timeout", duration(), "10", func(s *Settings) *time.Duration { return &s.SuspendTimeout },
			"How long SUSPEND waits for a connection to go quiet before it drops it."),
		declare("pipeline_depth", integer(1, 64), "1", func(s *Settings) *int { return &s.PipelineDepth },
			"While clients are queueing, send up to this many of their quick autocommit reads to one server connection at once. 1 is off, and the most is 64."),
		declare("pgbouncer_timeout_errors", boolean(), "0", func(s *Settings) *bool { return &s.PgBouncerTimeoutErrors },
			"A transaction that times out ends with PgBouncer's SQLSTATE `08P01`, which drivers take for a lost connection, "+
				"not PostgreSQL's `25P03` or `25P04`.").inINI("1"),
		declare("drain_timeout", duration(), "25", func(s *Settings) *time.Duration { return &s.DrainTimeout },
			"How long `SHUTDOWN DRAIN` waits for transactions to end before it cuts them. 0 is no limit."),
		declare("drain_on_sigterm", boolean(), "0", func(s *Settings) *bool { return &s.DrainOnSigterm },
			"SIGTERM means `SHUTDOWN DRAIN`, not `SHUTDOWN WAIT_FOR_CLIENTS`."),
		declare("takeover_timeout", duration(), "300", func(s *Settings) *time.Duration { return &s.TakeoverTimeout },
			"The clients that cannot move in a takeover are closed evenly over the second half of this time. 0 is never."),
		declare("pool_idle_timeout", duration(), "0", func(s *Settings) *time.Duration { return &s.PoolIdleTimeout },
			"A pool that has had no connections for this long is dropped. 0 is never."),
		declare("autodb_idle_timeout", duration(), "3600", func(s *Settings) *time.Duration { return &s.AutodbIdleTimeout },
			"The pools of a database matched by `*` are dropped after being unused this long. 0 is never."),
	}
}
