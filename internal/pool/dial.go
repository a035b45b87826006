package pool

import (
	"cmp"
	"context"
	"errors"
	"time"

	"pooler/internal/process/panics"
)

// Dialer opens a pool's backends.
type Dialer interface {
	// Dial must return soon after ctx ends. The backend must outlive ctx.
	Dial(ctx context.Context) (Conn, error)
	// Temporary reports whether an error of Dial may pass by itself.
	Temporary(error) bool
}

const (
	maxDials       = 8 // Each pool runs at most so many dials at once.
	minBackoff     = 20 * time.Millisecond
	maxBackoff     = 200 * time.Millisecond
	minSizeBackoff = 2 * time.Second // This applies to dials for MinSize, when nobody waits.
	// stallTimeout is how long a queue may stand still before its pool's backends no longer count as serving it. Sessions
	// can hold them for days.
	stallTimeout = time.Second
)

var errDiedAtOnce = errors.New("the server closed the connection right after login")

// backoff is what a pool remembers of the dials that failed since one last worked.
type backoff struct {
	err                     error
	delay                   time.Duration
	probing                 bool    // The one dial that is allowed while err is set is under way.
	retryAt, minSizeRetryAt Instant // No dial for a waiter, or for MinSize, starts before its time.
	failedAt                Instant
	outage                  outage
}

func noBackoff() backoff { return backoff{retryAt: longAgo, minSizeRetryAt: longAgo} }

// minSizeLocked is the number of backends to keep without demand.
func (p *Pool) minSizeLocked() int {
	if !p.warm {
		return 0
	}
	return p.limits.MinSize
}

// shortfallLocked is how many more backends the waiters could use, and the reservations need.
func (p *Pool) shortfallLocked() int { return p.waiters.Wanted() - p.idle.len }

// dialsWantedLocked returns how many dials should start now, quotas aside.
func (p *Pool) dialsWantedLocked(now Instant) int {
	size := p.limits.Size
	if now-p.waiters.OldestSince(now) >= p.limits.ReserveTimeout || p.retriesPasswordLocked() {
		size += p.limits.ReserveSize
	}
	room := min(min(size, p.cap)-p.totalLocked(), maxDials-p.dialing)
	if room <= 0 || p.paused || p.closed || p.backoff.probing || now < p.backoff.retryAt {
		return 0
	}
	if p.backoff.err != nil {
		room = 1
	}
	need := p.shortfallLocked()
	if p.password.checkSince != 0 {
		need = max(need, 1)
	}
	if now >= p.backoff.minSizeRetryAt {
		need = max(need, p.minSizeLocked()-p.liveLocked())
	} else if p.waiters.Len() == 0 && p.password.checkSince == 0 {
		return 0
	}
	return max(0, min(need-p.dialing, room))
}

// dialAttempt is what was true when a dial started.
type dialAttempt struct {
	ctx        context.Context // The context ends when the pool is paused, reconnected or closed.
	timeout    time.Duration
	generation uint64
	probe      bool
	began      Instant
}

// startDialsLocked starts at most n dials. Its lock is Manager.mu, so the room that the manager has just seen in the quotas
// is still there.
func (p *Pool) startDialsLocked(n int, now Instant) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for range min(n, p.dialsWantedLocked(now)) {
		a := dialAttempt{p.dialCtx, p.limits.ConnectTimeout, p.generation, p.backoff.err != nil, now}
		p.backoff.probing = a.probe
		p.dialing++
		p.chargeLocked(1, 1)
		p.manager.running.Go(func() { p.dial(a) })
	}
	if p.dialing > 0 && p.connectedNode.item == nil {
		p.manager.connected.push(&p.connectedNode, p)
	}
}

