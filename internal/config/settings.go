package config

import (
	"cmp"
	"io/fs"
	"math"
	"net"
	"net/netip"
	"slices"
	"time"
)

// Settings are the global settings. Their declarations below say what each one means.
type Settings struct {
	ListenAddr     []string
	ListenPort     int
	ListenBacklog  int
	UnixSocketDir  string
	UnixSocketMode fs.FileMode
	HTTPAddr       string
	WorkerThreads  int

	ProxyProtocolNetworks []netip.Prefix
	MaxPendingLogins      int

	AuthType        AuthType
	AuthFile        string
	AuthHBAFile     string
	AuthIdentFile   string
	AuthUser        string
	AuthQuery       string
	AuthDBName      string
	AuthLDAPOptions string
	ScramIterations int
	AdminUsers      []string
	StatsUsers      []string

	ClientTLS TLS
	ServerTLS TLS

	PoolMode              PoolMode
	DefaultPoolSize       int
	MinPoolSize           int
	ReservePoolSize       int
	ReservePoolTimeout    time.Duration
	MaxClientConn         int
	MaxDBConnections      int
	MaxUserConnections    int
	MaxPreparedStatements int
	MaxPacketSize         int

	TrackSessionState     bool
	SessionStateCheck     StateCheck
	MaxPinnedConnections  int
	NotificationQueueSize int

	ServerResetQuery     string
	ServerCheckQuery     string
	ServerCheckDelay     time.Duration
	ServerLifetime       time.Duration
	ServerIdleTimeout    time.Duration
	ServerConnectTimeout time.Duration

	ClientIdleTimeout      time.Duration
	ClientLoginTimeout     time.Duration
	IdleTransactionTimeout time.Duration
	QueryTimeout           time.Duration
	QueryWaitTimeout       time.Duration
	CancelWaitTimeout      time.Duration
	AutodbIdleTimeout      time.Duration

	TCPKeepalive bool
	TCPKeepidle  time.Duration
	TCPKeepintvl time.Duration
	TCPKeepcnt   int

	StatsPeriod       time.Duration
	LogConnections    bool
	LogDisconnections bool
	LogFormat         string
	Verbose           int
}

// KeepAlive gives the TCP keepalive settings as package net takes them, where -1 leaves the system's value.
// A Dialer or ListenConfig also needs a negative KeepAlive, or it turns on Go's own probes when these are off.
func (s *Settings) KeepAlive() net.KeepAliveConfig {
	return net.KeepAliveConfig{
		Enable:   s.TCPKeepalive,
		Idle:     cmp.Or(s.TCPKeepidle, -1),
		Interval: cmp.Or(s.TCPKeepintvl, -1),
		Count:    cmp.Or(s.TCPKeepcnt, -1),
	}
}

func globalScope() scope[Settings] {
	return scope[Settings]{section: "[pooler]", settings: slices.Concat(
		listenSettings(), authSettings(), clientTLSSettings(), serverTLSSettings(), poolingSettings(),
	)}
}

func listenSettings() []setting[Settings] {
	return []setting[Settings]{
		declare("listen_addr", list(), "127.0.0.1", func(s *Settings) *[]string { return &s.ListenAddr },
			"Addresses or host names to listen on. `*` is all of them; empty is no TCP.").restart(),
		declare("listen_port", port(), "6432", func(s *Settings) *int { return &s.ListenPort },
			"The TCP port, and the number in the Unix socket's name.").restart(),
		declare("listen_backlog", count(), "128", func(s *Settings) *int { return &s.ListenBacklog },
			"How many new connections the kernel queues until they are accepted.").restart(),
		declare("unix_socket_dir", anyText(), "/tmp", func(s *Settings) *string { return &s.UnixSocketDir },
			"Directory of the Unix socket; `@name` is an abstract socket, empty is none. Also where a database without `host` is looked for.").restart(),
		declare("unix_socket_mode", fileMode(), "0777", func(s *Settings) *fs.FileMode { return &s.UnixSocketMode },
			"Permissions of the Unix socket.").restart(),
		declare("http_addr", hostPort(), "", func(s *Settings) *string { return &s.HTTPAddr },
			"`host:port` that serves `/metrics`, with no authentication. Empty is off.").restart(),
		declare("worker_threads", integer(0, 1024), "0", func(s *Settings) *int { return &s.WorkerThreads },
			"Most cores to use at once. 0 is half of the machine's, and at least one.").restart(),
		declare("proxy_protocol_networks", networks(), "", func(s *Settings) *[]netip.Prefix { return &s.ProxyProtocolNetworks },
			"Addresses or networks (`10.0.0.0/8`) of load balancers that send a PROXY protocol header, which then gives the client's address."),
		declare("max_pending_logins", integer(1, math.MaxInt32), "1000", func(s *Settings) *int { return &s.MaxPendingLogins },
			"Most connections that have not finished logging in. At the limit new ones wait, and the oldest is dropped once it has had 5 seconds."),
	}
}

