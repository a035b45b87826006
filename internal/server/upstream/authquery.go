package upstream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"pooler/internal/auth"
	"pooler/internal/pool"
	"pooler/internal/process/instance"
	"pooler/internal/proto"
	"pooler/internal/server/backend"
	"pooler/internal/server/budget"
	"pooler/internal/server/topology"
)

// AuthKey says which logins can share an AuthPool.
type AuthKey struct {
	// Database is the entry in which auth_query runs, as User.
	Database, User string
	// HostsOf is the entry whose hosts are used. Standby is one of those, or zero for the one that the entry asks for.
	HostsOf string
	Standby topology.Endpoint
	// PausedWith is the database whose PAUSE holds the lookups. It is HostsOf, unless that is paused and they are for another.
	PausedWith string
}

func (k AuthKey) onStandby() bool { return k.Standby != topology.Endpoint{} }

// duringPause reports whether the pool's server is paused, so that no connection may stay open after its lookup.
func (k AuthKey) duringPause() bool { return k.PausedWith != k.HostsOf }

// AuthPool runs auth_query in one database as one user, on connections that no client ever touches.
type AuthPool struct {
	Pool   *pool.Pool
	key    AuthKey
	dialer *Dialer
	// history is that of the Database's hosts.
	history    atomic.Pointer[lookupHistory]
	answeredAt atomic.Int64
}

// NewAuthPool returns a pool that needs Configure.
func (s *Servers) NewAuthPool(key AuthKey, manager *pool.Manager) *AuthPool {
	a := &AuthPool{key: key}
	a.Pool = manager.NewPool(pool.Limits{}, a)
	a.dialer = s.NewDialer(key.Database, key.User, a.Pool)
	return a
}

// Configure applies a configuration, and reports whether that has the pool's databases.
func (a *AuthPool) Configure(cfg *instance.Config) bool {
	const size, idleTimeout, idleTimeoutInPause = 2, time.Minute, time.Millisecond
	entry, exists := cfg.Database(a.key.Database)
	hostsEntry, hostsExist := cfg.Database(a.key.HostsOf)
	if !exists || !hostsExist {
		return false
	}
	a.history.Store(a.dialer.servers.lookupHistoryOf(entry))
	if a.key.onStandby() {
		entry = standbyEntry(entry, hostsEntry, a.key.Standby)
	}
	limits, changed := a.dialer.Configure(cfg, entry, size)
	if changed {
		a.Pool.Reconnect(Reconfigured)
	}
	limits.Size = size
	limits.ConnectTimeout = cfg.ServerConnectTimeout
	limits.MaxBackoff = cfg.ServerLoginRetry
	limits.IdleTimeout = min(cmp.Or(cfg.ServerIdleTimeout, idleTimeout), idleTimeout)
	if a.key.duringPause() {
		limits.IdleTimeout = idleTimeoutInPause
	}
	if a.key.onStandby() {
		// Those are the limits of another server.
		limits.Database, limits.User = pool.Quota{}, pool.Quota{}
	}
	a.Pool.SetLimits(limits)
	a.Pool.RetryPassword()
	return true
}

// Close closes each connection once it is unused.
func (a *AuthPool) Close() {
	a.Pool.Close()
	a.dialer.Close()
}

// Dial opens a connection for the pool.
func (a *AuthPool) Dial(ctx context.Context) (pool.Conn, error) {
	why := Purpose{Settings: Named("pooler auth_query"), Use: budget.Pooled}
	if a.key.onStandby() {
		return a.dialStandby(ctx, why)
	}
	conn, at, err := a.dialer.Dial(ctx, why)
	if err != nil {
		return nil, err
	}
	return &Conn{conn: conn, endpoint: at}, nil
}

// Temporary makes logins wait for a server as queries do. None waits for a standby.
func (a *AuthPool) Temporary(err error) bool { return !a.key.onStandby() && backend.Temporary(err) }

// failedWithin returns the error of the latest dial, if that has failed at most so long ago.
func (a *AuthPool) failedWithin(period time.Duration) error {
	if condition := a.Pool.Condition(); pool.Now()-condition.DialFailedAt < period {
		return condition.DialError
	}
	return nil
}

