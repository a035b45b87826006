package advice

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"pooler/internal/observe/stats"
)

// FaultAge returns for how long the pool has had a fault that no size would mend, or zero if it has none. It needs no Past.
func FaultAge(p Pool) time.Duration {
	a := analysis{Pool: p}
	a.findFault()
	return a.lasted
}

// findFault reports whether the present explains the pool, so that its history is not needed. A cause comes before the
// faults that it brings about.
func (a *analysis) findFault() bool {
	return a.findPause() || a.findFailingLogins() || a.findLockWaits() || a.findIdleTransactions() || a.findPins() || a.findStall()
}

// suffer says what is wrong now.
func (a *analysis) suffer(severity stats.Severity, cause string, args ...any) {
	a.row.Severity = severity
	if severity != stats.Fine {
		a.row.Cause = sentences(fmt.Sprintf(cause, args...), a.Present.describeQueue())
	}
}

// spoil notes that the fault has lasted so long, or as long as the queue has stood still.
func (a *analysis) spoil(lasted time.Duration) {
	a.lasted = max(lasted, a.Present.standstill(), time.Second)
}

func (a *analysis) findPause() bool {
	switch {
	case a.Present.Suspended:
		a.suffer(stats.Degraded, "The pooler is suspended.")
	case a.Present.Paused:
		a.suffer(stats.Degraded, "The database is paused, by PAUSE or KILL.")
	default:
		return false
	}
	a.spoil(0)
	a.note("No new transaction gets a server connection.")
	a.conclude(stats.PoolPaused, "", "Run RESUME on the console, with the database's name if the pause had one.")
	return true
}

func (a *analysis) findFailingLogins() bool {
	now := &a.Present
	severity := stats.Failing
	if now.Open > 0 {
		severity = max(now.severity(), stats.Degraded)
	}
	switch {
	case now.Login == LoginUnreachable:
		a.suffer(severity, "The server %s cannot be reached: %s.", now.Hosts, now.LoginError)
		a.conclude(stats.ServerDown, "", "Mend the server, its address or the network. See SHOW HOSTS.")
	case now.Login == LoginRefused:
		a.suffer(severity, "Clients are being refused, because the pooler cannot log in to %s: %s.", now.Hosts, now.LoginError)
		a.conclude(stats.Refusing, "", "Mend the database's dbname, user or password in the configuration, or the server's rules for logins.")
	case now.Open > 0 || !now.queued():
		return false
	case now.Login == LoginNoRoom || now.AtLimit == budgetSetting:
		a.adviseFull(max(now.severity(), stats.Degraded))
	case now.Dialing > 0 && now.stalled():
		a.suffer(severity, "The server %s has not finished a login in %s.", now.Hosts, age(now.standstill()))
		a.conclude(stats.ServerDown, "", "Mend the server, its address or the network. See SHOW HOSTS.")
	default:
		return false
	}
	a.spoil(0)
	a.note("Open server connections: %d.", now.Open)
	return true
}

func (a *analysis) findLockWaits() bool {
	now := &a.Present
	blocked := now.holdersThat((*Holder).waitsForLock)
	// One of the holders may be the blocker itself. A single brief wait is everyday life.
	if len(blocked) == 0 || 2*len(blocked) < len(now.Holders)-1 || len(blocked) == 1 && blocked[0].StateAge < longHold {
		return false
	}
	a.spoil(max(blocked[0].StateAge, now.OldestWait))
	a.suffer(max(now.severity(), stats.Degraded), "Server connections that wait for locks: %d of %d in use.", len(blocked), len(now.Holders))
	a.note("The longest of their statements has run for %s, and waits on %s.", age(blocked[0].StateAge), blocked[0].WaitEvent)
	a.row.Names = describeBlockers(blocked)
	if a.row.Names == "" {
		a.conclude(stats.Blocked, "", "A bigger pool would not help: the clients take turns at a lock. Shorten the transactions that take it.")
	} else {
		a.conclude(stats.Blocked, "", "A bigger pool would not help. End the blocker's transaction, or set lock_timeout on the server.")
	}
	return true
}

// describeBlockers names first the one that holds up the most.
func describeBlockers(blocked []Holder) string {
	const most = 3
	var blockers []string
	victims := map[string]int{}
	for _, h := range blocked {
		if h.Blocker != "" && victims[h.Blocker] == 0 {
			blockers = append(blockers, h.Blocker)
		}
		victims[h.Blocker]++
	}
	if len(blockers) == 0 {
		return ""
	}
	slices.SortStableFunc(blockers, func(a, b string) int { return cmp.Compare(victims[b], victims[a]) })
	return "Blocked by " + strings.Join(blockers[:min(most, len(blockers))], "; ") + "."
}

func (a *analysis) findIdleTransactions() bool {
	now := &a.Present
	idle := now.holdersThat((*Holder).idlesLong)
	scarce := now.queued() || a.Size > 0 && 2*len(idle) >= a.Size
	if len(idle) == 0 || 2*len(idle) < len(now.Holders) || !scarce {
		return false
	}
	// They became half of the holders when the middle one fell idle.
	a.spoil(idle[(len(now.Holders)-1)/2].StateAge)
	const finding = "Server connections that clients hold while idle in transactions: %d of %d in use."
	a.suffer(now.severity(), finding, len(idle), len(now.Holders))
	a.note(finding+" The longest has been idle for %s.", len(idle), len(now.Holders), age(idle[0].StateAge))
	a.row.Names = "They are " + listHolders(idle) + "."
	a.concludeIdle()
	return true
}

func (a *analysis) findPins() bool {
	now := &a.Present
	kept := now.holdersThat((*Holder).keepsBackend)
	switch {
	case !now.queued():
		return false
	case now.PinWaiters >= now.Waiting:
		a.suffer(now.severity(), "The pool has no room for another pin.")
		a.conclude(stats.MostlyPinned, "max_pinned_connections", "Find the causes in SHOW PINS, or raise max_pinned_connections.")
	case len(kept) > 0 && 2*len(kept) >= len(now.Holders):
		a.suffer(now.severity(), "Server connections that clients keep between their transactions: %d of %d in use.", len(kept), len(now.Holders))
		a.concludePinned()
	default:
		return false
	}
	a.note("Server connections kept between transactions: %d.", len(kept))
	if len(kept) > 0 {
		a.row.Names = "They are held by " + listHolders(kept) + "."
	}
	return true
}

// findStall leaves a queue that waits at another limit to explainQueue.
func (a *analysis) findStall() bool {
	now := &a.Present
	if !now.stalled() || len(now.Holders) == 0 || a.waitsAtApplicationLimit() {
		return false
	}
	a.spoil(0)
	a.suffer(stats.Failing, "No server connection has come free for %s.", age(now.standstill()))
	a.note("Server connections in use: %d.", len(now.Holders))
	if now.AtLimit != "" {
		a.note("%s leaves room for no more.", now.AtLimit)
	}
	a.noteNotAsked()
	// If the server could not be asked, a transaction that was left open is the likeliest blocker.
	suspects := slices.Concat(now.holdersThat((*Holder).idlesLong), now.holdersThat(func(h *Holder) bool { return !h.idlesLong() }))
	a.row.Names = sentences("They are held by "+listHolders(suspects)+".", describeBlockers(now.Holders))
	a.conclude(stats.Stalled, "query_timeout", "Find the statements in SHOW ACTIVITY and cancel them, or set query_timeout.")
	return true
}

func (a *analysis) noteNotAsked() {
	if a.Present.NotAsked != "" {
		a.note("The server could not be asked whether they wait for locks: %s.", a.Present.NotAsked)
	}
}
