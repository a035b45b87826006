package takeover

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"pooler/internal/client/cancelkey"
	"pooler/internal/observe/stats"
	"pooler/internal/pool"
)

// source is the old process's side of a takeover. The goroutine in HandOver owns it.
type source struct {
	*Coordinator
	link *Link
	// hasFrozen is signalled when a client with a request has frozen, so that the next round begins at once.
	hasFrozen chan struct{}
	// began is when the new process became ready, and describeAt when it next gets the rows of the clients.
	began, describeAt pool.Instant
	// turn is how long each side has a pool's only free place. It is random, so that three processes do not keep in step.
	turn time.Duration
	// unmovable is the most clients that have been found unable to move, since their closing began.
	unmovable int
	// report is the latest, and paused has those of its pauses that are complete here.
	report Report
	paused []string
}

// HandOver moves the clients to a new process that is accepting already. Then the caller must shut down. After an
// error this process carries on with the clients that it still has.
func (c *Coordinator) HandOver(link *Link, pid int) error {
	s := &source{Coordinator: c, link: link, hasFrozen: make(chan struct{}, 1), began: pool.Now()}
	s.turn = 400*time.Millisecond + rand.N(200*time.Millisecond)
	c.newerPaused.Store(new(c.paused()))
	c.process.SetAccepting(false)
	c.clients.BeginMove(func() {
		select {
		case s.hasFrozen <- struct{}{}:
		default:
		}
	}, link.version >= stayingVersion)
	c.caps.beginSharing(c.usage())
	c.pooler.Log.Info("a new process accepts the clients", zap.Int("pid", pid))
	err := s.run()
	switch {
	case err == nil:
	case s.report.Replaced || link.saidReplaced():
		if !c.registry.Stopping() {
			c.pooler.Log.Warn("this process has lost touch with the one that accepts the clients", zap.Error(err))
		}
		c.process.Drain()
		thawAll(c.clients.EndMove())
	default:
		c.newerPaused.Store(nil)
		c.caps.endSharing()
		thawAll(c.clients.EndMove())
		c.process.SetAccepting(true)
	}
	return err
}

func (s *source) run() error {
	const roundInterval = 20 * time.Millisecond
	var start []uint64
	for {
		// An older process needs this one as its way to the newest, and may yet send it clients.
		isOldest := s.target.Load() == nil
		if timedOut := s.closeUnmovable(); s.report.Leave || timedOut && isOldest {
			s.process.Drain()
		}
		last := len(start) == 0 && isOldest && s.process.OnlyConsolesLeft()
		var err error
		start, err = s.round(start, s.clients.Freeze(MaxSockets))
		if err != nil || last || len(start) == 0 && s.pooler.Context.Err() != nil {
			return err
		}
		s.newerPaused.Store(new(s.report.Paused))
		s.paused = slices.DeleteFunc(s.followPauses(s.report.Paused), func(name string) bool { return !s.OlderHavePaused(name) })
		s.serveCommands()
		s.serveCancels()
		if len(start) == 0 {
			select {
			case <-s.hasFrozen:
			case <-time.After(roundInterval):
			}
		}
	}
}

// closeUnmovable closes the clients that cannot move, evenly over the second half of takeover_timeout, so that they do not
// all connect again at once. It reports whether that time is over.
func (s *source) closeUnmovable() (timedOut bool) {
	timeout := s.pooler.Config().TakeoverTimeout
	left := s.began + timeout - pool.Now()
	if timeout == 0 || left > timeout/2 {
		return false
	}
	keep := math.MaxInt
	if s.unmovable > 0 {
		keep = int(math.Ceil(float64(s.unmovable) * max(left, 0).Seconds() / (timeout / 2).Seconds()))
	}
	s.unmovable = max(s.unmovable, s.clients.Dismiss(keep))
	return left <= 0
}

// round starts the clients that the last round has sent, sends more, and returns those to start next.
func (s *source) round(start []uint64, frozen []FrozenClient) (next []uint64, err error) {
	round := Round{Start: start, Caps: s.caps.divide(s.usage(), s.report.Pools, pool.Now()/s.turn%2 == 0), Paused: s.paused, Staying: s.describe()}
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
	var report Report
	if err = s.link.Send(round, sockets...); err == nil {
		_, err = s.link.Receive(&report)
	}
	if err != nil {
		report = Report{Replaced: s.report.Replaced}
	}
	s.report = report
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

// describe returns the rows of the clients, or nil if they are not due. Many are sent less often, so that the cost stays flat.
func (s *source) describe() *StayingClients {
	const interval, pausePerClient = 200 * time.Millisecond, 200 * time.Microsecond
	if s.link.version < stayingVersion || pool.Now() < s.describeAt {
		return nil
	}
	staying := new(StayingClients)
	for _, rows := range s.process.Staying() {
		staying.Clients = append(staying.Clients, pack(rows))
	}
	s.describeAt = pool.Now() + max(interval, time.Duration(len(staying.Clients))*pausePerClient)
	return staying
}

func (s *source) serveCommands() {
	killed := map[string]map[uint64]bool{}
	for _, command := range s.report.Commands {
		switch {
		case command.Kill == "":
			s.process.Cancel(command.ID)
		case killed[command.Kill] == nil:
			killed[command.Kill] = map[uint64]bool{command.ID: true}
		default:
			killed[command.Kill][command.ID] = true
		}
	}
	for message, ids := range killed {
		s.process.Kill(message, func(row stats.Socket) bool { return ids[row.ID] })
	}
}

// serveCancels waits a little, since the next round tells the other process that they have reached the server.
func (s *source) serveCancels() {
	if len(s.report.Cancels) == 0 {
		return
	}
	var all sync.WaitGroup
	for _, key := range s.report.Cancels {
		all.Go(func() {
			// The client may have moved here while an older process was asked.
			if key := cancelkey.Key(key); !s.keys.Cancel(key) && s.ForwardCancel(key) {
				s.keys.Cancel(key)
			}
		})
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
