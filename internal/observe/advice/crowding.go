package advice

import (
	"fmt"
	"time"

	"pooler/internal/observe/stats"
)

const (
	// One application crowds another out if it has at least crowdingShare, and the other at most crowdedShare.
	crowdingShare, crowdedShare = 0.6, 0.2
	// The other's wait must be noticeable, and waitsPerHold times its own transactions.
	noticeableWait = 10 * time.Millisecond
	waitsPerHold   = 5
)

// crowding finds an application that takes most of the pool, and the one that waits longest for the little that it needs.
func crowding(applications []stats.Application) (heavy, light *stats.Application) {
	for i := range applications {
		a := &applications[i]
		heldBackByItself := a.Max > 0 && a.Active >= a.Max
		switch {
		case a.Share >= crowdingShare:
			heavy = a
		case a.Share > crowdedShare, heldBackByItself, waitOf(a) < max(noticeableWait, waitsPerHold*a.MeanHold):
		case light == nil || waitOf(a) > waitOf(light):
			light = a
		}
	}
	// With a weight, the operator has asked for that.
	if heavy == nil || light == nil || heavy.Weight > light.Weight || heavy.Active == 0 {
		return nil, nil
	}
	return heavy, light
}

func waitOf(a *stats.Application) time.Duration { return max(a.MeanWait, a.MaxWait) }

// considerCrowding replaces advice about the size alone, and adds to that about a fault.
func (a *analysis) considerCrowding() {
	heavy, light := crowding(a.Applications)
	if heavy == nil {
		return
	}
	a.row.Names = fmt.Sprintf("%q has had %.0f%% of the pool's time, while %q waited %s for transactions of %s.",
		heavy.Name, 100*heavy.Share, light.Name, milliseconds(waitOf(light)), milliseconds(light.MeanHold))
	setting := "reserved_server_connections"
	action := "In [applications], give the one that waits reserved_server_connections, or the other max_server_connections."
	if a.FIFO {
		setting, action = "queue_policy", "Set queue_policy to fair. "+action
	}
	action = "One application crowds out another: see SHOW APPLICATIONS. " + action
	switch a.row.Diagnosis {
	case stats.IdleInTransaction, stats.MostlyPinned, stats.ServerOverloaded:
		a.row.Action += " " + action
	case stats.TooSmall:
		a.conclude(stats.Crowded, setting, "%s %s", action, a.row.Action)
	default:
		a.conclude(stats.Crowded, setting, "%s", action)
	}
}
