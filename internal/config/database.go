package config

import (
	"errors"
	"fmt"
	"time"
)

// Database says where the clients of one database name go. Config.Pool resolves its overrides.
type Database struct {
	Name string // what clients ask for
	Auto bool   // made from the "*" entry

	Host     string
	Port     int
	DBName   string
	User     string
	Password string
	Secret   SecretSource

	AuthUser, AuthQuery, AuthDBName string

	PoolMode         *PoolMode
	PoolSize         *int
	MinPoolSize      *int
	ReservePoolSize  *int
	QueryWaitTimeout *time.Duration
	MaxDBConnections int
	ServerLifetime   time.Duration

	MaxPinnedConnections *int
}

func databaseScope() scope[Database] {
	return scope[Database]{section: "[databases.NAME]", settings: append([]setting[Database]{
		declare("host", serverHost(), "", func(d *Database) *string { return &d.Host },
			"Host name or IP address, or a Unix socket's directory (`/path`, `@name`). Unset: the socket in `unix_socket_dir`."),
		declare("port", port(), "5432", func(d *Database) *int { return &d.Port },
			"The server's port."),
		declare("dbname", anyText(), "", func(d *Database) *string { return &d.DBName },
			"The database's name on the server. Unset: the name that the client asked for."),
		declare("user", anyText(), "", func(d *Database) *string { return &d.User },
			"Log in to the server as this user whoever the client is, so that all clients share one pool."),
		declare("password", anyText(), "", func(d *Database) *string { return &d.Password },
			"The password of `user`. Unset: that user's entry in `auth_file`."),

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
		declare("max_pinned_connections", optional(count()), "", func(d *Database) **int { return &d.MaxPinnedConnections },
			"Overrides the global setting, unless -1."),
		declare("max_db_connections", count(), "", func(d *Database) *int { return &d.MaxDBConnections },
			"Overrides the global setting, unless 0."),
		declare("server_lifetime", duration(), "", func(d *Database) *time.Duration { return &d.ServerLifetime },
			"Overrides the global setting, unless 0."),

		declare("auth_user", anyText(), "", func(d *Database) *string { return &d.AuthUser },
			"Overrides the global setting."),
		declare("auth_query", anyText(), "", func(d *Database) *string { return &d.AuthQuery },
			"Overrides the global setting."),
		declare("auth_dbname", lookupDatabase(), "", func(d *Database) *string { return &d.AuthDBName },
			"Overrides the global setting."),
	}, secretSettings(func(d *Database) *SecretSource { return &d.Secret }, "`user`")...)}
}

// addDatabase checks an entry whose settings have all been read, and completes it.
func (c *Config) addDatabase(name string, db *Database) error {
	switch {
	case name == "":
		return errors.New("a database needs a name")
	case IsConsole(name):
		return fmt.Errorf("the database name %q is the console's: choose another, and set dbname = %[1]q", name)
	case db.Password != "" && db.User == "":
		return fmt.Errorf("database %q has a password but no user: set user, or put the password in auth_file", name)
	case db.Secret.IsSet() && db.User == "":
		return fmt.Errorf("database %q has a password_file or password_command but no user: set user, or move it to [users.NAME]", name)
	}
	if err := db.Secret.complete(db.Password != ""); err != nil {
		return fmt.Errorf("database %q %w", name, err)
	}
	db.Name = name
	if db.DBName == "" && name != fallbackName {
		db.DBName = name
	}
	c.Databases[name] = db
	return nil
}
