package queries

import (
	"testing"
	"time"

	"pooler/internal/observe/stats"
	"pooler/internal/sql/normalize"
)

func statement(fingerprint uint64) *normalize.Statement {
	return &normalize.Statement{Fingerprint: fingerprint}
}

func rowOf(table *Table, fingerprint uint64) stats.Query {
	for _, row := range table.Rows() {
		if row.Fingerprint == fingerprint {
			return row
		}
	}
	return stats.Query{}
}

func TestTheHeaviestSurviveAFloodOfStatements(t *testing.T) {
	var table Table
	const old, recent = 1, 2
	for i := range uint64(Capacity) {
		table.Add("db", statement(1e6+i), Call{Backend: time.Minute})
	}
	table.Add("db", statement(old), Call{Backend: time.Hour})
	table.Advance(24 * time.Hour)
	for i := range uint64(20 * Capacity) {
		if i%100 == 0 {
			table.Add("db", statement(recent), Call{Backend: 10 * time.Millisecond})
		}
		table.Add("db", statement(100+i), Call{Backend: time.Millisecond})
	}
	rows := table.Rows()
	if len(rows) > Capacity || rowOf(&table, old).Calls != 1 || rows[0].Fingerprint != recent || rows[0].Calls != 20*Capacity/100 {
		t.Errorf("%d rows, of which the first is %+v, and the old one %+v", len(rows), rows[0], rowOf(&table, old))
	}
}

func TestPercentilesAreCloseAtAnyScale(t *testing.T) {
	for unit := 10 * time.Microsecond; unit < 30*time.Second; unit *= 7 {
		var table Table
		for i := range 100 {
			table.Add("db", statement(1), Call{Backend: unit * time.Duration(i+1)})
		}
		row := rowOf(&table, 1)
		for got, want := range map[time.Duration]time.Duration{row.P50: 50 * unit, row.P99: 99 * unit} {
			if (got - want).Abs() > want*7/100 {
				t.Errorf("got %v, want %v", got, want)
			}
		}
	}
}

func TestAMeterChargesIdleTimeToTheStatementAfterBegin(t *testing.T) {
	var table Table
	var m Meter
	run := func(s *normalize.Statement, code string) Run { return Run{normalize.Result{Statement: s}, code} }
	m.Start(&table, "db", 7, 100)
	m.Enter(Idle, 101)
	m.Finish(run(&normalize.Statement{Fingerprint: 1, OnlyBegins: true}, ""), 1)
	m.Enter(Running, 110)
	m.Enter(Idle, 130)
	m.Finish(run(statement(2), ""), 2)
	m.Finish(run(statement(3), "22012"), 1)
	got := m.EndTransaction(200)

	if got.Wait != 7 || got.Backend != 21 || got.Idle != 79 || got.Statements != 3 || got.ErrorCode != "22012" || got.Slowest.Fingerprint != 2 {
		t.Errorf("the transaction: %+v", got)
	}
	if first, second := rowOf(&table, 2), rowOf(&table, 3); first.IdleTime != 79 || first.BackendTime != 10 || second.Errors != 1 || second.IdleTime != 0 {
		t.Errorf("the statements: %+v, %+v", first, second)
	}
}
