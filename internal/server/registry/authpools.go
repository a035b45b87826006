package registry

import (
	"errors"
	"fmt"

	"pooler/internal/auth"
	"pooler/internal/pool"
	"pooler/internal/proto"
	"pooler/internal/server/upstream"
)

// authPool counts the logins that use an AuthPool.
type authPool struct {
	*upstream.AuthPool
	logins int
}

// useAuthPool calls use with the pool of a key, which lasts at least that long.
func (r *Registry) useAuthPool(key upstream.AuthKey, use func(*upstream.AuthPool) lookupResult) lookupResult {
	a, err := r.holdAuthPool(key)
	if err != nil {
		return lookupResult{err: err}
	}
	defer func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		a.logins--
		r.forgetAuthPoolLocked(key)
	}()
	return use(a.AuthPool)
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
		a = &authPool{AuthPool: r.servers.NewAuthPool(key, r.manager)}
		r.followStateLocked(key.PausedWith, a.Pool)
		if !a.Configure(r.pooler.Config()) {
			a.Close()
			return nil, upstream.Misconfigured(fmt.Errorf("authentication database %q is not configured", key.Database))
		}
		r.authPools[key] = a
	}
	a.logins++
	return a, nil
}

// forgetAuthPoolLocked drops a pool if it is empty, since under "*" anybody can have one made by naming a database.
func (r *Registry) forgetAuthPoolLocked(key upstream.AuthKey) {
	if a := r.authPools[key]; a != nil && a.logins == 0 && a.Pool.Snapshot() == (pool.Snapshot{}) && !a.RemembersOutage() {
		a.Close()
		delete(r.authPools, key)
	}
}
