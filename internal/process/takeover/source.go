package takeover

import (
	"context"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"pooler/internal/client/cancelkey"
	"pooler/internal/pool"
)

// source is the old process's side of a takeover. The goroutine in HandOver owns it.
type source struct {
	*Coordinator
	link *Link
	// hasFrozen is signalled when a client with a request has frozen, so that the next round begins at once.
	hasFrozen chan struct{}
	shares    map[Pool]*Share
	// caps has this process's part of each pool.
	caps map[Pool]int
	// report is the latest, and paused has those of its pauses that are complete here.
	report Report
	paused []string
}

// HandOver moves the clients to a new process that is accepting already. Then the caller must shut down. After an
// error this process carries on with the clients that it still has.
func (c *Coordinator) HandOver(link *Link, pid int) error {
	s := &source{Coordinator: c, link: link, hasFrozen: make(chan struct{}, 1), shares: map[Pool]*Share{}, caps: map[Pool]int{}}
	c.process.SetAccepting(false)
	c.clients.BeginMove(func() {
		select {
		case s.hasFrozen <- struct{}{}:
		default:
		}
	})
	for name, usage := range c.usage() {
		s.caps[name] = usage.Open
	}
	c.setCaps(s.caps, 0)
	c.pooler.Log.Info("a new process accepts the clients", zap.Int("pid", pid))
	err := s.run()
	if err != nil {
		c.registry.SetCaps(nil)
		thawAll(c.clients.EndMove())
		c.process.SetAccepting(true)
	}
	return err
}

func (s *source) run() error {
	const roundInterval = 20 * time.Millisecond
	began := pool.Now()
	var start []uint64
	for {
		if s.report.Leave || pool.Passed(began, s.pooler.Config().TakeoverTimeout, pool.Now()) {
			s.process.Drain()
		}
		last := len(start) == 0 && s.process.OnlyConsolesLeft()
		var err error
		start, err = s.round(start, s.clients.Freeze(MaxSockets))
		if err != nil || last || len(start) == 0 && s.pooler.Context.Err() != nil {
			return err
		}
		s.paused = s.followPauses(s.report.Paused)
		s.serveCancels()
		if len(start) == 0 {
			select {
			case <-s.hasFrozen:
			case <-time.After(roundInterval):
			}
		}
	}
}

// round starts the clients that the last round has sent, sends more, and returns those to start next.
func (s *source) round(start []uint64, frozen []FrozenClient) (next []uint64, err error) {
	round := Round{Start: start, Caps: s.divide(), Paused: s.paused}
	frozen, staying := stepAll(frozen, FrozenClient.Prepare)
	thawAll(staying)
	ids := map[FrozenClient]uint64{}
	var sockets []int
	for _, client := range frozen {
		state, socket := client.Export()
		ids[client] = state.ID
		round.Clients = append(round.Clients, state)
		sockets = append(sockets, socket)
	}
	s.report = Report{}
	if err = s.link.Send(round, sockets...); err == nil {
		_, err = s.link.Receive(&s.report)
	}
	frozen, staying = stepAll(frozen, func(client FrozenClient, ctx context.Context) bool {
		return slices.Contains(s.report.Held, ids[client]) && client.Flush(ctx)
	})
	thawAll(staying)
	for _, client := range frozen {
		// From here on it is never served again: the other process may run its request, whatever we hear back.
		if client.Drop("handed over to the new process") {
			next = append(next, ids[client])
		}
	}
	return next, err
}

// divide sets this process's caps, and returns the other's.
func (s *source) divide() map[Pool]int {
	const turn = 500 * time.Millisecond
	ours, theirs := map[Pool]int{}, map[Pool]int{}
	for name, usage := range s.usage() {
		if s.shares[name] == nil {
			s.shares[name] = new(Share)
		}
		ours[name], theirs[name] = s.shares[name].Next(usage, s.caps[name], s.report.Pools[name], pool.Now()/turn%2 == 0)
	}
	s.caps = ours
	s.setCaps(ours, 0)
	return theirs
}

// serveCancels waits a little, since the next round tells the other process that they have reached the server.
func (s *source) serveCancels() {
	if len(s.report.Cancels) == 0 {
		return
	}
	var all sync.WaitGroup
	for _, key := range s.report.Cancels {
		all.Go(func() { s.keys.Cancel(cancelkey.Key(key)) })
	}
	done := make(chan struct{})
	go func() {
		all.Wait()
		close(done)
	}()
	select {
	case <-done:
	case <-time.After(stepTimeout):
		s.pooler.Log.Warn("cancel requests are slow to land", zap.Int("requests", len(s.report.Cancels)))
	}
}
