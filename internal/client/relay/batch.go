package relay

import (
	"cmp"
	"sync/atomic"
	"time"

	"pooler/internal/pool"
	"pooler/internal/proto"
	"pooler/internal/server/registry"
	"pooler/internal/session"
)

// batch is several clients' requests on one backend, sent in one write. It holds the backend's slot. Whoever begins
// it owns it until it is running, and the backend's goroutine from then on.
type batch struct {
	backend *Backend
	// running is set while requests are owed replies. It is written under the backend's lock.
	running atomic.Bool
	key     uint64
	out     session.Batch
	// headSince is when the reply to the head became the next one.
	headSince pool.Instant
	// checkHead is set if the head's whole reply must be seen before any of it is passed on.
	checkHead bool
	// replayPassed is set once the head's replay, if it has one, is known to have succeeded.
	replayPassed bool

	// The backend's lock guards the rest, except that the owner may read the clients and head without it.
	requests []batchedRequest
	// head is the index of the request whose reply is next.
	head int
	// cancels counts the cancel requests on their way. Once one has been sent, it may hit any later request.
	cancels     int
	cancelSent  bool
	closeReason string
}

type batchedRequest struct {
	client    *client
	hasReplay bool
	readies   int
	// queuedAt is when its client began to wait.
	queuedAt pool.Instant
	// canceled is set if the client has asked for that, or has gone. sent is set once the server has been told.
	canceled, sent bool
	// goneAt is 0 unless the client has gone.
	goneAt pool.Instant
}

// batchKeyLocked says with which other waiters the client's request may share a batch. It is 0 for none.
func (c *client) batchKeyLocked(data []byte, p *registry.Pool) uint64 {
	if c.route.Config.PipelineDepth < 2 || p.IsStandby() || c.router != nil && c.router.checking {
		return 0
	}
	// A client with unread replies stays out, because a batch cannot wait for it as its own backend would.
	if key := c.session.BatchKey(data); c.conn.Backlog() == 0 {
		return key
	}
	return 0
}

// recordLatencyLocked notes how a request that could be batched has run, and returns its size.
func (c *client) recordLatencyLocked(took time.Duration, e *event) int {
	const fastTime = 25 * time.Millisecond
	return c.session.RecordLatency(took < fastTime && int(c.times.replied)+e.plan.ToClient.Len() < shortReply)
}

// beginLocked starts a batch with the client that has been granted the backend.
func (t *batch) beginLocked(first *client, e *event) bool {
	b := t.backend
	b.mu.Lock()
	usable := !b.closing && b.protocol.TakesBatch()
	if usable {
		clear(t.requests)
		t.out.Reset()
		t.key, t.requests, t.head = first.ticket.BatchKey, t.requests[:0], 0
		t.cancelSent, t.checkHead, t.replayPassed = false, false, false
	}
	b.mu.Unlock()
	return usable && t.addLocked(first, e)
}

func (t *batch) addLocked(c *client, e *event) bool {
	b := t.backend
	if !c.session.AddToBatch(b.protocol, c.input.Bytes(), &t.out) {
		return false
	}
	waited := c.times.assigned(&b.pool.Counters, &c.ticket, false, e.now)
	b.mu.Lock()
	t.requests = append(t.requests, batchedRequest{
		client: c, hasReplay: c.session.HasBatchReplay(), readies: c.session.BatchReadies(), queuedAt: e.now - waited,
	})
	b.mu.Unlock()
	if c.state == stateWaiting {
		c.setStateLocked(stateIdle, nil)
	}
	c.setStateLocked(stateBatched, b)
	c.applyPlanLocked(e)
	return true
}

// fill takes the waiters with the batch's key from the queue, and sends all the requests. No lock may be held.
func (t *batch) fill(e *event) {
	const maxDepth = 64
	b := t.backend
	var room [maxDepth]pool.Waiter
	var rejected []*client
	depth := min(b.relay.pooler.Config().PipelineDepth, maxDepth)
	for _, w := range b.slot.TakeBatch(t.key, room[:0:max(depth-1, 0)]) {
		if c := w.(waiter).client; !t.addWaiter(c, e) {
			rejected = append(rejected, c)
		}
	}
	if len(t.requests) > 1 {
		b.pool.Counters.Pipelined.Add(int64(len(t.requests)))
	}
	if !t.send(e.now) {
		for _, r := range t.requests {
			r.client.update(func(*event) { t.requeueLocked(r.client) })
		}
	}
	for _, c := range rejected {
		c.update(func(*event) {
			if c.state == stateWaiting {
				c.setStateLocked(stateIdle, nil)
			}
		})
	}
}

func (t *batch) addWaiter(c *client, e *event) bool {
	c.mu.Lock()
	defer c.unlock(e)
	return c.state == stateWaiting && c.route.Has(c.queue) && t.addLocked(c, e)
}

func (t *batch) send(now pool.Instant) bool {
	b := t.backend
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.closing {
		t.headSince = now
		t.running.Store(true)
		b.out.Send(t.out.Out.Bytes())
	}
	return !b.closing
}

// requeueLocked is for a request that has not run, or that a cancel request has rolled back. It waits for a backend of
// its own, unless its client has canceled it too.
func (t *batch) requeueLocked(c *client) {
	c.session.Requeue()
	if c.state != stateBatched {
		return
	}
	c.setStateLocked(stateIdle, nil)
	c.times.waitAgain(&c.ticket)
	if t.isCanceled(c) {
		c.session.Cancel()
	}
}

// fail ends the clients whose requests may or may not have run, and reports whether there were any.
func (t *batch) fail() bool {
	b := t.backend
	var unanswered []batchedRequest
	b.mu.Lock()
	b.closing = true
	if t.running.Swap(false) {
		unanswered = t.requests[t.head:]
	}
	b.mu.Unlock()
	err := proto.Fatalf(proto.ConnectionFailure, "the server connection ended during a pipelined query: %s", *b.closeReason.Load())
	for _, r := range unanswered {
		r.client.fail(err)
	}
	return len(unanswered) > 0
}

// end is for whoever sees both the last reply and the last cancel request arrive.
func (t *batch) end(e *event) {
	b := t.backend
	if reason := cmp.Or(b.protocol.CloseReason(), t.closeReason); reason != "" {
		b.abandon(reason)
	} else {
		b.release(e)
	}
}
