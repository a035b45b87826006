package topology

import (
	"context"
	"time"

	"pooler/internal/process/wait"
	"pooler/internal/server/backend"
)

// While nobody uses a database, its watchers rest: they keep their connections, but send nothing and do not dial.

const (
	// restDelay spares clients that come one after another the wait for a poll.
	restDelay = time.Second
	// firstPollsTimeout allows for a poll on a connection that has gone silent, and then for a new connection.
	firstPollsTimeout = pollTimeout + 2*silenceTimeout
)

// AddUsers counts those that need the roles to be current, such as a pool that has clients. n may be negative.
func (c *Cluster) AddUsers(n int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.users += n
	c.noteUseLocked()
}

// UsedAt is when the cluster last had a user or a dial. It is the present time while it has one.
func (c *Cluster) UsedAt() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.usedAtLocked()
}

func (c *Cluster) usedAtLocked() time.Time {
	if c.users+c.dialing > 0 {
		return time.Now()
	}
	return c.usedAt
}

func (c *Cluster) noteUseLocked() {
	c.usedAt = time.Now()
	if c.resting != nil {
		close(c.resting)
		c.resting = nil
	}
}

func (c *Cluster) restIfUnusedLocked() {
	if c.resting == nil && time.Since(c.usedAtLocked()) >= restDelay {
		c.resting = make(chan struct{})
	}
}

// AwaitRoles wakes the watchers, and waits for those that have rested. It must come before a connection from before a rest
// is used. It returns a number that grows whenever CloseReason may have news about a role.
func (c *Cluster) AwaitRoles(ctx context.Context) (changes uint64) {
	c.countDial(1)
	defer c.countDial(-1)
	c.awaitFirstPolls(ctx)
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.roleChanges
}

// awaitFirstPolls waits for watchers that are new or have rested, or a client could be given a primary that the next host
// has superseded. A watcher stops being waited for when its host does not answer a dial.
func (c *Cluster) awaitFirstPolls(ctx context.Context) {
	changed := c.pendingPolls()
	if changed == nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, firstPollsTimeout)
	defer cancel()
	for changed != nil && wait.For(ctx, changed) {
		changed = c.pendingPolls()
	}
	if ctx.Err() != context.DeadlineExceeded {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, state := range c.states {
		state.polled = state.stop != nil // Otherwise each dial would wait again.
	}
}

// pendingPolls returns nil if every watcher has a result, and otherwise a channel that closes at the next change.
func (c *Cluster) pendingPolls() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, state := range c.states {
		if state.stop != nil && !state.polled {
			return c.changed
		}
	}
	return nil
}

// beginRest returns nil if the cluster is in use, and otherwise a channel that closes when it is again.
func (w *watcher) beginRest(ctx context.Context) (woken <-chan struct{}) {
	w.update(ctx, func() {
		if w.cluster.resting != nil {
			woken, w.state.polled = w.cluster.resting, false
		}
	})
	return woken
}

// restUnconnected reports whether the watcher is to dial, once the cluster is in use.
func (w *watcher) restUnconnected(ctx context.Context) bool {
	if woken := w.beginRest(ctx); woken != nil {
		wait.For(ctx, woken)
	}
	return ctx.Err() == nil
}

// restConnected reports whether the connection is still wanted, once the cluster is in use.
func (w *watcher) restConnected(ctx context.Context, conn *backend.Conn, following Following) bool {
	woken := w.beginRest(ctx)
	if woken == nil {
		return true
	}
	w.rested = true
	following.Rest()
	for !w.dialer.WatcherMustLeave(conn) {
		select {
		case <-ctx.Done():
			return false
		case <-woken:
			return true
		case <-time.After(pollInterval):
		}
	}
	return false
}
