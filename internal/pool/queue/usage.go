package queue

import (
	"slices"
	"time"
)

// window is the least time that recent usage covers. It covers twice as much at most.
const window = 10 * time.Second

// Usage is what an application has had. Its times are in seconds.
type Usage struct {
	BackendTime float64
	// WaitTime is that of the requests which were served.
	WaitTime     float64
	Served, Shed uint64
}

// usageWindow has the total, and its readings when the present window and the one before began.
type usageWindow struct{ total, present, previous Usage }

func (w *usageWindow) recent() Usage {
	return Usage{
		BackendTime: w.total.BackendTime - w.previous.BackendTime, WaitTime: w.total.WaitTime - w.previous.WaitTime,
		Served: w.total.Served - w.previous.Served, Shed: w.total.Shed - w.previous.Shed,
	}
}

// advanceWindow begins a new window when one is due.
func (q *Queue) advanceWindow() {
	age := q.now - q.windowBegan
	if age < window {
		return
	}
	q.windowBegan = q.now
	for _, a := range q.applications {
		if a.running > 0 {
			q.charge(a)
		}
		a.usage.previous, a.usage.present = a.usage.present, a.usage.total
		if age >= 2*window {
			a.usage.previous = a.usage.total
		}
	}
	q.forgetUnused()
}

// Status is one application at one moment.
type Status struct {
	Name             string
	Rule             Rule
	Running, Waiting int
	OldestWait       time.Duration
	Shedding         bool
	Total, Recent    Usage
}

// Applications describes those that have used the pool lately, or have a reservation.
func (q *Queue) Applications(now Instant) []Status {
	q.setTime(now)
	q.advanceWindow()
	all := make([]Status, len(q.applications))
	for i, a := range q.applications {
		if a.running > 0 {
			q.charge(a)
		}
		all[i] = Status{
			Name: a.name, Rule: a.rule, Running: a.running, Waiting: a.waiting.len, OldestWait: a.oldestWait(q.now),
			Shedding: a.shedder.overloaded && q.now-a.shedder.shedAt < max(minOverload, 2*a.rule.DelayTarget),
			Total:    a.usage.total, Recent: a.usage.recent(),
		}
	}
	return all
}

// Merge adds the applications of a second pool to those of the same names.
func Merge(into, more []Status) []Status {
	for _, other := range more {
		i := slices.IndexFunc(into, func(s Status) bool { return s.Name == other.Name })
		if i < 0 {
			into = append(into, other)
			continue
		}
		s := &into[i]
		s.Running += other.Running
		s.Waiting += other.Waiting
		s.OldestWait, s.Shedding = max(s.OldestWait, other.OldestWait), s.Shedding || other.Shedding
		s.Total, s.Recent = s.Total.plus(other.Total), s.Recent.plus(other.Recent)
	}
	return into
}

func (u Usage) plus(v Usage) Usage {
	return Usage{u.BackendTime + v.BackendTime, u.WaitTime + v.WaitTime, u.Served + v.Served, u.Shed + v.Shed}
}
