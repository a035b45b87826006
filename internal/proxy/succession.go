package proxy

import (
	"context"
	"errors"
	"os"
	"time"

	"go.uber.org/zap"

	"pooler/internal/admin"
	"pooler/internal/pool"
	"pooler/internal/process/takeover"
	"pooler/internal/process/wait"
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
	close(s.done)
	if !abandoned {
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
		close(landed)
		if err != nil {
			return err
		} else if round.Abandoned {
			return errAbandoned
		}
		var report takeover.Report
		report, landed = s.answer(round, sockets)
		_ = s.link.Send(report)
		if report.Leave && !wait.Closed(s.told) {
			close(s.told)
		}
	}
}

// answer also returns the channel to close when the report's cancel requests have landed.
func (s *succession) answer(round takeover.Round, sockets []*os.File) (takeover.Report, chan struct{}) {
	p := s.proxy
	p.mu.Lock()
	s.caps, s.paused = round.Caps, round.Paused
	if s.caps == nil {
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
