package relay

import "slices"

// markCanceled notes that a client's request is to be canceled once it is the head.
func (t *batch) markCanceled(c *client, clientGone bool) {
	t.backend.mu.Lock()
	defer t.backend.mu.Unlock()
	for i := range t.requests {
		if r := &t.requests[i]; r.client == c {
			r.canceled, r.clientGone, r.sent = true, clientGone, false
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
	if !r.canceled || r.sent && !r.clientGone {
		return false
	}
	r.sent, t.cancelSent = true, true
	t.cancels++
	return true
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
