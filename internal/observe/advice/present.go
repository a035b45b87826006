package advice

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"pooler/internal/observe/stats"
)

const (
	// noticeableQueue is the age of a queue that clients feel.
	noticeableQueue = 100 * time.Millisecond
	// longHold is how long a statement or an idle transaction must last to be singled out.
	longHold = time.Second
	// stallTime is how long a queue must stand still to count as stalled.
	stallTime = 3 * time.Second
)

// Present is a pool's state at this moment. The zero value is that of an unused pool.
type Present struct {
	Paused, Suspended bool

	Waiting, PinWaiters int
	// OldestWait is the age of the queue, and Standstill is for how long no backend has come free for it.
	OldestWait, Standstill time.Duration
	// Open counts the backends that have logged in, and Dialing those that have not yet.
	Open, Dialing int
	// AtLimit names the setting that keeps the pool below its size, if one does.
	AtLimit string

	// Hosts names the database's servers, and Login says what logins there meet with.
	Hosts      string
	Login      Login
	LoginError string

	// Holders is needed only where NeedsHolders says so, and the longest in its state comes first.
	Holders []Holder
	// NotAsked says why the server has not told what the backends wait for, if it should have.
	NotAsked string
}

// Login is the outcome of logins at a server.
type Login int

// The outcomes.
const (
	LoginWorks Login = iota
	LoginUnreachable
	LoginNoRoom
	LoginRefused
)

// Holder is a client that has one of the pool's backends.
type Holder struct {
	stats.Activity
	Name string
}

// LockWait begins the WaitEvent of a backend that waits for a lock.
const LockWait = "Lock:"

func (h *Holder) runsLong() bool { return h.State == stats.DoingQuery && h.StateAge >= longHold }

func (h *Holder) idlesLong() bool {
	return h.State == stats.DoingIdleInTransaction && h.StateAge >= longHold
}

func (h *Holder) waitsForLock() bool { return strings.HasPrefix(h.WaitEvent, LockWait) }

func (h *Holder) keepsBackend() bool {
	return h.State == stats.DoingPinned || h.State == stats.DoingSession
}

func (p *Present) holdersThat(match func(*Holder) bool) (found []Holder) {
	for i := range p.Holders {
		if match(&p.Holders[i]) {
			found = append(found, p.Holders[i])
		}
	}
	return found
}

func (p *Present) queued() bool { return p.Waiting > 0 && p.OldestWait >= noticeableQueue }

func (p *Present) stalled() bool { return p.Waiting > 0 && p.Standstill >= stallTime }

// NeedsHolders reports whether Holders could change which seconds count for sizing, given the latest of them.
func (p *Present) NeedsHolders(latest stats.Sample) bool {
	return p.stalled() || latest.Idle >= max(latest.Backends/2, 0.9)
}

// Stuck reports whether it is worth asking the server what the backends of a pool of this size wait for.
func (p *Present) Stuck(size int) bool {
	const several = 3
	if p.Paused || p.Suspended {
		return false
	}
	long := len(p.holdersThat((*Holder).runsLong))
	running := slices.ContainsFunc(p.Holders, func(h Holder) bool { return h.State == stats.DoingQuery })
	return running && p.queued() || long >= several || size > 0 && 2*long >= size
}

// severity is that of a fault that keeps backends from the queue.
func (p *Present) severity() stats.Severity {
	switch {
	case p.stalled():
		return stats.Failing
	case p.queued():
		return stats.Degraded
	}
	return stats.Fine
}

// describeQueue is a sentence, or empty if nobody waits.
func (p *Present) describeQueue() string {
	switch p.Waiting {
	case 0:
		return ""
	case 1:
		return fmt.Sprintf("1 client has waited for %s.", age(p.OldestWait))
	}
	return fmt.Sprintf("%d clients are waiting, the oldest for %s.", p.Waiting, age(p.OldestWait))
}

// listHolders names the first few, each with its state and age.
func listHolders(holders []Holder) string {
	const most = 5
	var names []string
	for _, h := range holders[:min(most, len(holders))] {
		names = append(names, fmt.Sprintf("%s, %s for %s", h.Name, cmp.Or(h.WaitEvent, string(h.State)), age(h.StateAge)))
	}
	if len(holders) > most {
		names = append(names, fmt.Sprintf("and %d more", len(holders)-most))
	}
	return strings.Join(names, "; ")
}

func age(d time.Duration) string {
	if d < time.Second {
		return fmt.Sprintf("%d ms", d.Milliseconds())
	}
	return fmt.Sprintf("%.1f s", d.Seconds())
}

// sentences joins those that are not empty.
func sentences(all ...string) string {
	return strings.Join(slices.DeleteFunc(all, func(s string) bool { return s == "" }), " ")
}
