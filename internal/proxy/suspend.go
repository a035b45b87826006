package proxy

import (
	"context"

	"pooler/internal/process/wait"
	"pooler/internal/proto"
)

// Suspend stops taking clients' requests until RESUME, or until the operator's connection ends, which is lifetime.
func (p *Proxy) Suspend(ctx, lifetime context.Context) error {
	p.mu.Lock()
	if p.pause != nil || p.suspension.Load() != nil {
		p.mu.Unlock()
		return alreadyPaused()
	}
	suspension := newPause(lifetime)
	p.suspension.Store(suspension)
	p.mu.Unlock()
	context.AfterFunc(suspension.ctx, func() { p.suspension.CompareAndSwap(suspension, nil) })

	flushed, stop := wait.WithTimeout(ctx, p.config().SuspendTimeout)
	defer stop()
	for _, c := range p.allClients() {
		if drained := c.conn.Drained(); drained == nil || wait.For(flushed, drained) {
			continue
		}
		if ctx.Err() != nil {
			suspension.resume()
			return context.Cause(ctx)
		}
		c.act(func(t *turn) { c.fail(proto.Fatalf(proto.AdminShutdown, "suspend_timeout"), t) })
	}
	return nil
}

// awaitResume blocks while the pooler is suspended.
func (p *Proxy) awaitResume() {
	if suspension := p.suspension.Load(); suspension != nil {
		wait.For(p.ctx, suspension.ctx.Done())
	}
}

// awaitResume also returns when the client is ended, so that killing it need not wait for RESUME.
func (c *client) awaitResume() {
	suspension := c.proxy.suspension.Load()
	if suspension == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.reason == "" && suspension.ctx.Err() == nil {
		c.awaitChange(suspension.ctx.Done())
	}
}
