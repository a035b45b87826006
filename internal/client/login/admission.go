package login

import (
	"sync/atomic"
	"time"

	"pooler/internal/process/descriptors"
	"pooler/internal/proto"
)

// Admitted counts connections against max_client_conn. The zero value counts none.
type Admitted struct{ atomic.Int64 }

// admit counts the connection as a client, if max_client_conn and the limit on open files leave room for it.
func (c *Conn) admit() error {
	a := c.acceptor
	a.admitting.Lock()
	defer a.admitting.Unlock()
	open := a.sockets()
	if limit := c.Config.MaxClientConn; limit > 0 && open.Clients >= limit {
		return proto.Fatalf(proto.TooManyConnections, "no more connections allowed (max_client_conn)").
			WithHint("Raise max_client_conn, which is %d.", limit)
	}
	if refusal := a.descriptors.Admit(open, time.Now()); refusal != nil {
		return refusal
	}
	c.admitted = true
	a.admitted.Add(1)
	a.unadmitted.Add(-1)
	return nil
}

// pendingLimit is how many logins may be under way when this one is let in.
func (c *Conn) pendingLimit() int {
	a := c.acceptor
	room := a.descriptors.LoginRoom(a.sockets(), time.Now())
	if c.Origin.IsUnix() {
		// This is an operator's way in while logins flood the port.
		const forOperators = 2
		return room + forOperators
	}
	return min(room, c.Config.MaxPendingLogins)
}

func (a *Acceptor) sockets() descriptors.Sockets {
	return descriptors.Sockets{Clients: int(a.admitted.Load()), Others: int(a.unadmitted.Load())}
}
