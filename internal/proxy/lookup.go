package proxy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"pooler/internal/auth"
	"pooler/internal/config"
	"pooler/internal/pool"
	"pooler/internal/process/wait"
	"pooler/internal/proto"
	"pooler/internal/server/budget"
	"pooler/internal/server/topology"
)

const (
	lookupPoolSize    = 2
	lookupIdleTimeout = time.Minute
)

type lookupKey struct {
	database, user string
	// catalogOnly keeps a database's owner, who can set its search_path, from answering in pg_authid's place.
	catalogOnly bool
}

// lookups runs auth_query in one database as one user, on connections that no client ever touches.
type lookups struct {
	account
	key   lookupKey
	pool  *pool.Pool
	users int // logins that hold it; Proxy.mu
}

// lookupFor returns nil if the clients of a database have no auth_user.
func (p *Proxy) lookupFor(cfg *generation, databaseName string) func(context.Context, string) (string, bool, error) {
	entry, exists := cfg.Database(databaseName)
	how, ok := cfg.Lookup(entry)
	if !ok || !exists && (!cfg.IsConsole(databaseName) || how.DBName == "") {
		return nil
	}
	return func(ctx context.Context, user string) (string, bool, error) {
		l, err := p.holdLookups(lookupKey{cmp.Or(how.DBName, databaseName), how.User, how.Query == config.DefaultAuthQuery})
		if err != nil {
			return "", false, err
		}
		defer l.letGo()
		rows, err := l.query(ctx, how.Query, user)
		if refusal, ok := errors.AsType[*proto.Error](err); ok && refusal.Code == proto.InvalidCatalogName && how.DBName == "" {
			missing := fmt.Sprintf(`database "%s" does not exist`, databaseName)
			return "", false, auth.LookupError{Code: refusal.Code, Summary: missing, Cause: err}
		} else if ok && !refusal.IsFatal() {
			return "", false, misconfigured(err)
		} else if err != nil {
			return "", false, err
		}
		secret, found, err := secretIn(rows, user)
		if err != nil {
			return "", false, misconfigured(err)
		}
		return secret, found, nil
	}
}

func misconfigured(cause error) error {
	return auth.LookupError{Code: proto.ConnectionFailure, Summary: "bouncer config error", Cause: cause}
}

func secretIn(rows [][]*string, user string) (secret string, found bool, err error) {
	switch {
	case len(rows) == 0:
		return "", false, nil
	case len(rows) > 1 || len(rows[0]) != 2:
		return "", false, fmt.Errorf("auth_query must return one row of 2 columns, not %d of %d", len(rows), len(rows[0]))
	case rows[0][0] == nil: // a function with OUT parameters that found nobody
		return "", false, nil
	case *rows[0][0] != user:
		return "", false, errors.New("auth_query returned another user than it was asked for")
	case rows[0][1] == nil:
		return "", true, nil
	}
	return *rows[0][1], true, nil
}

func (p *Proxy) holdLookups(key lookupKey) (*lookups, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if db := p.databases[key.database]; db != nil && db.disabled {
		disabled := fmt.Sprintf("authentication database %q is disabled", key.database)
		return nil, auth.LookupError{Code: proto.CannotConnectNow, Summary: disabled, Cause: errors.New("DISABLE was run on the console")}
	}
	l := p.lookups[key]
	if l == nil {
		entry, ok := p.config().Database(key.database)
		if !ok {
			return nil, misconfigured(fmt.Errorf("authentication database %q is not configured", key.database))
		}
		l = &lookups{account: account{proxy: p, databaseName: key.database, user: key.user}, key: key}
		l.pool = p.newPool(key.database, l)
		l.budget = p.ledger.Open(key.user, &l.account, l.pool)
		l.configure(p.config(), entry)
		p.lookups[key] = l
	}
	l.users++
	return l, nil
}

// letGo drops an empty pool, since under "*" anybody can have one made by naming a database.
func (l *lookups) letGo() {
	p := l.proxy
	p.mu.Lock()
	defer p.mu.Unlock()
	l.users--
	l.forgetIfEmpty()
}

// forgetIfEmpty needs Proxy.mu, as configure does.
func (l *lookups) forgetIfEmpty() {
	if l.users == 0 && l.pool.Snapshot() == (pool.Snapshot{}) && l.proxy.lookups[l.key] == l {
		l.close()
		delete(l.proxy.lookups, l.key)
	}
}

func (l *lookups) close() {
	l.pool.Close()
	l.budget.Close()
}

func (l *lookups) configure(cfg *generation, entry *config.Database) {
	if l.account.configure(cfg, entry) {
		l.pool.Reconnect(reasonReconfigured)
	}
	resolved := cfg.Pool(entry, l.user)
	l.pool.SetLimits(pool.Limits{
		Size:        lookupPoolSize,
		WaitTimeout: resolved.QueryWaitTimeout,
		Lifetime:    resolved.ServerLifetime,
		IdleTimeout: min(cmp.Or(cfg.ServerIdleTimeout, lookupIdleTimeout), lookupIdleTimeout),
		Database:    pool.Quota{Name: l.databaseName, Max: resolved.MaxDBConnections},
		User:        pool.Quota{Name: l.user, Max: cfg.Pool(new(config.Database), l.user).MaxUserConnections},
		Budget:      l.budget.Configure(entry, lookupPoolSize),
	})
}

// Dial has its own deadline, because the pool would retry after one of the pool's.
func (l *lookups) Dial(ctx context.Context) (pool.Conn, error) {
	ctx, stop := wait.WithTimeout(ctx, l.proxy.config().ServerConnectTimeout)
	defer stop()
	settings := []proto.Setting{{Name: applicationName, Value: "pooler auth_query"}}
	if l.key.catalogOnly {
		settings = append(settings, proto.Setting{Name: "search_path", Value: "pg_catalog,pg_temp"})
	}
	conn, at, err := l.dial(ctx, purpose{settings: settings, use: budget.Pooled})
	if err != nil {
		return nil, err
	}
	return &helper{Conn: conn, endpoint: at}, nil
}

// Temporary is true only of a full budget: otherwise a lookup that cannot run fails the login at once.
func (l *lookups) Temporary(err error) bool { return errors.Is(err, topology.ErrNoRoom) }

func (l *lookups) query(ctx context.Context, sql, user string) ([][]*string, error) {
	for {
		h, err := borrow(ctx, l.pool)
		if err != nil {
			return nil, err
		}
		if h.used && l.unwanted(h.endpoint) != "" {
			go h.close()
			continue
		}
		rows, err := h.Query(ctx, sql, user)
		if refusal, ok := errors.AsType[*proto.Error](err); err == nil || ok && !refusal.IsFatal() {
			h.release()
			return rows, err
		}
		// Nothing reads an idle helper, so only now does it show that the server has closed it.
		wasIdle := h.used
		go h.close()
		if !wasIdle || ctx.Err() != nil {
			return nil, err
		}
	}
}
