package topology

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"time"

	"pooler/internal/process/panics"
	"pooler/internal/process/wait"
	"pooler/internal/proto"
	"pooler/internal/server/backend"
)

const (
	pollInterval = 250 * time.Millisecond
	// pollTimeout is generous, since a host that is only busy would be made busier by replacing its connections.
	pollTimeout  = 2 * time.Second
	loginTimeout = 5 * time.Second
	// recheckInterval spaces the logins that are unlikely to show anything new.
	recheckInterval = 2 * time.Second
)

// watcher is the goroutine that keeps one endpoint's state current. The lock of its Locked methods is Cluster.mu.
type watcher struct {
	cluster *Cluster
	candidate
	state  *endpointState
	dialer WatcherDialer
	// rested is set from the start of a rest until the connection has answered again.
	rested bool
}

func (w *watcher) run(ctx context.Context) {
	for pause := time.Duration(0); sleep(ctx, pause) && w.restUnconnected(ctx); {
		if panics.Catch(w.cluster.log, func() { pause = w.connect(ctx) }) != nil {
			w.update(ctx, func() { w.markDownLocked(false) })
			pause = recheckInterval
		}
	}
}

// connect dials, and polls for as long as the connection is of use. It returns the pause before the next dial.
func (w *watcher) connect(ctx context.Context) time.Duration {
	w.rested = false
	a := w.logIn(ctx, w.dialer.DialWatcher, func() {})
	switch {
	case a.conn != nil:
		defer a.conn.Close(closeTimeout)
		err := w.pollUntilUseless(ctx, a.conn)
		w.update(ctx, func() {
			w.markDownLocked(errors.Is(err, context.DeadlineExceeded))
			if w.rested {
				w.state.polled = false // The connection may have ended long ago, so only a new one can tell the role.
			} else if err != nil {
				w.host.noteError(w.Addr, "the connection that watches it has failed: "+err.Error())
			}
		})
		if w.rested {
			return 0
		}
	case a.err == nil: // The name has addresses now, and each gets a watcher in this one's place.
		w.update(ctx, w.cluster.assignWatchersLocked)
	case errors.Is(a.err, ErrNoRoom): // This is not the host's fault. Dials check its role themselves meanwhile.
		w.lookForPromotion(ctx)
		w.update(ctx, func() { w.markDownLocked(false) })
	case isTooManyConnections(a.err): // Nor is this, and the next place that comes free should go to a pool.
		w.update(ctx, func() { w.markDownLocked(false) })
		return recheckInterval
	case ctx.Err() == nil:
		w.cluster.recordFailure(a, cmp.Or(a.hostFailure(), "cannot watch the host's role: "+a.err.Error()))
		w.update(ctx, func() { w.markDownLocked(a.contacted && !a.answered && errors.Is(a.err, context.DeadlineExceeded)) })
		if a.hostFailure() == "" {
			return recheckInterval
		}
	}
	return pollInterval
}

// logIn makes one attempt. It calls onSilence meanwhile if the host does not answer.
func (w *watcher) logIn(ctx context.Context, dial DialFunc, onSilence func()) *attempt {
	limited, cancel := context.WithTimeout(ctx, loginTimeout)
	defer cancel()
	a := newAttempt(w.candidate)
	go func() {
		if wait.For(limited, a.silence.C) {
			onSilence()
			w.update(ctx, w.markPolledLocked) // No client waits longer for a host that does not answer.
		}
	}()
	a.run(limited, w.cluster, dial)
	return a
}

func isTooManyConnections(err error) bool {
	refusal, ok := errors.AsType[*proto.Error](err)
	return ok && refusal.Code == proto.TooManyConnections
}

// pollUntilUseless asks for the role again and again, until the connection is of no more use.
func (w *watcher) pollUntilUseless(ctx context.Context, conn *backend.Conn) error {
	err := overrideDefaults(ctx, conn)
	if err != nil {
		return err
	}
	var last *role
	var following Following = noFollower{}
	defer func() { following.Close() }()
	for since := time.Now(); ; {
		r, err := poll(ctx, conn, last)
		if err != nil {
			return err
		}
		w.rested = false
		var useful, rejected bool
		w.update(ctx, func() {
			w.markUpLocked(r)
			rejected = w.cluster.rejectReasonLocked(r) != ""
			// The address may be a proxy's, which by now leads new connections to a better server.
			useful = time.Since(since) < recheckInterval || w.cluster.hasUsableHostLocked()
		})
		if !useful || w.dialer.WatcherMustLeave(conn) {
			return nil
		}
		if last == nil || *last != r {
			following.Close()
			following = w.cluster.follower.Follow(w.Endpoint, conn, Role{r.standby, r.system, r.timeline})
		}
		last = &r
		if err := following.Use(ctx, rejected, pollInterval); err != nil {
			return err
		}
		if !w.restConnected(ctx, conn, following) {
			return nil
		}
	}
}

// overrideDefaults leaves a connection through a proxy as it is, because a setting there might reach another's session.
func overrideDefaults(ctx context.Context, conn *backend.Conn) error {
	ctx, cancel := context.WithTimeout(ctx, pollTimeout)
	defer cancel()
	pid, err := askValue(ctx, conn, pidQuery)
	if err == nil && pid == strconv.FormatUint(uint64(conn.PID), 10) {
		err = conn.OverrideDefaults(ctx, 0) // A rest may last as long as the pools' backends do.
	}
	if isRefusal(err) {
		return nil // The role's own defaults then apply, and few of them matter.
	}
	return err
}

func poll(ctx context.Context, conn *backend.Conn, last *role) (role, error) {
	ctx, cancel := context.WithTimeout(ctx, pollTimeout)
	defer cancel()
	k, err := askKind(ctx, conn)
	if err != nil {
		return role{}, err
	} else if last != nil && last.kind == k {
		return *last, nil
	}
	return askRole(ctx, conn, k)
}

// update makes a change under the cluster's lock, unless the state has passed to another watcher.
func (w *watcher) update(ctx context.Context, change func()) {
	w.cluster.mu.Lock()
	defer w.cluster.mu.Unlock()
	if ctx.Err() == nil {
		change()
	}
}

func (w *watcher) markPolledLocked() {
	if !w.state.polled {
		w.state.polled = true
		w.cluster.signalChangeLocked()
	}
}

func (w *watcher) markUpLocked(r role) {
	w.markPolledLocked()
	if !w.state.connected {
		w.state.connected = true
		delete(w.host.backoffs, w.Addr)
		w.cluster.signalChangeLocked()
	}
	w.cluster.setRoleLocked(w.Endpoint, w.state, r)
}

func (w *watcher) markDownLocked(silent bool) {
	state := w.state
	if state.connected || !state.polled {
		w.cluster.signalChangeLocked()
	}
	state.polled, state.connected = true, false
	if silent && !state.silent {
		state.silent = true
		w.cluster.roleChanges++
	}
}

// hasUsableHostLocked reports whether some watcher is connected to a server in an acceptable role.
func (c *Cluster) hasUsableHostLocked() bool {
	for e, state := range c.states {
		if state.connected && c.roleCloseReasonLocked(e) == "" {
			return true
		}
	}
	return false
}

// sleep reports whether ctx has outlasted the pause.
func sleep(ctx context.Context, pause time.Duration) bool {
	return wait.For(ctx, time.After(pause)) && ctx.Err() == nil
}
