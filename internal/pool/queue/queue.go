package queue

import (
	"slices"
	"time"
)

// Queue has the waiters of one pool, and knows who holds its backends.
type Queue struct {
	policy *Policy
	// These are the least of the rules' times, or 0.
	shortestTimeout, shortestTarget time.Duration
	// now is the latest time that a caller has given. Callers read the clock before they get their turn.
	now Instant

	arrivals     ticketList
	holds        []*Hold
	applications []*application
	byName       map[string]*application
	// reserving has the applications with a reservation.
	reserving  []*application
	candidates candidates
	contention contention
	// starving is as of the latest Expire.
	starving []*application
	// These add up what the applications' methods of the same names return.
	wanted, unusedReserve, beyondReserve int
	// windowBegan is when the present window of recent usage began.
	windowBegan Instant
}

// Hold is a backend's time with one borrower. The zero value is a backend that nobody holds.
type Hold struct {
	application *application
	name        string
	since       Instant
	index       int
	// requests counts those of a batch, and guests has the application of each that is not the holder's.
	requests int
	guests   []*application
}

// New returns an empty queue that shares equally.
func New(now Instant) *Queue {
	return &Queue{policy: new(Policy), byName: map[string]*application{}, now: now, windowBegan: now}
}

// Configure puts a policy in force, for the present waiters and holders too. Waiters keep their order and their times.
func (q *Queue) Configure(policy Policy, now Instant) {
	if q.policy.equal(&policy) {
		return
	}
	q.setTime(now)
	var tickets []*Ticket
	for q.arrivals.len > 0 {
		tickets = append(tickets, q.arrivals.oldest)
		q.Remove(q.arrivals.oldest)
	}
	for _, h := range q.holds {
		q.addRunning(h.application, -1)
	}
	for _, a := range q.reserving {
		q.withdraw(a)
		a.rule = Rule{}
	}
	q.policy, q.reserving = &policy, nil
	q.shortestTimeout = policy.shortest(func(r Rule) time.Duration { return r.WaitTimeout })
	q.shortestTarget = policy.shortest(func(r Rule) time.Duration { return r.DelayTarget })
	for _, rule := range policy.Rules {
		if rule.Reserved > 0 {
			q.reserving = append(q.reserving, q.named(rule.Pattern, rule))
		}
	}
	// An application that is still there keeps its counts.
	for _, a := range slices.Clone(q.applications) {
		if name, rule := policy.match(a.name); name == a.name {
			q.named(name, rule)
		}
	}
	for _, h := range q.holds {
		h.application = q.named(policy.match(h.name))
		q.addRunning(h.application, 1)
	}
	for _, t := range tickets {
		q.Push(t, t.since)
	}
	q.forgetUnused()
}

func (q *Queue) setTime(now Instant) { q.now = max(q.now, now) }

// withdraw must come before a change to an application's rule, waiters or holders, and enter after it.
func (q *Queue) withdraw(a *application) {
	q.charge(a)
	q.candidates.remove(a)
	q.addToSums(a, -1)
}

func (q *Queue) enter(a *application) {
	q.addToSums(a, 1)
	if a.waiting.len > 0 && a.running < a.max() {
		q.candidates.add(a)
	}
}

func (q *Queue) addToSums(a *application, sign int) {
	q.wanted += sign * a.wanted()
	q.unusedReserve += sign * a.unusedReserve()
	q.beyondReserve += sign * a.beyondReserve()
}

func (q *Queue) addRunning(a *application, n int) {
	q.withdraw(a)
	a.running += n
	a.activeAt = q.now
	q.enter(a)
}

// Len counts the waiters.
func (q *Queue) Len() int { return q.arrivals.len }

// Oldest returns the ticket that has waited longest, or nil.
func (q *Queue) Oldest() *Ticket { return q.arrivals.oldest }

// OldestSince returns when the longest wait began, or now if nobody waits.
func (q *Queue) OldestSince(now Instant) Instant {
	if q.arrivals.len == 0 {
		return now
	}
	return q.arrivals.oldest.since
}

