package pool

import (
	"time"

	"pooler/internal/process/panics"
)

// A pin is a slot whose holder may keep it for as long as it likes. Their number is limited, so that some backends are
// always left for everyone else.

// MostOfPool is the Limits.MaxPinned that follows what the pool can really have.
const MostOfPool = -1

const (
	// overtakeDelay is how long a pin waiter that holds a backend lets others go first. They may need that very backend.
	overtakeDelay = 100 * time.Millisecond
	// pinStarvation is how long pins and their waiters may keep every backend from the pool's other waiters.
	pinStarvation = time.Second
)

// PinTicket is a place in a pool's queue for pins. The waiter keeps it until it has its pin, or gives up.
type PinTicket struct {
	// Wake is called, on a goroutine of its own, when Slot.Pin is likely to succeed.
	Wake func()
	// Since is when the wait began.
	Since Instant
	// Name is the application_name.
	Name string

	// The pool's mu guards the rest.
	node                node[PinTicket]
	turn                float64
	woken, holdsBackend bool
}

// pins is a pool's pins, and those who wait for one. Pool.mu guards it.
type pins struct {
	held    int
	waiters list[PinTicket]
	// waitersWithBackend counts the waiters that are inside a transaction.
	waitersWithBackend int
	// latestTurn is the highest that a waiter has had.
	latestTurn float64
}

// pinShare is three quarters, rounded down, but all of a single backend.
func pinShare(backends int) int {
	if backends <= 1 {
		return max(backends, 0)
	}
	return backends - (backends+3)/4
}

// capacityLocked returns how many backends the pool can have beside other pools' pins, and whether there may be any
// such. Under a cap, another process has the rest of the pool, and may have pinned that.
func (p *Pool) capacityLocked() (backends int, shared bool) {
	backends, shared = min(p.limits.Size, p.cap), p.cap < p.limits.Size
	for _, q := range p.quotas {
		others := int(q.pins.Load()) - p.pins.held
		if left := q.max - others; left <= backends {
			backends, shared = left, shared || others > 0
		}
	}
	if p.password.refusal != nil {
		backends = min(backends, p.liveLocked())
	}
	// The reservations must not make up the part that pins leave.
	return max(backends-p.waiters.Reserved(), min(backends, 1)), shared
}

func (p *Pool) pinLimitLocked() int {
	if p.limits.MaxPinned != MostOfPool {
		return p.limits.MaxPinned
	}
	backends, shared := p.capacityLocked()
	if shared && backends == 1 {
		return 0
	}
	return pinShare(backends)
}

// PinLimit returns how many pins the pool allows now.
func (p *Pool) PinLimit() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.pinLimitLocked()
}

// PinsAreFull reports whether there are pins, and no room for another.
func (p *Pool) PinsAreFull() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.pins.held > 0 && p.pins.held+p.pins.waiters.len >= p.pinLimitLocked()
}

func (p *Pool) addPinsLocked(n int) {
	p.pins.held += n
	for _, q := range p.quotas {
		q.pins.Add(int64(n))
	}
}

// Pin counts the holder's slot among the pins, unless there is no room or it is another waiter's turn. The ticket is
// nil for a holder that has not waited.
func (s *Slot) Pin(t *PinTicket) bool {
	p := s.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	if s.pinned || s.state == gone {
		return true
	}
	// The pin is counted first, so that two pools cannot both take a quota's last one.
	p.addPinsLocked(1)
	if !p.pins.isTurnOf(t, p.pinLimitLocked()-p.pins.held+1) {
		p.addPinsLocked(-1)
		return false
	}
	s.pinned = true
	if t != nil {
		p.pins.remove(t)
	}
	return true
}

// isTurnOf reports whether the ticket is among the first so many waiters. One that is not queued comes after them all.
func (q *pins) isTurnOf(t *PinTicket, room int) bool {
	if room > 0 && t != nil && t.holdsBackend && Now()-t.Since >= overtakeDelay {
		return true
	}
	for n := q.waiters.oldest; room > 0; n, room = n.newer, room-1 {
		if n == nil || n.item == t {
			return true
		}
	}
	return false
}

