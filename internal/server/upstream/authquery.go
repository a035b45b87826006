package upstream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"pooler/internal/auth"
	"pooler/internal/config"
	"pooler/internal/pool"
	"pooler/internal/process/instance"
	"pooler/internal/process/wait"
	"pooler/internal/proto"
	"pooler/internal/server/budget"
	"pooler/internal/server/topology"
)

// AuthKey says which logins can share an AuthPool.
type AuthKey struct {
	Database, User string
	// CatalogOnly keeps a database's owner, who can set its search_path, from answering in pg_authid's place.
	CatalogOnly bool
}

// AuthPool runs auth_query in one database as one user, on connections that no client ever touches.
type AuthPool struct {
	Pool   *pool.Pool
	key    AuthKey
	dialer *Dialer
}

// NewAuthPool returns a pool that needs Configure.
func (s *Servers) NewAuthPool(key AuthKey, manager *pool.Manager) *AuthPool {
	a := &AuthPool{key: key}
	a.Pool = manager.NewPool(pool.Limits{}, a)
	a.dialer = s.NewDialer(key.Database, key.User, a.Pool)
	return a
}

// Configure applies a configuration.
func (a *AuthPool) Configure(cfg *instance.Config, entry *config.Database) {
	const size, idleTimeout = 2, time.Minute
	limits, changed := a.dialer.Configure(cfg, entry, size)
	if changed {
		a.Pool.Reconnect(Reconfigured)
	}
	limits.Size = size
	limits.IdleTimeout = min(cmp.Or(cfg.ServerIdleTimeout, idleTimeout), idleTimeout)
	a.Pool.SetLimits(limits)
}

// Close closes each connection once it is unused.
func (a *AuthPool) Close() {
	a.Pool.Close()
	a.dialer.Close()
}

// Dial has its own deadline, because the pool would retry after one of the pool's.
func (a *AuthPool) Dial(ctx context.Context) (pool.Conn, error) {
	ctx, stop := wait.WithTimeout(ctx, a.dialer.pooler.Config().ServerConnectTimeout)
	defer stop()
	settings := Named("pooler auth_query")
	if a.key.CatalogOnly {
		settings = append(settings, proto.Setting{Name: "search_path", Value: "pg_catalog,pg_temp"})
	}
	conn, at, err := a.dialer.Dial(ctx, Purpose{Settings: settings, Use: budget.Pooled})
	if err != nil {
		return nil, err
	}
	return &Conn{conn: conn, endpoint: at}, nil
}

// Temporary is true only of a full budget. Otherwise a lookup that cannot run fails the login at once.
func (a *AuthPool) Temporary(err error) bool { return errors.Is(err, topology.ErrNoRoom) }

// Lookup returns what the server has stored of a user's password.
func (a *AuthPool) Lookup(ctx context.Context, sql, user string) (secret string, found bool, err error) {
	rows, err := a.query(ctx, sql, user)
	refusal, refused := errors.AsType[*proto.Error](err)
	switch {
	case refused && !refusal.IsFatal():
		return "", false, Misconfigured(err)
	case err != nil || len(rows) == 0:
		return "", false, err
	case len(rows) > 1 || len(rows[0]) != 2:
		return "", false, Misconfigured(fmt.Errorf("auth_query must return one row of 2 columns, not %d of %d", len(rows), len(rows[0])))
	case rows[0][0] == nil:
		// A function with OUT parameters has found nobody.
		return "", false, nil
	case *rows[0][0] != user:
		return "", false, Misconfigured(errors.New("auth_query returned another user than it was asked for"))
	case rows[0][1] == nil:
		return "", true, nil
	}
	return *rows[0][1], true, nil
}

// Misconfigured tells a client only that the fault is the pooler's, in PgBouncer's words.
func Misconfigured(cause error) error {
	return auth.LookupError{Code: proto.ConnectionFailure, Summary: "bouncer config error", Cause: cause}
}

func (a *AuthPool) query(ctx context.Context, sql, user string) ([][]*string, error) {
	for {
		c, err := Borrow(ctx, a.Pool)
		if err != nil {
			return nil, err
		}
		wasIdle := c.used
		if wasIdle && a.dialer.CloseReason(c.endpoint) != "" {
			go c.Close()
			continue
		}
		rows, err := c.conn.Query(ctx, sql, user)
		if refusal, ok := errors.AsType[*proto.Error](err); err == nil || ok && !refusal.IsFatal() {
			c.release()
			return rows, err
		}
		// Nothing reads an idle connection, so only now does it show that the server has closed it.
		go c.Close()
		if !wasIdle || ctx.Err() != nil {
			return nil, err
		}
	}
}
