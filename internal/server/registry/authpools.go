package registry

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"pooler/internal/auth"
	"pooler/internal/pool"
	"pooler/internal/process/instance"
	"pooler/internal/proto"
	"pooler/internal/server/upstream"
)

// authPool counts the logins that use an AuthPool.
type authPool struct {
	*upstream.AuthPool
	logins int
}

// AuthQuery returns what looks up the users of a database on the server, or nil if it has no auth_user.
func (r *Registry) AuthQuery(cfg *instance.Config, databaseName string) func(context.Context, string) (string, bool, error) {
	entry, exists := cfg.Database(databaseName)
	how, ok := cfg.Lookup(entry)
	if !ok || !exists && (!cfg.IsConsole(databaseName) || how.DBName == "") {
		return nil
	}
	key := upstream.AuthKey{Database: cmp.Or(how.DBName, databaseName), User: how.User}
	return func(ctx context.Context, user string) (string, bool, error) {
		a, err := r.holdAuthPool(key)
		if err != nil {
			return "", false, err
		}
		defer func() {
			r.mu.Lock()
			defer r.mu.Unlock()
			a.logins--
			r.forgetAuthPoolLocked(key)
		}()
		secret, found, err := a.Lookup(ctx, how.Query, user)
		if refusal, ok := errors.AsType[*proto.Error](err); ok && refusal.Code == proto.InvalidCatalogName && how.DBName == "" {
			err = auth.LookupError{Code: refusal.Code, Summary: fmt.Sprintf(`database "%s" does not exist`, databaseName), Cause: err}
		}
		return secret, found, err
	}
}

func (r *Registry) holdAuthPool(key upstream.AuthKey) (*authPool, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if db := r.databases[key.Database]; db != nil && db.disabled {
		disabled := fmt.Sprintf("authentication database %q is disabled", key.Database)
		return nil, auth.LookupError{Code: proto.CannotConnectNow, Summary: disabled, Cause: errors.New("DISABLE was run on the console")}
	}
	a := r.authPools[key]
	if a == nil {
		entry, ok := r.pooler.Config().Database(key.Database)
		if !ok {
			return nil, upstream.Misconfigured(fmt.Errorf("authentication database %q is not configured", key.Database))
		}
		a = &authPool{AuthPool: r.servers.NewAuthPool(key, r.manager)}
		r.followStateLocked(key.Database, a.Pool)
		a.Configure(r.pooler.Config(), entry)
		r.authPools[key] = a
	}
	a.logins++
	return a, nil
}

// forgetAuthPoolLocked drops a pool if it is empty, since under "*" anybody can have one made by naming a database.
func (r *Registry) forgetAuthPoolLocked(key upstream.AuthKey) {
	if a := r.authPools[key]; a != nil && a.logins == 0 && a.Pool.Snapshot() == (pool.Snapshot{}) {
		a.Close()
		delete(r.authPools, key)
	}
}
