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
	conn, at, err := a.dialer.Dial(ctx, Purpose{Settings: Named("pooler auth_query"), Use: budget.Pooled})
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
		a.dialer.AwaitRoles(ctx) // An idle connection may be at a primary that was replaced while nobody watched.
		wasIdle := c.used
		if wasIdle && a.dialer.CloseReason(c.endpoint) != "" {
			go c.Close()
			continue
		}
		rows, err := a.queryInTime(ctx, c, sql, user)
		refusal, refused := errors.AsType[*proto.Error](err)
		if err == nil || refused && !refusal.IsFatal() {
			c.release()
			return rows, err
		}
		unanswered := errors.Is(err, errUnanswered)
		if unanswered || ctx.Err() != nil {
			go a.cancelAndClose(c)
		} else {
			go c.Close()
		}
		// Nothing reads an idle connection, so only now does it show that the server or a firewall has dropped it.
		if !wasIdle || ctx.Err() != nil {
			return nil, err
		}
		if unanswered {
			// The other idle connections are probably as silent, and each would cost the same wait.
			a.Pool.Reconnect(errUnanswered.Error())
		}
	}
}

var errUnanswered = errors.New("the server did not answer auth_query")

// queryInTime has a limit even if the login has none, because two silent connections would stop every lookup.
func (a *AuthPool) queryInTime(ctx context.Context, c *Conn, sql, user string) ([][]*string, error) {
	timeout := cmp.Or(a.dialer.pooler.Config().ServerConnectTimeout, time.Minute)
	limited, stop := context.WithTimeout(ctx, timeout)
	defer stop()
	rows, err := c.conn.QueryReadCommitted(limited, sql, user)
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		return nil, fmt.Errorf("%w in %v (server_connect_timeout)", errUnanswered, timeout)
	}
	return rows, err
}

// cancelAndClose ends an abandoned lookup. A backend that waits for a lock does not notice that its socket is closed.
func (a *AuthPool) cancelAndClose(c *Conn) {
	ctx, stop := context.WithTimeout(a.dialer.pooler.Context, time.Second)
	defer stop()
	_ = c.conn.Cancel(ctx) // The connection is closed either way.
	c.Close()
}
