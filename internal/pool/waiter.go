package pool

import (
	"errors"
	"fmt"
	"time"

	"pooler/internal/pool/queue"
	"pooler/internal/process/panics"
)

// Waiter is a borrower in the queue.
type Waiter interface {
	// Grant makes the waiter the slot's holder. The backend may have died meanwhile.
	Grant(*Slot)
	// Refuse ends the wait. It runs on a goroutine of its own, so a slow one delays nobody.
	Refuse(error)
}

// Ticket is a waiter's place in a queue, and its Waiter field has one. Borrowers embed it, and may reuse it once Grant
// or Refuse has been called or Leave has returned true. Until then the pool's lock guards it.
type Ticket = queue.Ticket

func waiterOf(t *Ticket) Waiter { return t.Waiter.(Waiter) }

// ErrClosed refuses the waiters of a closed pool.
var ErrClosed = errors.New("the pool is closed")

// WaitTimeout refuses a waiter that has waited for its application's timeout.
type WaitTimeout struct {
	queue.Expiry
	// LastDialError is nil unless the pool's latest dial failed.
	LastDialError error
}

func (e *WaitTimeout) Error() string {
	text := fmt.Sprintf("no server connection became free in %v", e.Waited.Round(time.Millisecond))
	if e.LastDialError != nil {
		text += "; the last attempt to connect failed: " + e.LastDialError.Error()
	}
	return text
}

// Shed refuses a waiter whose application's wait has stayed above its target.
type Shed struct{ queue.Expiry }

func (e *Shed) Error() string {
	return fmt.Sprintf("shed after waiting %v for a server connection", e.Waited.Round(time.Millisecond))
}

// Wait returns an idle slot if the ticket may have one. Otherwise it queues the ticket and returns nil, and exactly one
// of Grant and Refuse follows unless Leave returns true first. A request that has waited before gives the time when that
// began, and so keeps its place and its timeout.
func (p *Pool) Wait(t *Ticket, since Instant) *Slot {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		go p.refuse(waiterOf(t), ErrClosed)
		return nil
	}
	if p.idle.len > 0 {
		if s := p.admitLocked(t, p.nextIdleLocked(), Now()); s != nil {
			return s
		}
	}
	p.waiters.Push(t, since)

	// The manager polls a pool in use at least once in each timeout. It is late only for an empty pool, or an old wait.
	due := since + p.limits.ReserveTimeout
	if deadline, ok := t.Deadline(); ok {
		due = min(due, deadline)
	}
	if due+2*minPollInterval < p.nextPoll || !p.throttled && p.dialsWantedLocked(since) > 0 {
		p.wakeLocked()
	}
	return nil
}

// Leave takes the ticket out of the queue. If it returns false, a Grant or
// Refuse has been made or is on its way.
func (p *Pool) Leave(t *Ticket) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !t.Queued() {
		return false
	}
	p.waiters.Remove(t)
	return true
}

// TakeBatch takes as many waiters with one batch key out of the queue as fit in into, in the order of service. They get
// neither Grant nor Refuse: the holder serves them with its slot. Those that it passes over keep their places.
func (s *Slot) TakeBatch(key uint64, into []Waiter) []Waiter {
	s.pool.mu.Lock()
	defer s.pool.mu.Unlock()
	s.pool.waiters.TakeBatch(&s.hold, key, cap(into)-len(into), func(t *Ticket) { into = append(into, waiterOf(t)) })
	return into
}

// expireLocked refuses the waiters that have timed out or are shed, and returns when it is next due.
func (p *Pool) expireLocked(now Instant) Instant {
	stalled := p.paused || p.liveLocked() == 0 || !p.generationConnected || p.backoff.outage.err != nil
	return p.waiters.Expire(now, stalled, func(t *Ticket, why queue.Expiry) {
		var err error = &WaitTimeout{Expiry: why, LastDialError: p.backoff.err}
		if why.Shed {
			err = &Shed{why}
		}
		go p.refuse(waiterOf(t), err)
	})
}

func (p *Pool) refuseAllLocked(err error) {
	for p.waiters.Len() > 0 {
		p.refuseOldestLocked(err)
	}
}

func (p *Pool) refuseOldestLocked(err error) {
	t := p.waiters.Oldest()
	p.waiters.Remove(t)
	go p.refuse(waiterOf(t), err)
}

func (p *Pool) refuse(w Waiter, err error) {
	_ = panics.Catch(p.manager.log, func() { w.Refuse(err) }) // The waiter has left the queue, so nothing needs repair.
}
