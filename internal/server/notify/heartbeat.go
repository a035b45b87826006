package notify

import (
	"errors"
	"time"
)

// The heartbeat counts ticks and not time, so that a stall of our own process is not taken for the server's.
const (
	defaultTick = time.Second
	// beatTicks is how long a connection goes without a request. Notifications do not put the heartbeat off, because they do
	// not put off the server's idle_session_timeout.
	beatTicks = 3
	// silentTicks is how long the server may send nothing while it owes an answer.
	silentTicks = 5
	// stuckTicks is how long it may send only other things. A server that has many notifications to send does not read.
	stuckTicks = 30
)

var errSilent = errors.New("the server has stopped answering")

// heartbeat tells a quiet connection from one that has gone silent, as when a firewall forgets it. No error shows that,
// and a connection that only listens would never find out.
type heartbeat struct {
	// quiet counts the ticks since the server was last heard or asked, and waited those since it last finished a step.
	quiet, waited int
}

func (b *heartbeat) heard()      { b.quiet = 0 }
func (b *heartbeat) progressed() { *b = heartbeat{} }

// tick reports whether a heartbeat is due, or returns errSilent.
func (b *heartbeat) tick(awaitsAnswer bool) (due bool, err error) {
	b.quiet++
	b.waited++
	if !awaitsAnswer {
		return b.waited >= beatTicks, nil
	}
	if b.quiet >= silentTicks || b.waited >= stuckTicks {
		return false, errSilent
	}
	return false, nil
}
