package proxy

import (
	"time"

	"pooler/internal/pool"
	"pooler/internal/proto"
)

const (
	// A request is quick if it needs less time and a shorter reply than these.
	quickTime  = 25 * time.Millisecond
	quickReply = 64 << 10
	maxDepth   = 64
)

// convoy is several clients' requests on one backend, sent in one write. It holds the backend's slot. Whoever forms
// it owns it until depart, and the backend's goroutine from then on.
type convoy struct {
	out     proto.Output
	company uint64
	since   pool.Instant // when the first in line became so
	vetHead bool         // the first in line must show its whole reply before any is passed on

	// server.mu guards these, except that the owner may read riders and head without it.
	riders  []rider
	head    int // the first in line; -1 before depart
	vetting bool
	signals int // cancel requests on their way
	doubt   string
}

type rider struct {
	client *client

	canceled, signalled, gone bool
}

// seek makes a waiting client one that others may take along. The caller holds c.mu, as for judge, lead and board.
func (c *client) seek(data []byte) {
	c.ticket.BatchKey = 0
	if c.route.config.PipelineDepth < 2 {
		return
	}
	// Only a link holds replies back for a client that does not read them.
	if key := c.session.BatchKey(data); c.conn.Backlog() == 0 {
		c.ticket.BatchKey = key
	}
}

// judge notes how the request that seek found has run.
func (c *client) judge(took time.Duration) int {
	return c.session.RecordLatency(took < quickTime && c.clock.replied < quickReply)
}

func (c *client) pinned() bool { return c.server != nil && c.server.state.Pinned() }

// lead begins a convoy with the client that has been granted the slot. The turn completes it.
func (c *client) lead(slot *pool.Slot, t *turn) bool {
	s := slot.Conn.(*server)
	if c.ticket.BatchKey == 0 || t.now-slot.IdleSince() >= c.route.config.ServerCheckDelay || !s.reserve() {
		return false
	}
	s.convoy.company = c.ticket.BatchKey
	if !c.board(s, t) {
		return false
	}
	t.gathering = s
	return true
}

// reserve empties the convoy, unless the backend cannot take one.
func (s *server) reserve() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closing || !s.state.TakesBatch() {
		return false
	}
	v := &s.convoy
	clear(v.riders)
	v.out.Reset()
	v.riders, v.head, v.vetting, v.vetHead = v.riders[:0], -1, false, false
	return true
}

func (c *client) board(s *server, t *turn) bool {
	if !c.session.AddToBatch(s.state, c.input.Bytes(), &s.convoy.out) {
		return false
	}
	s.mu.Lock()
	s.convoy.riders = append(s.convoy.riders, rider{client: c})
	s.mu.Unlock()
	c.queue, c.riding = nil, s
	c.assigned(t)
	c.conclude(t)
	return true
}

// gather takes the leader's company from the queue, and sends them off. The caller holds no lock.
func (s *server) gather(t *turn) {
	var room [maxDepth]pool.Waiter
	var left []*client
	g := s.group
	for _, waiter := range g.pool.TakeBatch(s.convoy.company, room[:0:min(g.proxy.config().PipelineDepth, maxDepth)-1]) {
		if c := waiter.(*client); !c.follow(s, t) {
			left = append(left, c)
		}
	}
	if len(s.convoy.riders) > 1 {
		g.counters.Pipelined.Add(int64(len(s.convoy.riders)))
	}
	if !s.depart(t.now) {
		for _, r := range s.convoy.riders {
			r.client.act(r.client.alight)
		}
	}
	for _, c := range left {
		c.act(func(*turn) { c.queue = nil })
	}
}

func (c *client) follow(s *server, t *turn) bool {
	c.mu.Lock()
	defer c.unlock(t)
	return c.queue == c.route.group && c.board(s, t)
}

func (s *server) depart(now pool.Instant) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.closing {
		s.convoy.head, s.convoy.since = 0, now
		s.convoying.Store(true)
		s.conn.Send(s.convoy.out.Bytes())
	}
	return !s.closing
}

// alight is for a request that has not run, or has been rolled back by a cancel. It waits for a backend of its own,
// unless its client has cancelled it too.
func (c *client) alight(*turn) {
	c.session.Requeue()
	if c.riding != nil && c.riding.rideCanceled(c) {
		c.session.Cancel()
	}
	c.riding = nil
}
