package proxy

import (
	"context"
	"errors"
	"math"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"pooler/internal/admin"
	"pooler/internal/pool"
	"pooler/internal/process/takeover"
)

const (
	roundInterval = 20 * time.Millisecond
	// movePatience bounds each step of a client's move, and so how long its batch is kept waiting.
	movePatience = 3 * time.Second
)

// handover is the old process's side of a takeover. The goroutine in HandOver owns it, except for hurry.
type handover struct {
	proxy  *Proxy
	link   *takeover.Link
	hurry  chan struct{} // a client with a request has frozen
	shares map[takeover.Pool]*takeover.Share
	caps   map[*pool.Pool]int
	report takeover.Report
	paused []string // for the next round
}

// Offer describes what a successor must keep up, once this process can be taken over.
func (p *Proxy) Offer() takeover.Offer {
	if before := p.succession.Load(); before != nil {
		before.dismiss()
	}
	offer := takeover.Offer{Version: takeover.Version, Paused: p.pauses()}
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case p.succession.Load() != nil:
		offer.Refusal = "the pooler before the running one is still draining: try again shortly"
	case p.stopping != nil:
		offer.Refusal = "the running pooler is shutting down"
	case p.suspension.Load() != nil:
		offer.Refusal = "the running pooler is suspended: run RESUME first"
	}
	for _, db := range p.databases {
		if db.disabled {
			offer.Disabled = append(offer.Disabled, db.name)
		}
	}
	return offer
}

// HandOver moves the clients to a successor that is accepting already, and then shuts down. After an error this
// process carries on with the clients that it still has.
func (p *Proxy) HandOver(link *takeover.Link, successor int) error {
	h := &handover{
		proxy: p, link: link, hurry: make(chan struct{}, 1),
		shares: map[takeover.Pool]*takeover.Share{}, caps: map[*pool.Pool]int{},
	}
	resumeAccepting := p.pauseAccepting()
	p.mu.Lock()
	p.handover.Store(h)
	for _, g := range p.groups {
		open := g.pool.Snapshot().Open()
		g.pool.SetCap(open)
		h.caps[g.pool] = open
	}
	p.mu.Unlock()

	p.log.Info("a new process accepts the clients", zap.Int("pid", successor))
	err := h.run()
	if err == nil {
		p.Shutdown(admin.ShutdownImmediate)
		return nil
	}
	p.mu.Lock()
	p.handover.Store(nil)
	p.uncap()
	stopping := p.stopping != nil
	p.mu.Unlock()
	h.thaw(h.frozen(math.MaxInt, false))
	resumeAccepting()
	if stopping {
		p.visitClients() // those that were spared the drain, to be moved
		return nil
	}
	return err
}

func (h *handover) run() error {
	p, began := h.proxy, pool.Now()
	var start []uint64
	for {
		if overdue := passed(began, p.config().TakeoverTimeout, pool.Now()); (overdue || h.report.Leave) && !p.Draining() {
			p.Shutdown(admin.ShutdownDrain)
		}
		last := len(start) == 0 && p.isDeserted()
		movers := h.frozen(takeover.MaxSockets, true)
		var err error
		start, err = h.round(start, movers)
		if err != nil || last || len(start) == 0 && p.ctx.Err() != nil {
			return err
		}
		h.paused = p.followPauses(h.report.Paused)
		h.serveCancels()
		if len(start) == 0 {
			select {
			case <-h.hurry:
			case <-time.After(roundInterval):
			}
		}
	}
}

// intercept freezes a client that needs a backend, since a busy one might never be found idle. The caller holds c.mu.
func (h *handover) intercept(c *client) bool {
	if h == nil || !c.freeze(h) {
		return false
	}
	select {
	case h.hurry <- struct{}{}:
	default:
	}
	return true
}

// isDeserted reports whether only consoles are left.
func (p *Proxy) isDeserted() bool {
	arriving := p.arrivals.Load() // read first: an arrival is counted until it is a client
	p.mu.Lock()
	defer p.mu.Unlock()
	return arriving == int64(p.consoles()) && len(p.clients) == 0 && len(p.guests) == p.consoles()
}

// round starts the clients that the last one has sent, sends more, and returns those to start next.
func (h *handover) round(start []uint64, movers []mover) (next []uint64, err error) {
	round := takeover.Round{Start: start, Caps: h.share(), Paused: h.paused}
	var sockets []int
	movers = h.keep(movers, mover.prepare)
	for _, m := range movers {
		m.mu.Lock()
		round.Clients, sockets = append(round.Clients, m.describe()), append(sockets, m.descriptor)
		m.mu.Unlock()
	}
	h.report = takeover.Report{}
	err = h.link.Send(round, sockets...)
	if err == nil {
		_, err = h.link.Receive(&h.report)
	}
	movers = h.keep(movers, func(m mover, ctx context.Context) bool { return slices.Contains(h.report.Held, m.id) && m.flush(ctx) })
	for _, m := range movers {
		// From here on it is never served again: the other process may run its request, whatever we hear back.
		if m.letGo(m.move, "handed over to the new process") {
			next = append(next, m.id)
		}
	}
	return next, err
}

// serveCancels waits a little, since the next round tells the other process that they have landed.
func (h *handover) serveCancels() {
	if len(h.report.Cancels) == 0 {
		return
	}
	var all sync.WaitGroup
	for _, key := range h.report.Cancels {
		all.Go(func() { h.proxy.cancelHere(cancelKey{key.PID, key.Secret}) })
	}
	ctx, stop := context.WithTimeout(context.Background(), movePatience)
	defer stop()
	go func() {
		all.Wait()
		stop()
	}()
	<-ctx.Done()
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		h.proxy.log.Warn("cancel requests are slow to land", zap.Int("requests", len(h.report.Cancels)))
	}
}
