package connstate

import (
	"pooler/internal/proto"
	"pooler/internal/server/catalog"
	"pooler/internal/sql/settings"
	"pooler/internal/sql/sqlscan"
)

// catalogCheck is a link's use of the database's catalog. It is checked when the link begins, and when a transaction ends.
type catalogCheck struct {
	// snapshot is what the client's requests are scanned with. It is nil if the catalog is not used.
	snapshot *catalog.Snapshot
	due      bool
	need     catalog.Need
	reading  *catalog.Reading
	// outdated is set if the transaction that has just ended was scanned with a snapshot that knew too little.
	outdated bool
	// defined is set once the client has run DDL on this link. The catalog leaves out what that has made temporary.
	defined bool
}

// MarkStandby is for a backend on a standby. Its clients go by the snapshot that the primary's backends keep up to date.
func (b *Backend) MarkStandby() { b.standby = true }

func (b *Backend) watch() *catalog.Watch {
	if !b.client.tracks {
		return nil
	}
	return b.client.options.Catalog
}

func (b *Backend) beginCatalogCheck() {
	switch {
	case b.watch() == nil:
	case b.suspects.flags&needsCatalog != 0:
		b.catalog.due, b.catalog.need = true, catalog.NeedNew()
	default:
		b.catalog.due, b.catalog.need = true, catalog.NeedRecent()
	}
}

// catalogIsCurrent reports whether the scans of a transaction that ends now can be trusted.
func (b *Backend) catalogIsCurrent() bool {
	if b.catalog.snapshot == nil {
		return true
	}
	latest, recent := b.watch().Current()
	return recent && latest == b.catalog.snapshot
}

// checkCatalog returns Done once the link has a snapshot that is recent enough.
func (b *Backend) checkCatalog() (Step, string) {
	c := &b.catalog
	var latest *catalog.Snapshot
	if b.standby {
		latest, _ = b.watch().Current()
	} else if c.reading == nil {
		latest, c.reading = b.watch().Next(c.need, b.initial)
	}
	switch {
	case c.reading != nil:
		return ReadCatalog, c.reading.SQL()
	case latest == nil:
		return AwaitCatalog, ""
	}
	afterTransaction := b.probe.unplanned
	c.outdated = afterTransaction && (latest.Version != c.snapshot.Version || c.snapshot.Failure != "" || b.standby && b.suspects.flags&needsCatalog != 0)
	c.due, c.snapshot = false, latest
	b.statements.Client().SetCatalog(latest, b.learnsNames())
	if len(b.suspects.unknown) > 0 && !b.suspects.failed && !b.standby {
		latest.LearnNotCalls(b.suspects.unknown)
	}
	// Code that has changed since the backend's last link may have run in that, unseen.
	if b.hasEpoch && b.epoch != latest.Epoch {
		b.closeReason = CatalogChanged
		if !afterTransaction {
			return Replace, ""
		}
	}
	b.epoch, b.hasEpoch = latest.Epoch, true
	return Done, ""
}

// CatalogChanged is why a backend is closed that may have run code whose effects were not yet known.
const CatalogChanged = "a function or trigger has changed"

// AddCatalogRow takes the body of a DataRow of the ReadCatalog step.
func (b *Backend) AddCatalogRow(body []byte) { b.catalog.reading.AddRow(body) }

// CatalogRead takes the error of the ReadCatalog step, or nil.
func (b *Backend) CatalogRead(err *proto.Error) {
	if b.catalog.reading.Finish(err) {
		b.catalog.reading = nil
	}
}

// asksEverything reports whether the transaction that has just ended may have done what no scan has shown.
func (b *Backend) asksEverything() bool {
	c := &b.catalog
	return b.client.tracks && b.client.options.CheckAlways || c.outdated || c.defined || c.snapshot != nil && c.snapshot.Failure != ""
}

// learnsNames reports whether custom settings are sought in the client's texts and in pg_proc, as well as in the catalog.
func (b *Backend) learnsNames() bool {
	return b.client.tracks && b.client.options.CheckAlways || b.catalog.snapshot != nil && b.catalog.snapshot.Failure != ""
}

// HasEpoch reports whether the backend has been checked against all changes of code that the snapshot knows.
func (b *Backend) HasEpoch(snapshot *catalog.Snapshot) bool {
	return b.hasEpoch && b.epoch == snapshot.Epoch
}

// planForCode adds to a probe what the database's own code calls for.
func (b *Backend) planForCode(p *probe) {
	s, snapshot := &b.suspects, b.catalog.snapshot
	if snapshot == nil {
		return
	}
	// What is set under a name that nothing tells is not carried, so the next client must not find it.
	if s.flags&sqlscan.Hides != 0 || b.asksEverything() {
		p.names = append(p.names, snapshot.Settings...)
		b.hasUnknown = true
	}
	if s.flags&sqlscan.KeepsState != 0 {
		b.holds |= holdsFunction
	}
	p.dblinkSchema = snapshot.DblinkSchema
	if snapshot.DblinkSchema != 0 && (s.flags&sqlscan.Dblink != 0 || b.catalog.outdated || b.catalog.defined) {
		p.holds |= holdsDblink
	}
}

// countAsks notes which of the database's code has caused a probe.
func (b *Backend) countAsks() {
	for _, reach := range b.suspects.reached {
		reach.Asks.Add(1)
		if reach.Flags&sqlscan.Hides != 0 && b.watch() != nil {
			b.watch().WarnWiped(reach.Function)
		}
		if reach.Flags&(sqlscan.KeepsState|sqlscan.Dblink|sqlscan.SetsPrivileged) != 0 {
			b.stateFunction = reach.Function
		}
	}
}

// holdPrivileged keeps the backend while it has a setting that the client's user could not replay on another.
func (b *Backend) holdPrivileged(before settings.Values) {
	switch {
	case b.holds&holdsPrivileged != 0 && b.applied == b.beforePrivileged:
		b.holds &^= holdsPrivileged
	case b.holds&holdsPrivileged != 0, b.catalog.snapshot == nil, b.initial.Get("is_superuser") == "on":
	case len(b.suspects.reached) > 0 || b.catalog.outdated || b.catalog.defined:
		for name := range b.applied.Changes(before) {
			if b.catalog.snapshot.IsPrivileged(name) {
				b.holds |= holdsPrivileged
				b.beforePrivileged = before
			}
		}
	}
}

// wipeFunctionState is for functionHolds that find no room for a pin. Only closing the backend takes them away.
func (b *Backend) wipeFunctionState() {
	if b.holds&holdsPrivileged != 0 {
		b.client.settings = b.beforePrivileged.Over(b.client.defaults)
		b.applied = b.client.settings
	}
	b.holds &^= functionHolds
	b.closeReason = "a function may have left state on it"
	b.watch().WarnWiped(b.stateFunction)
}

// mayRunUnknownCode reports whether the present transaction may reach code that the link's snapshot lacks.
func (b *Backend) mayRunUnknownCode() bool {
	return b.suspects.flags&needsCatalog != 0 || b.asksEverything()
}
