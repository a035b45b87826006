package stats

import "time"

// Averages has whole events or bytes per second, and the mean nanoseconds of one transaction,
// one query and one wait for a backend.
type Averages Totals

// Window averages totals as PgBouncer does: from the last tick but one until now. That covers
// between one and two periods, so a reading just after a tick is as steady as any other.
// It is not safe for concurrent use.
type Window struct {
	older, newer reading
}

type reading struct {
	at     time.Time
	totals Totals
}

// NewWindow starts a window over counters that are zero now.
func NewWindow(now time.Time) Window {
	return Window{older: reading{at: now}, newer: reading{at: now}}
}

// Tick ends a period. Call it every stats_period.
func (w *Window) Tick(now time.Time, totals Totals) {
	w.older, w.newer = w.newer, reading{now, totals}
}

// Averages compares the current totals with the start of the window.
func (w *Window) Averages(now time.Time, totals Totals) Averages {
	seconds := now.Sub(w.older.at).Seconds()
	if seconds <= 0 {
		return Averages{}
	}
	averages := Averages(totals.combine(w.older.totals, func(current, old uint64) uint64 {
		return uint64(float64(current-old) / seconds)
	}))
	old := &w.older.totals
	averages.TransactionTime = mean(totals.TransactionTime-old.TransactionTime, totals.Transactions-old.Transactions)
	averages.QueryTime = mean(totals.QueryTime-old.QueryTime, totals.Queries-old.Queries)
	averages.WaitTime = mean(totals.WaitTime-old.WaitTime, totals.Assignments-old.Assignments)
	return averages
}

func mean(sum, count uint64) uint64 {
	if count == 0 {
		return 0
	}
	return sum / count
}
