package topology

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/netip"
	"time"

	"pooler/internal/process/panics"
	"pooler/internal/server/backend"
)

// silenceTimeout is how long a server may stay silent before the next is tried beside it. Any first answer takes two round
// trips, so this allows for a server on another continent.
const silenceTimeout = 500 * time.Millisecond

// closeTimeout bounds the wait for a server to close a connection that is not wanted.
const closeTimeout = 500 * time.Millisecond

// attempt is one login at an endpoint, or one wait for a name's addresses.
type attempt struct {
	candidate
	began    time.Time
	silence  *time.Timer // The timer fires after silenceTimeout without an answer.
	timedOut bool        // The timer has fired. The goroutine in Cluster.Dial owns this flag.

	// The attempt's goroutine owns the rest until it ends.
	contacted, answered bool
	addrs               []netip.Addr
	conn                *backend.Conn
	err                 error
}

func newAttempt(choice candidate) *attempt {
	a := &attempt{candidate: choice, began: time.Now(), silence: time.NewTimer(silenceTimeout)}
	a.silence.Stop() // Fetching a password comes first, and that time does not count against the host.
	return a
}

// run makes the attempt. A panic becomes its error, which is permanent and so is not held against the host.
func (a *attempt) run(ctx context.Context, c *Cluster, dial DialFunc) {
	defer a.silence.Stop()
	panicked := panics.Catch(c.log, func() {
		if a.needsLookup() {
			a.contact()
			a.addrs, a.err = c.resolver.lookup(ctx, a.Host)
		} else {
			a.conn, a.err = dial(backend.WithTrace(ctx, backend.Trace{Connecting: a.contact, Answered: a.answer}), a.Endpoint)
		}
	})
	a.err = cmp.Or(panicked, a.err)
}

func (a *attempt) contact() {
	if !a.contacted {
		a.contacted = true
		a.silence.Reset(silenceTimeout)
	}
}

func (a *attempt) answer() {
	a.answered = true
	a.silence.Stop()
}

// hostFailure returns what the host did wrong, or nothing if the error is not its fault. The words are the same each time
// for one cause, and begin with PgBouncer's.
func (a *attempt) hostFailure() string {
	network, isNetwork := errors.AsType[*net.OpError](a.err)
	switch {
	case !a.contacted || !backend.Temporary(a.err):
		return ""
	case a.needsLookup():
		return a.err.Error()
	case isNetwork: // The error's own text has our port, which differs each time.
		return "connect failed: " + network.Err.Error()
	case !errors.Is(a.err, context.DeadlineExceeded):
		return "connect failed: " + a.err.Error()
	case a.answered:
		return "connect timeout: the login did not finish within server_connect_timeout"
	}
	return a.silenceFailure()
}

func (a *attempt) silenceFailure() string {
	if a.needsLookup() {
		return lookupFailure(a.Host, context.DeadlineExceeded).Error()
	}
	return "connect timeout: the server does not answer"
}
