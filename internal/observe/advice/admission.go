package advice

import (
	"cmp"
	"fmt"
	"slices"

	"pooler/internal/observe/stats"
	"pooler/internal/proto"
)

// Admission is what keeps clients from reaching a pool.
type Admission struct {
	State stats.RunState
	// Paused and Disabled name databases. Paused leaves out those that have a pool, whose own row says so.
	Paused, Disabled []string
	// Clients is counted as max_client_conn counts, and MaxClients is that setting.
	Clients, MaxClients int
	Refusals            []stats.Refusal
}

// Rows returns the faults that belong to no pool, in one row for each database and one for the pooler as a whole.
func (a Admission) Rows() (rows []stats.Advice) {
	add := func(row stats.Advice) {
		row.User = stats.AllOthers
		i := slices.IndexFunc(rows, func(other stats.Advice) bool { return other.Database == row.Database })
		if i < 0 {
			rows = append(rows, row)
			return
		}
		first := &rows[i]
		first.Severity = max(first.Severity, row.Severity)
		first.Cause = sentences(first.Cause, row.Cause)
		first.Action = sentences(first.Action, row.Action)
		first.Names = sentences(first.Names, row.Names)
	}
	for _, name := range a.Disabled {
		add(stats.Advice{
			Database: name, Diagnosis: stats.Refusing, Severity: stats.Failing,
			Cause: "New clients are being refused, because the database is disabled.", Action: "Run ENABLE on the console.",
		})
	}
	for _, refusal := range a.Refusals {
		add(refusalRow(refusal))
	}
	refusedAtLimit := slices.ContainsFunc(a.Refusals, func(r stats.Refusal) bool { return r.Setting == clientsSetting })
	if a.MaxClients > 0 && a.Clients >= a.MaxClients && !refusedAtLimit {
		add(stats.Advice{
			Database: stats.AllOthers, Diagnosis: stats.Refusing, Severity: stats.Degraded, Setting: clientsSetting,
			Cause:  "The next client will be refused, because max_client_conn is reached.",
			Action: fmt.Sprintf("Raise max_client_conn, which is %d.", a.MaxClients),
		})
	}
	for _, name := range a.Paused {
		add(pausedRow(name, "The database is paused, by PAUSE or KILL.", "Run RESUME on the console, with the database's name."))
	}
	switch a.State {
	case stats.Paused:
		add(pausedRow(stats.AllOthers, "All databases are paused.", "Run RESUME on the console."))
	case stats.Suspended:
		add(pausedRow(stats.AllOthers, "The pooler is suspended.", "Run RESUME on the console."))
	}
	return rows
}

func pausedRow(database, cause, action string) stats.Advice {
	return stats.Advice{Database: database, Diagnosis: stats.PoolPaused, Severity: stats.Degraded, Cause: cause, Action: action}
}

// refusalRow keeps the names that a client has chosen out of the cause.
func refusalRow(r stats.Refusal) stats.Advice {
	row := stats.Advice{
		Database: r.Scope, Diagnosis: stats.Refusing, Severity: stats.Failing, Setting: r.Setting,
		Action: cmp.Or(r.Hint, "See the log for each refusal."),
		Names:  fmt.Sprintf("The latest was user %q of database %q, who was told %q.", r.User, r.Database, r.Message),
	}
	switch {
	case r.Setting != "":
		row.Cause = fmt.Sprintf("Clients are being refused, because %s is reached.", r.Setting)
	case r.Code == proto.InvalidCatalogName:
		row.Cause = "Clients are being refused, because they ask for a database that does not exist."
	case r.Code == proto.ConnectionFailure:
		row.Cause = "Clients are being refused, because their logins need a server that cannot be used."
	default:
		row.Cause = fmt.Sprintf("Clients are being refused: %s.", r.Message)
	}
	return row
}
