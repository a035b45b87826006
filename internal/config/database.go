package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"
)

// Database says where the clients of one database name go. Config.Pool resolves its overrides.
type Database struct {
	Name string // Name is what clients ask for.
	Auto bool   // Auto is set for a database that was made from the "*" entry.

	Hosts            []Host // Hosts is never empty.
	LoadBalanceHosts LoadBalance
	TargetSession    SessionAttrs
	Host             string // Host is the hosts' names, joined by commas.
	Port             int    // Port is the first host's port.
	ports            []int  // ports holds one port for all hosts, or one for each.

	DBName   string
	User     string
	Password string
	Secret   SecretSource

	ConnectQuery                                         string
	ClientEncoding, DateStyle, TimeZone, ApplicationName string
	Options                                              string

	AuthUser, AuthQuery, AuthDBName string

	PoolMode         *PoolMode
	PoolSize         *int
	MinPoolSize      *int
	ReservePoolSize  *int
	QueryWaitTimeout *time.Duration
	QueueDelayTarget *time.Duration
	MaxDBConnections int
	ServerLifetime   time.Duration

	QueryTimeout           *time.Duration
	IdleTransactionTimeout *time.Duration

	Reads Reads
	tls   tlsOverrides // Config.ServerTLSOf resolves tls.

	SessionStateCheck *StateCheck
	StatefulFunctions []string

	MaxPinnedConnections   *int
	MaxDBClientConnections int
	ServerCores            int
}

