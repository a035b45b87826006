package relay

import "fmt"

// state says what a client has, or waits for. docs/internals/architecture.md has a diagram.
type state uint8

const (
	// stateIdle has no backend, and has not asked for one.
	stateIdle state = iota
	// stateWaiting is in a pool's queue, or the pool's answer is on its way.
	stateWaiting
	// stateAwaitingPin has a request that needs a pin, and its pool has no room for one.
	stateAwaitingPin
	// stateAwaitingStandby has a read, and waits for a standby to catch up.
	stateAwaitingStandby
	// stateActive is linked to a backend.
	stateActive
	// stateBatched has its request in a backend's batch.
	stateBatched
	// stateCanceling has called pg_cancel_backend or pg_terminate_backend, which the pooler itself serves.
	stateCanceling
	// stateFrozen is not read, because it is moving to or from another process.
	stateFrozen
	// stateClosing has ended, and is linked until its backend is clean.
	stateClosing
	// stateClosed has ended, and has no backend.
	stateClosed
)

func (s state) String() string {
	return [...]string{"idle", "waiting", "awaitingPin", "awaitingStandby", "active", "batched", "canceling", "frozen", "closing", "closed"}[s]
}

func (s state) linked() bool { return s == stateActive || s == stateClosing }

func (s state) waits() bool {
	return s == stateWaiting || s == stateAwaitingPin || s == stateAwaitingStandby
}

func (s state) ended() bool { return s == stateClosing || s == stateClosed }

// mayBecome has every change that is allowed. All work begins from idle, and returns there.
func (s state) mayBecome(next state) bool {
	switch s {
	case stateIdle:
		return next != stateIdle && next != stateClosing
	case stateActive:
		return next == stateIdle || next == stateClosing
	case stateClosing:
		return next == stateClosed
	case stateClosed:
		return false
	}
	return next == stateIdle || next == stateClosed
}

// setStateLocked is the one place that changes a client's state, and the backend that goes with it.
func (c *client) setStateLocked(next state, b *Backend) {
	if !c.state.mayBecome(next) || (b != nil) != (next.linked() || next == stateBatched) {
		panic(fmt.Sprintf("a client cannot go from %v to %v", c.state, next))
	}
	c.state, c.backend = next, b
}

// unlinkLocked ends the client's side of a link.
func (c *client) unlinkLocked() {
	if c.state == stateClosing {
		c.setStateLocked(stateClosed, nil)
	} else {
		c.setStateLocked(stateIdle, nil)
	}
}

func (c *client) linkedToLocked(b *Backend) bool { return c.state.linked() && c.backend == b }
