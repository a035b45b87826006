package pool

import (
	"time"

	"pooler/internal/pool/queue"
)

// Conn is the owner's side of a backend.
type Conn interface {
	// Start is called once, before the slot is offered to anyone.
	Start(*Slot)
	// Retire asks the owner to close an unused backend and then call Slot.Gone. It is called at most once and may race with
	// Gone. It must not block, take locks or call into this package.
	Retire(reason string)
}

type state uint8

const (
	active state = iota
	idle
	closing
	starting // The slot is inside Conn.Start, and still counts as a dial.
	gone
)

const (
	reasonClosed   = "pool closed"
	reasonPaused   = "pool paused"
	reasonSize     = "too many servers in the pool"
	reasonQuota    = "over max_db_connections or max_user_connections"
	reasonBudget   = "over the server's connection budget"
	reasonLifetime = "server lifetime over"
	reasonIdle     = "server idle timeout"
	reasonEvicted  = "evicted for another pool"
	reasonPanic    = "internal error"
)

// expiryGap spaces out a busy pool's lifetime retirements: backends dialled together would otherwise leave together and
// stall the queue.
const expiryGap = 100 * time.Millisecond

// Slot is one backend's place in a pool.
type Slot struct {
	Conn Conn
	// Tag describes the backend's state for Take. The holder writes it before Release.
	Tag uint64

	pool        *Pool
	generation  uint64
	connectedAt Instant

	// The pool's mu guards the rest.
	node              node[Slot]
	hold              queue.Hold
	state             state
	pinned            bool
	idleSince         Instant
	retireReason      string // This is set once, when the slot is retired.
	closeNeededReason string // If this is set, the slot is retired as soon as it is unused.
}

// Release gives the slot back. It turns idle, is retired, or passes to the
// next waiter, which is then returned: the caller must call its Grant, after
// dropping its own locks. After Gone, Release does nothing.
func (s *Slot) Release(now Instant) Waiter { return s.release(now, true) }

// Return is Release for a holder that has made no use of the backend, so a Lifetime of zero is not over.
func (s *Slot) Return(now Instant) Waiter { return s.release(now, false) }

func (s *Slot) release(now Instant, used bool) Waiter {
	p := s.pool
	p.mu.Lock()
	defer p.unlockAndRetire()
	if s.state != active {
		return nil
	}
	p.waiters.End(&s.hold, now)
	reason := p.closeReasonLocked(s)
	switch {
	case reason != "":
	case now-s.connectedAt >= p.limits.Lifetime && (used || p.limits.Lifetime > 0) && p.mayExpireLocked(now) &&
		!p.mustKeepLocked(now, now):
		p.lastExpiry = now
		reason = reasonLifetime
	case p.manager.contended.Load() && p.satisfyClaimLocked(s, now):
		reason = reasonEvicted
	default:
		return p.offerLocked(s, now)
	}
	p.retireLocked(s, reason)
	return nil
}

func (p *Pool) mayExpireLocked(now Instant) bool {
	gap := min(expiryGap, p.limits.Lifetime/time.Duration(p.liveLocked()))
	return gap == 0 || now-p.lastExpiry >= gap
}

// Gone reports that the backend is closed, which frees its place. It is valid in any state, also while a Grant of the slot
// is on its way.
func (s *Slot) Gone() {
	p := s.pool
	p.mu.Lock()
	defer p.unlockAndRetire()
	s.unpinLocked()
	p.waiters.End(&s.hold, Now())
	was := s.state
	s.state = gone
	switch was {
	case starting, gone:
		return // A starting slot still counts as a dial, which frees the place.
	case closing:
		p.closing--
		p.freePlaceLocked(0)
	case idle:
		p.idle.remove(&s.node)
		p.lostAt = Now()
		p.freePlaceLocked(1)
	case active:
		p.active--
		p.lostAt = Now()
		p.freePlaceLocked(1)
	}
}

// MarkCloseNeeded retires the slot as soon as it is unused.
func (s *Slot) MarkCloseNeeded(reason string) {
	s.pool.mu.Lock()
	defer s.pool.unlockAndRetire()
	s.closeNeededReason = reason
	if s.state == idle {
		s.pool.retireLocked(s, reason)
	}
}

// CloseNeeded reports whether Reconnect or MarkCloseNeeded has marked the slot for retirement.
func (s *Slot) CloseNeeded() bool {
	s.pool.mu.Lock()
	defer s.pool.mu.Unlock()
	return s.generation != s.pool.generation || s.closeNeededReason != ""
}

// IdleSince tells the holder when the slot was last released, or dialled.
func (s *Slot) IdleSince() Instant { return s.idleSince }

// closeReasonLocked returns why a live slot must not be lent again, or "".
func (p *Pool) closeReasonLocked(s *Slot) string {
	switch {
	case p.closed:
		return reasonClosed
	case p.paused:
		return reasonPaused
	case s.generation != p.generation:
		return p.reconnectReason
	case s.closeNeededReason != "":
		return s.closeNeededReason
	case p.liveLocked() > min(p.limits.Size+p.limits.ReserveSize, p.cap):
		return reasonSize
	case p.quotas[databaseQuota].freeSoon() < 0 || p.quotas[userQuota].freeSoon() < 0:
		return reasonQuota
	case p.budgetExceeded && p.overBudgetLocked():
		return reasonBudget
	}
	return ""
}

// offerLocked passes an active slot to the next waiter, or makes it idle.
func (p *Pool) offerLocked(s *Slot, now Instant) Waiter {
	s.idleSince, p.lastOffer = now, now
	if t := p.waiters.Next(&s.hold, p.idle.len+1, now); t != nil {
		return waiterOf(t)
	}
	p.active--
	s.state = idle
	p.idle.push(&s.node, s)
	return nil
}

// retireLocked takes an idle or active slot out of service. The caller must release mu through unlockAndRetire.
func (p *Pool) retireLocked(s *Slot, reason string) {
	if s.state == idle {
		p.idle.remove(&s.node)
	} else {
		p.active--
	}
	s.state, s.retireReason = closing, reason
	p.closing++
	p.chargeLocked(0, -1)
	p.retired = append(p.retired, s)
}

// freePlaceLocked frees the place of a backend or dial that has left the pool's own counts. unretired is 0 if it had been
// retired, and otherwise 1.
func (p *Pool) freePlaceLocked(unretired int) {
	p.chargeLocked(-1, -unretired)
	if p.drained != nil && p.totalLocked() == 0 {
		close(p.drained)
		p.drained = nil
	}
	p.wakeLocked()
}