// RemembersOutage reports whether the pool knows of a failure that the next lookups should go by.
func (a *AuthPool) RemembersOutage() bool {
	err := a.failedWithin(5 * time.Second)
	return IsUnreachable(err) || err != nil && a.key.onStandby()
}

// IsUnavailable reports whether a lookup that began at since has found the server down or silent.
func (a *AuthPool) IsUnavailable(since pool.Instant) bool {
	const silence = time.Second
	quiet := pool.Now() - max(since, pool.Instant(a.answeredAt.Load()))
	return !a.Pool.Condition().Paused && (quiet >= silence || IsUnreachable(a.failedWithin(silence)))
}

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
	// A new connection may be lost to a shutdown that has just begun. If that keeps happening, the query is the cause.
	const maxLostWhileNew = 3
	for lostWhileNew := 0; ; {
		c, err := a.borrow(ctx)
		if err != nil {
			return nil, err
		}
		wasIdle := c.used
		if wasIdle && !a.key.onStandby() && a.dialer.CloseReason(c.endpoint) != "" {
			go c.Close()
			continue
		}
		rows, err := a.queryInTime(ctx, c, sql, user)
		refusal, refused := errors.AsType[*proto.Error](err)
		if err == nil || refused && !refusal.IsFatal() {
			a.giveBack(c)
			return rows, err
		}
		unanswered := errors.Is(err, errUnanswered)
		if unanswered || ctx.Err() != nil {
			go a.cancelAndClose(c)
		} else {
			go c.Close()
		}
		// Nothing reads an idle connection, so only now does it show that the server or a firewall has dropped it.
		if !wasIdle {
			lostWhileNew++
		}
		if ctx.Err() != nil || !wasIdle && unanswered || lostWhileNew == maxLostWhileNew {
			return nil, err
		}
		if unanswered {
			// The other idle connections are probably as silent, and each would cost the same wait.
			a.Pool.Reconnect(errUnanswered.Error())
		}
	}
}

func (a *AuthPool) giveBack(c *Conn) {
	a.answeredAt.Store(int64(pool.Now()))
	if a.key.duringPause() {
		c.Close()
	} else {
		c.release()
	}
}

// borrow waits for a connection. If the time runs out, it tells the client what it has waited for, but no address.
func (a *AuthPool) borrow(ctx context.Context) (*Conn, error) {
	if err := a.failedWithin(standbyRetryInterval); err != nil && a.key.onStandby() {
		return nil, err
	}
	c, err := Borrow(ctx, a.Pool)
	var setting string
	switch {
	case errors.As(err, new(*pool.WaitTimeout)):
		setting = "query_wait_timeout"
	case errors.As(err, new(*pool.DownTimeout)):
		setting = "server_down_timeout"
	case errors.Is(err, context.DeadlineExceeded) && ctx.Err() != nil:
		setting = "client_login_timeout"
	default:
		return c, err
	}
	condition, cause := a.Pool.Condition(), "no server connection came free"
	switch {
	case condition.Paused:
		cause = "the database is paused"
	case IsUnreachable(condition.DialError):
		cause = "the server cannot be reached"
	case condition.DialError != nil:
		cause = "the server takes no more connections"
	}
	summary := cause + " (" + setting + ")"
	if condition.DialError != nil {
		err = condition.DialError
	}
	return nil, auth.LookupError{Code: proto.ConnectionFailure, Summary: summary, Cause: fmt.Errorf("%s: %w", summary, err)}
}

var errUnanswered = errors.New("the server did not answer auth_query")

// queryInTime has a limit even if the login has none, because two silent connections would stop every lookup.
func (a *AuthPool) queryInTime(ctx context.Context, c *Conn, sql, user string) ([][]*string, error) {
	timeout := cmp.Or(a.dialer.pooler.Config().ServerConnectTimeout, time.Minute)
	limited, stop := context.WithTimeout(ctx, timeout)
	defer stop()
	ask := a.askAndRemember
	if a.key.onStandby() {
		ask = a.askStandby
	}
	rows, err := ask(limited, c, sql, user)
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
