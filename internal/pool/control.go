package pool

import (
	"cmp"
	"context"

	"pooler/internal/process/wait"
)

// SetLimits applies new limits, to existing backends and waiters too.
func (p *Pool) SetLimits(l Limits) {
	p.manager.mu.Lock()
	defer p.manager.mu.Unlock()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return
	}
	p.limits = l.normalized()
	p.waiters.Configure(l.Queue, Now())
	p.joinQuotasLocked()
	p.wakeLocked()
}

// Uncapped lifts a cap.
const Uncapped = -1

// SetCap limits the pool below its size, even to nothing, while another process uses the rest.
func (p *Pool) SetCap(n int) {
	if n == Uncapped {
		n = unlimited
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if n != p.cap {
		p.cap = n
		p.wakeLocked()
	}
}

// KeepWarm says whether Limits.MinSize applies. At first it does not.
func (p *Pool) KeepWarm(warm bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.warm != warm && p.limits.MinSize > 0 {
		p.wakeLocked()
	}
	p.warm = warm
}

// Pause stops lending and dialling, and retires each backend as soon as it is unused. Waiters stay queued, and can still
// time out.
func (p *Pool) Pause() {
	p.mu.Lock()
	defer p.unlockAndRetire()
	p.paused = true
	p.resetLocked()
}

// Resume undoes Pause.
func (p *Pool) Resume() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.paused = false
	p.wakeLocked()
}

// Reconnect retires each present backend as soon as it is unused, and cancels the dials under way.
func (p *Pool) Reconnect(reason string) {
	p.mu.Lock()
	defer p.unlockAndRetire()
	p.generation++
	p.generationConnected = false
	p.reconnectReason = cmp.Or(reason, "reconnect requested")
	p.resetLocked()
}

// RetireIdle retires the backends that have been idle since before a moment.
func (p *Pool) RetireIdle(before Instant, reason string) {
	p.mu.Lock()
	defer p.unlockAndRetire()
	for n := p.idle.oldest; n != nil; {
		s := n.item
		n = n.newer
		if s.idleSince <= before {
			p.retireLocked(s, reason)
		}
	}
}

// Close refuses present and future waiters with ErrClosed, and retires each backend as soon as it is unused. It does not
// wait; Drained does.
func (p *Pool) Close() {
	p.mu.Lock()
	defer p.unlockAndRetire()
	p.closed = true
	p.refuseAllLocked(ErrClosed)
	p.resetLocked()
}

// resetLocked drops the idle backends, the dials and their past failures. The caller has just given every backend a reason
// to close.
func (p *Pool) resetLocked() {
	for p.idle.len > 0 {
		s := p.idle.oldest.item
		p.retireLocked(s, p.closeReasonLocked(s))
	}
	p.cancelDials()
	p.dialCtx, p.cancelDials = context.WithCancel(context.Background())
	p.backoff = noBackoff()
	p.forgetRefusalLocked()
	p.wakeLocked()
}

// Drained waits until the pool has no backends and no dials.
func (p *Pool) Drained(ctx context.Context) error {
	p.mu.Lock()
	if p.totalLocked() == 0 {
		p.mu.Unlock()
		return nil
	}
	if p.drained == nil {
		p.drained = make(chan struct{})
	}
	drained := p.drained
	p.mu.Unlock()
	if !wait.For(ctx, drained) {
		return ctx.Err()
	}
	return nil
}
