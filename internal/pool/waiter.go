package pool

import (
	"errors"
	"fmt"
	"time"

	"pooler/internal/process/panics"
)

// Waiter is a borrower in the queue.
type Waiter interface {
	// Grant makes the waiter the slot's holder. The backend may have died meanwhile.
	Grant(*Slot)
	// Refuse ends the wait. It runs on a goroutine of its own, so a slow one delays nobody.
	Refuse(error)
}

// Ticket is a waiter's place in a queue. Borrowers embed one, and may reuse it
// once Grant or Refuse has been called or Leave has returned true.
type Ticket struct {
	Waiter Waiter
	// BatchKey, unless 0, is the same for waiters that can share a backend. The borrower writes it before Wait.
	BatchKey uint64

	// The mu of the pool that the ticket was last given to guards the rest.
	node  node[Ticket]
	since Instant
}

// ErrClosed refuses the waiters of a closed pool.
var ErrClosed = errors.New("the pool is closed")

// WaitTimeout refuses a waiter that has waited for Limits.WaitTimeout.
type WaitTimeout struct {
	Waited time.Duration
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

// Wait returns an idle slot if there is one. Otherwise it queues the ticket and
// returns nil, and exactly one of Grant and Refuse follows unless Leave returns
// true first.
func (p *Pool) Wait(t *Ticket, now Instant) *Slot {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		go p.refuse(t.Waiter, ErrClosed)
		return nil
	}
	if p.idle.len > 0 && p.limits.RoundRobin {
		return p.lendLocked(p.idle.oldest.item)
	}
	if p.idle.len > 0 {
		return p.lendLocked(p.idle.newest.item)
	}
	p.waiters.push(t, now)

	// The manager polls a pool in use at least once in each timeout. It is late only for an empty pool, or if now is old.
	late := t.since+min(p.limits.WaitTimeout, p.limits.ReserveTimeout)+2*minPollInterval < p.nextPoll
	if late || !p.throttled && p.dialsWantedLocked(now) > 0 {
		p.wakeLocked()
	}
	return nil
}

// Leave takes the ticket out of the queue. If it returns false, a Grant or
// Refuse has been made or is on its way.
func (p *Pool) Leave(t *Ticket) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if t.node.item == nil {
		return false
	}
	p.waiters.remove(t)
	return true
}

// TakeBatch takes as many waiters with one batch key out of the queue as fit in into, in the order of service. They get
// neither Grant nor Refuse: the caller serves them with a slot that it holds. Those that it passes over keep their places.
func (p *Pool) TakeBatch(key uint64, into []Waiter) []Waiter {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.waiters.takeBatch(key, into)
}

func (p *Pool) refuseAllLocked(err error) {
	for p.waiters.len() > 0 {
		p.refuseOldestLocked(err)
	}
}

func (p *Pool) refuseOldestLocked(err error) {
	go p.refuse(p.waiters.remove(p.waiters.oldest()), err)
}

func (p *Pool) refuse(w Waiter, err error) {
	_ = panics.Catch(p.manager.log, func() { w.Refuse(err) }) // The waiter has left the queue, so nothing needs repair.
}
