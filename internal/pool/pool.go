package pool

import (
	"context"
	"slices"
	"sync"
	"time"

	"pooler/internal/pool/queue"
	"pooler/internal/process/panics"
)

// tagSearch bounds how many idle slots Take compares under the lock.
const tagSearch = 32

// Pool lends the backends of one Dialer.
type Pool struct {
	manager *Manager
	dialer  Dialer

	// Manager.mu guards these places in the manager's schedules and lists.
	pollEntry, quotaEntry entry
	connectedNode         node[Pool]
	onDemand              []func() // Manager.mu guards these too.
	// limits and quotas are written under both Manager.mu and mu; either lock may read them.
	limits Limits
	quotas [fixedQuotas + budgetQuotas]membership

	// mu guards everything below, and the unexported fields of slots and queued tickets.
	mu sync.Mutex
	// No slot is idle that a waiter may have.
	idle    list[Slot]
	waiters *queue.Queue

	pins pins

	nextPoll Instant // The manager next looks at the pool at this time. It is longAgo once the pool has woken it.
	finished bool    // The pool is closed and empty, and the manager has let go of it.

	active, dialing, closing int
	cap                      int // SetCap sets this limit below the pool's size.
	warm, paused, closed     bool
	throttled                bool // The manager is polling for quota, so Wait need not wake it.
	budgetExceeded           bool // The budget was exceeded at the latest poll, so Release must check it.

	generation          uint64 // Reconnect raises the generation, and older slots then need closing.
	generationConnected bool   // A dial of this generation has succeeded.
	reconnectReason     string
	lastOffer           Instant // A slot was last released or dialled at this time.
	lostAt              Instant // A backend that was not retired last ended at this time, unless a dial has worked since.
	lastExpiry          Instant // Release last retired a slot for its age at this time.

	dialCtx     context.Context
	cancelDials context.CancelFunc
	backoff     backoff
	password    password

	retired []*Slot       // unlockAndRetire owes these slots a call of Retire.
	drained chan struct{} // Drained makes this channel, which closes when nothing is left.
}

// Take returns an idle slot that the ticket's application may have, or nil. It chooses prefer if that is idle here and
// has the tag, else a recently used slot with the tag, else the most recently used. It cannot jump the queue.
func (p *Pool) Take(t *Ticket, prefer *Slot, tag uint64, now Instant) *Slot {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.idle.len == 0 {
		return nil
	}
	return p.admitLocked(t, p.bestIdleLocked(prefer, tag), now)
}

func (p *Pool) bestIdleLocked(prefer *Slot, tag uint64) *Slot {
	if p.limits.RoundRobin {
		return p.nextIdleLocked()
	}
	if prefer != nil && prefer.pool == p && prefer.state == idle && prefer.Tag == tag {
		return prefer
	}
	for n, i := p.idle.newest, 0; n != nil && i < tagSearch; n, i = n.older, i+1 {
		if n.item.Tag == tag {
			return n.item
		}
	}
	return p.nextIdleLocked()
}

func (p *Pool) nextIdleLocked() *Slot {
	if p.limits.RoundRobin {
		return p.idle.oldest.item
	}
	return p.idle.newest.item
}

// admitLocked lends an idle slot to a ticket that has not waited, or returns nil if its application may not have it.
func (p *Pool) admitLocked(t *Ticket, s *Slot, now Instant) *Slot {
	if !p.waiters.Admit(t, &s.hold, p.idle.len, now) {
		return nil
	}
	p.lendLocked(s)
	return s
}

func (p *Pool) lendLocked(s *Slot) {
	p.idle.remove(&s.node)
	s.state = active
	p.active++
}

// serveFromIdleLocked is for the waiters that a maximum or a reservation had kept from the idle slots.
func (p *Pool) serveFromIdleLocked() {
	for p.idle.len > 0 && p.waiters.Len() > 0 {
		s := p.nextIdleLocked()
		t := p.waiters.Next(&s.hold, p.idle.len, Now())
		if t == nil {
			return
		}
		p.lendLocked(s)
		go p.grant(waiterOf(t), s)
	}
}

// Exhausted reports whether a borrower would depend on someone else: the pool
// is paused, or has no idle slot and cannot dial.
func (p *Pool) Exhausted() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.idle.len > 0 {
		return p.waiters.Len() > 0
	}
	return p.paused || p.closed || p.totalLocked() >= p.limits.Size || p.password.refusal != nil ||
		slices.ContainsFunc(p.quotas[:], func(q membership) bool { return q.free() <= 0 })
}

// Load counts the pool's holders and waiters. It reports false if a borrower could expect no backend soon.
func (p *Pool) Load() (load int, usable bool) {
	const failurePause = time.Second
	p.mu.Lock()
	defer p.mu.Unlock()
	failing := p.backoff.err != nil && Now()-p.backoff.failedAt < failurePause
	heldBack := p.cap == 0 || p.throttled
	return p.active + p.waiters.Len(), !p.paused && !p.closed && (p.liveLocked() > 0 || !failing && !heldBack)
}

// Snapshot is a pool's state at one moment.
type Snapshot struct {
	Waiting, Idle, Active, Dialing, Closing int
	OldestWait                              time.Duration
}

// Open counts all that limits apply to.
func (s Snapshot) Open() int { return s.Idle + s.Active + s.Dialing + s.Closing }

// Snapshot returns the pool's current state.
func (p *Pool) Snapshot() Snapshot {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := Now()
	since := p.waiters.OldestSince(now)
	for n := p.pins.waiters.oldest; n != nil; n = n.newer {
		since = min(since, n.item.Since)
	}
	return Snapshot{
		Waiting: p.waiters.Len() + p.pins.waiters.len - p.pins.waitersWithBackend, Idle: p.idle.len, Active: p.active, Dialing: p.dialing, Closing: p.closing,
		OldestWait: max(0, now-since),
	}
}

// Applications describes each application's use of the pool.
func (p *Pool) Applications() []queue.Status {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.waiters.Applications(Now())
}

// liveLocked counts the backends that can serve.
func (p *Pool) liveLocked() int { return p.idle.len + p.active }

// totalLocked counts everything that limits apply to.
func (p *Pool) totalLocked() int { return p.liveLocked() + p.dialing + p.closing }

// unlockAndRetire releases mu, then tells the owners of the slots retired under it.
func (p *Pool) unlockAndRetire() {
	p.serveFromIdleLocked()
	retired := p.retired
	p.retired = nil
	p.mu.Unlock()
	for _, s := range retired {
		if panics.Catch(p.manager.log, func() { s.Conn.Retire(s.retireReason) }) != nil {
			s.Gone() // The owner may never say so, and the place must not be lost.
		}
	}
}

// wakeLocked asks the manager to poll the pool now.
func (p *Pool) wakeLocked() {
	if p.nextPoll == longAgo || p.finished {
		return
	}
	p.nextPoll = longAgo
	p.manager.woken.add(p)
	select {
	case p.manager.wakeup <- struct{}{}:
	default:
	}
}
