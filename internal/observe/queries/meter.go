package queries

import (
	"time"

	"pooler/internal/sql/normalize"
)

// Run is a statement that a client has sent.
type Run struct {
	normalize.Result
	// ErrorCode is the SQLSTATE with which it has failed, or empty.
	ErrorCode string
}

// State is what a backend's time goes to.
type State uint8

// The states.
const (
	Unused State = iota
	Running
	// Idle is inside a transaction.
	Idle
)

// Transaction is where the time of one has gone.
type Transaction struct {
	Wait, Backend, Idle time.Duration
	Statements          int
	// Slowest is nil if it has had no statement.
	Slowest *normalize.Statement
	// ErrorCode is that of its first error.
	ErrorCode string

	slowestTime time.Duration
}

// Duration is the whole time, from its first wait on.
func (t *Transaction) Duration() time.Duration { return t.Wait + t.Backend + t.Idle }

// Meter divides the time of one backend among the statements and transactions of the client that has it. Moments are on
// any clock that never goes back.
type Meter struct {
	table    *Table
	database string

	state State
	since time.Duration
	// wait, running and idle have not been charged to a statement yet.
	wait, running, idle time.Duration
	// starter is the transaction's first statement. That is a BEGIN only until another follows, since all BEGINs look alike.
	starter     *normalize.Statement
	transaction Transaction
}

// Start is for a client that has just been given the backend, after a wait.
func (m *Meter) Start(table *Table, database string, wait, now time.Duration) {
	*m = Meter{table: table, database: database, state: Running, since: now, wait: wait}
}

// Enter ends one state, and begins the next.
func (m *Meter) Enter(next State, now time.Duration) {
	switch elapsed := max(now-m.since, 0); m.state {
	case Running:
		m.running += elapsed
	case Idle:
		m.idle += elapsed
	}
	m.state, m.since = next, max(now, m.since)
}

// Finish counts a run. The server answers a pipeline all at once, so the runs that have ended together share its time.
// remaining counts those that are left, with this one.
func (m *Meter) Finish(run Run, remaining int) Call {
	call := Call{Wait: m.wait, Backend: m.running / time.Duration(remaining), Failed: run.ErrorCode != ""}
	m.wait = 0
	m.running -= call.Backend
	m.table.Add(m.database, run.Statement, call)
	if m.starter == nil || m.starter.OnlyBegins {
		m.starter = run.Statement
	}
	t := &m.transaction
	t.Statements++
	t.Wait += call.Wait
	t.Backend += call.Backend
	if t.Slowest == nil || call.Backend > t.slowestTime {
		t.Slowest, t.slowestTime = run.Statement, call.Backend
	}
	if t.ErrorCode == "" {
		t.ErrorCode = run.ErrorCode
	}
	return call
}

// ChargeIdle counts the idle time so far, so that a transaction shows while it is still open.
func (m *Meter) ChargeIdle(now time.Duration) {
	m.Enter(m.state, now)
	if m.idle > 0 && m.starter != nil {
		m.table.AddIdle(m.database, m.starter, m.idle)
		m.transaction.Idle += m.idle
		m.idle = 0
	}
}

// EndTransaction returns the transaction that has ended. The next begins with nothing.
func (m *Meter) EndTransaction(now time.Duration) Transaction {
	m.ChargeIdle(now)
	ended := m.transaction
	m.transaction, m.starter = Transaction{}, nil
	m.running, m.idle = 0, 0
	return ended
}
