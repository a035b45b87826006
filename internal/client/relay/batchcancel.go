package relay

import (
	"slices"

	"pooler/internal/pool"
)

// markCanceled notes that a client's request is to be canceled once it is the head. goneAt is 0 if the client stays.
func (t *batch) markCanceled(c *client, goneAt pool.Instant) {
	t.backend.mu.Lock()
	defer t.backend.mu.Unlock()
	for i := range t.requests {
		if r := &t.requests[i]; r.client == c {
			r.canceled, r.goneAt, r.sent = true, goneAt, false
		}
	}
}

func (t *batch) isCanceled(c *client) bool {
	t.backend.mu.Lock()
	defer t.backend.mu.Unlock()
	return slices.ContainsFunc(t.requests, func(r batchedRequest) bool { return r.client == c && r.canceled })
}

// claimCancel reports whether the head is due a cancel request, which the caller must then send with sendCancel. That
// may come late and hit the next request, so all later replies are checked.
func (t *batch) claimCancel() bool {
	if !t.running.Load() {
		return false
	}
	t.backend.mu.Lock()
	defer t.backend.mu.Unlock()
	if !t.running.Load() || t.head == len(t.requests) || t.cancels > 0 {
		return false
	}
	// For a client that has gone, the request is repeated until the query ends.
	r := &t.requests[t.head]
	if !r.canceled || r.sent && r.goneAt == 0 {
		return false
	}
	r.sent, t.cancelSent = true, true
	t.cancels++
	return true
}

// isStuck reports whether the head's client has gone, and cancel requests have had no effect for too long.
func (t *batch) isStuck(now pool.Instant) bool {
	if !t.running.Load() {
		return false
	}
	t.backend.mu.Lock()
	defer t.backend.mu.Unlock()
	return t.running.Load() && t.head < len(t.requests) && pool.Passed(t.requests[t.head].goneAt, t.backend.relay.cancelTimeout(), now)
}

func (t *batch) sendCancel() {
	b := t.backend
	err := b.cancel(b.relay.pooler.Context)
	b.mu.Lock()
	t.cancels--
	if err != nil {
		t.closeReason = cancelUnconfirmed
	}
	free := t.head == len(t.requests) && !b.closing
	b.mu.Unlock()
	if free {
		e := b.relay.newEvent()
		defer b.relay.endEvent(&e)
		t.end(&e)
	}
}
