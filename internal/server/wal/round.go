package wal

import (
	"slices"
	"time"

	"pooler/internal/pool"
)

const (
	// primaryTimeout bounds the wait for the primary's answer. A read that then goes to the primary has lost little.
	primaryTimeout = 500 * time.Millisecond
	// While other reads are running, a question waits for up to fullRound of them to join, but not for long.
	fullRound, maxHold = 24, 4 * time.Millisecond
)

// Waiter is a read that needs a standby with everything that has been committed by now.
type Waiter struct {
	// On is the one standby that will do, or nil for any.
	On *Host
	// Done is called once. If ok, a standby covers the position. It must not block.
	Done func(p Position, ok bool)
}

// round is one question to the primary, and the wait for standbys to reach its answer.
type round struct {
	waiters []Waiter
	// The question is asked when there are enough waiters, or else at askBy.
	enough int
	askBy  pool.Instant
	// routine is set if no read has asked for the round. Standbys that keep missing show in these that they have caught up.
	routine bool

	position Position
	timer    *time.Timer
	over     bool
}

// Await reports false, and does not call the waiter, if no standby is worth waiting for. running counts the reads that
// are on standbys now, since those will soon ask again.
func (t *Tracker) Await(w Waiter, running int) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	now, primary := pool.Now(), t.primaryLocked()
	t.usedAt = now
	if primary == nil || primary.refusal != "" || !t.worthWaitingLocked(w, primary) {
		return false
	}
	if t.next == nil {
		t.next = t.newRoundLocked()
		t.next.askBy = now + min(maxHold, t.wait)
	}
	r := t.next
	r.waiters, r.enough = append(r.waiters, w), min(running, fullRound)
	if len(r.waiters) == 1 || len(r.waiters) >= r.enough {
		primary.signal()
	}
	return true
}

func (t *Tracker) worthWaitingLocked(w Waiter, primary *Host) bool {
	return slices.ContainsFunc(t.hosts, func(h *Host) bool {
		return h.follows == primary && !h.keepsMissingLocked() && (w.On == nil || w.On == h)
	})
}

func (t *Tracker) newRoundLocked() *round {
	r := new(round)
	r.timer = time.AfterFunc(primaryTimeout, func() { t.end(r) })
	return r
}

// answer gives a round the primary's position.
func (t *Tracker) answer(r *round, p Position) {
	t.mu.Lock()
	for _, h := range t.hosts {
		if !h.role.Standby {
			continue
		}
		h.lag.add(p)
		h.lag.follow(h.replay, p.primary)
		if !h.replay.reaches(p) && (r.routine || !h.keepsMissingLocked()) {
			h.signal()
		}
	}
	if !r.over {
		r.position = p
		r.timer.Reset(t.wait)
		t.answered = append(t.answered, r)
	}
	t.unlockAndRelease()
}

// end is for a round whose time is up, or whose question has failed.
func (t *Tracker) end(r *round) {
	t.mu.Lock()
	if t.next == r {
		t.next = nil
	}
	if !r.over && r.position.primary == nil {
		t.answered = append(t.answered, r)
	}
	r.over = true
	for _, h := range t.hosts {
		// Rounds that overlap miss together, and count once.
		if h.follows != nil && h.follows == r.position.primary && !h.coversLocked(r.position) && r.position.at > h.missedAt {
			h.misses++
			h.missedAt = pool.Now()
		}
	}
	t.unlockAndRelease()
}

// unlockAndRelease calls the waiters whose outcome is known, and drops the rounds that are complete.
func (t *Tracker) unlockAndRelease() {
	type release struct {
		Waiter
		position Position
		ok       bool
	}
	var releases []release
	t.answered = slices.DeleteFunc(t.answered, func(r *round) bool {
		r.waiters = slices.DeleteFunc(r.waiters, func(w Waiter) bool {
			ok := slices.ContainsFunc(t.hosts, func(h *Host) bool { return (w.On == nil || w.On == h) && h.coversLocked(r.position) })
			if !ok && !r.over && t.worthWaitingLocked(w, r.position.primary) {
				return false
			}
			releases = append(releases, release{w, r.position, ok})
			return true
		})
		return t.completeLocked(r)
	})
	t.mu.Unlock()
	for _, r := range releases {
		r.Done(r.position, r.ok)
	}
}

// completeLocked credits the standbys that have reached the round in time, and reports whether any is still to do so.
func (t *Tracker) completeLocked(r *round) bool {
	if r.over {
		return true
	}
	complete := true
	for _, h := range t.hosts {
		if h.coversLocked(r.position) {
			h.misses = 0
		} else if h.follows == r.position.primary {
			complete = false
		}
	}
	if complete {
		r.over = true
		r.timer.Stop()
	}
	return complete
}

// awaitsLocked reports whether a round depends on news from the standby.
func (t *Tracker) awaitsLocked(h *Host) bool {
	return slices.ContainsFunc(t.answered, func(r *round) bool {
		return h.follows == r.position.primary && !h.coversLocked(r.position) && (r.routine || !h.keepsMissingLocked())
	})
}