func poolingSettings() []setting[Settings] {
	return []setting[Settings]{
		declare("pool_mode", poolMode(), "transaction", func(s *Settings) *PoolMode { return &s.PoolMode },
			"A server connection is released when the client leaves, its transaction ends or its statement ends."),
		declare("default_pool_size", count(), "20", func(s *Settings) *int { return &s.DefaultPoolSize },
			"Most server connections for each user and database. 0 is no limit."),
		declare("min_pool_size", count(), "0", func(s *Settings) *int { return &s.MinPoolSize },
			"Server connections to keep open in a pool that has clients or a forced user."),
		declare("reserve_pool_size", count(), "0", func(s *Settings) *int { return &s.ReservePoolSize },
			"Extra server connections for a pool whose clients have waited `reserve_pool_timeout`."),
		declare("reserve_pool_timeout", duration(), "5", func(s *Settings) *time.Duration { return &s.ReservePoolTimeout },
			"How long a client waits before the reserve is used."),
		declare("max_client_conn", integer(1, math.MaxInt32), "10000", func(s *Settings) *int { return &s.MaxClientConn },
			"Most client connections in all."),
		declare("max_db_connections", count(), "0", func(s *Settings) *int { return &s.MaxDBConnections },
			"Most server connections for each database, over all users. 0 is no limit."),
		declare("max_user_connections", count(), "0", func(s *Settings) *int { return &s.MaxUserConnections },
			"Most server connections for each user, over all databases. 0 is no limit."),
		declare("max_prepared_statements", count(), "200", func(s *Settings) *int { return &s.MaxPreparedStatements },
			"Prepared statements kept on each server connection in transaction and statement mode. 0 turns their tracking off."),
		declare("max_packet_size", integer(1, math.MaxInt32), "2147483647", func(s *Settings) *int { return &s.MaxPacketSize },
			"Largest protocol message, in bytes."),

		declare("track_session_state", boolean(), "1", func(s *Settings) *bool { return &s.TrackSessionState },
			"In transaction and statement mode, keep each client's settings, role, SQL PREPARE, LISTEN, advisory locks and temporary objects."),
		declare("session_state_check", oneOf(CheckSuspect, CheckAlways), "suspect", func(s *Settings) *StateCheck { return &s.SessionStateCheck },
			"Ask the server for a client's state after a transaction whose SQL may have changed it, or after every one, which costs a round trip each."),
		declare("max_pinned_connections", integer(halfOfPool, math.MaxInt32), "-1", func(s *Settings) *int { return &s.MaxPinnedConnections },
			"Most server connections in each pool that clients may keep for advisory locks, temporary objects and held cursors. "+
				"-1 is half of the pool's size and at least 1, or no limit if the size has none. 0 allows none."),
		declare("notification_queue_size", integer(1, math.MaxInt32), "4194304", func(s *Settings) *int { return &s.NotificationQueueSize },
			"Most bytes of notifications that may wait for one client. Past it, the client is disconnected."),

		declare("server_reset_query", anyText(), "DISCARD ALL", func(s *Settings) *string { return &s.ServerResetQuery },
			"Runs when a session-mode client releases its server connection. Empty runs nothing."),
		declare("server_check_query", checkQuery(), "<empty>", func(s *Settings) *string { return &s.ServerCheckQuery },
			"Tests an idle server connection before reuse. `<empty>` sends an empty query; an empty value turns the test off."),
		declare("server_check_delay", duration(), "30", func(s *Settings) *time.Duration { return &s.ServerCheckDelay },
			"How long a server connection may be idle and still be reused untested. 0 always tests."),
		declare("server_lifetime", duration(), "3600", func(s *Settings) *time.Duration { return &s.ServerLifetime },
			"An unused server connection older than this is closed. 0 uses each one once."),
		declare("server_idle_timeout", duration(), "600", func(s *Settings) *time.Duration { return &s.ServerIdleTimeout },
			"A server connection idle this long is closed. 0 is never."),
		declare("server_connect_timeout", duration(), "15", func(s *Settings) *time.Duration { return &s.ServerConnectTimeout },
			"Time allowed to connect and log in to a server. 0 is no limit."),

		declare("client_idle_timeout", duration(), "0", func(s *Settings) *time.Duration { return &s.ClientIdleTimeout },
			"A client idle this long outside a transaction is disconnected. 0 is never."),
		declare("client_login_timeout", duration(), "60", func(s *Settings) *time.Duration { return &s.ClientLoginTimeout },
			"Time allowed for a client to log in. 0 is no limit."),
		declare("idle_transaction_timeout", duration(), "0", func(s *Settings) *time.Duration { return &s.IdleTransactionTimeout },
			"A client idle this long inside a transaction is disconnected. 0 is never."),
		declare("query_timeout", duration(), "0", func(s *Settings) *time.Duration { return &s.QueryTimeout },
			"Longest time that a query may run. 0 is no limit."),
		declare("query_wait_timeout", duration(), "120", func(s *Settings) *time.Duration { return &s.QueryWaitTimeout },
			"Longest time that a query may wait for a server connection. 0 is no limit."),
		declare("cancel_wait_timeout", duration(), "10", func(s *Settings) *time.Duration { return &s.CancelWaitTimeout },
			"Time allowed to deliver a cancel request to the server. 0 is no limit."),
		declare("autodb_idle_timeout", duration(), "3600", func(s *Settings) *time.Duration { return &s.AutodbIdleTimeout },
			"The pools of a database matched by `*` are dropped after being unused this long. 0 is never."),

		declare("tcp_keepalive", boolean(), "1", func(s *Settings) *bool { return &s.TCPKeepalive },
			"Send TCP keepalive probes to clients and servers."),
		declare("tcp_keepidle", duration(), "0", func(s *Settings) *time.Duration { return &s.TCPKeepidle },
			"Silence before the first probe. 0 is the system's value."),
		declare("tcp_keepintvl", duration(), "0", func(s *Settings) *time.Duration { return &s.TCPKeepintvl },
			"Time between probes. 0 is the system's value."),
		declare("tcp_keepcnt", count(), "0", func(s *Settings) *int { return &s.TCPKeepcnt },
			"Unanswered probes that end a connection. 0 is the system's value."),

		declare("stats_period", durationFrom(time.Second), "60", func(s *Settings) *time.Duration { return &s.StatsPeriod },
			"The period that the averages in SHOW STATS cover."),
		declare("log_connections", boolean(), "1", func(s *Settings) *bool { return &s.LogConnections },
			"Log each login."),
		declare("log_disconnections", boolean(), "1", func(s *Settings) *bool { return &s.LogDisconnections },
			"Log each disconnect, with its reason."),
		declare("log_format", oneOf("text", "json"), "text", func(s *Settings) *string { return &s.LogFormat },
			"How log lines are written to standard error.").restart(),
		declare("verbose", count(), "0", func(s *Settings) *int { return &s.Verbose },
			"1 or more adds debug lines to the log."),
	}
}
