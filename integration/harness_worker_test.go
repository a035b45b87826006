//go:build linux

package integration

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// worker is one client of the ledger. It logs in again whenever its connection ends.
type worker struct {
	workload    *workload
	url         string
	application string
	targeted    bool // Faults that pick one client may pick this one.
	staysLong   bool // The worker keeps its connection until a fault or the phase ends that.

	served    atomic.Int64
	reconnect atomic.Bool                // When set, the worker ends its connection and opens another.
	current   atomic.Pointer[workerConn] // Faults use this to cancel or close the connection.

	// The worker's goroutine owns the rest.
	random   *rand.Rand
	conn     *pgconn.PgConn
	branch   string
	prepared map[string]bool
}

// errWrongReply is never excused by a fault.
var errWrongReply = errors.New("wrong reply")

func (c *worker) identity() string { return c.application + "/" + c.branch }

// work runs one connection after another until ending is set.
func (c *worker) work(ending *atomic.Bool) {
	for !ending.Load() && !c.workload.t.Failed() {
		if err := c.runConnection(ending); err != nil {
			c.checkError(err, true)
			time.Sleep(10 * time.Millisecond) // as an application backs off
		}
	}
}

// runConnection logs in, runs a random number of operations and disconnects.
func (c *worker) runConnection(ending *atomic.Bool) error {
	if err := c.logIn(); err != nil {
		return fmt.Errorf("login: %w", err)
	}
	defer c.conn.Close(context.Background())
	for left := 1 + c.random.IntN(100); left > 0 || c.staysLong; left-- {
		if ending.Load() || c.reconnect.Swap(false) {
			break
		}
		if interval := c.workload.interval; interval > 0 { // All workers wake together, so even a light load queues.
			time.Sleep(time.Until(time.Now().Truncate(interval).Add(interval)))
		}
		if err := c.step(); err != nil {
			return err
		}
	}
	return nil
}

func (c *worker) logIn() error {
	ctx, cancel := context.WithTimeout(context.Background(), hangTimeout)
	defer cancel()
	settings, err := pgconn.ParseConfig(c.url)
	if err != nil {
		return err
	}
	settings.RuntimeParams = map[string]string{"application_name": c.application}
	c.conn, err = pgconn.ConnectConfig(ctx, settings)
	if err != nil {
		return err
	}
	c.branch, c.prepared = "", map[string]bool{}
	c.current.Store(&workerConn{c.conn.Conn(), c.conn.PID(), c.conn.SecretKey()})
	return nil
}

// step runs one operation. It returns an error if the connection is of no more use.
func (c *worker) step() error {
	ctx, cancel := context.WithTimeout(context.Background(), hangTimeout)
	defer cancel()
	operations := c.operations()
	n, id := c.random.IntN(len(operations)), int(c.workload.ids.Add(1))
	err := operations[n](ctx, id)
	if err == nil {
		c.served.Add(1)
		return nil
	}
	err = fmt.Errorf("operation %d, id %d: %w", n, id, err)
	if !isRefusal(err) || c.conn.IsClosed() {
		return err
	}
	c.checkError(err, false)
	for c.conn.TxStatus() != 'I' {
		if err := c.conn.Exec(ctx, "ROLLBACK").Close(); err != nil && (!isRefusal(err) || c.conn.IsClosed()) {
			return err
		}
	}
	return nil
}

// isRefusal reports whether the server rejected a request and kept the connection open.
func isRefusal(err error) bool {
	failure, ok := errors.AsType[*pgconn.PgError](err)
	return ok && failure.Severity == "ERROR"
}

// isDisconnect reports whether the connection was closed or cut, as opposed to the driver rejecting a malformed reply.
func isDisconnect(err error) bool {
	_, told := errors.AsType[*pgconn.PgError](err)
	_, broke := errors.AsType[*net.OpError](err)
	return told || broke || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, net.ErrClosed) ||
		errors.Is(err, pgconn.ErrConnClosed)
}

func hasCode(err error, code string) bool {
	failure, ok := errors.AsType[*pgconn.PgError](err)
	return ok && failure.Code == code
}

// checkError fails the test unless the faults at work explain the error.
func (c *worker) checkError(err error, disconnected bool) {
	c.workload.errorCount.Add(1)
	allowed := c.workload.allowed
	var excused bool
	switch {
	case errors.Is(err, errWrongReply), errors.Is(err, context.DeadlineExceeded):
	case hasCode(err, "57014") && !disconnected:
		excused = c.targeted && allowed&cancelsTargeted != 0
	case disconnected && isDisconnect(err):
		excused = allowed&dropsAnyone != 0 || c.targeted && allowed&dropsTargeted != 0
	}
	if !excused {
		c.workload.t.Errorf("a client (%s, targeted: %v): %v", c.identity(), c.targeted, err)
	}
}
