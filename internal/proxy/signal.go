package proxy

import "slices"

// signal serves a call of pg_cancel_backend that names one of the same user's clients. The caller holds c.mu.
func (c *client) signal(data []byte) bool {
	call := c.session.ReadCancelCall(data)
	if call == nil {
		return false
	}
	clients := c.proxy.allClients()
	at := slices.IndexFunc(clients, func(other *client) bool { return other.key.pid == call.PID && other.user == c.user })
	if at < 0 {
		return false
	}
	c.session.BeginCancelCall()
	go func() {
		clients[at].cancel()
		c.act(func(t *turn) {
			if input := c.input.Bytes(); c.reason == "" {
				c.session.EndCancelCall(call, input, t.plan)
				c.input.Keep(input[call.Size:])
			}
		})
	}()
	return true
}
