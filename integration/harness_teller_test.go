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

// teller is one client of the ledger. It logs in again whenever its connection ends.
type teller struct {
	bank    *bank
	url     string
	team    string // its application_name. Only clients with the same settings are pipelined together
	exposed bool   // faults that single out a client choose among these
	roams   bool   // it changes app.branch

	served   atomic.Int64
	recalled atomic.Bool          // it should end its visit
	current  atomic.Pointer[line] // for the faults

	// The teller's goroutine owns the rest.
	random   *rand.Rand
	conn     *pgconn.PgConn
	branch   string
	prepared map[string]bool
}

// errWrongReply is never excused by a fault.
var errWrongReply = errors.New("wrong reply")

func (c *teller) identity() string { return c.team + "/" + c.branch }

// work makes visits until ending is set.
func (c *teller) work(ending *atomic.Bool) {
	for !ending.Load() && !c.bank.t.Failed() {
		if err := c.visit(ending); err != nil {
			c.judge(err, true)
			time.Sleep(10 * time.Millisecond) // as an application backs off
		}
	}
}

// visit is the life of one connection.
func (c *teller) visit(ending *atomic.Bool) error {
	if err := c.logIn(); err != nil {
		return fmt.Errorf("login: %w", err)
	}
	defer c.conn.Close(context.Background())
	for range 1 + c.random.IntN(100) {
		if ending.Load() || c.recalled.Swap(false) {
			break
		}
		if beat := c.bank.beat; beat > 0 { // all wake together, so even a light load queues
			time.Sleep(time.Until(time.Now().Truncate(beat).Add(beat)))
		}
		if err := c.step(); err != nil {
			return err
		}
	}
	return nil
}

func (c *teller) logIn() error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	settings, err := pgconn.ParseConfig(c.url)
	if err != nil {
		return err
	}
	settings.RuntimeParams = map[string]string{"application_name": c.team}
	c.conn, err = pgconn.ConnectConfig(ctx, settings)
	if err != nil {
		return err
	}
	c.branch, c.prepared = "", map[string]bool{}
	c.current.Store(&line{c.conn.Conn(), c.conn.PID(), c.conn.SecretKey()})
	return nil
}

// step runs one errand. It returns an error if the connection is of no more use.
func (c *teller) step() error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	errands := c.errands()
	n, id := c.random.IntN(len(errands)), int(c.bank.ids.Add(1))
	err := errands[n](ctx, id)
	if err == nil {
		c.served.Add(1)
		return nil
	}
	err = fmt.Errorf("errand %d, id %d: %w", n, id, err)
	if !isRefusal(err) || c.conn.IsClosed() {
		return err
	}
	c.judge(err, false)
	for c.conn.TxStatus() != 'I' {
		if err := c.conn.Exec(ctx, "ROLLBACK").Close(); err != nil && (!isRefusal(err) || c.conn.IsClosed()) {
			return err
		}
	}
	return nil
}

// isRefusal is true of an error that the connection outlives.
func isRefusal(err error) bool {
	failure, ok := errors.AsType[*pgconn.PgError](err)
	return ok && failure.Severity == "ERROR"
}

// isCleanBreak is false of a connection that the driver gave up because of what it read.
func isCleanBreak(err error) bool {
	_, told := errors.AsType[*pgconn.PgError](err)
	_, broke := errors.AsType[*net.OpError](err)
	return told || broke || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, net.ErrClosed) ||
		errors.Is(err, pgconn.ErrConnClosed)
}

func hasCode(err error, code string) bool {
	failure, ok := errors.AsType[*pgconn.PgError](err)
	return ok && failure.Code == code
}

// judge fails the test unless the faults at work explain the error.
func (c *teller) judge(err error, disconnected bool) {
	c.bank.mishaps.Add(1)
	harm := c.bank.harm
	var excused bool
	switch {
	case errors.Is(err, errWrongReply), errors.Is(err, context.DeadlineExceeded):
	case hasCode(err, "57014") && !disconnected:
		excused = c.exposed && harm&cancelsExposed != 0
	case disconnected && isCleanBreak(err):
		excused = harm&dropsAnyone != 0 || c.exposed && harm&dropsExposed != 0
	}
	if !excused {
		c.bank.t.Errorf("a client (%s, exposed: %v): %v", c.identity(), c.exposed, err)
	}
}
