package proxy

import (
	"cmp"
	"context"
	"errors"
	"net"
	"slices"
	"sync"
	"time"

	"pooler/internal/admin"
	"pooler/internal/client/relay"
	"pooler/internal/pool"
	"pooler/internal/process/instance"
	"pooler/internal/process/listen"
	"pooler/internal/process/wait"
	"pooler/internal/proto"
)

// shutdown is how far the pooler has come in stopping.
type shutdown struct {
	proxy         *Proxy
	closing, done chan struct{}

	// mu guards the mode of the latest Shutdown, and when the first drain began, or 0.
	mu            sync.Mutex
	mode          admin.ShutdownMode
	drainingSince pool.Instant
}

// Shutdown stops accepting, and stops altogether when the mode's wait is over. It does not wait.
func (s *shutdown) Shutdown(mode admin.ShutdownMode) {
	p := s.proxy
	s.mu.Lock()
	p.registry.Stop(mode == admin.ShutdownWaitForServers && !p.relay.RefuseNewTransactions())
	s.mode = mode
	if mode == admin.ShutdownDrain && s.drainingSince == 0 {
		s.drainingSince = pool.Now()
	}
	if !s.ShuttingDown() {
		close(s.closing)
	}
	s.mu.Unlock()
	// The Unix socket stays open to the last, for the console.
	listen.Close(slices.DeleteFunc(slices.Clone(p.acceptor.Listeners()), func(l net.Listener) bool { return l.Addr().Network() == "unix" }))
	switch mode {
	case admin.ShutdownImmediate:
		// The detail has libpq's words for PgBouncer's silent exit, by which client pools recognise a dead connection.
		err := instance.ShuttingDown()
		err.Detail = "The server closed the connection unexpectedly, in an immediate shutdown of the pooler."
		p.pooler.Stop(err)
	case admin.ShutdownDrain:
		p.pooler.Log.Info("draining: each client is closed at the end of its transaction")
		p.relay.Drain()
	}
}

// Closing closes when Shutdown is first called.
func (s *shutdown) Closing() <-chan struct{} { return s.closing }

// Done closes when the pooler has shut down.
func (s *shutdown) Done() <-chan struct{} { return s.done }

// ShuttingDown reports whether Shutdown has been called.
func (s *shutdown) ShuttingDown() bool { return wait.Closed(s.closing) }

func (s *shutdown) draining() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.drainingSince != 0
}

// checkShutdown cuts the transactions that have outlasted drain_timeout, and stops the pooler once its wait is over.
func (s *shutdown) checkShutdown() {
	if !s.ShuttingDown() {
		return
	}
	s.mu.Lock()
	mode, drainingSince := s.mode, s.drainingSince
	s.mu.Unlock()
	p := s.proxy
	timeout, now := p.pooler.Config().DrainTimeout, pool.Now()
	if pool.Passed(drainingSince, timeout, now) {
		p.relay.Kill(instance.ShuttingDown(), nil)
	}
	var over bool
	switch {
	case drainingSince != 0:
		// Backends that are closing may have a query to cancel, which would otherwise run on after the exit.
		over = p.relay.Len() == 0 && !p.relay.Stopping() || pool.Passed(drainingSince, timeout, now-relay.CutTimeout-time.Second)
	case mode == admin.ShutdownWaitForClients:
		over = p.relay.Len()+p.unpooled.Len() == 0
	case mode == admin.ShutdownWaitForServers && p.relay.RefuseNewTransactions():
	default:
		p.registry.Stop(true)
		over = !p.registry.AnyPool("", func(s pool.Snapshot) bool { return s != pool.Snapshot{} })
	}
	if over {
		p.pooler.Stop(instance.ShuttingDown())
	}
}

// closeEverything tells the clients why they are cut off, and gives that a moment to be sent.
func (s *shutdown) closeEverything() {
	defer close(s.done)
	p := s.proxy
	listen.Close(p.acceptor.Listeners())
	cause, _ := errors.AsType[*proto.Error](context.Cause(p.pooler.Context))
	p.relay.Kill(cmp.Or(cause, instance.ShuttingDown()), nil)
	_ = wait.Until(context.Background(), func() bool { return !p.relay.Cutting() }) // relay.CutTimeout bounds it.
	ctx, stop := context.WithTimeout(context.Background(), time.Second)
	defer stop()
	p.registry.Close(ctx)
	p.servers.Resolver.Close()
	_ = p.pooler.Pacer.Close() // It has nothing to flush.
	p.Takeover.AwaitSourceTold(ctx)
	p.servers.Budget.Close()
	_ = wait.Until(ctx, func() bool { return p.unpooled.Len() == 0 }) // The exit closes what is left.
}
