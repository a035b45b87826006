package session

import (
	"strings"
	"time"

	"pooler/internal/proto"
)

// hold is a set of things that a backend has for its client, and that cannot move to another.
type hold uint8

const (
	holdsLock hold = 1 << iota
	holdsTemporary
	holdsCursor
	holdsStatement
	holdsSetting
	holdsLibrary
	holdsUnreadable

	// askable holds end when the server says so.
	askable = holdsLock | holdsTemporary | holdsCursor
)

func (h hold) String() string {
	var reasons []string
	for i, reason := range [...]string{
		"advisory lock", "temporary object", "held cursor", "prepared statement", "setting with a computed name",
		"loaded library", "state that cannot be read",
	} {
		if h&(1<<i) != 0 {
			reasons = append(reasons, reason)
		}
	}
	return strings.Join(reasons, ", ")
}

// Pinned reports whether the session keeps its backend between transactions.
func (s *Session) Pinned() bool { return s.backend != nil && s.backend.pinnedIn != nil }

// Pin says why the session is pinned, and gives the first words of the statement that began it.
func (s *Session) Pin() (reason, statement string) { return s.backend.holds.String(), s.backend.cause }

// Unpin gives back the backend's place among its pool's pins.
func (b *Backend) Unpin() {
	if b.pinnedIn != nil {
		b.pinnedIn.pins.Add(-1)
		b.pinnedIn = nil
	}
}

// immovable reports whether a statement cannot be prepared again on another backend.
func (s *Session) immovable(st *statement) bool { return !s.mapsNames || st.fromSQL && st.source == "" }

// Django and PDO hold a cursor for milliseconds, so one that finds no room waits a while for another's to end.
const (
	// PinPause is the time between Plan.AwaitPin and RetryPin.
	PinPause    = 10 * time.Millisecond
	maxPinWaits = 200
)

// RetryPin answers Plan.AwaitPin.
func (s *Session) RetryPin(plan *Plan) {
	if s.phase == awaitingPin && !s.backend.lost {
		s.settle(plan)
	}
}

// repin pins or unpins the backend. It returns false if the pool has no room, and then waits or undoes what needed the pin.
func (s *Session) repin(plan *Plan) bool {
	b, shared := s.backend, s.options.Shared
	b.pinsDue = false
	b.holds &^= holdsStatement
	for _, st := range s.names {
		if s.immovable(st) {
			b.holds |= holdsStatement
			break
		}
	}
	switch {
	case b.holds == 0:
		b.Unpin()
	case b.pinnedIn != nil:
	case shared.reservePin(s.options.MaxPinned):
		b.pinnedIn = shared
	case b.holds == holdsCursor && s.options.MaxPinned > 0 && b.pinWaits < maxPinWaits:
		b.pinWaits++
		s.phase, b.pinsDue, plan.AwaitPin = awaitingPin, true, true
		return false
	default:
		s.refusePin(plan)
		return false
	}
	return true
}

func (s *Session) refusePin(plan *Plan) {
	b := s.backend
	err := proto.Errorf(proto.ConfigurationLimit, "too many pinned server connections (max_pinned_connections)").
		WithHint("Raise max_pinned_connections, which is %d for this pool, or use transaction-level locks and ON COMMIT DROP.",
			s.options.MaxPinned)
	err.Detail = "This needs a server connection of its own, and has been undone: " + b.holds.String() +
		". Anything else that the transaction committed stays committed."
	if b.holds&holdsUnreadable != 0 {
		err.Detail = "The connection's state could not be read, so it cannot move to another server connection."
		s.BackendFailed(err, plan)
		plan.Fatal = err.AsFatal()
		return
	}
	plan.ToClient.Error(err)
	if b.holds&holdsLibrary != 0 {
		b.Distrust("a client loaded a library")
	}
	b.wipe = b.wipe || b.holds&holdsSetting != 0
	for name, st := range s.names {
		if s.immovable(st) {
			b.closeStatement(name, plan)
			delete(s.names, name)
			delete(b.aliases, name)
		}
	}
	s.phase, b.holds = undoing, 0
	b.query(readCommitted+"SET LOCAL statement_timeout TO 0;CLOSE ALL;DISCARD TEMP;SELECT pg_catalog.pg_advisory_unlock_all()", plan)
}
