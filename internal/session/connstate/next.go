package connstate

import (
	"time"

	"pooler/internal/sql/sqlscan"
)

// Step is one thing to do between transactions, so that a backend and its client agree.
type Step uint8

// The steps, in the order in which Next gives them.
const (
	// ReadCatalog runs the SQL. Its rows go to AddCatalogRow, and its outcome to CatalogRead.
	ReadCatalog Step = iota
	// AwaitCatalog asks again after CatalogPause, because another client is reading the catalog.
	AwaitCatalog
	// Replace closes the backend, which the client has not used yet, for CatalogChanged.
	Replace
	// Probe runs the SQL. Its rows go to AddProbeRow, and its outcome to Probed.
	Probe
	// Describe needs prepared.Backend.DescribePrepared.
	Describe
	// Subscribe hands the client's channels to the database's shared connection. Its outcome goes to Subscribed or
	// SubscribeFailed.
	Subscribe
	// Unlisten runs the SQL.
	Unlisten
	// Replay runs ReplaySQL. Its outcome goes to Replayed or RetryReplay.
	Replay
	// ReplayAhead is a Replay that is very likely to succeed. Backend.ReplayAhead can do it instead, with no wait.
	ReplayAhead
	// Done means that they agree.
	Done
)

// CatalogPause is the length of the AwaitCatalog step.
const CatalogPause = 2 * time.Millisecond

// NeedsSync reports whether the transaction that has just ended may leave any step to do.
func (b *Backend) NeedsSync() bool {
	c := b.client
	if b.reported != b.accounted || b.applied != c.settings || b.statements.HasUndescribed() {
		return true
	}
	return c.tracks && (b.suspects.any() || b.holds != 0 || b.asksEverything() || b.mayNotifyItself() || !b.catalogIsCurrent())
}

// BeginSync follows a transaction that NeedsSync. What to ask is decided once the catalog has been checked.
func (b *Backend) BeginSync() {
	b.defaultsSet = 0
	b.probe.unplanned, b.hadChannels = true, b.client.Listens()
	b.catalog.defined = b.catalog.defined || b.suspects.flags&sqlscan.Defines != 0
	b.beginCatalogCheck()
}

func (b *Backend) mayNotifyItself() bool {
	return b.client.listener != nil && b.suspects.flags&sqlscan.Notifies != 0
}

// Next returns the next step, and its SQL if it has any.
func (b *Backend) Next() (Step, string) {
	if b.catalog.due {
		if step, sql := b.checkCatalog(); step != Done {
			return step, sql
		}
	}
	if b.probe.unplanned {
		b.planProbe()
	}
	switch {
	case b.probe.due:
		return Probe, b.probeSQL()
	case b.statements.HasUndescribed():
		return Describe, ""
	case b.subscribeDue:
		b.subscribeDue = false
		return Subscribe, ""
	}
	if b.pinDue {
		b.updatePin()
	}
	switch {
	case b.listening && b.holds&holdsChannels == 0, len(b.markers) > 0:
		return Unlisten, b.unlistenSQL()
	case b.applied != b.client.settings || b.maybeReset || b.wipe:
		return b.planReplay(), ""
	}
	return Done, ""
}

// KeepsClientState reports whether a client that leaves now may leave something that a replay does not take back.
func (b *Backend) KeepsClientState() bool {
	statements := b.statements.Client()
	return b.holds != 0 || b.probe.unplanned || b.probe.due || b.listening || b.pinDue && !statements.Renames() && statements.Len() > 0
}
