package topology

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"pooler/internal/config"
	"pooler/internal/server/backend"
)

// ErrNoRoom from a DialFunc sends the dial on to the next endpoint, and is not held against this one.
var ErrNoRoom = errors.New("no room")

// DialFunc logs in at one endpoint, through backend.Dial and with the context that it is given. It must return soon
// after that ends. While a server is silent, one Cluster.Dial makes several calls at once.
type DialFunc func(context.Context, Endpoint) (*backend.Conn, error)

// Dial logs in at the first endpoint that works and has the wanted role.
// A refusal that another try would not change, such as a wrong password,
// is returned at once. Otherwise the error wraps that of each endpoint.
func (c *Cluster) Dial(ctx context.Context, dial DialFunc) (*backend.Conn, Endpoint, error) {
	r := dialRace{cluster: c, dial: dial, ended: make(chan *attempt)}
	r.want = c.countDial(1)
	if r.want != config.AnySession {
		c.awaitFirstPolls(ctx)
		r.dial = c.withRoleCheck(dial)
	}
	defer c.countDial(-1)
	dropped := r.replan()
	if len(r.queue) == 0 {
		return nil, Endpoint{}, dropped
	}
	ctx, cancel := context.WithCancel(ctx)
	winner, err := r.run(ctx)
	cancel()
	r.closeLosers()
	if err != nil {
		return nil, Endpoint{}, join(err, dropped)
	}
	return winner.conn, winner.Endpoint, nil
}

// countDial keeps the watchers at work while a dial waits. It returns the kind of host that is wanted.
func (c *Cluster) countDial(n int) config.SessionAttrs {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.dialing += n
	c.noteUseLocked()
	return c.want
}

// dialRace is one Dial. It tries endpoints in turn, and overlaps them only while one is silent.
type dialRace struct {
	cluster *Cluster
	dial    DialFunc
	want    config.SessionAttrs
	changed <-chan struct{} // changed is closed once the queue is out of date.
	queue   []candidate
	running []*attempt
	latest  *attempt // The queue waits for this attempt, if there is one.
	ended   chan *attempt
}

func (r *dialRace) run(ctx context.Context) (winner *attempt, failures error) {
	for {
		if r.latest == nil && len(r.queue) > 0 && expired(ctx) == nil {
			r.start(ctx)
		}
		if len(r.running) == 0 {
			return nil, cmp.Or(failures, expired(ctx))
		}
		a := r.await()
		switch {
		case a == nil:
		case a.err == nil && a.needsLookup():
			r.queue = slices.Concat(r.cluster.expand(a.host, a.addrs), r.queue)
		case a.err == nil:
			r.cluster.recordSuccess(a.candidate, a.conn)
			return a, nil
		case errors.As(a.err, new(wrongRoleError)), errors.Is(a.err, ErrNoRoom):
			failures = join(failures, a.err)
		case a.hostFailure() == "":
			return nil, a.err
		default:
			r.cluster.recordFailure(a, a.hostFailure())
			failures = join(failures, a.err)
		}
	}
}

// replan queues the endpoints that are not being tried, so that a dial which hangs on a lost primary follows a promotion.
func (r *dialRace) replan() (dropped error) {
	r.cluster.mu.Lock()
	r.changed = r.cluster.changed
	r.cluster.mu.Unlock()
	r.queue, dropped = r.cluster.plan()
	r.queue = slices.DeleteFunc(r.queue, func(choice candidate) bool {
		return slices.ContainsFunc(r.running, func(a *attempt) bool { return a.Endpoint == choice.Endpoint })
	})
	return dropped
}

func (r *dialRace) start(ctx context.Context) {
	a := newAttempt(r.queue[0])
	r.queue, r.latest = r.queue[1:], a
	r.running = append(r.running, a)
	go func() {
		a.run(ctx, r.cluster, r.dial)
		r.ended <- a
	}()
}

// await returns an attempt that has ended, or nil if the latest has been silent for too long or the queue has changed.
func (r *dialRace) await() *attempt {
	var silence <-chan time.Time
	changed := r.changed
	if r.latest != nil {
		silence, changed = r.latest.silence.C, nil
	}
	select {
	case <-changed:
		_ = r.replan() // The attempts' own errors say more.
		return nil
	case <-silence:
		if r.want == config.PreferStandby { // The primary is accepted only once no standby is healthy.
			r.cluster.recordFailure(r.latest, r.latest.silenceFailure())
		}
		r.latest.timedOut = true
		r.latest = nil
		return nil
	case a := <-r.ended:
		r.running = slices.DeleteFunc(r.running, func(other *attempt) bool { return other == a })
		if a == r.latest {
			r.latest = nil
		}
		return a
	}
}

// closeLosers waits for the attempts that lost, so that none of their connections outlives the Dial.
func (r *dialRace) closeLosers() {
	for range r.running {
		a := <-r.ended
		switch {
		case a.conn != nil:
			a.conn.Close(closeTimeout)
		case a.timedOut && !a.answered && errors.Is(a.err, context.Canceled):
			r.cluster.recordFailure(a, a.silenceFailure())
		}
	}
}

// expired is ctx.Err, which a socket's deadline can beat by a moment. An attempt begun in that moment would count against
// its endpoint.
func expired(ctx context.Context) error {
	if deadline, ok := ctx.Deadline(); ok && !time.Now().Before(deadline) {
		return context.DeadlineExceeded
	}
	return ctx.Err()
}

// join is errors.Join for two errors, but keeps them on one line.
func join(earlier, err error) error {
	if earlier == nil || err == nil {
		return cmp.Or(earlier, err)
	}
	return fmt.Errorf("%w; %w", earlier, err)
}
