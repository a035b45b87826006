package budget

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.uber.org/zap"

	"pooler/internal/proto"
	"pooler/internal/server/backend"
)

// afterLogin counts a new connection, and measures on it if that is its job. After an error it is closed.
func (t *Tracker) afterLogin(ctx context.Context, p *place, conn *backend.Conn) error {
	var start queryStart
	var q query
	t.withLock(func() {
		t.noteLoginLocked(p, conn)
		if p.measures {
			q = t.queryForLocked(p, time.Now())
		}
		if p.loginOnly {
			q.sections &^= backendsSection | rdsSection
		} else if p.measures {
			start = t.beginQueryLocked()
		}
	})
	if !p.measures {
		return nil
	}

	limited, stop := context.WithTimeout(ctx, queryTimeout)
	defer stop()
	r, refused, err := q.runWhatIsAllowed(limited, conn)
	if err == nil && r.Self.PID != conn.PID {
		err = errNotOurs
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.noteRefusedLocked(p, refused, time.Now())
	failure, answered := errors.AsType[*proto.Error](err)
	switch {
	case err == nil && p.loginOnly:
		t.applyLoginReadingLocked(p, r)
	case err == nil:
		t.applyReadingLocked(p, start, r)
		t.warnLocked(p.endpoint.server)
	case ctx.Err() != nil:
	case p.endpoint.server.reading != nil && !errors.Is(err, errNotOurs): // The server has answered before, and will again.
	case !conn.Closed() || limited.Err() != nil || answered && failure.Code != proto.AdminShutdown:
		t.markUnmeasurableLocked(p.endpoint, err)
	}
	if conn.Closed() {
		return fmt.Errorf("measure the connection budget: %s", err.Error()) // The error is not wrapped, so that the dial is repeated.
	}
	return nil
}

func (t *Tracker) noteLoginLocked(p *place, conn *backend.Conn) {
	s := p.endpoint.server
	p.conn = conn
	s.unreachable = false
	p.consumer.noteLoginLocked(p.endpoint)
	delete(s.others, conn.PID)
	if p.use == Watcher {
		t.watchers[conn] = p
	}
	if p.use == Pooled {
		for _, who := range p.subjects {
			delete(s.lockouts, who)
		}
	}
}

// markUnmeasurableLocked leaves an endpoint without an automatic budget.
func (t *Tracker) markUnmeasurableLocked(e *endpoint, cause error) {
	if e.measureFailedAt.IsZero() {
		t.log.Warn("the server does not tell its connection limit, so only a fixed server_budget applies to it, and no fleet",
			zap.Stringer("server", e), zap.Error(cause))
	}
	e.measureFailedAt = time.Now()
	if e.server.reading != nil {
		e.server = t.newServerLocked()
	}
}
