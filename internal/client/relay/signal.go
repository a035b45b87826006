package relay

import (
	"pooler/internal/proto"
	"pooler/internal/sql/classify"
)

// serveSignalCallLocked serves a lone call of pg_cancel_backend or pg_terminate_backend that names one of the same user's
// clients, or only prepares one. It also reports whether the session can go on at once.
func (c *client) serveSignalCallLocked(call *classify.SignalCall) (served, again bool) {
	signal, executes := call.Signal, call.Executes
	target, found := c.relay.keys.Find(c.route.Owner, signal.PID).(*client)
	if executes && target == c && !signal.Terminates {
		c.session.CancelItself()
		return true, true
	}
	// A client that ends itself is cut like any other with a query on a server.
	if executes && (!found || target == c) {
		return false, false
	}
	c.setStateLocked(stateCanceling, nil)
	c.session.BeginSignalCall()
	c.relay.pooler.Go(func() {
		defer c.update(func(e *event) {
			if input := c.input.Bytes(); c.state == stateCanceling {
				c.setStateLocked(stateIdle, nil)
				c.input.Keep(input[c.session.EndSignalCall(input, e.plan):])
				c.forgetRouteLocked()
			}
		})
		if executes {
			target.signal(signal)
		}
	})
	return true, false
}

// serveSignal serves a call that has run on the backend. No lock may be held, since two clients may signal each other.
func (b *Backend) serveSignal() {
	request, caller := b.signal, b.linked()
	b.signal = nil
	if caller == nil {
		return
	}
	database, owner := caller.names()
	target, found := b.relay.keys.Find(owner, request.PID).(*client)
	if !found && request.Superuser {
		// Another database may be on a server where the caller is nobody.
		target, found = b.relay.keys.FindAny(request.PID).(*client)
		found = found && target.uses(database)
	}
	// The call itself has ended by now, so a cancel would hit the client's next statement.
	found = found && (target != caller || request.Terminates)
	if found {
		target.signal(request.Signal)
	}
	caller.update(func(*event) {
		if caller.linkedToLocked(b) {
			b.protocol.Signaled(found)
		}
	})
}

func (c *client) names() (database, owner string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.route.Home().Database, c.route.Owner
}

func (c *client) uses(database string) bool {
	own, _ := c.names()
	return own == database
}

func (c *client) signal(signal classify.Signal) {
	if !signal.Terminates {
		c.Cancel()
		return
	}
	c.update(func(e *event) {
		c.cutLocked(proto.Fatalf(proto.AdminShutdown, "terminating connection due to administrator command"), e)
	})
}
