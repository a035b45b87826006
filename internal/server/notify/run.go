package notify

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"pooler/internal/process/panics"
	"pooler/internal/proto"
	"pooler/internal/server/backend"
)

// run is the hub's goroutine. It dials, serves and closes one connection after another, while any is wanted.
func (h *Hub) run() {
	for {
		h.reportFailures()
		h.mu.Lock()
		h.cancel()
		h.requests = slices.DeleteFunc(h.requests, func(r request) bool { return r.member.gone() })
		switch {
		case len(h.failed) > 0:
			h.mu.Unlock()
		case len(h.requests) == 0:
			h.running, h.requests = false, nil
			h.mu.Unlock()
			return
		case len(h.requests[0].channels) == 0:
			m := h.requests[0].member
			h.requests = h.requests[1:]
			h.mu.Unlock()
			_ = panics.Catch(h.log, func() { h.acknowledge(m) }) // The listener has no channels to lose.
		default:
			first := h.requests[0]
			ctx, cancel := context.WithCancel(context.Background())
			h.cancel = cancel
			h.mu.Unlock()
			h.connect(ctx, first)
		}
	}
}

func (h *Hub) connect(ctx context.Context, first request) {
	var conn *backend.Conn
	err := h.catch(func() (err error) {
		conn, err = first.dial(ctx)
		return err
	})
	if err != nil {
		h.dialFailed(ctx, first.member, err)
		return
	}
	h.setConnection(conn, time.Now())
	w := openWire(conn.Net, h.log)
	r := relay{hub: h, wire: w, routes: newRoutes()}
	if err := h.catch(func() error { return r.serve(ctx, conn) }); err != nil {
		h.mu.Lock()
		if ctx.Err() == nil { // or else the members came after a Break
			h.breakLocked(err)
		}
		h.mu.Unlock()
	}
	h.reportFailures()
	w.close()
	h.setConnection(nil, time.Time{})
}

// catch returns work's error, or the one that stands for its panic.
func (h *Hub) catch(work func() error) (err error) {
	panicked := panics.Catch(h.log, func() { err = work() })
	return cmp.Or(panicked, err)
}

func (h *Hub) setConnection(conn *backend.Conn, since time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.conn, h.since = conn, since
	h.departed = nil
}

func (h *Hub) dialFailed(ctx context.Context, owner *member, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if ctx.Err() != nil {
		return
	}
	// The others may log in as users that the server accepts.
	if refusal, ok := errors.AsType[*proto.Error](err); ok &&
		(strings.HasPrefix(refusal.Code, "28") || refusal.Code == proto.InsufficientPrivilege) {
		h.failLocked(owner, err)
		return
	}
	for _, r := range h.requests {
		if len(r.channels) > 0 {
			h.failLocked(r.member, err)
		}
	}
}

func (h *Hub) acknowledge(m *member) {
	h.mu.Lock()
	if m.gone() {
		h.mu.Unlock()
		return
	}
	m.unanswered--
	if m.unanswered == 0 && len(m.channels) == 0 {
		delete(h.members, m.listener)
	}
	h.mu.Unlock()
	m.listener.Subscribed()
}

func (h *Hub) reportFailures() {
	for {
		m, failure := h.nextFailure()
		if m == nil {
			return
		}
		_ = panics.Catch(h.log, func() { m.listener.Lost(failure) }) // The other listeners must still be told.
	}
}

// nextFailure takes one Lost that is owed. The lock is dropped between two, so that a Leave stops the rest.
func (h *Hub) nextFailure() (*member, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for ; len(h.failed) > 0; h.failed = h.failed[1:] {
		m := h.failed[0]
		if h.members[m.listener] != m {
			continue
		}
		m.unanswered--
		if m.unanswered <= 0 {
			delete(h.members, m.listener)
		}
		return m, m.failure
	}
	h.failed = nil
	return nil, nil
}
