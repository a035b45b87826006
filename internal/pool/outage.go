package pool

import (
	"context"
	"errors"
	"fmt"
	"time"

	"pooler/internal/process/wait"
)

const (
	// outageMemory is how long an outage is remembered with no dial. After that nobody knows that it has not ended.
	outageMemory = time.Minute
	// silentWait is how long a client waits for a server that is down and does not even refuse.
	silentWait = time.Second
	// outageCheckInterval is the precision of that wait.
	outageCheckInterval = 50 * time.Millisecond
)

// UnreachableError is the error of a Dial that has found no server to log in to. A server that is full has been reached.
type UnreachableError struct{ Cause error }

func (e UnreachableError) Error() string { return e.Cause.Error() }
func (e UnreachableError) Unwrap() error { return e.Cause }

// DownTimeout refuses a waiter once the server has been unreachable for Limits.DownTimeout.
type DownTimeout struct {
	Down          time.Duration
	LastDialError error
}

func (e *DownTimeout) Error() string {
	return fmt.Sprintf("the server has been unreachable for %v: %v", e.Down.Round(time.Millisecond), e.LastDialError)
}

// outage is a run of dials that have not reached the server.
type outage struct {
	err error // err is the latest of their errors, and nil if there is no outage.
	// The first of them began at since, and the latest ended at failedAt.
	since, failedAt Instant
	// silent is set if the latest was slow to fail, so that the next will be too.
	silent bool
}

// noteOutageLocked takes a failed dial. Once the server is down, it refuses the waiters that came before the dial began.
// The others get a dial of their own, so that none is refused for a server that is back.
func (p *Pool) noteOutageLocked(a dialAttempt, err error, now Instant) {
	if !errors.As(err, new(UnreachableError)) {
		return
	}
	o := &p.backoff.outage
	if o.err == nil || a.began-o.failedAt > outageMemory {
		o.since = a.began
	}
	o.err, o.failedAt = err, now
	o.silent = now-a.began >= min(silentWait, p.limits.DownTimeout)
	if o.silent && p.isDownLocked(now) {
		p.backoff.retryAt = now // The dial itself has been the pause.
	}
	p.refuseIfDownLocked(a.began, now)
}

func (p *Pool) isDownLocked(now Instant) bool {
	o := &p.backoff.outage
	return o.err != nil && now-o.since >= p.limits.DownTimeout && now-o.failedAt <= outageMemory
}

// refuseIfDownLocked refuses the waiters that came by a certain time.
func (p *Pool) refuseIfDownLocked(cameBy, now Instant) {
	if !p.isDownLocked(now) || p.isServingLocked(now) {
		return
	}
	o := &p.backoff.outage
	for p.waiters.Len() > 0 && p.waiters.OldestSince(now) <= cameBy {
		p.refuseOldestLocked(&DownTimeout{Down: now - o.since, LastDialError: o.err})
	}
}

// watchSilentDial keeps waiters from waiting out a dial to a silent server. It returns when the dial's ctx ends.
func (p *Pool) watchSilentDial(ctx context.Context) {
	for wait.For(ctx, time.After(outageCheckInterval)) {
		p.mu.Lock()
		now := Now()
		if p.backoff.outage.silent {
			p.refuseIfDownLocked(now-min(silentWait, p.limits.DownTimeout), now)
		}
		p.mu.Unlock()
	}
}

// AnswersSoon reports whether a borrower that came at since can expect a backend, or a refusal, in a moment. It cannot
// during a pause, after a dial has failed, or while every backend stays with its holder.
func (p *Pool) AnswersSoon(since, now Instant) bool {
	const standstill = 100 * time.Millisecond
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case p.paused:
		return false
	case p.isDownLocked(now), p.active > 0 && now-p.lastOffer < standstill:
		return true
	case p.backoff.err != nil && p.backoff.failedAt >= since, p.password.refusal != nil:
		return false
	}
	return p.dialing > 0 || !p.throttled && p.liveLocked() < min(p.limits.Size, p.cap)
}
