package upstream

import (
	"context"
	"sync"
	"time"

	"pooler/internal/netio"
	"pooler/internal/observe/stats"
	"pooler/internal/pool"
	"pooler/internal/process/instance"
	"pooler/internal/server/backend"
	"pooler/internal/server/topology"
)

// Conn is a server connection that no relay reads. It is in a pool so that limits count it.
type Conn struct {
	// conn is nil if the holder dials for itself, and needs only the place in the pool.
	conn     *backend.Conn
	endpoint topology.Endpoint
	slot     *pool.Slot
	used     bool
	// hidesPosition is set once the server has refused to tell its position in the WAL.
	hidesPosition bool
	closing       sync.Once
}

// Places is the dialer of a pool whose holders dial for themselves.
type Places struct{}

// Dial returns a Conn with no connection.
func (Places) Dial(context.Context) (pool.Conn, error) { return new(Conn), nil }

// Temporary is never asked, since Dial cannot fail.
func (Places) Temporary(error) bool { return false }

// Start has nothing to begin, because the holder does the reading.
func (c *Conn) Start(slot *pool.Slot) { c.slot = slot }

// Retire closes the unused connection, without waiting.
func (c *Conn) Retire(string) { go c.Close() }

// Close closes the connection, and then frees its place.
func (c *Conn) Close() {
	c.closing.Do(func() {
		if c.conn != nil {
			c.conn.Close(instance.CloseTimeout)
		}
		c.slot.Gone()
	})
}

// CloseNeeded reports whether the pool wants the place back.
func (c *Conn) CloseNeeded() bool { return c.slot.CloseNeeded() }

func (c *Conn) release() {
	c.used = true
	if next := c.slot.Release(pool.Now()); next != nil {
		next.Grant(c.slot)
	}
}

// waiter is a goroutine that blocks in Borrow.
type waiter struct {
	granted chan *pool.Slot
	refused chan error
}

func (w waiter) Grant(slot *pool.Slot) { w.granted <- slot }
func (w waiter) Refuse(err error)      { w.refused <- err }

// Borrow takes a Conn from a pool of them.
func Borrow(ctx context.Context, from *pool.Pool) (*Conn, error) {
	w := waiter{make(chan *pool.Slot, 1), make(chan error, 1)}
	ticket := &pool.Ticket{Waiter: w}
	slot := from.Wait(ticket, pool.Now())
	for ended := ctx.Done(); slot == nil; {
		select {
		case slot = <-w.granted:
		case err := <-w.refused:
			return nil, err
		case <-ended:
			if from.Leave(ticket) {
				return nil, context.Cause(ctx)
			}
			ended = nil // The pool's answer is on its way.
		}
	}
	return slot.Conn.(*Conn), nil
}

// Row begins the row of any server connection in SHOW SERVERS.
func Row(conn *backend.Conn, id uint64, database string, since time.Time) stats.Socket {
	return stats.Socket{
		ID: id, Database: database, User: conn.User, State: stats.StateActive, ConnectTime: since, RemotePID: int(conn.PID),
		TLS: conn.TLS, Remote: conn.Net.RemoteAddr(), Local: conn.Net.LocalAddr(), FD: netio.Descriptor(conn.Net),
	}
}
