package relay

import (
	"pooler/internal/proto"
	"pooler/internal/sql/classify"
)

// serveSignalCallLocked serves a lone call of pg_cancel_backend or pg_terminate_backend that names one of the same user's
// clients, or only prepares one.
func (c *client) serveSignalCallLocked(data []byte) bool {
	call := c.session.ReadSignalCall(data)
	if call == nil {
		return false
	}
	signal, executes := call.Signal, call.Executes
	target, found := c.relay.keys.Find(c.route.User, signal.PID).(*client)
	// The server's answer to a client that signals itself is no row.
	if executes && (!found || target == c) {
		return false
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
	return true
}

// serveSignal serves a call that has run on the backend. No lock may be held, since two clients may signal each other.
func (b *Backend) serveSignal() {
	request, caller := b.signal, b.linked()
	b.signal = nil
	if caller == nil {
		return
	}
	database, user := caller.names()
	target, found := b.relay.keys.Find(user, request.PID).(*client)
	if !found && request.Superuser {
		// Another database may be on a server where the caller is nobody.
		target, found = b.relay.keys.FindAny(request.PID).(*client)
		found = found && target.uses(database)
	}
	if found {
		target.signal(request.Signal)
	}
	caller.update(func(*event) {
		if caller.linkedToLocked(b) {
			b.protocol.Signaled(found)
		}
	})
}

func (c *client) names() (database, user string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.route.Home().Database, c.route.User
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
