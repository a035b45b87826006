package registry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"pooler/internal/auth"
	"pooler/internal/pool"
	"pooler/internal/process/instance"
	"pooler/internal/process/panics"
	"pooler/internal/process/wait"
	"pooler/internal/proto"
	"pooler/internal/server/upstream"
)

const (
	// A lookup that takes longer than firstLookupCheck looks for another way at each lookupCheckInterval.
	firstLookupCheck    = 20 * time.Millisecond
	lookupCheckInterval = 100 * time.Millisecond
	// standbyLookupTimeout keeps a silent standby from holding up the next.
	standbyLookupTimeout = 2 * time.Second
)

// lookup is one login's run of auth_query. It waits for the authentication database's server as a query would, and
// meanwhile asks that server's standbys.
type lookup struct {
	registry *Registry
	// database is the one that the client has asked for.
	database, authDatabase string
	authUser, sql, user    string
}

type lookupResult struct {
	secret string
	found  bool
	err    error
}

// errPauseChanged ends a wait in a pool that is no longer the right one.
var errPauseChanged = errors.New("the authentication database was paused or resumed")

// AuthQuery returns what looks up the users of a database on the server, or nil if it has no auth_user.
func (r *Registry) AuthQuery(cfg *instance.Config, databaseName string) func(context.Context, string) (string, bool, error) {
	entry, exists := cfg.Database(databaseName)
	how, ok := cfg.Lookup(entry)
	if !ok || !exists && (!cfg.IsConsole(databaseName) || how.DBName == "") {
		return nil
	}
	return func(ctx context.Context, user string) (string, bool, error) {
		l := lookup{registry: r, database: databaseName, authDatabase: cmp.Or(how.DBName, databaseName), authUser: how.User, sql: how.Query, user: user}
		result := l.run(ctx)
		err := result.err
		if refusal, ok := errors.AsType[*proto.Error](err); ok && refusal.Code == proto.InvalidCatalogName && how.DBName == "" {
			err = auth.LookupError{Code: refusal.Code, Summary: fmt.Sprintf(`database "%s" does not exist`, databaseName), Cause: err}
		}
		return result.secret, result.found, err
	}
}

func (l lookup) run(ctx context.Context) lookupResult {
	for {
		key := l.keyFor(l.authDatabase)
		result := l.registry.useAuthPool(key, func(a *upstream.AuthPool) lookupResult { return l.await(ctx, key, a) })
		if !errors.Is(result.err, errPauseChanged) {
			return result
		}
	}
}

// keyFor names the pool on one entry's hosts. A PAUSE of that entry holds only the logins to itself.
func (l lookup) keyFor(hostsOf string) upstream.AuthKey {
	key := upstream.AuthKey{Database: l.authDatabase, User: l.authUser, HostsOf: hostsOf, PausedWith: hostsOf}
	l.registry.mu.Lock()
	defer l.registry.mu.Unlock()
	if db := l.registry.databases[hostsOf]; db != nil && db.pause != nil {
		key.PausedWith = l.database
	}
	return key
}

// await returns the answer of the authentication database's own pool, unless watch has one first.
func (l lookup) await(ctx context.Context, key upstream.AuthKey, own *upstream.AuthPool) lookupResult {
	waiting, stop := context.WithCancel(ctx)
	defer stop()
	began, other := pool.Now(), make(chan lookupResult, 1)
	timer := time.AfterFunc(firstLookupCheck, func() {
		// After a panic the login still waits for its own pool.
		_ = panics.Catch(l.registry.pooler.Log, func() {
			if result, ok := l.watch(waiting, key, own, began); ok {
				other <- result
				stop()
			}
		})
	})
	defer timer.Stop()
	result := l.ask(waiting, own)
	switch {
	case result.err == nil:
	case len(other) > 0:
		return <-other
	case own.IsUnavailable(began):
		// Once server_down_timeout has run out, the pool refuses at once.
		stop()
		if fromStandby, ok := l.askStandbys(ctx); ok {
			return fromStandby
		}
	}
	return result
}

// watch reports true with a standby's answer or errPauseChanged, and false when ctx ends.
func (l lookup) watch(ctx context.Context, key upstream.AuthKey, own *upstream.AuthPool, began pool.Instant) (lookupResult, bool) {
	for {
		if l.keyFor(l.authDatabase) != key {
			return lookupResult{err: errPauseChanged}, true
		}
		if own.IsUnavailable(began) {
			if result, ok := l.askStandbys(ctx); ok {
				return result, true
			}
		}
		if !wait.For(ctx, time.After(lookupCheckInterval)) {
			return lookupResult{}, false
		}
	}
}

func (l lookup) ask(ctx context.Context, a *upstream.AuthPool) (result lookupResult) {
	result.secret, result.found, result.err = a.Lookup(ctx, l.sql, l.user)
	return result
}

// askStandbys reports whether any has answered. Their errors are dropped, since the cause of the wait is the own server's.
func (l lookup) askStandbys(ctx context.Context) (lookupResult, bool) {
	for _, key := range l.standbyKeys() {
		if ctx.Err() != nil {
			break
		}
		result := l.registry.useAuthPool(key, func(a *upstream.AuthPool) lookupResult {
			ctx, stop := context.WithTimeout(ctx, standbyLookupTimeout)
			defer stop()
			return l.ask(ctx, a)
		})
		if result.err == nil {
			return result, true
		}
	}
	return lookupResult{}, false
}

// standbyKeys has the hosts of the authentication database, if it has several, and then those of the client's.
func (l lookup) standbyKeys() (keys []upstream.AuthKey) {
	r := l.registry
	for _, name := range slices.Compact([]string{l.authDatabase, l.database}) {
		entry, exists := r.pooler.Config().Database(name)
		if !exists {
			continue
		}
		key := l.keyFor(name)
		for _, at := range r.servers.Standbys(entry) {
			key.Standby = at
			if !slices.ContainsFunc(keys, func(listed upstream.AuthKey) bool { return listed.Standby == at }) {
				keys = append(keys, key)
			}
		}
	}
	// A lone host of the authentication database is the very one that is unavailable.
	if len(keys) > 0 && (len(keys) == 1 || keys[1].HostsOf != l.authDatabase) {
		return keys[1:]
	}
	return keys
}
