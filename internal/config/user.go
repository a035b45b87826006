package config

import (
	"fmt"
	"time"
)

// User holds one user's overrides. Config.Pool and Config.Client resolve them.
type User struct {
	Name   string
	Secret SecretSource

	PoolMode               *PoolMode
	PoolSize               *int
	ReservePoolSize        *int
	QueryWaitTimeout       *time.Duration
	MaxUserConnections     int
	ClientIdleTimeout      time.Duration
	IdleTransactionTimeout time.Duration
	QueryTimeout           time.Duration
	TransactionTimeout     time.Duration

	MaxUserClientConnections int
}

func userScope() scope[User] {
	return scope[User]{section: "[users.NAME]", settings: append([]setting[User]{
		declare("pool_mode", optional(poolMode()), "", func(u *User) **PoolMode { return &u.PoolMode },
			"Overrides the database's setting and the global one."),
		declare("pool_size", optional(count()), "", func(u *User) **int { return &u.PoolSize },
			"Overrides the database's setting and `default_pool_size`."),
		declare("reserve_pool_size", optional(count()), "", func(u *User) **int { return &u.ReservePoolSize },
			"Overrides the database's setting and the global one."),
		declare("query_wait_timeout", optional(duration()), "", func(u *User) **time.Duration { return &u.QueryWaitTimeout },
			"Overrides the database's setting and the global one."),
		declare("max_user_connections", count(), "", func(u *User) *int { return &u.MaxUserConnections },
			"Overrides the global setting, unless 0."),
		declare("max_user_client_connections", count(), "", func(u *User) *int { return &u.MaxUserClientConnections },
			"Overrides the global setting, unless 0."),
		declare("client_idle_timeout", duration(), "", func(u *User) *time.Duration { return &u.ClientIdleTimeout },
			"Overrides the global setting, unless 0."),
		declare("idle_transaction_timeout", duration(), "", func(u *User) *time.Duration { return &u.IdleTransactionTimeout },
			"Overrides the database's setting and the global one, unless 0."),
		declare("transaction_timeout", duration(), "", func(u *User) *time.Duration { return &u.TransactionTimeout },
			"Overrides the global setting, unless 0."),
		declare("query_timeout", duration(), "", func(u *User) *time.Duration { return &u.QueryTimeout },
			"Overrides the database's setting and the global one, unless 0."),
	}, secretSettings(func(u *User) *SecretSource { return &u.Secret }, "this user")...)}
}

// addUser checks an entry whose settings have all been read, and completes it.
func (c *Config) addUser(name string, user *User) error {
	if err := user.Secret.complete(false); err != nil {
		return fmt.Errorf("user %q %w", name, err)
	}
	user.Name = name
	c.Users[name] = user
	return nil
}
