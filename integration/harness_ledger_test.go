//go:build linux

package integration

import (
	"fmt"
	"strconv"
	"sync"
)

// A write is two rows (legs) with one id. The table has no unique constraint, so that a repeated write shows.
// The column actual holds the settings that a statement ran under, and claimed holds those that its client had set.
// Each branch is a tenant, and every reply names the branches that row-level security has shown to its statement.
const ledgerSchema = `
	SET ROLE app;
	CREATE TABLE branches AS SELECT n::text AS name FROM generate_series(0, 99) n;
	ALTER TABLE branches ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
	CREATE POLICY own_row ON branches USING (name = current_setting('app.branch', true));
	CREATE FUNCTION set_branch(text) RETURNS text LANGUAGE sql AS $$ SELECT set_config('app.branch', $1, false) $$;
	CREATE FUNCTION branch() RETURNS text STABLE LANGUAGE sql AS $$ SELECT coalesce(string_agg(name, ','), '') FROM branches $$;
	CREATE FUNCTION identity() RETURNS text LANGUAGE sql AS $$ SELECT current_setting('application_name') || '/' || branch() $$;
	CREATE TABLE ledger (id int, amount int, claimed text, actual text DEFAULT identity());
	CREATE INDEX ON ledger (id);
	CREATE FUNCTION echo(id int) RETURNS text LANGUAGE sql AS $$ SELECT id || ' ' || identity() $$;
	CREATE FUNCTION leg(id int, amount int, claimed text) RETURNS text LANGUAGE sql AS $$
		INSERT INTO ledger VALUES (id, amount, claimed) RETURNING echo(id) $$;
	CREATE FUNCTION transfer(id int, claimed text) RETURNS text LANGUAGE sql AS $$
		SELECT leg(id, -1, claimed); SELECT pg_sleep(0.002) WHERE id % 16 = 0; SELECT leg(id, 1, claimed) $$;
	RESET ROLE`

const branchCount = 100

// outcome is what a client knows about a write.
type outcome int

const (
	acknowledged outcome = iota
	refused              // answered with an error, rolled back, or never asked to commit
	inDoubt              // the connection ended after the commit was asked for
)

func (o outcome) String() string { return [...]string{"acknowledged", "refused", "in doubt"}[o] }

// ledger records what the clients were told about each write.
type ledger struct {
	mu       sync.Mutex
	outcomes map[int]outcome // since the last check
	totals   [3]int          // of the verified writes, by outcome
	latest   int             // the write that was acknowledged last, or 0
}

func (l *ledger) record(id int, o outcome) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.outcomes[id] = o
	if o == acknowledged {
		l.latest = id
	}
}

// latestWrite returns a write that every read must see from now on, and how many legs that has.
func (l *ledger) latestWrite() (id, legs int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.latest == 0 {
		return 0, 0
	}
	return l.latest, 2
}

func (l *ledger) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return fmt.Sprintf("%d writes acknowledged, %d refused, %d in doubt", l.totals[acknowledged], l.totals[refused], l.totals[inDoubt])
}

// verify compares the recorded outcomes with the database, and empties both.
func (l *ledger) verify(db *database) {
	t := db.t
	t.Helper()
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, known := range l.outcomes {
		l.totals[known]++
	}
	stored := db.admin.exec(`SELECT id, string_agg(amount::text, ' ' ORDER BY amount) AS legs,
		min(actual || ', not ' || claimed) FILTER (WHERE actual <> claimed) AS settings FROM ledger GROUP BY id`)
	for _, write := range stored.rows() {
		id, err := strconv.Atoi(write["id"])
		must(t, err)
		known, made := l.outcomes[id]
		switch {
		case !made:
			t.Fatalf("write %d is stored, and nobody made it since the last check", id)
		case known == refused:
			t.Fatalf("write %d was refused, and is stored", id)
		case write["legs"] != "-1 1":
			t.Fatalf("write %d (%v) is stored twice or in part: %s", id, known, write["legs"])
		case write["settings"] != "":
			t.Fatalf("write %d (%v) ran under the settings %s", id, known, write["settings"])
		}
		delete(l.outcomes, id)
	}
	for id, known := range l.outcomes {
		if known == acknowledged {
			t.Fatalf("write %d was acknowledged, and is lost", id)
		}
	}
	clear(l.outcomes)
	l.latest = 0
	db.admin.exec("TRUNCATE ledger")
}
