package proxy

import (
	"context"
	"errors"
	"net"
	"os"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"pooler/internal/admin"
	"pooler/internal/netio"
	"pooler/internal/pool"
	"pooler/internal/takeover"
)

// succession is the new process's side of a takeover.
type succession struct {
	proxy *Proxy
	link  *takeover.Link
	done  chan struct{}    // closed when the old process has gone
	told  chan struct{}    // closed when it has been told to leave
	held  map[uint64]mover // by their ID in the old process; its goroutine's

	// Proxy.mu guards these.
	caps    map[takeover.Pool]int // nil until the first round
	paused  []string              // as the old process has confirmed
	leave   bool
	cancels []takeover.Key
	landed  chan struct{} // closed when the old process has served cancels
}

// inherit comes before any pool is made.
func (p *Proxy) inherit(from *takeover.Inheritance) *succession {
	s := &succession{proxy: p, link: from.Link, done: make(chan struct{}), told: make(chan struct{}), landed: make(chan struct{})}
	p.succession.Store(s)
	return s
}

func (s *succession) begin(offer takeover.Offer) {
	p := s.proxy
	p.followPauses(offer.Paused)
	for _, name := range offer.Disabled {
		_ = p.Disable(name) // the new configuration may lack the database
	}
	go s.run()
}

// capOf needs Proxy.mu.
func (s *succession) capOf(g *group) int {
	if limit, shared := s.caps[g.name()]; shared || s.caps == nil {
		return limit
	}
	return pool.Uncapped
}

func (s *succession) run() {
	p := s.proxy
	err := s.converse()
	s.decide(nil)
	s.link.Close()
	abandoned := errors.Is(err, errAbandoned)
	if abandoned {
		p.log.Error("the takeover failed, and this process drains", zap.Error(err))
		p.Shutdown(admin.ShutdownDrain)
	}
	p.mu.Lock()
	p.succession.Store(nil)
	p.uncap()
	p.mu.Unlock()
	if close(s.done); !abandoned {
		p.log.Info("the old process has gone", zap.String("reason", err.Error()))
	}
}

var errAbandoned = errors.New("the old process has given up waiting for this one")

// converse answers each round. A failure to send shows in the next read, after any last words of the old process.
func (s *succession) converse() error {
	_ = s.link.Send(takeover.Ready{PID: os.Getpid()})
	landed := make(chan struct{})
	for {
		var round takeover.Round
		sockets, err := s.link.Receive(&round)
		s.decide(round.Start)
		if close(landed); err != nil {
			return err
		} else if round.Abandoned {
			return errAbandoned
		}
		var report takeover.Report
		report, landed = s.answer(round, sockets)
		if _ = s.link.Send(report); report.Leave && !isClosed(s.told) {
			close(s.told)
		}
	}
}

// answer also returns the channel to close when the report's cancel requests have landed.
func (s *succession) answer(round takeover.Round, sockets []*os.File) (takeover.Report, chan struct{}) {
	p := s.proxy
	p.mu.Lock()
	if s.caps, s.paused = round.Caps, round.Paused; s.caps == nil {
		s.caps = map[takeover.Pool]int{}
	}
	for _, g := range p.groups {
		g.pool.SetCap(s.capOf(g))
	}
	report, landed := takeover.Report{Cancels: s.cancels, Leave: s.leave || p.stopping != nil}, s.landed
	s.cancels, s.landed = nil, make(chan struct{})
	p.mu.Unlock()

	report.Held, report.Paused = s.hold(round.Clients, sockets), p.pauses()
	report.Pools = map[takeover.Pool]takeover.Usage{}
	for _, g := range p.groupsOf("") {
		report.Pools[g.name()] = g.usage()
	}
	return report, landed
}