func (q *pins) remove(t *PinTicket) {
	if t.node.item != nil {
		q.setHoldsBackend(t, false)
		q.waiters.remove(&t.node)
	}
}

func (q *pins) setHoldsBackend(t *PinTicket, holds bool) {
	if t.holdsBackend {
		q.waitersWithBackend--
	}
	if holds {
		q.waitersWithBackend++
	}
	t.holdsBackend = holds
}

// ForcePin is Pin whatever the limit, for state that the backend has already.
func (s *Slot) ForcePin() {
	s.pool.mu.Lock()
	defer s.pool.mu.Unlock()
	if !s.pinned && s.state != gone {
		s.pinned = true
		s.pool.addPinsLocked(1)
	}
}

// Unpin undoes Pin and ForcePin. So does Gone.
func (s *Slot) Unpin() {
	s.pool.mu.Lock()
	defer s.pool.mu.Unlock()
	s.unpinLocked()
}

func (s *Slot) unpinLocked() {
	if s.pinned {
		s.pinned = false
		s.pool.addPinsLocked(-1)
		s.pool.wakePinWaitersLocked()
	}
}

// AwaitPin queues the ticket, if it is not yet queued, and asks for one call of its Wake. Only the pool's own Unpin
// brings that about at once, so the waiter calls again from time to time, in case a limit has grown.
func (p *Pool) AwaitPin(t *PinTicket, holdsBackend bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if t.node.item == nil {
		p.queuePinLocked(t)
	}
	t.woken = false
	p.pins.setHoldsBackend(t, holdsBackend)
	p.wakePinWaitersLocked()
}

// queuePinLocked puts the ticket at its application's next turn.
func (p *Pool) queuePinLocked(t *PinTicket) {
	waiters, first := &p.pins.waiters, p.pins.latestTurn
	if waiters.len > 0 {
		first = waiters.oldest.item.turn
	}
	t.turn = p.waiters.PinTurn(t.Name, first, p.pins.latestTurn)
	p.pins.latestTurn = max(p.pins.latestTurn, t.turn)
	before := waiters.newest
	for before != nil && before.item.turn > t.turn {
		before = before.older
	}
	waiters.insertAfter(before, &t.node, t)
}

// WaitTimeoutOf returns how long a client with that application_name may wait, or 0 for no limit.
func (p *Pool) WaitTimeoutOf(name string) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.waiters.RuleOf(name).WaitTimeout
}

// LeavePinQueue takes the ticket out of the queue, if it is there.
func (p *Pool) LeavePinQueue(t *PinTicket) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.pins.remove(t)
	p.wakePinWaitersLocked()
}

func (p *Pool) wakePinWaitersLocked() {
	if p.pins.waiters.len == 0 {
		return
	}
	room := p.pinLimitLocked() - p.pins.held
	for n := p.pins.waiters.oldest; n != nil && room > 0; n, room = n.newer, room-1 {
		if t := n.item; !t.woken {
			t.woken = true
			go func() { _ = panics.Catch(p.manager.log, t.Wake) }() // The waiter's next AwaitPin tries again.
		}
	}
}

// PinStarves reports whether pins, and transactions that wait for one, have long kept every backend from other waiters.
// The holder of a lock may be among those, so the ticket is then taken out of the queue, and its waiter must give up.
func (p *Pool) PinStarves(t *PinTicket, now Instant) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	backends, shared := p.capacityLocked()
	othersWait := now-p.contendingSinceLocked(now) >= pinStarvation || shared && p.manager.contended.Load()
	if !t.holdsBackend || now-t.Since < pinStarvation || !othersWait || p.pins.held+p.pins.waitersWithBackend < backends {
		return false
	}
	p.pins.remove(t)
	return true
}

// pinDemandLocked is how many backends the pool must be allowed, for all its pin waiters to get their pins.
func (p *Pool) pinDemandLocked() int {
	if p.pins.waiters.len == 0 {
		return 0
	}
	wanted := p.pins.held + p.pins.waiters.len
	return wanted + (wanted+2)/3
}
