package queue

import (
	"math"
	"slices"
	"time"
)

const (
	// MaxApplications bounds a pool's queues. Further names share the one called Others.
	MaxApplications = 2000
	// Others is the name of that queue.
	Others = "*"

	// forgetAfter is how long an unused application keeps its row and its counts.
	forgetAfter = 10 * time.Minute
	// forgetSoonerAfter takes its place while new names find no room.
	forgetSoonerAfter = 10 * time.Second
)

// application is the waiters and the holders that have one share of a pool.
type application struct {
	name string
	rule Rule
	// queue is nil once the application has been forgotten.
	queue *Queue
	// policy is the one under which names were found to lead here.
	policy *Policy

	waiting ticketList
	running int
	// activeAt is when it last got or released a backend, and servedAt when it last got one or began to wait.
	activeAt, servedAt Instant

	share   share
	shedder shedder
	usage   usageWindow
	// pinTurn is the latest that PinTurn has returned for it.
	pinTurn float64

	// listedIn is nil unless it is a candidate, and index is then its place in that list.
	listedIn *[]*application
	index    int
}

func (a *application) weight() float64 { return float64(max(a.rule.Weight, 1)) }

func (a *application) max() int {
	if a.rule.Max == 0 {
		return math.MaxInt
	}
	return a.rule.Max
}

// wanted is how many more backends it would use or keep free.
func (a *application) wanted() int {
	return max(min(a.waiting.len, a.max()-a.running), a.unusedReserve(), 0)
}

func (a *application) unusedReserve() int { return max(a.rule.Reserved-a.running, 0) }

func (a *application) beyondReserve() int { return max(a.running-a.rule.Reserved, 0) }

// applicationOf is cheap for a ticket that has been here before.
func (q *Queue) applicationOf(t *Ticket) *application {
	last := t.application
	if last == nil || last.queue != q || last.policy != q.policy {
		t.application = q.named(q.policy.match(t.Name))
	}
	return t.application
}

// named finds or makes an application. One that has a rule of its own always finds room.
func (q *Queue) named(name string, rule Rule) *application {
	a := q.byName[name]
	if a == nil && rule.Pattern == "" && name != Others && len(q.applications) >= MaxApplications {
		return q.named(Others, rule)
	}
	if a == nil {
		a = &application{name: name, queue: q, activeAt: q.now}
		a.share.updatedAt = q.now
		q.byName[name] = a
		q.applications = append(q.applications, a)
	}
	if a.policy != q.policy {
		q.withdraw(a)
		a.rule, a.policy = rule, q.policy
		q.enter(a)
	}
	return a
}

// forgetUnused keeps the applications that have a reservation.
func (q *Queue) forgetUnused() {
	delay := forgetAfter
	if len(q.applications) >= MaxApplications {
		delay = forgetSoonerAfter
	}
	q.applications = slices.DeleteFunc(q.applications, func(a *application) bool {
		if a.running+a.waiting.len+a.rule.Reserved > 0 || q.now-a.activeAt < delay && a.policy == q.policy {
			return false
		}
		a.queue = nil
		delete(q.byName, a.name)
		return true
	})
}