// dial is one dial's goroutine. A panic in a callback counts as a permanent failure, so that the waiters are told.
func (p *Pool) dial(a dialAttempt) {
	var s *Slot
	var err error
	var temporary bool
	panicked := panics.Catch(p.manager.log, func() {
		ctx, cancel := context.WithTimeout(a.ctx, a.timeout)
		defer cancel()
		if a.probe {
			go p.watchSilentDial(ctx)
		}
		var conn Conn
		conn, err = p.dialer.Dial(ctx)
		if err != nil {
			temporary = ctx.Err() != nil || p.dialer.Temporary(err)
			return
		}
		now := Now()
		s = &Slot{Conn: conn, pool: p, generation: a.generation, connectedAt: now, idleSince: now, state: starting}
		conn.Start(s)
	})
	if failure := cmp.Or(panicked, err); failure != nil {
		p.mu.Lock()
		defer p.unlockAndRetire()
		if s != nil { // Start has panicked, so the owner may never call Gone.
			s.state, s.retireReason = gone, reasonPanic
			p.retired = append(p.retired, s)
		}
		p.dialFailedLocked(a, failure, temporary)
		return
	}
	if w := p.admit(a, s); w != nil {
		p.grant(w, s)
	}
}

// grant hands a new slot to its first waiter. After a panic nobody is known to hold the slot, so it is retired.
func (p *Pool) grant(w Waiter, s *Slot) {
	if err := panics.Catch(p.manager.log, func() { w.Grant(s) }); err != nil {
		p.mu.Lock()
		defer p.unlockAndRetire()
		if s.state == active || s.state == idle {
			p.waiters.End(&s.hold, Now())
			p.retireLocked(s, reasonPanic)
		}
		go p.refuse(w, err)
	}
}

// admit turns a dial into a live slot, and returns the waiter that it goes to, if any.
func (p *Pool) admit(a dialAttempt, s *Slot) Waiter {
	p.mu.Lock()
	defer p.unlockAndRetire()
	if s.state == gone {
		p.dialFailedLocked(a, errDiedAtOnce, true)
		return nil
	}
	idleSince := s.connectedAt
	if a.ctx.Err() == nil {
		idleSince = p.passwordWorkedLocked(s)
		p.backoff = noBackoff()
		p.lostAt = 0
	}
	p.generationConnected = p.generationConnected || a.generation == p.generation
	p.dialing--
	p.active++
	s.state = active
	p.wakeLocked()
	if reason := p.closeReasonLocked(s); reason != "" {
		p.retireLocked(s, reason)
		return nil
	}
	w := p.offerLocked(s, s.connectedAt)
	if w == nil {
		s.idleSince = idleSince
	}
	return w
}

func (p *Pool) dialFailedLocked(a dialAttempt, err error, temporary bool) {
	p.dialing--
	p.freePlaceLocked(1)
	if a.ctx.Err() != nil {
		return // The dial was cancelled, so it says nothing about the present server.
	}
	now, b := Now(), &p.backoff
	if a.probe || b.err == nil { // Dials that fail together count once.
		b.delay = min(max(2*b.delay, minBackoff), p.limits.MaxBackoff)
		b.probing = false
	}
	p.password.checkSince = 0
	switch {
	case temporary:
	case p.waitsOutRefusalLocked(a, err):
		b.delay = p.password.retryDelay
	case p.isServingLocked(now) && isPasswordError(err):
		b.delay = minPasswordRetry
	case p.isServingLocked(now):
		b.delay = p.limits.MaxBackoff
	default:
		p.refuseAllLocked(err)
		b.delay = minBackoff // The next waiter should hear its own answer at once too.
	}
	b.err, b.failedAt = err, now
	b.retryAt, b.minSizeRetryAt = now+b.delay, now+minSizeBackoff
	p.noteOutageLocked(a, err, now)
}

// isServingLocked reports whether the backends that are open keep the queue moving, so that it needs no dial.
func (p *Pool) isServingLocked(now Instant) bool {
	return p.active > 0 && p.generationConnected && now-max(p.lastOffer, p.waiters.OldestSince(now)) < stallTimeout
}
