package connstate

import (
	"strings"
	"time"

	"pooler/internal/prepared"
	"pooler/internal/proto"
)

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

	// probedHolds end when a probe no longer finds them.
	probedHolds = holdsLock | holdsTemporary | holdsCursor | holdsDblink
	// functionHolds are wiped, and not refused, if the pool has no room for their pin.
	functionHolds = holdsDblink | holdsFunction | holdsPrivileged
)

func (h holds) String() string {
	var reasons []string
	for i, reason := range [...]string{
		"advisory lock", "temporary object", "held cursor", "prepared statement", "setting with a computed name",
		"loaded library", "state that cannot be read", "dblink connection", "stateful function", "setting for superusers",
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

// updatePin pins or unpins the backend. It returns false if the pool has no room for the pin.
func (b *Backend) updatePin() bool {
	b.holds &^= holdsStatement
	if b.statements.Client().HasImmovable() {
		b.holds |= holdsStatement
	}
	if b.holds == 0 {
		b.unpin()
	} else if !b.pinned {
		b.pinned = b.shared.reservePin(b.client.options.MaxPinned)
	}
	if !b.pinned && b.holds&functionHolds != 0 {
		b.wipeFunctionState()
	}
	b.pinDue = b.holds != 0 && !b.pinned
	return !b.pinDue
}

func (b *Backend) unpin() {
	if b.pinned {
		b.shared.pins.Add(-1)
		b.pinned = false
	}
}

func (b *Backend) withoutPin() Step {
	var patience time.Duration
	switch b.holds {
	case holdsCursor:
		// Django and PDO hold a cursor for milliseconds, so another's soon ends.
		patience = 2 * time.Second
	case holdsLock:
		// The lock's last holder keeps its pin until its own probe has been answered.
		patience = 500 * time.Millisecond
	}
	if b.client.options.MaxPinned == 0 || time.Duration(b.pinWaits)*PinPause >= patience {
		return RefusePin
	}
	b.pinWaits++
	return AwaitPin
}

// RefusePin returns the client's error, and SQL that undoes what needed the pin. If nothing can, the error is fatal.
func (b *Backend) RefusePin(out prepared.Sender) (undo string, err *proto.Error) {
	b.pinDue = false
	err = proto.Errorf(proto.ConfigurationLimit, "too many pinned server connections (max_pinned_connections)").
		WithHint("Raise max_pinned_connections, which is %d for this pool, or use transaction-level locks and ON COMMIT DROP.",
			b.client.options.MaxPinned)
	if b.holds&holdsUnreadable != 0 {
		err.Detail = "The connection's state could not be read, so it cannot move to another server connection."
		return "", err.AsFatal()
	}
	err.Detail = "This needs a server connection of its own, and has been undone: " + b.holds.String() +
		". Anything else that the transaction committed stays committed."
	if b.holds&holdsLibrary != 0 {
		b.closeReason = "a client loaded a library"
	}
	b.wipe = b.wipe || b.holds&holdsSetting != 0
	b.holds = 0
	b.statements.CloseImmovable(out)
	return readCommitted + "SET LOCAL statement_timeout TO 0;CLOSE ALL;DISCARD TEMP;SELECT pg_catalog.pg_advisory_unlock_all()", err
}
