package stats

import "time"

// Averages has whole events or bytes per second, and the mean nanoseconds of one transaction,
// one query and one wait for a backend.
type Averages Totals

// Traffic is the work done for one database, over all its pools. A Window makes it.
type Traffic struct {
	Database string
	Totals   Totals
	Averages Averages

	// recent and span are what Averages came from. Sum needs them, because rounded rates could not weight the means.
	recent Totals
	span   time.Duration
}

// Sum is the traffic of all the databases together.
func Sum(databases []Traffic) Traffic {
	var sum Traffic
	for i := range databases {
		sum.Totals.Add(databases[i].Totals)
		sum.recent.Add(databases[i].recent)
		sum.span = max(sum.span, databases[i].span)
	}
	sum.Averages = average(sum.recent, sum.span)
	return sum
}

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

// Traffic compares a database's current totals with the start of the window.
func (w *Window) Traffic(database string, now time.Time, totals Totals) Traffic {
	recent := totals.combine(w.older.totals, func(current, old uint64) uint64 { return current - old })
	span := now.Sub(w.older.at)
	return Traffic{Database: database, Totals: totals, Averages: average(recent, span), recent: recent, span: span}
}

func average(recent Totals, span time.Duration) Averages {
	if span <= 0 {
		return Averages{}
	}
	averages := Averages(recent.combine(recent, func(count, _ uint64) uint64 {
		return uint64(float64(count) / span.Seconds())
	}))
	averages.TransactionTime = mean(recent.TransactionTime, recent.Transactions)
	averages.QueryTime = mean(recent.QueryTime, recent.Queries)
	averages.WaitTime = mean(recent.WaitTime, recent.Assignments)
	return averages
}

func mean(sum, count uint64) uint64 {
	if count == 0 {
		return 0
	}
	return sum / count
}