// Wanted is how many free backends would be used at once, or kept for reservations. An unused pool wants none.
func (q *Queue) Wanted() int {
	if q.arrivals.len+len(q.holds) == 0 {
		return 0
	}
	return q.wanted
}

// KeptFree is how many free backends the reservations need now.
func (q *Queue) KeptFree() int { return min(q.unusedReserve, q.Wanted()) }

// Reserved adds up the reservations, used or not.
func (q *Queue) Reserved() (sum int) {
	for _, a := range q.reserving {
		sum += a.rule.Reserved
	}
	return sum
}

// RuleOf returns the rule that applies to an application_name.
func (q *Queue) RuleOf(name string) Rule {
	_, rule := q.policy.match(name)
	return rule
}

// Push adds a ticket whose wait began at since. One that comes back with its old time gets its old place.
func (q *Queue) Push(t *Ticket, since Instant) {
	q.setTime(since)
	a := q.applicationOf(t)
	q.contention.begin(q.now)
	q.withdraw(a)
	if a.waiting.len == 0 {
		a.share.catchUp(q.contention.level)
		a.servedAt = q.now
	}
	t.since, t.queued = since, true
	q.arrivals.insert(t, inPool)
	a.waiting.insert(t, inApplication)
	q.enter(a)
}

// Remove takes a queued ticket out.
func (q *Queue) Remove(t *Ticket) {
	q.withdraw(t.application)
	q.unlink(t)
	q.enter(t.application)
}

func (q *Queue) unlink(t *Ticket) {
	t.queued = false
	q.arrivals.remove(t, inPool)
	t.application.waiting.remove(t, inApplication)
}

// Admit begins a hold for a ticket that has not waited, if it may have one of so many free backends.
func (q *Queue) Admit(t *Ticket, h *Hold, free int, now Instant) bool {
	q.setTime(now)
	a := q.applicationOf(t)
	if a.waiting.len > 0 || !q.mayRun(a, free) {
		return false
	}
	q.withdraw(a)
	a.share.catchUp(q.contention.level)
	q.beginHold(t, h)
	return true
}

// Next takes out the ticket that is to have one of so many free backends, and begins its hold. It returns nil if none may.
func (q *Queue) Next(h *Hold, free int, now Instant) *Ticket {
	q.setTime(now)
	if q.arrivals.len == 0 {
		q.contention.ongoing = false
		return nil
	}
	a := q.choose(free)
	if a == nil {
		return nil
	}
	t := a.waiting.oldest
	if a.shedder.overloaded && !t.NeverShed {
		t = a.waiting.newest
	}
	q.withdraw(a)
	q.unlink(t)
	a.usage.total.WaitTime += (q.now - t.since).Seconds()
	q.beginHold(t, h)
	return t
}

// beginHold needs the ticket's application withdrawn, and enters it again.
func (q *Queue) beginHold(t *Ticket, h *Hold) {
	a := t.application
	*h = Hold{application: a, name: t.Name, since: q.now, index: len(q.holds), requests: 1, guests: h.guests[:0]}
	q.holds = append(q.holds, h)
	a.running++
	a.activeAt, a.servedAt = q.now, q.now
	a.usage.total.Served++
	q.enter(a)
}

// End ends a hold, if there is one.
func (q *Queue) End(h *Hold, now Instant) {
	a := h.application
	if a == nil {
		return
	}
	q.setTime(now)
	a.share.noteHold(q.now - h.since)
	q.addRunning(a, -1)
	q.chargeGuests(h)
	last := len(q.holds) - 1
	q.holds[h.index] = q.holds[last]
	q.holds[h.index].index = h.index
	q.holds[last] = nil
	q.holds = q.holds[:last]
	h.application = nil
}

// PinTurn returns the place of a client that begins to wait for a pin, among those from first to last. Lower ones go
// first. So applications take turns by their weights, however many waiters each has.
func (q *Queue) PinTurn(name string, first, last float64) float64 {
	if q.policy.FIFO {
		return last
	}
	a := q.named(q.policy.match(name))
	a.pinTurn = max(a.pinTurn, first) + 1/a.weight()
	return a.pinTurn
}
