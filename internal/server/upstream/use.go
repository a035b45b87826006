package upstream

import (
	"context"
	"time"

	"pooler/internal/server/topology"
)

// SetInUse says whether the dialer's pool has clients, or keeps a min_pool_size. While none of a database's dialers is in
// use, its watchers and the budget send its servers nothing.
func (d *Dialer) SetInUse(inUse bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.inUse = inUse
	d.countUseLocked()
}

// countUseLocked keeps the dialer among the users of its present cluster alone.
func (d *Dialer) countUseLocked() {
	var cluster *topology.Cluster
	if d.inUse && !d.closed.Load() {
		cluster = d.cluster
	}
	if cluster == d.countedIn {
		return
	}
	if d.countedIn != nil {
		d.countedIn.AddUsers(-1)
	}
	if cluster != nil {
		cluster.AddUsers(1)
	}
	d.countedIn = cluster
}

// InUse returns what SetInUse was last told.
func (d *Dialer) InUse() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.inUse
}

// UsedAt is when any dialer of the same database was last in use, or dialling.
func (d *Dialer) UsedAt() time.Time { return d.hosts().UsedAt() }

// AwaitRoles is topology.Cluster.AwaitRoles for the database's hosts.
func (d *Dialer) AwaitRoles(ctx context.Context) (changes uint64) {
	cluster := d.hosts()
	cluster.Watch(d, false)
	return cluster.AwaitRoles(ctx)
}
