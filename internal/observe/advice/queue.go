package advice

import "pooler/internal/observe/stats"

// explainQueue adds the present to what the history has concluded, for a pool with no fault.
func (a *analysis) explainQueue() {
	now := &a.Present
	if idle := now.holdersThat((*Holder).idlesLong); a.row.Diagnosis == stats.IdleInTransaction && len(idle) > 0 {
		a.row.Names = sentences("Idle now: "+listHolders(idle)+".", a.row.Names)
	}
	if !now.queued() {
		return
	}
	a.noteNotAsked()
	switch severity := now.severity(); a.row.Diagnosis {
	case stats.IdleInTransaction:
		a.suffer(severity, "Server connections spend most of their time idle in transactions.")
	case stats.MostlyPinned:
		a.suffer(severity, "Clients keep most server connections between their transactions.")
	case stats.ServerOverloaded:
		a.suffer(severity, "The server is overloaded.")
	case stats.Crowded:
		a.suffer(severity, "One application crowds out another.")
	default:
		a.explainLimit(severity)
	}
}

// explainLimit names the limit that the queue waits at.
func (a *analysis) explainLimit(severity stats.Severity) {
	now := &a.Present
	switch {
	case a.waitsAtApplicationLimit():
		a.suffer(severity, "An application holds all of its max_server_connections.")
		a.conclude(stats.TooSmall, "max_server_connections",
			"A bigger pool_size would not help. See SHOW APPLICATIONS, and raise that limit unless it is meant to hold the application back.")
	case now.AtLimit == budgetSetting || now.Login == LoginNoRoom:
		a.adviseFull(severity)
	case now.AtLimit != "":
		a.suffer(severity, "%s leaves the pool no more server connections.", now.AtLimit)
		a.conclude(stats.TooSmall, now.AtLimit, "A bigger pool_size would not help. Raise %s.", now.AtLimit)
	case a.row.Diagnosis == stats.TooSmall:
		a.suffer(severity, "The pool is too small for its load.")
	default:
		a.suffer(severity, "No server connection is free.")
		a.row.Advised = 0
		a.conclude(stats.TooLittleData, "", "The queue is too recent to size the pool by. Look again in %d seconds.", window)
	}
}

// waitsAtApplicationLimit reports whether every waiter is held back by its own application's maximum.
func (a *analysis) waitsAtApplicationLimit() bool {
	heldBack, waiting := 0, 0
	for _, app := range a.Applications {
		waiting += app.Waiting
		if app.Max > 0 && app.Active >= app.Max {
			heldBack += app.Waiting
		}
	}
	return heldBack > 0 && heldBack == waiting
}

func (a *analysis) adviseFull(severity stats.Severity) {
	if a.Present.Login == LoginNoRoom {
		a.suffer(severity, "The server %s has no room for another connection: %s.", a.Present.Hosts, a.Present.LoginError)
	} else {
		a.suffer(severity, "The connection budget of %s is used up.", a.Present.Hosts)
	}
	a.conclude(stats.ServerFull, budgetSetting, budgetAction)
}
