package relay

import (
	"slices"
	"time"

	"pooler/internal/config"
	"pooler/internal/observe/stats"
	"pooler/internal/pool"
	"pooler/internal/proto"
	"pooler/internal/server/registry"
	"pooler/internal/server/topology"
	"pooler/internal/server/wal"
	"pooler/internal/session"
)

const (
	// queueCheckInterval is how often a read in a standby's queue looks whether that still moves.
	queueCheckInterval = 50 * time.Millisecond
	// setUpPause is how long a client stays on the primary after a standby has refused its settings.
	setUpPause = 10 * time.Second
	// mostStandbys sizes the lists that stay on the stack. More only cost an allocation.
	mostStandbys = 8
)

// router sends one client's reads to standbys. The client's lock guards it.
type router struct {
	client *client
	routedRequest
	// last has all that the client has written and seen. It is nil once the client has used the primary since.
	last         *wal.Host
	primaryUntil pool.Instant
	timer        *time.Timer
	warned       bool
}

// routedRequest is what has been decided about the client's next request. It is forgotten once any of that is consumed.
type routedRequest struct {
	read session.Read
	// stays is 0 unless it is to run on the primary, and counted is set once the statistics know.
	stays   stats.Reason
	counted bool
	// checking is set while it takes a backend of the primary only to check the catalog, and checked after that.
	checking, checked bool
	// wait is nil unless it waits for a standby to catch up.
	wait *wal.Waiter
	// position is what its standby must cover, if hasPosition. host is the one that was chosen.
	position    wal.Position
	hasPosition bool
	host        *wal.Host
}

// pickLocked returns the pool for the idle client's request, or nil if the client now waits for a standby.
func (c *client) pickLocked(data []byte, e *event) *registry.Pool {
	if c.route.Hosts == nil {
		c.router = nil
		return c.route.Home()
	}
	if c.router == nil {
		c.router = &router{client: c}
	}
	return c.router.pick(data, e)
}

// forgetRouteLocked follows the consumption of a request, since the next may have been sent at any later time.
func (c *client) forgetRouteLocked() {
	if c.router != nil {
		c.router.routedRequest = routedRequest{}
	}
}

func (r *router) pick(data []byte, e *event) *registry.Pool {
	c := r.client
	settings := r.examine(data, e)
	r.host, r.checking = nil, false
	if !r.read.IsRead || r.stays != 0 {
		return r.stay(r.stays)
	}
	var hosts [mostStandbys]*wal.Host
	var room [mostStandbys]registry.Choice
	choices := c.route.Home().Choices(c.route.Hosts.Positions.Standbys(hosts[:0]), room[:0])
	switch {
	case r.read.Stays == stats.ReasonCatalog && r.read.Catalog == nil && !r.checked && len(choices) > 0:
		r.checking = true
		return c.route.Home()
	case r.read.Stays != 0:
		return r.stay(r.read.Stays)
	case len(choices) == 0:
		return r.stay(stats.ReasonNoStandby)
	case e.now < r.primaryUntil:
		return r.stay(stats.ReasonRefused)
	}
	if i := slices.IndexFunc(choices, func(choice registry.Choice) bool { return r.accept(choice, choices[0].Load, settings) }); i >= 0 {
		return choices[i].Pool
	}
	running := 0
	for _, choice := range choices {
		running += choice.Load
	}
	if r.hasPosition || !r.worthAsking(choices, settings) || !r.await(nil, running) {
		return r.stay(stats.ReasonLag)
	}
	c.setStateLocked(stateAwaitingStandby, nil)
	if c.times.waitingAt == 0 {
		c.times.waitingAt = e.now
	}
	return nil
}

// examine returns the settings that apply to the client.
func (r *router) examine(data []byte, e *event) config.Reads {
	c := r.client
	settings, err := c.session.ReadSettings(c.route.Reads)
	if err != nil && !r.warned && !c.session.LoggingIn() {
		r.warned = true
		e.plan.ToClient.Copy(proto.AppendNotice(nil, err.Error()+", so the safest applies"))
	}
	if r.wait == nil && !r.hasPosition {
		r.read = c.session.Examine(data, settings.Routing, c.route.DefaultIsolation())
	}
	return settings
}

// accept chooses a standby if it is fresh enough. A client keeps to its last one unless that is much busier than the best.
func (r *router) accept(choice registry.Choice, leastLoad int, settings config.Reads) bool {
	const slack = 8
	position, ok := r.position, false
	switch {
	case r.hasPosition:
		ok = choice.Host.Covers(position)
	case settings.Consistency == config.EventualReads,
		settings.Consistency == config.SessionReads && choice.Host == r.last && choice.Load <= 2*leastLoad+slack:
		position, ok = choice.Host.Recent(settings.MaxLag, r.read.Catalog.ReadAt)
	}
	if ok {
		r.host, r.position = choice.Host, position
	}
	return ok
}

// worthAsking is false under eventual consistency, unless a standby only lacks the latest change to the catalog.
func (r *router) worthAsking(choices []registry.Choice, settings config.Reads) bool {
	return settings.Consistency != config.EventualReads || slices.ContainsFunc(choices, func(choice registry.Choice) bool {
		_, ok := choice.Host.Recent(settings.MaxLag, 0)
		return ok
	})
}

