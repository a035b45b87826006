package proxy

import (
	"cmp"
	"context"
	"errors"
	"net"
	"slices"
	"time"

	"pooler/internal/admin"
	"pooler/internal/pool"
	"pooler/internal/process/listen"
	"pooler/internal/proto"
)

// Shutdown stops accepting, and stops altogether when the mode's wait is over. It does not wait.
func (p *Proxy) Shutdown(mode admin.ShutdownMode) {
	p.mu.Lock()
	if p.stopping == nil {
		close(p.closing)
	}
	p.stopping = &mode
	p.mu.Unlock()
	// The Unix socket stays open to the last, for the console.
	listen.Close(slices.DeleteFunc(slices.Clone(p.listeners), func(l net.Listener) bool { return l.Addr().Network() == "unix" }))
	switch mode {
	case admin.ShutdownImmediate:
		p.stop(stoppingNow())
	case admin.ShutdownDrain:
		p.drainingSince.CompareAndSwap(0, int64(pool.Now()))
		p.log.Info("draining: each client is closed at the end of its transaction")
		p.visitClients()
	case admin.ShutdownWaitForServers:
		for _, each := range p.poolsOf("") {
			each.Close()
		}
	}
}

// Closing closes when Shutdown is first called.
func (p *Proxy) Closing() <-chan struct{} { return p.closing }

// ShuttingDown reports whether Shutdown has been called.
func (p *Proxy) ShuttingDown() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.stopping != nil
}

// Draining reports whether each client is to be closed at the end of its transaction.
func (p *Proxy) Draining() bool { return p.drainingSince.Load() != 0 }

func (p *Proxy) drainOverdue(by time.Duration) bool {
	return passed(pool.Instant(p.drainingSince.Load()), p.config().DrainTimeout, pool.Now()-by)
}

// enforceDrain cuts the transactions that have outlasted drain_timeout.
func (p *Proxy) enforceDrain() {
	if p.drainOverdue(0) {
		for _, c := range p.allClients() {
			c.act(func(t *turn) { c.fail(shuttingDown(), t) })
		}
	}
}

// drained reports whether a shutdown has nothing more to wait for.
func (p *Proxy) drained() bool {
	p.mu.Lock()
	mode, clients, guests := p.stopping, len(p.clients), len(p.guests)
	p.mu.Unlock()
	switch {
	case mode == nil:
		return false
	case p.Draining():
		// Backends that are closing may have a query to cancel, which would otherwise run on after the exit.
		closing := slices.ContainsFunc(p.poolsOf(""), func(each *pool.Pool) bool { return each.Snapshot().Closing > 0 })
		return clients == 0 && !closing || p.drainOverdue(time.Second)
	case *mode == admin.ShutdownWaitForClients:
		return clients+guests == 0
	}
	return !slices.ContainsFunc(p.poolsOf(""), func(each *pool.Pool) bool { return each.Snapshot() != pool.Snapshot{} })
}

// closeEverything tells the clients why they are cut off, and gives the last words a moment to be sent.
func (p *Proxy) closeEverything() {
	const patience = time.Second
	listen.Close(p.listeners)
	cause, _ := errors.AsType[*proto.Error](context.Cause(p.ctx))
	for _, c := range p.allClients() {
		c.act(func(t *turn) { c.fail(cmp.Or(cause, shuttingDown()), t) })
	}
	pools := p.poolsOf("")
	p.manager.Close()
	p.resolver.Close()
	_ = p.pacer.Close() // it has nothing to flush
	ctx, stop := context.WithTimeout(context.Background(), patience)
	defer stop()
	if s := p.succession.Load(); s != nil {
		s.awaitFarewell(ctx)
	}
	for _, draining := range pools {
		_ = draining.Drained(ctx) // the exit closes what is left
	}
	p.ledger.Close()
	go func() {
		p.serving.Wait()
		stop()
	}()
	<-ctx.Done()
}
