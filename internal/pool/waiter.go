package pool

import (
	"errors"
	"fmt"
	"time"
)

// Waiter is a borrower in the queue.
type Waiter interface {
	// Grant makes the waiter the slot's holder. The connection may have died meanwhile.
	Grant(*Slot)
	// Refuse ends the wait. It runs on a goroutine of its own, so a slow one delays nobody.
	Refuse(error)
}

// Ticket is a waiter's place in a queue. Borrowers embed one, and may reuse it
// once Grant or Refuse has been called or Leave has returned true.
type Ticket struct {
	Waiter Waiter
	// BatchKey, unless 0, is the same for waiters that can share a connection. The borrower writes it before Wait.
	BatchKey uint64

	// Guarded by the mu of the pool that it was last given to.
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
		go t.Waiter.Refuse(ErrClosed)
		return nil
	}
	if p.idle.len > 0 && p.limits.RoundRobin {
		return p.lend(p.idle.oldest.item)
	}
	if p.idle.len > 0 {
		return p.lend(p.idle.newest.item)
	}
	// Callers read the clock before they get the lock. Keep the queue sorted,
	// so that only its head has a deadline to watch.
	t.since = now
	if last := p.waiters.newest; last != nil {
		t.since = max(now, last.item.since)
	}
	p.waiters.push(&t.node, t)

	// The manager always returns within one timeout, so it can be late only for a backdated waiter.
	late := t.since+min(p.limits.WaitTimeout, p.limits.ReserveTimeout)+2*pollInterval < Instant(p.due.Load())
	if late || !p.throttled && p.dialsWanted(now) > 0 {
		p.wake()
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
	p.dequeue(t)
	return true
}

// TakeBatch takes as many waiters of one company out of the queue as fit in into, oldest first. They get neither Grant
// nor Refuse: the caller serves them with a slot that it holds. Those that it passes over keep their places.
func (p *Pool) TakeBatch(company uint64, into []Waiter) []Waiter {
	p.mu.Lock()
	defer p.mu.Unlock()
	for n, search := p.waiters.oldest, 2*cap(into); n != nil && len(into) < cap(into) && search > 0; search-- {
		t := n.item
		n = n.newer
		if t.BatchKey == company {
			into = append(into, p.dequeue(t))
		}
	}
	return into
}

func (p *Pool) refuseAll(err error) {
	for p.waiters.len > 0 {
		p.refuseOldest(err)
	}
}

func (p *Pool) refuseOldest(err error) {
	go p.dequeue(p.waiters.oldest.item).Refuse(err)
}

func (p *Pool) dequeue(t *Ticket) Waiter {
	p.waiters.remove(&t.node)
	return t.Waiter
}

// waitingSince returns when the oldest waiter came, or now if there is none.
func (p *Pool) waitingSince(now Instant) Instant {
	if p.waiters.len == 0 {
		return now
	}
	return p.waiters.oldest.item.since
}
