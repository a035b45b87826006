package connstate

import (
	"slices"
	"strings"

	"pooler/internal/sql/sqlscan"
)

// PinLimit counts one backend among its pool's pins.
type PinLimit interface {
	// Reserve reports whether there was room.
	Reserve() bool
	// Exceed is Reserve whatever the limit.
	Exceed()
	Release()
}

// holds is a set of things that a backend has for its client, and that cannot move to another.
type holds uint16

const (
	holdsLock holds = 1 << iota
	holdsTemporary
	holdsCursor
	holdsStatement
	holdsSetting
	holdsLibrary
	holdsUnreadable
	holdsDblink
	holdsFunction
	holdsPrivileged
	holdsChannels
	holdsLargeSettings

	// probedHolds end when a probe no longer finds them.
	probedHolds = holdsLock | holdsTemporary | holdsCursor | holdsDblink
	// functionHolds are wiped if the pool has no room for their pin.
	functionHolds = holdsDblink | holdsFunction | holdsPrivileged
)

func (h holds) String() string {
	var reasons []string
	for i, reason := range [...]string{
		"advisory lock", "temporary object", "held cursor", "prepared statement", "setting with a computed name",
		"loaded library", "state that cannot be read", "dblink connection", "stateful function", "setting for superusers",
		"LISTEN that cannot be shared", "settings too large to carry",
	} {
		if h&(1<<i) != 0 {
			reasons = append(reasons, reason)
		}
	}
	return strings.Join(reasons, ", ")
}

// Pinned reports whether the client keeps the backend between transactions.
func (b *Backend) Pinned() bool { return b.pinned }

// Pin says why the backend is pinned, and gives the first words of the statement that began it.
func (b *Backend) Pin() (reason, statement string) { return b.holds.String(), b.pinStatement }

// Loaded records a LOAD command that has succeeded.
func (b *Backend) Loaded() {
	if b.client.tracks {
		b.holds |= holdsLibrary
	}
}

// NeedsPin reports whether a request, or a statement that it executes, is likely to leave what cannot move.
func (b *Backend) NeedsPin(e sqlscan.Effects) bool {
	needs := b.needsPin(e)
	b.statements.Client().Executed(e, func(inner sqlscan.Effects, _ []sqlscan.Arg) { needs = needs || b.needsPin(inner) })
	return needs
}

func (b *Backend) needsPin(e sqlscan.Effects) bool {
	renames := b.statements.Client().Renames()
	return e.Flags&sqlscan.Pins != 0 ||
		slices.ContainsFunc(e.Result().Reached, func(reach *sqlscan.Reach) bool { return reach.HasPinned.Load() }) ||
		slices.ContainsFunc(e.Ops(), func(op sqlscan.Op) bool {
			return op.Kind == sqlscan.OpPrepare && !op.Nested && (!renames || op.Text == "") ||
				op.Kind == sqlscan.OpListen && b.shared.listenPins.Load()
		})
}

// ReservePin reports whether the backend has a place among the pins, which it keeps until a probe finds no need for it.
func (b *Backend) ReservePin() bool {
	b.reserved = b.reserved || b.pinLimit.Reserve()
	return b.reserved
}

// learnWhatPins follows a probe. Code that has left a pin unforeseen needs room for one from now on.
func (b *Backend) learnWhatPins() {
	if b.reserved || b.holds&probedHolds == 0 {
		return
	}
	for _, reach := range b.suspects.reached {
		if reach.Flags&mayPin != 0 {
			reach.HasPinned.Store(true)
		}
	}
}

// updatePin pins or unpins the backend. The transaction has committed, so a pin that was not foreseen may exceed the limit.
func (b *Backend) updatePin() {
	b.pinDue = false
	b.holds &^= holdsStatement
	if b.statements.Client().HasImmovable() {
		b.holds |= holdsStatement
	}
	switch {
	case b.holds == 0:
		b.unpin()
	case b.ReservePin():
		b.pinned = true
	case b.holds&^functionHolds == 0:
		b.wipeFunctionState()
	default:
		b.pinLimit.Exceed()
		b.reserved, b.pinned = true, true
	}
}

func (b *Backend) unpin() {
	if b.reserved {
		b.pinLimit.Release()
	}
	b.reserved, b.pinned = false, false
}
