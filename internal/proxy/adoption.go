package proxy

import (
	"context"
	"errors"
	"net"
	"os"
	"slices"
	"sync"

	"go.uber.org/zap"

	"pooler/internal/netio"
	"pooler/internal/pool"
	"pooler/internal/process/takeover"
	"pooler/internal/process/wait"
)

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
				wait.For(ctx, m.move.marked) {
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
	c.route = p.routeFor(state.Database, state.User)
	if c.route == nil {
		return noSuchDatabase(state.Database)
	}
	c.route.group.learn(state.ServerUser, p.keyring.Adopt(state.ServerUser, state.Credential))
	c.route.group.addClients(1)
	p.clients[c.key.index()] = c
	p.countUser(state.User, 1)
	p.admitted++
	return nil
}
