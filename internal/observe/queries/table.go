// Package queries adds up what statements have cost, by fingerprint, in bounded memory.
package queries

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"pooler/internal/observe/stats"
	"pooler/internal/sql/normalize"
)

const (
	// Capacity is the most statements that a Table has.
	Capacity = 2000
	// halfLife is how long it takes for time to count half as much towards a share.
	halfLife = time.Minute
)

// Call is the cost of one run of a statement. Backend is 0 if it never left the queue.
type Call struct {
	Wait, Backend time.Duration
	Failed        bool
}

type key struct {
	database    string
	fingerprint uint64
}

type entry struct {
	row stats.Query
	// recent is the backend and idle time, halved every halfLife.
	recent time.Duration
	times  histogram
}

func (e *entry) total() time.Duration { return e.row.BackendTime + e.row.IdleTime }

// Table has the statements of all databases. Any goroutine may use it. The zero value is empty.
type Table struct {
	mu      sync.Mutex
	entries map[key]*entry
	// last is the entry that was used last, which saves most lookups.
	last *entry
	// halvings counts the half-lives since the clock's zero.
	halvings int64
}

// Add counts a call that has ended.
func (t *Table) Add(database string, statement *normalize.Statement, call Call) {
	t.mu.Lock()
	defer t.mu.Unlock()
	e := t.findLocked(database, statement)
	e.row.Calls++
	if call.Failed {
		e.row.Errors++
	}
	e.row.WaitTime += call.Wait
	e.row.BackendTime += call.Backend
	e.recent += call.Backend
	if call.Backend > 0 {
		e.times.add(call.Backend)
	}
}

// AddIdle charges a transaction's idle time to the statement that started it.
func (t *Table) AddIdle(database string, statement *normalize.Statement, idle time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	e := t.findLocked(database, statement)
	e.row.IdleTime += idle
	e.recent += idle
}

func (t *Table) findLocked(database string, statement *normalize.Statement) *entry {
	if e := t.last; e != nil && e.row.Fingerprint == statement.Fingerprint && e.row.Database == database {
		return e
	}
	wanted := key{database, statement.Fingerprint}
	t.last = t.entries[wanted]
	if t.last == nil {
		t.makeRoomLocked()
		t.last = &entry{row: stats.Query{Database: database, Fingerprint: statement.Fingerprint, Statement: statement.Text}}
		t.entries[wanted] = t.last
	}
	return t.last
}

// makeRoomLocked keeps the heaviest of all time and the heaviest of late. By totals alone, old statements would keep out the
// one that has just become a problem.
func (t *Table) makeRoomLocked() {
	if t.entries != nil && len(t.entries) < Capacity {
		return
	}
	entries := slices.Collect(maps.Values(t.entries))
	t.entries = map[key]*entry{}
	for _, weight := range []func(*entry) time.Duration{(*entry).total, func(e *entry) time.Duration { return e.recent }} {
		slices.SortFunc(entries, func(a, b *entry) int { return cmp.Compare(weight(b), weight(a)) })
		kept := min(len(entries), Capacity/4)
		for _, e := range entries[:kept] {
			t.entries[key{e.row.Database, e.row.Fingerprint}] = e
		}
		entries = entries[kept:]
	}
}

// Advance makes old time count less. now is on any clock that never goes back.
func (t *Table) Advance(now time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if due := int64(now/halfLife) - t.halvings; due > 0 {
		t.halvings += due
		for _, e := range t.entries {
			e.recent >>= due
		}
	}
}

// Rows returns the statements, with the largest share first.
func (t *Table) Rows() (rows []stats.Query) {
	entries := t.copyEntries()
	var recent time.Duration
	for i := range entries {
		recent += entries[i].recent
	}
	for i := range entries {
		e := &entries[i]
		e.row.P50 = e.times.percentile(50)
		e.row.P99 = e.times.percentile(99)
		e.row.Share = float64(e.recent) / float64(max(recent, 1))
		rows = append(rows, e.row)
	}
	slices.SortFunc(rows, func(a, b stats.Query) int {
		return cmp.Or(cmp.Compare(b.Share, a.Share), cmp.Compare(b.BackendTime, a.BackendTime), cmp.Compare(a.Statement, b.Statement))
	})
	return rows
}

// copyEntries keeps the time short for which queries wait for the lock.
func (t *Table) copyEntries() []entry {
	entries := make([]entry, 0, Capacity)
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, e := range t.entries {
		entries = append(entries, *e)
	}
	return entries
}