// stay counts the read, if it is one, and returns the primary's pool.
func (r *router) stay(why stats.Reason) *registry.Pool {
	if r.read.IsRead && r.read.Executes && why != 0 && !r.counted {
		r.client.route.Hosts.CountOnPrimary(why)
		r.counted = true
	}
	r.stays, r.last = why, nil
	return r.client.route.Home()
}

// await asks for the primary's position, and for a standby to reach it.
func (r *router) await(on *wal.Host, running int) bool {
	c, w := r.client, &wal.Waiter{On: on}
	w.Done = func(position wal.Position, ok bool) {
		c.update(func(*event) {
			if r.wait != w {
				return
			}
			r.wait, r.position, r.hasPosition = nil, position, true
			if !ok {
				r.stays = stats.ReasonLag
			}
			if c.state == stateAwaitingStandby {
				c.setStateLocked(stateIdle, nil)
			}
		})
	}
	if !c.route.Hosts.Positions.Await(*w, running) {
		return false
	}
	r.wait = w
	return true
}

// mayUse reports whether a backend is at the standby that was found fresh enough, or at a primary that still is one.
func (r *router) mayUse(b *Backend) bool {
	if b.standby == nil {
		// The janitor would find a superseded primary only at its next tick, and reads there would be stale.
		superseded := b.pool.CloseReason(b.endpoint) == topology.Superseded
		if superseded {
			b.slot.MarkCloseNeeded(topology.Superseded)
		}
		return !superseded
	}
	if b.standby == r.host && r.host.Covers(r.position) {
		return true
	}
	r.stays = stats.ReasonNoStandby
	return false
}

// attached follows Session.Attach.
func (r *router) attached(b *Backend) {
	switch {
	case b.standby != nil:
		r.allow(b)
	case r.checking:
		r.checking, r.checked = false, true
		r.client.session.OnlyCheck()
	default:
		r.last = nil
	}
}

func (r *router) allow(b *Backend) {
	r.last = b.standby
	r.client.session.Allow(r.read)
	if r.read.Executes {
		b.pool.CountRead()
	}
}

// fellBack follows a request that the session has taken back from a standby.
func (r *router) fellBack(why session.Fallback, now pool.Instant) {
	r.routedRequest = routedRequest{stays: stats.ReasonRefused}
	if why == session.SetUpFailed {
		r.primaryUntil = now + setUpPause
	}
}

// watchQueue sends a read to the primary if its standby's queue stands still.
func (r *router) watchQueue() {
	c := r.client
	if r.timer != nil {
		r.timer.Reset(queueCheckInterval)
		return
	}
	r.timer = time.AfterFunc(queueCheckInterval, func() {
		c.update(func(e *event) {
			if c.state != stateWaiting || !c.queue.IsStandby() {
				return
			}
			if r.host != nil && !r.host.Ended() && c.queue.Backends.AnswersSoon(c.times.waitingAt, e.now) {
				r.timer.Reset(queueCheckInterval)
			} else if c.queue.Backends.Leave(&c.ticket) {
				c.setStateLocked(stateIdle, nil)
				r.stays = stats.ReasonNoStandby
			}
		})
	})
}

// routeInBlock decides about the next request of a transaction on a standby, and reports whether it has. Each statement
// under READ COMMITTED has a snapshot of its own, and so needs the standby to be up to date again.
func (r *router) routeInBlock(data []byte, e *event) bool {
	c, b := r.client, r.client.backend
	if r.wait != nil || !c.session.AwaitsRoute() {
		return false
	}
	settings, canMove := r.examine(data, e), c.session.CanMove()
	why := max(r.stays, r.read.Stays)
	if why == 0 && r.read.SeesData && !r.hasPosition {
		_, recent := b.standby.Recent(settings.MaxLag, 0)
		load, _ := b.pool.Backends.Load()
		if settings.Consistency == config.StrongReads && c.route.Hosts != nil && r.await(b.standby, load/2) {
			return false
		}
		if settings.Consistency == config.StrongReads || !recent {
			why = stats.ReasonLag
		}
	}
	switch {
	case r.read.EndsWith != "":
		end := r.read.EndsWith
		r.routedRequest = routedRequest{stays: stats.ReasonOther}
		c.session.LeaveStandby(end, e.plan)
	case canMove && (why != 0 || !r.read.IsRead || c.route.Hosts == nil):
		r.routedRequest = routedRequest{stays: max(why, stats.ReasonOther)}
		c.session.LeaveStandby("ROLLBACK", e.plan)
	case r.read.Holds:
		c.session.Refuse(proto.Errorf(proto.FeatureNotSupported, "a transaction on a standby cannot take an advisory lock, or keep state on its connection").
			WithHint("Run SET pooler.read_routing = off before this transaction."))
	case why == stats.ReasonLag:
		c.session.Refuse(proto.Errorf(proto.SerializationFailure, "the standby that runs this transaction is behind the primary").
			WithHint("End the transaction in a request of its own."))
	default:
		r.allow(b)
	}
	return true
}
