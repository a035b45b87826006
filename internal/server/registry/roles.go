package registry

import (
	"cmp"

	"pooler/internal/config"
)

// AwaitRoles comes before a client joins, with no lock held. Nobody has watched the hosts of a database that had no clients,
// so its idle backends may be at a primary that has been replaced. checkHosts must let go of such backends. It is called if
// a role has changed since the pool's last login.
func (r *Registry) AwaitRoles(databaseName, user string, checkHosts func()) {
	p := r.watchedPool(databaseName, user)
	// A dial waits for the roles itself.
	if p == nil || p.Snapshot().Open() == 0 {
		return
	}
	changes := p.AwaitRoles(r.pooler.Context)
	if p.checkedRoles.Load() != changes {
		checkHosts()
		p.checkedRoles.Store(changes)
	}
}

// watchedPool returns a user's pool, if it exists and the roles of its hosts matter.
func (r *Registry) watchedPool(databaseName, user string) *Pool {
	r.mu.Lock()
	defer r.mu.Unlock()
	db := r.databases[databaseName]
	if db == nil || db.entry.TargetSession == config.AnySession {
		return nil
	}
	return db.pools[cmp.Or(db.entry.User, user)]
}
