package relay

import (
	"cmp"
	"time"

	"pooler/internal/netio"
	"pooler/internal/proto"
	"pooler/internal/session"
)

// maxHeld bounds a reply that is held whole after a cancel request, and what a client may leave unread while others wait.
const maxHeld = 16 << 20

// receive gives each of a batch's replies to its client.
func (t *batch) receive(data []byte) (consumed int, next netio.Next) {
	b := t.backend
	e := b.relay.newEvent()
	defer b.relay.endEvent(&e)
	for consumed < len(data) {
		c, rest := t.requests[t.head].client, data[consumed:]
		var size int
		var canceled bool
		if t.requests[t.head].hasReplay && !t.replayPassed {
			t.replayPassed, size = session.CheckReplay(rest)
			if !t.replayPassed && size == 0 {
				break
			}
			canceled = !t.replayPassed
		}
		if t.checkHead && !canceled {
			size, canceled = session.CheckCanceled(rest, t.requests[t.head].readies)
			if size == 0 && len(rest) < maxHeld {
				break
			}
			t.checkHead = false
		}
		complete, lost := true, false
		if canceled {
			t.dropReply(c)
		} else {
			size, complete, lost = t.deliver(c, rest, &e)
			e.serveNext()
		}
		consumed += size
		switch {
		case lost:
			t.abandon(complete)
			return consumed, netio.Stop
		case !complete:
			t.awaitReader(c)
			return consumed, netio.Again
		case !t.advanceHead(&e, consumed < len(data)):
			return consumed, netio.Wait
		}
	}
	return consumed, netio.Again
}

// dropReply is for a request that was skipped or rolled back.
func (t *batch) dropReply(c *client) {
	t.noteUnread()
	c.update(func(*event) { t.requeueLocked(c) })
}

func (t *batch) noteUnread() {
	if t.out.HasReplays() {
		t.backend.protocol.MarkCloseNeeded("a reply in a batch with replays was dropped")
	}
}

// deliver reports whether the client's reply is complete, and whether the backend is lost, as it is after a panic.
func (t *batch) deliver(c *client, data []byte, e *event) (consumed int, complete, lost bool) {
	protocol := t.backend.protocol
	lost = true //nolint:wastedassign // This is the result after a panic.
	c.mu.Lock()
	defer c.unlock(e)
	if c.panicked && !protocol.Running() {
		// No session is left to read the reply, so it is dropped whole.
		t.noteUnread()
		consumed, _ = session.CheckCanceled(data, t.requests[t.head].readies)
		return consumed, consumed > 0, consumed == 0 && len(data) >= maxHeld
	}
	c.times.activeAt = e.now
	if !protocol.Running() {
		t.backend.meter.Start(&c.relay.pooler.Queries, t.backend.pool.Database, max(t.headSince-t.requests[t.head].queuedAt, 0), t.headSince)
	}
	consumed, complete = c.session.FromBatch(protocol, c.input.Bytes(), data, e.plan)
	c.meterLocked(t.backend, session.Running, e)
	if complete {
		took := max(e.now-t.headSince, 0)
		c.times.held.Active += took
		size := c.recordLatencyLocked(took, e)
		if c.state == stateBatched {
			c.setStateLocked(stateIdle, nil)
			c.input.Keep(c.input.Bytes()[size:])
		}
	}
	c.advanceLocked(nil, e)
	return consumed, complete, protocol.Lost()
}

// abandon gives up the backend. Its goroutine then fails the requests from the head on.
func (t *batch) abandon(headIsComplete bool) {
	b := t.backend
	b.Retire(cmp.Or(b.protocol.CloseReason(), "internal error"))
	b.mu.Lock()
	defer b.mu.Unlock()
	b.closing = true
	if headIsComplete {
		t.head++
	}
}

// advanceHead follows a complete reply, and reports whether another is owed.
func (t *batch) advanceHead(e *event, moreData bool) bool {
	b := t.backend
	b.mu.Lock()
	t.head++
	owed, free := t.head < len(t.requests), t.cancels == 0
	if owed {
		t.headSince, t.replayPassed = e.now, false
		t.checkHead = t.cancelSent && !t.requests[t.head].canceled
	} else {
		t.running.Store(false)
	}
	if !owed && moreData {
		t.closeReason = "the server spoke while idle"
	}
	b.mu.Unlock()
	if !owed && free {
		t.end(e)
	}
	return owed
}

// awaitReader holds a large reply back for a client that is slow to read, but not at the cost of those behind it.
func (t *batch) awaitReader(c *client) {
	const timeout = 250 * time.Millisecond
	last := t.head == len(t.requests)-1
	if backlog := c.conn.Backlog(); backlog == 0 || !last && backlog < maxHeld {
		return
	}
	if !last {
		slow := proto.Fatalf(proto.ProgramLimitExceeded, "the client does not read a large result that others are waiting behind").
			WithHint("Read results sooner, or set pipeline_depth to 1.")
		defer time.AfterFunc(timeout, func() { c.fail(slow) }).Stop()
	}
	c.waitWhile(func() (<-chan struct{}, bool) {
		drained := c.conn.Drained()
		return drained, drained != nil
	})
}