func databaseScope() scope[Database] {
	return scope[Database]{section: "[databases.NAME]", settings: slices.Concat([]setting[Database]{
		declare("host", serverHosts(), "", func(d *Database) *string { return &d.Host },
			"Host name or IP address, or a Unix socket's directory (`/path`, `@name`), or a list of them. Unset: the socket in `unix_socket_dir`."),
		declare("port", ports(), "5432", func(d *Database) *[]int { return &d.ports },
			"The server's port: one for every host, or a list with one for each."),
		declare("load_balance_hosts", oneOf(RoundRobin, NoBalancing), "round-robin", func(d *Database) *LoadBalance { return &d.LoadBalanceHosts },
			"New connections go to each host in turn, or stay with one host until it fails."),
		declare("target_session_attrs", oneOf(AnySession, ReadWrite, ReadOnly, Primary, Standby, PreferStandby), "any",
			func(d *Database) *SessionAttrs { return &d.TargetSession },
			"The kind of host that connections go to, as in libpq. They follow a [promotion](../guides/switchover.md)."),
		declare("dbname", anyText(), "", func(d *Database) *string { return &d.DBName },
			"The database's name on the server. Unset: the name that the client asked for."),
		declare("user", anyText(), "", func(d *Database) *string { return &d.User },
			"Log in to the server as this user whoever the client is, so that all clients share one pool."),
		declare("password", anyText(), "", func(d *Database) *string { return &d.Password },
			"The password of `user`. Unset: that user's entry in `auth_file`."),
		declare("connect_query", anyText(), "", func(d *Database) *string { return &d.ConnectQuery },
			"Runs on each new server connection before any client uses it."),
		declare("client_encoding", anyText(), "", func(d *Database) *string { return &d.ClientEncoding },
			"The `client_encoding` that server connections log in with."),
		declare("datestyle", anyText(), "", func(d *Database) *string { return &d.DateStyle },
			"The `DateStyle` that server connections log in with."),
		declare("timezone", anyText(), "", func(d *Database) *string { return &d.TimeZone },
			"The `TimeZone` that server connections log in with."),
		declare("application_name", anyText(), "", func(d *Database) *string { return &d.ApplicationName },
			"The `application_name` that server connections log in with."),
		declare("options", anyText(), "", func(d *Database) *string { return &d.Options },
			"The `options` that server connections log in with, as in libpq: `-c search_path=shop`."),

		declare("pool_mode", optional(poolMode()), "", func(d *Database) **PoolMode { return &d.PoolMode },
			"Overrides the global setting."),
		declare("pool_size", optional(count()), "", func(d *Database) **int { return &d.PoolSize },
			"Overrides `default_pool_size`."),
		declare("min_pool_size", optional(count()), "", func(d *Database) **int { return &d.MinPoolSize },
			"Overrides the global setting."),
		declare("reserve_pool_size", optional(count()), "", func(d *Database) **int { return &d.ReservePoolSize },
			"Overrides the global setting."),
		declare("query_wait_timeout", optional(duration()), "", func(d *Database) **time.Duration { return &d.QueryWaitTimeout },
			"Overrides the global setting."),
		declare("queue_delay_target", optional(duration()), "", func(d *Database) **time.Duration { return &d.QueueDelayTarget },
			"Overrides the global setting."),
		declare("query_timeout", optional(duration()), "", func(d *Database) **time.Duration { return &d.QueryTimeout },
			"Overrides the global setting. 0 is no limit."),
		declare("idle_transaction_timeout", optional(duration()), "", func(d *Database) **time.Duration { return &d.IdleTransactionTimeout },
			"Overrides the global setting. 0 is no limit."),
		declare("session_state_check", optional(oneOf(CheckSuspect, CheckAlways)), "", func(d *Database) **StateCheck { return &d.SessionStateCheck },
			"Overrides the global setting."),
		declare("stateful_functions", list(), "", func(d *Database) *[]string { return &d.StatefulFunctions },
			"Adds to the global setting."),
		declare("max_pinned_connections", optional(count()), "", func(d *Database) **int { return &d.MaxPinnedConnections },
			"Overrides the global setting, unless -1."),
		declare("max_db_connections", count(), "", func(d *Database) *int { return &d.MaxDBConnections },
			"Overrides the global setting, unless 0."),
		declare("max_db_client_connections", count(), "", func(d *Database) *int { return &d.MaxDBClientConnections },
			"Overrides the global setting, unless 0."),
		declare("server_lifetime", duration(), "", func(d *Database) *time.Duration { return &d.ServerLifetime },
			"Overrides the global setting, unless 0."),
		declare("server_cores", count(), "", func(d *Database) *int { return &d.ServerCores },
			"Overrides the global setting, unless 0."),

		declare("auth_user", anyText(), "", func(d *Database) *string { return &d.AuthUser },
			"Overrides the global setting."),
		declare("auth_query", anyText(), "", func(d *Database) *string { return &d.AuthQuery },
			"Overrides the global setting."),
		declare("auth_dbname", lookupDatabase(), "", func(d *Database) *string { return &d.AuthDBName },
			"Overrides the global setting."),
	}, databaseTLSSettings(), routingSettings(), secretSettings(func(d *Database) *SecretSource { return &d.Secret }, "`user`"))}
}

// addDatabase checks an entry whose settings have all been read, and completes it.
func (c *Config) addDatabase(name string, db *Database) error {
	switch {
	case name == "":
		return errors.New("a database needs a name")
	case name == ConsoleName:
		return fmt.Errorf("the database name %q is the console's: choose another, and set dbname = %[1]q", name)
	case db.Password != "" && db.User == "":
		return fmt.Errorf("database %q has a password but no user: set user, or put the password in auth_file", name)
	case db.Secret.IsSet() && db.User == "":
		return fmt.Errorf("database %q has a password_file or password_command but no user: set user, or move it to [users.NAME]", name)
	}
	if err := cmp.Or(db.Secret.complete(db.Password != ""), db.pairHosts()); err != nil {
		return fmt.Errorf("database %q %w", name, err)
	}
	db.Name = name
	if db.DBName == "" && name != fallbackName {
		db.DBName = name
	}
	if timeout := db.IdleTransactionTimeout; timeout != nil && *timeout > 0 {
		c.databaseTimesOutTransactions = true
	}
	c.Databases[name] = db
	return nil
}
