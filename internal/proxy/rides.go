package proxy

import (
	"context"
	"slices"
	"time"

	"pooler/internal/netio"
	"pooler/internal/proto"
	"pooler/internal/session"
)

// maxHeld bounds a reply that is held whole after a cancel, and what a rider may leave unread while others wait.
const maxHeld = 16 << 20

// receiveRides sorts a convoy's replies back to its riders.
func (s *server) receiveRides(data []byte, t *turn) (consumed int, next netio.Next) {
	v := &s.convoy
	for consumed < len(data) {
		c, rest := v.riders[v.head].client, data[consumed:]
		var n int
		var complete, lost bool
		if v.vetHead {
			var hit bool
			n, hit = session.CheckCanceled(rest)
			if n == 0 && len(rest) < maxHeld {
				break
			} else if v.vetHead = false; hit {
				c.act(c.alight)
				complete = true
			} else {
				continue
			}
		} else {
			n, complete, lost = c.ride(s, rest, t)
			s.group.proxy.passOn(t)
		}
		consumed += n
		switch {
		case !complete && !lost:
			s.awaitRider(c)
			return consumed, netio.Again
		case lost:
			s.Retire(s.state.CloseReason())
			if complete {
				s.mu.Lock()
				v.head++
				s.mu.Unlock()
			}
			return consumed, netio.Stop
		}
		if last, free := s.nextRider(t, consumed < len(data)); last {
			if free {
				s.endConvoy(t)
			}
			return consumed, netio.Wait
		}
	}
	return consumed, netio.Again
}

func (c *client) ride(s *server, data []byte, t *turn) (consumed int, complete, lost bool) {
	lost = true //nolint:wastedassign // it is the result after a panic
	c.mu.Lock()
	defer c.unlock(t)
	c.clock.activeAt = t.now
	consumed, complete = c.session.FromBatch(s.state, c.input.Bytes(), data, t.plan)
	if complete {
		took := t.now - s.convoy.since
		c.riding = nil
		c.clock.replied += t.plan.ToClient.Len()
		c.clock.held[heldActive] += max(took, 0)
		size := c.judge(took)
		if c.reason == "" {
			c.input.Keep(c.input.Bytes()[size:])
		}
	}
	c.advance(nil, t)
	return consumed, complete, s.state.Lost()
}

// nextRider reports whether the one that has just arrived was the last, and whether the backend is then free.
func (s *server) nextRider(t *turn, moreData bool) (last, free bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	v := &s.convoy
	v.head++
	if v.head < len(v.riders) {
		v.since, v.vetHead = t.now, v.vetting && !v.riders[v.head].canceled
		return false, false
	}
	s.convoying.Store(false)
	if moreData {
		v.doubt = "the server spoke while idle"
	}
	return true, v.signals == 0
}

// endConvoy is for whoever sees both the last reply and the last cancel request land.
func (s *server) endConvoy(t *turn) {
	if s.convoy.doubt != "" {
		s.state.MarkCloseNeeded(s.convoy.doubt)
	}
	if doubt := s.state.CloseReason(); doubt != "" {
		s.abandon(doubt)
		return
	}
	s.unlink(t.now)
	t.handOn(s.slot)
}

// awaitRider holds a large reply back for a client that is slow to read, but not at the cost of those behind it.
func (s *server) awaitRider(c *client) {
	const patience = 250 * time.Millisecond
	last := s.convoy.head == len(s.convoy.riders)-1
	if backlog := c.conn.Backlog(); backlog == 0 || !last && backlog < maxHeld {
		return
	}
	if !last {
		slow := proto.Fatalf(proto.ProgramLimitExceeded, "the client does not read a large result that others are waiting behind").
			WithHint("Read results sooner, or set pipeline_depth to 1.")
		defer time.AfterFunc(patience, func() { c.act(func(t *turn) { c.fail(slow, t) }) }).Stop()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for drained := c.conn.Drained(); drained != nil && c.reason == ""; drained = c.conn.Drained() {
		c.awaitChange(drained)
	}
}

// failRiders tells those whose requests may or may not have run, and reports whether there were any.
func (s *server) failRiders() bool {
	s.mu.Lock()
	var stranded []rider
	s.closing = true
	if s.convoying.Swap(false) {
		stranded = s.convoy.riders[s.convoy.head:]
	}
	s.mu.Unlock()
	err := proto.Fatalf(proto.ConnectionFailure, "the server connection ended during a pipelined query: %s", *s.reason.Load())
	for _, r := range stranded {
		c := r.client
		c.act(func(t *turn) {
			c.alight(t)
			c.fail(err, t)
		})
	}
	return len(stranded) > 0
}

// cancelRide marks a rider's request for cancelling once it is first in line. The caller holds c.mu.
func (s *server) cancelRide(c *client, gone bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i := range s.convoy.riders {
		if r := &s.convoy.riders[i]; r.client == c {
			r.canceled, r.signalled, r.gone = true, false, gone
		}
	}
}

func (s *server) rideCanceled(c *client) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.ContainsFunc(s.convoy.riders, func(r rider) bool { return r.client == c && r.canceled })
}

// claimSignal reports whether the first in line is due a cancel request, which the caller must then send with signal.
// The signal may come late and hit the next, so the replies of all who follow are vetted.
func (s *server) claimSignal() bool {
	if !s.convoying.Load() {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	v := &s.convoy
	if !s.convoying.Load() || v.head == len(v.riders) || v.signals > 0 {
		return false
	}
	r := &v.riders[v.head]
	if !r.canceled || r.signalled && !r.gone {
		return false
	}
	r.signalled, v.vetting = true, true
	v.signals++
	return true
}

func (s *server) signal(ctx context.Context) {
	err := s.cancel(ctx)
	s.mu.Lock()
	v := &s.convoy
	v.signals--
	if err != nil {
		v.doubt = "a cancel request may still reach it"
	}
	free := v.head == len(v.riders) && !s.closing
	s.mu.Unlock()
	if p := s.group.proxy; free {
		t := p.newTurn()
		s.endConvoy(&t)
		p.endTurn(&t)
	}
}
