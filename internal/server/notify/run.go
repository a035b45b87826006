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
		h.requests = slices.DeleteFunc(h.requests, func(r request) bool { return r.subscriber.gone() })
		switch {
		case len(h.failed) > 0:
			h.mu.Unlock()
		case len(h.requests) == 0:
			h.running, h.requests = false, nil
			h.mu.Unlock()
			return
		case len(h.requests[0].channels) == 0:
			sub := h.requests[0].subscriber
			h.requests = h.requests[1:]
			h.mu.Unlock()
			_ = panics.Catch(h.log, func() { h.acknowledge(sub) }) // The listener has no channels to lose.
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
		h.dialFailed(ctx, first.subscriber, err)
		return
	}
	h.setConnection(conn, time.Now())
	t := openTransport(conn.Net, h.log)
	d := dispatcher{hub: h, transport: t, routes: newRoutes()}
	err = h.catch(func() error { return d.serve(ctx, conn) })
	if err != nil {
		h.connectionFailed(ctx, d.roundTrip, err)
	}
	h.reportFailures()
	if errors.Is(err, errSilent) {
		t.close(0) // The server would not confirm the close either.
	} else {
		t.close(closeTimeout)
	}
	h.setConnection(nil, time.Time{})
}

// connectionFailed fails the listeners that may have missed something. Those that only wait for their first channels
// have not, so their requests go to the next connection, once.
func (h *Hub) connectionFailed(ctx context.Context, unfinished *roundTrip, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if ctx.Err() != nil {
		return // After a Break, the subscribers are new ones that wait for the next connection.
	}
	h.cancel()
	if unfinished != nil {
		h.requests = slices.Concat(unfinished.requests, h.requests)
	}
	queued := map[*subscriber]int{}
	for _, r := range h.requests {
		queued[r.subscriber]++
	}
	for _, sub := range h.subscribers {
		// A panic among the answers to a round trip loses the rest of its requests.
		if len(sub.channels) > 0 || sub.retried || queued[sub] != sub.unanswered {
			h.failLocked(sub, err)
		}
		sub.retried = true
	}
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
	h.left = nil
}

func (h *Hub) dialFailed(ctx context.Context, owner *subscriber, err error) {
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
			h.failLocked(r.subscriber, err)
		}
	}
}

func (h *Hub) acknowledge(sub *subscriber) {
	h.mu.Lock()
	if sub.gone() {
		h.mu.Unlock()
		return
	}
	sub.unanswered--
	sub.retried = false
	if sub.unanswered == 0 && len(sub.channels) == 0 {
		delete(h.subscribers, sub.listener)
	}
	h.mu.Unlock()
	sub.listener.Subscribed()
}

func (h *Hub) reportFailures() {
	for {
		sub, failure := h.nextFailure()
		if sub == nil {
			return
		}
		_ = panics.Catch(h.log, func() { sub.listener.Lost(failure) }) // The other listeners must still be told.
	}
}

// nextFailure takes one Lost that is owed. The lock is dropped between two, so that a Leave stops the rest.
func (h *Hub) nextFailure() (*subscriber, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for ; len(h.failed) > 0; h.failed = h.failed[1:] {
		sub := h.failed[0]
		if h.subscribers[sub.listener] != sub {
			continue
		}
		sub.unanswered--
		if sub.unanswered <= 0 {
			delete(h.subscribers, sub.listener)
		}
		return sub, sub.failure
	}
	h.failed = nil
	return nil, nil
}
