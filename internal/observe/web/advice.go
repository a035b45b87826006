package web

import (
	"cmp"
	"slices"
	"time"

	"pooler/internal/observe/stats"
)

type advice struct {
	ID        string          `json:"id"` // ID is that of the pool, unless User is stats.AllOthers.
	Database  string          `json:"database"`
	User      string          `json:"user"`
	Diagnosis stats.Diagnosis `json:"diagnosis"`
	Severity  string          `json:"severity"`
	Cause     string          `json:"cause"`
	Action    string          `json:"action"`
	Evidence  string          `json:"evidence"`

	names string // names is sent only in clients.
}

// adviceRows puts the worst first: by severity, then by the longest wait, then by whether there is anything to mend.
func adviceRows(advised []stats.Advice) []advice {
	harmless := map[stats.Diagnosis]int{stats.TooBig: 1, stats.WellSized: 2, stats.TooLittleData: 3}
	wait := func(a stats.Advice) time.Duration {
		if a.Severity == stats.Fine {
			return 0 // Brief waits would only shuffle the rows.
		}
		return a.MaxWait
	}
	slices.SortStableFunc(advised, func(a, b stats.Advice) int {
		return cmp.Or(cmp.Compare(b.Severity, a.Severity), cmp.Compare(wait(b), wait(a)), cmp.Compare(harmless[a.Diagnosis], harmless[b.Diagnosis]))
	})
	return convert(advised, func(a stats.Advice) advice {
		return advice{
			ID: poolID(a.Database, a.User), Database: a.Database, User: a.User, Diagnosis: a.Diagnosis, Severity: a.Severity.String(),
			Cause: a.Cause, Action: a.Action, Evidence: a.Evidence, names: a.Names,
		}
	})
}

func (a advice) isFault() bool { return a.Severity != stats.Fine.String() }

func (a advice) isOfPool() bool { return a.Database != stats.AllOthers && a.User != stats.AllOthers }

// concerns is true of the pool's own row, and of a fault of its database or of the whole pooler.
func (a advice) concerns(p pool) bool {
	return a.ID == p.ID || a.Database == stats.AllOthers || a.Database == p.Database && a.User == stats.AllOthers
}

// headline is the worst fault of all.
type headline struct {
	advice
	OtherPools int `json:"other_pools"` // OtherPools counts the other pools that have a fault.
}

// headlineOf takes the result of adviceRows. It returns nil while all is fine.
func headlineOf(rows []advice) *headline {
	if len(rows) == 0 || !rows[0].isFault() {
		return nil
	}
	worst := &headline{advice: rows[0]}
	for _, other := range rows[1:] {
		if other.isFault() && other.isOfPool() {
			worst.OtherPools++
		}
	}
	return worst
}
