package topology

import (
	"cmp"
	"context"
	"errors"
	"time"

	"pooler/internal/process/panics"
	"pooler/internal/process/wait"
	"pooler/internal/server/backend"
)

const (
	pollInterval = 250 * time.Millisecond
	// answerPatience is generous, since a host that is only busy would be made busier by replacing its connections.
	answerPatience = 2 * time.Second
	loginPatience  = 5 * time.Second
	// recheckInterval spaces the logins that are unlikely to show anything new.
	recheckInterval = 2 * time.Second
)

// watcher is the goroutine that keeps one endpoint's view current.
type watcher struct {
	cluster *Cluster
	candidate
	view *view
	dial DialFunc
}

func (w *watcher) run(ctx context.Context) {
	for pause := time.Duration(0); rest(ctx, pause); {
		if panics.Catch(w.cluster.log, func() { pause = w.connect(ctx) }) != nil {
			w.update(ctx, func() { w.down(false) })
			pause = recheckInterval
		}
	}
}

// connect dials, and polls for as long as the connection is of use. It returns the pause before the next dial.
func (w *watcher) connect(ctx context.Context) time.Duration {
	a := newAttempt(w.candidate)
	limited, cancel := context.WithTimeout(ctx, loginPatience)
	a.run(limited, w.cluster, w.dial)
	cancel()
	switch {
	case a.conn != nil:
		defer a.conn.Close(closeTimeout)
		err := w.follow(ctx, a.conn)
		w.update(ctx, func() { w.down(errors.Is(err, context.DeadlineExceeded)) })
	case a.err == nil: // The name has addresses now, and each gets a watcher in this one's place.
		w.update(ctx, w.cluster.assignWatchers)
	case errors.Is(a.err, ErrNoRoom): // This is not the host's fault. Dials check its role themselves meanwhile.
		w.update(ctx, func() { w.down(false) })
	case ctx.Err() == nil:
		w.cluster.failed(a, cmp.Or(a.blame(), "cannot watch the host's role: "+a.err.Error()))
		w.update(ctx, func() { w.down(a.contacted && !a.answered && errors.Is(a.err, context.DeadlineExceeded)) })
		if a.blame() == "" {
			return recheckInterval
		}
	}
	return pollInterval
}

// follow asks for the role again and again, until the connection is of no more use.
func (w *watcher) follow(ctx context.Context, conn *backend.Conn) error {
	var last *role
	for since, useful := time.Now(), true; useful; useful = useful && rest(ctx, pollInterval) {
		r, err := poll(ctx, conn, last)
		if err != nil {
			return err
		}
		last = &r
		w.update(ctx, func() {
			w.up(r)
			// The address may be a proxy's, which by now leads new connections to a better server.
			useful = time.Since(since) < recheckInterval || w.cluster.hasUsableHost()
		})
	}
	return nil
}

func poll(ctx context.Context, conn *backend.Conn, last *role) (role, error) {
	ctx, cancel := context.WithTimeout(ctx, answerPatience)
	defer cancel()
	k, err := askKind(ctx, conn)
	if err != nil {
		return role{}, err
	} else if last != nil && last.kind == k {
		return *last, nil
	}
	return askRole(ctx, conn, k)
}

// update makes a change under the cluster's lock, unless the view has passed to another watcher.
func (w *watcher) update(ctx context.Context, change func()) {
	w.cluster.mu.Lock()
	defer w.cluster.mu.Unlock()
	if ctx.Err() == nil {
		change()
	}
}

func (w *watcher) up(r role) {
	if v := w.view; !v.live {
		v.tried, v.live = true, true
		delete(w.host.faults, w.Addr)
		w.cluster.announce()
	}
	w.cluster.record(w.Endpoint, w.view, r)
}

func (w *watcher) down(silent bool) {
	v := w.view
	if v.live || !v.tried {
		w.cluster.announce()
	}
	v.tried, v.live = true, false
	v.silent = v.silent || silent
}

// hasUsableHost needs c.mu.
func (c *Cluster) hasUsableHost() bool {
	for e, v := range c.views {
		if v.live && c.judge(e) == "" {
			return true
		}
	}
	return false
}

// rest reports whether ctx has outlasted the pause.
func rest(ctx context.Context, pause time.Duration) bool {
	return wait.For(ctx, time.After(pause)) && ctx.Err() == nil
}