// hold makes frozen clients, and returns those that are ready to be served.
func (s *succession) hold(states []takeover.Client, sockets []*os.File) (ready []uint64) {
	defer takeover.CloseFiles(sockets)
	ctx, stop := context.WithTimeout(context.Background(), movePatience)
	defer stop()
	var all sync.WaitGroup
	var mu sync.Mutex
	s.held = map[uint64]mover{}
	for i, state := range states[:min(len(states), len(sockets))] {
		m, err := s.proxy.adoptClient(state, sockets[i])
		if err != nil {
			s.proxy.log.Warn("a client stays with the old process", zap.String("database", state.Database), zap.Error(err))
			continue
		}
		s.held[state.ID] = m
		all.Go(func() {
			if state.Marker == "" || m.listenWith(ctx, m.move, false, state.Marker) && m.listenWith(ctx, m.move, true, state.Marker) &&
				await(ctx, m.move.marked) {
				mu.Lock()
				defer mu.Unlock()
				ready = append(ready, state.ID)
			}
		})
	}
	all.Wait()
	return ready
}

// decide starts these of the held clients, and gives the others back.
func (s *succession) decide(start []uint64) {
	ctx, stop := context.WithTimeout(context.Background(), movePatience)
	defer stop()
	var all sync.WaitGroup
	for id, m := range s.held {
		if slices.Contains(start, id) {
			all.Go(func() { m.thaw(ctx, m.move) })
		} else {
			m.letGo(m.move, "it stays with the old process")
		}
	}
	all.Wait()
	s.held = nil
}

// adoptClient spares the client the limits of a login, as a reload does.
func (p *Proxy) adoptClient(state takeover.Client, socket *os.File) (mover, error) {
	conn, err := net.FileConn(socket)
	if err != nil {
		return mover{}, err
	}
	c := &client{proxy: p, user: state.User, id: p.lastID.Add(1), conn: netio.New(conn), since: state.Since, key: cancelKey{state.Key.PID, state.Key.Secret}}
	c.origin = origin{remote: conn.RemoteAddr(), local: conn.LocalAddr(), process: state.Process, descriptor: netio.Descriptor(conn)}
	if state.Remote.IsValid() {
		c.remote = net.TCPAddrFromAddrPort(state.Remote)
	}
	c.ticket.Waiter, c.move, c.clock.activeAt = c, newMove(), pool.Now()
	c.move.marker, c.move.arriving = state.Marker, true
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := p.registerAdopted(c, state); err != nil {
		return mover{}, errors.Join(err, conn.Close())
	}
	c.session.Restore(&c.route.options, state.Session)
	c.input.Append(state.Input)
	go func() {
		if c.park() {
			c.serve()
		} else {
			c.finish(nil)
		}
	}()
	return mover{c, c.move}, nil
}

func (p *Proxy) registerAdopted(c *client, state takeover.Client) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.stopping != nil {
		return shuttingDown()
	}
	if p.clients[c.key.index()] != nil {
		return errors.New("its cancel key is taken")
	}
	if c.route = p.routeFor(state.Database, state.User); c.route == nil {
		return noSuchDatabase(state.Database)
	}
	c.route.group.learn(state.ServerUser, p.keyring.Adopt(state.ServerUser, state.Credential))
	c.route.group.addClients(1)
	p.clients[c.key.index()] = c
	p.countUser(state.User, 1)
	p.admitted++
	return nil
}

// cancel returns when the old process has served the request.
func (s *succession) cancel(key cancelKey) {
	const maxCancels = 4096
	s.proxy.mu.Lock()
	if len(s.cancels) < maxCancels {
		s.cancels = append(s.cancels, takeover.Key{PID: key.pid, Secret: key.secret})
	}
	landed := s.landed
	s.proxy.mu.Unlock()
	select {
	case <-landed:
	case <-s.done:
	}
}

// dismiss lets the old process finish a hand-over that is under way, then makes it drain, and waits a while for it to go.
func (s *succession) dismiss() {
	select {
	case <-s.done:
	case <-time.After(movePatience):
	}
	s.proxy.mu.Lock()
	s.leave = true
	s.proxy.mu.Unlock()
	select {
	case <-s.done:
	case <-time.After(closePatience):
	}
}

// awaitFarewell keeps a process that is stopped on purpose from looking like one that has failed.
func (s *succession) awaitFarewell(ctx context.Context) {
	select {
	case <-s.told:
	case <-s.done:
	case <-ctx.Done():
	}
}
