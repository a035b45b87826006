package pool

import (
	"context"
	"errors"
	"slices"
	"time"

	"pooler/internal/process/wait"
)

// A backend outlives a change of its role's password, but cannot be replaced until the new one is known. So a pool whose
// password is refused keeps its backends, and its waiters wait for those.

const (
	// Dials with a password that was refused are so far apart. The pause doubles from the first to the second.
	minPasswordRetry = time.Second
	maxPasswordRetry = 5 * time.Second
	// passwordTrust is how long after a dial has worked the last backend may be retired without another.
	passwordTrust = time.Second
	// maxCheckTime bounds the wait for a dial that checks the password.
	maxCheckTime = 3 * time.Second
)

// PasswordError is the error of a Dial whose password the server has refused.
type PasswordError struct{ Cause error }

func (e PasswordError) Error() string { return e.Cause.Error() }
func (e PasswordError) Unwrap() error { return e.Cause }

// password is what a pool knows of whether it could replace its backends. Pool.mu guards it.
type password struct {
	// needed is set while clients depend on the backends, and those log in with a password.
	needed bool
	// refusal is nil unless the pool depends on the backends that it has. The latest dial that got it began at refusedDialAt.
	refusal       error
	refusedDialAt Instant
	retryDelay    time.Duration
	workedAt      Instant
	// checkSince is 0 unless a dial is wanted only to see whether it works. Its backend counts as idle from checkIdleSince.
	checkSince, checkIdleSince Instant
}

// NeedPassword says whether clients depend on backends that log in with a password. If so, a dial must work before the
// last backend is retired for its age or idleness. At first they do not.
func (p *Pool) NeedPassword(needed bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.password.needed = needed
}

// RetryPassword is for when the Dialer may have another password. A pool that has been refused then dials at once.
func (p *Pool) RetryPassword() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.password.refusal != nil {
		p.password.retryDelay = 0
		p.backoff.retryAt = longAgo
		p.wantCheckLocked(Now(), Now())
	}
}

// CheckPassword returns nil at once unless the password has been refused. Then it has it tried again, and returns the
// refusal if that still stands.
func (p *Pool) CheckPassword(ctx context.Context) error {
	asked := Now()
	if settled, refusal := p.checkPasswordOnce(asked); settled {
		return refusal
	}
	ctx, stop := context.WithTimeout(ctx, maxCheckTime)
	defer stop()
	var refusal error
	_ = wait.Until(ctx, func() (settled bool) { // With no news, the last refusal stands.
		settled, refusal = p.checkPasswordOnce(asked)
		return settled
	})
	return refusal
}

func (p *Pool) checkPasswordOnce(asked Instant) (settled bool, refusal error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.password.refusal == nil || p.password.refusedDialAt > asked {
		return true, p.password.refusal
	}
	if soonest := p.backoff.failedAt + minPasswordRetry; soonest < p.backoff.retryAt {
		p.backoff.retryAt = soonest
		p.wakeLocked()
	}
	p.wantCheckLocked(asked, Now())
	return false, p.password.refusal
}

func (p *Pool) wantCheckLocked(idleSince, now Instant) {
	if p.password.checkSince == 0 {
		p.password.checkSince, p.password.checkIdleSince = now, idleSince
		p.wakeLocked()
	}
}

// passwordWorkedLocked takes a new backend. One that only a check has asked for does not begin a new IdleTimeout, or an
// unused pool would replace its last backend for ever.
func (p *Pool) passwordWorkedLocked(s *Slot) (idleSince Instant) {
	idleSince = s.connectedAt
	if p.password.checkSince != 0 {
		idleSince = p.password.checkIdleSince
	}
	p.forgetRefusalLocked()
	p.password.workedAt = s.connectedAt
	return idleSince
}

func (p *Pool) forgetRefusalLocked() {
	p.password = password{needed: p.password.needed, refusedDialAt: longAgo, workedAt: longAgo}
}

// waitsOutRefusalLocked takes a dial's permanent error, and reports whether the waiters are to wait for the backends that
// are open.
func (p *Pool) waitsOutRefusalLocked(a dialAttempt, err error) bool {
	if !isPasswordError(err) || p.limits.HasFallback || p.liveLocked() == 0 || !p.generationConnected {
		p.forgetRefusalLocked()
		return false
	}
	pw := &p.password
	if a.probe || pw.refusal == nil { // Dials that fail together count once.
		pw.retryDelay = min(max(2*pw.retryDelay, minPasswordRetry), maxPasswordRetry)
	}
	pw.refusal, pw.refusedDialAt = err, max(pw.refusedDialAt, a.began)
	return true
}

func isPasswordError(err error) bool { return errors.As(err, new(PasswordError)) }

// retriesPasswordLocked reports whether a dial is wanted to see if a refusal still stands. Logins depend on that, so it
// may use the reserve, and take a place in a quota as a waiter does.
func (p *Pool) retriesPasswordLocked() bool {
	return p.password.refusal != nil && p.password.checkSince != 0
}

// endNeedlessRefusalLocked lets a pool that has lost its last backend dial at once, so that its waiters hear the cause.
// A pool that has been made too small for another dial forgets the refusal too, since nothing else could end it.
func (p *Pool) endNeedlessRefusalLocked() {
	isFull := p.liveLocked() >= p.limits.Size+p.limits.ReserveSize
	if p.liveLocked() > 0 && (p.password.refusal == nil || !isFull) {
		return
	}
	if p.password.refusal != nil {
		p.backoff.retryAt = longAgo
	}
	p.forgetRefusalLocked()
}

// mustKeepLocked reports whether a backend that is due to go for its age or idleness stays, because clients might get no
// other. It may ask for the dial that settles that.
func (p *Pool) mustKeepLocked(idleSince, now Instant) bool {
	pw := &p.password
	switch {
	case !pw.needed || p.limits.Lifetime == 0:
		return false
	case pw.refusal != nil:
		return true
	case p.liveLocked()-p.pins.held > 1, now-pw.workedAt < passwordTrust:
		return false
	case pw.checkSince != 0:
		return now-pw.checkSince < maxCheckTime
	case p.backoff.err != nil && now-p.backoff.failedAt < maxCheckTime, !p.hasRoomLocked():
		return false
	}
	p.wantCheckLocked(idleSince, now)
	return true
}

// mayYieldLocked reports whether a backend may close for a pool that has so many. The loss of a last one that cannot be
// replaced disconnects its clients, so only a pool with none may have that.
func (p *Pool) mayYieldLocked(backendsOfOther int) bool {
	return p.password.refusal == nil || !p.password.needed || p.liveLocked()-p.pins.held > 1 || backendsOfOther == 0
}

// hasRoomLocked reports whether one more backend would fit, once those that are retired have closed.
func (p *Pool) hasRoomLocked() bool {
	isFull := func(q membership) bool { return q.freeSoon() <= 0 }
	return p.liveLocked() < min(p.limits.Size, p.cap) && !slices.ContainsFunc(p.quotas[:], isFull)
}
