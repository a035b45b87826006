package registry

import (
	"time"

	"pooler/internal/pool"
	"pooler/internal/process/wait"
)

const (
	// exclusiveWait is how long PostgreSQL waits for a database's other connections to end.
	exclusiveWait     = 5 * time.Second
	exclusiveInterval = 50 * time.Millisecond
	neededExclusively = "a client is dropping, copying or renaming its database"
)

// CloseIdleOf closes our unused connections to a database, by the server's name for it, for as long as a command that
// needs it alone may wait. Those of a database that has clients stay, so the command fails as it would with no pooler.
func (r *Registry) CloseIdleOf(dbname string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	_, running := r.exclusiveUntil[dbname]
	if !running && len(r.entriesOfLocked(dbname)) == 0 {
		return
	}
	r.exclusiveUntil[dbname] = pool.Now() + exclusiveWait
	if !running {
		r.pooler.Go(func() {
			for r.closeIdleOnce(dbname) && wait.For(r.pooler.Context, time.After(exclusiveInterval)) {
			}
		})
	}
}

// entriesOfLocked returns the names under which clients reach the server's database.
func (r *Registry) entriesOfLocked(dbname string) (names []string) {
	for name, db := range r.databases {
		if db.entry.DBName == dbname {
			names = append(names, name)
		}
	}
	return names
}

// closeIdleOnce reports whether the command may still be waiting.
func (r *Registry) closeIdleOnce(dbname string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := pool.Now()
	waiting := now < r.exclusiveUntil[dbname]
	if !waiting {
		delete(r.exclusiveUntil, dbname)
	}
	for _, name := range r.entriesOfLocked(dbname) {
		db := r.databases[name]
		for _, p := range db.pools {
			p.keepWarmLocked()
		}
		if waiting && db.clients == 0 {
			r.retireIdleLocked(db, now)
			r.servers.Budget.LeaveDatabase(dbname)
		}
	}
	return waiting
}

func (r *Registry) retireIdleLocked(db *database, now pool.Instant) {
	// The name may come to stand for another database, with other functions.
	r.changesOf(db.entry).Note()
	for _, p := range db.pools {
		p.Backends.RetireIdle(now, neededExclusively)
	}
	for key, a := range r.authPools {
		if key.Database == db.name {
			a.Pool.RetireIdle(now, neededExclusively)
		}
	}
}
