package proxy

import (
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"pooler/internal/netio"
	"pooler/internal/pool"
	"pooler/internal/proto"
	"pooler/internal/server/backend"
	"pooler/internal/server/topology"
	"pooler/internal/session"
)

// server is one backend.
type server struct {
	group    *group
	id       uint64
	login    *backend.Conn
	endpoint topology.Endpoint
	conn     *netio.Conn
	since    time.Time
	slot     *pool.Slot

	input  netio.Spool            // its goroutine's
	reason atomic.Pointer[string] // why it is closing; the first one stands

	// The linked client's lock guards these. Once it is closing and unlinked, state is its goroutine's.
	state   *session.Backend
	cancels int // requests on their way

	convoy    convoy
	convoying atomic.Bool // its riders are owed replies; written under mu

	mu         sync.Mutex // guards all below
	client     *client
	closing    bool
	releasedAt pool.Instant
	statements int // in its cache, when it was released
}

// Start begins reading.
func (s *server) Start(slot *pool.Slot) {
	s.slot, s.releasedAt = slot, pool.Now()
	s.group.addServer(s)
	s.checkWanted()
	go s.run()
}

// Retire closes the unused backend.
func (s *server) Retire(reason string) {
	if s.reason.CompareAndSwap(nil, &reason) {
		s.conn.Interrupt()
	}
}

func (s *server) link(c *client) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.closing {
		s.client = c
	}
	return !s.closing
}

func (s *server) unlink(now pool.Instant) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.client, s.releasedAt, s.statements = nil, now, s.state.Statements()
}

// abandon unlinks and closes the backend.
func (s *server) abandon(reason string) {
	s.Retire(reason)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.client, s.closing = nil, true
}

func (s *server) linked() *client {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.client
}

// lockClient locks and returns the linked client. If there is none, the backend takes no other.
func (s *server) lockClient() *client {
	for {
		s.mu.Lock()
		c := s.client
		s.closing = s.closing || c == nil
		s.mu.Unlock()
		if c == nil {
			return nil
		}
		c.mu.Lock()
		if c.server == s {
			return c
		}
		c.mu.Unlock()
	}
}

// run is the backend's goroutine.
func (s *server) run() {
	err := s.conn.Serve(s)
	failure := serverLost(err)
	s.reason.CompareAndSwap(nil, &failure.Message)
	ridden := s.failRiders()
	p := s.group.proxy
	t := p.newTurn()
	s.fail(failure, &t)
	p.endTurn(&t)
	s.close(errors.Is(err, io.EOF), ridden || s.state.Running())
}

func (s *server) fail(err *proto.Error, t *turn) {
	if c := s.lockClient(); c != nil {
		defer c.unlock(t)
		c.session.BackendFailed(err, t.plan)
		c.advance(nil, t)
	}
}

// Receive takes the backend's bytes.
func (s *server) Receive(data []byte) (next netio.Next) {
	p := s.group.proxy
	t := p.newTurn()
	data = s.input.Join(data)
	var consumed int
	var slowClient *client
	if s.convoying.Load() {
		consumed, next = s.receiveRides(data, &t)
	} else {
		consumed, next, slowClient = s.receive(data, &t)
	}
	s.input.Keep(data[consumed:])
	p.endTurn(&t)
	if slowClient != nil {
		s.awaitClient(slowClient)
	}
	return next
}

func (s *server) receive(data []byte, t *turn) (consumed int, next netio.Next, slowClient *client) {
	c := s.lockClient()
	if c == nil {
		reason := "the server spoke while idle: " + session.Unsolicited(data)
		s.reason.CompareAndSwap(nil, &reason)
		return 0, netio.Stop, nil
	}
	defer c.unlock(t)
	c.clock.activeAt = t.now
	consumed = c.session.FromServer(data, t.plan)
	atEnd := s.state.AwaitsRequest()
	c.advance(nil, t)
	if c.server == s && c.conn.Drained() != nil {
		slowClient = c
	}
	if atEnd {
		return consumed, netio.Wait, slowClient
	}
	return consumed, netio.Again, slowClient
}

// awaitClient reads no more while the client has not read what it was sent.
func (s *server) awaitClient(c *client) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.server == s && c.reason == "" {
		drained := c.conn.Drained()
		if drained == nil {
			return
		}
		c.awaitChange(drained)
	}
}

// close frees the slot once the server has let the backend go, so that its successor is not one too many.
func (s *server) close(gone, running bool) {
	g, p := s.group, s.group.proxy
	if p.config().LogDisconnections {
		p.log.Info("server disconnected", append(s.fields(), ending(*s.reason.Load(), s.since)...)...)
	}
	s.input.Reset()
	if !gone {
		s.conn.Send(s.state.Terminate())
		s.conn.CloseWrite(closePatience)
		s.conn.InterruptAfter(closePatience)
		ctx, stop := context.WithCancel(p.ctx)
		if running {
			go s.cancelUntilGone(ctx)
		}
		s.conn.AwaitClose()
		stop()
	}
	s.conn.Close(0)
	g.removeServer(s)
	s.slot.Gone()
}

func (s *server) fields() []zap.Field {
	return append(s.group.fields(), zap.Uint64("id", s.id), zap.String("server", addressOf(s.login.Net.RemoteAddr())), zap.Uint32("pid", s.login.PID))
}
