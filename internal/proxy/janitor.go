package proxy

import (
	"time"

	"pooler/internal/pool"
	"pooler/internal/proto"
	"pooler/internal/session"
)

// Timeouts are found by looking, so that a query never touches a timer.
const (
	patrolInterval = 100 * time.Millisecond
	slowPatrols    = 10 // one patrol in so many visits every client
)

// keepHouse is the goroutine that runs timeouts and statistics, and ends the pooler.
func (p *Proxy) keepHouse() {
	defer close(p.done)
	ticker := time.NewTicker(patrolInterval)
	defer ticker.Stop()
	periodStart := time.Now()
	for round := 0; ; round++ {
		select {
		case <-p.ctx.Done():
			p.closeEverything()
			return
		case now := <-ticker.C:
			p.patrol(round%slowPatrols == 0)
			if period := p.config().StatsPeriod; period > 0 && now.Sub(periodStart) >= period {
				periodStart = now
				p.endPeriod(now)
			}
			if p.drained() {
				p.stop(shuttingDown())
			}
		}
	}
}

func (p *Proxy) patrol(thorough bool) {
	now := pool.Now()
	if thorough || p.config().ClientIdleTimeout > 0 {
		for _, c := range p.allClients() {
			c.inspect(now)
		}
		p.forgetIdleDatabases(now)
	}
	// This also finds the backends that are being reset for clients that have left.
	for _, g := range p.groupsOf("") {
		for _, s := range g.allServers() {
			if c := s.linked(); c != nil {
				c.inspect(now)
			}
		}
	}
}

func (c *client) inspect(now pool.Instant) {
	c.mu.Lock()
	overdue := c.overdue(now) != nil
	unheard := c.mayHaveClosed(now)
	c.mu.Unlock()
	if unheard {
		c.conn.CheckPeer()
	}
	if overdue {
		c.act(c.expire)
	}
}

// mayHaveClosed allows for a close that came with a request, which raises no event. The answer finds that out, unless
// it is slow in coming, or the client has closed only its sending half.
func (c *client) mayHaveClosed(now pool.Instant) bool {
	const lull = 3 * time.Second
	quiet := now - c.clock.requestAt
	if quiet >= lull && c.clock.peerCheckedAt < c.clock.requestAt {
		c.clock.peerCheckedAt = now
		return !c.hungUp
	}
	return !c.hungUp && quiet >= patrolInterval && c.session.WillAnswer()
}

func (c *client) expire(t *turn) {
	switch err, activity := c.overdue(t.now), c.session.Activity(); {
	case err == nil:
	case activity == session.Preparing || activity == session.Cleaning:
		c.session.BackendFailed(err, t.plan)
	default:
		c.fail(err, t)
	}
}

// overdue returns the error for a timeout that has passed, or nil.
func (c *client) overdue(now pool.Instant) *proto.Error {
	passed := func(since pool.Instant, timeout time.Duration) bool { return timeout > 0 && now-since >= timeout }
	cfg, timeouts, clock := c.route.config, &c.route.timeouts, &c.clock
	switch activity := c.session.Activity(); {
	case activity == session.Preparing && passed(clock.linkedAt, cfg.ServerConnectTimeout):
		return proto.Fatalf(proto.ConnectionFailure, "the server did not answer within server_connect_timeout")
	case activity == session.Cleaning && passed(clock.activeAt, timeouts.QueryTimeout),
		activity == session.Running && passed(clock.queryAt, timeouts.QueryTimeout):
		return queryTimeout()
	case c.reason != "":
	case c.session.LoggingIn():
		if timeout := cfg.ClientLoginTimeout; timeout > 0 && time.Since(c.since) >= timeout {
			return loginTimeout()
		}
	case activity == session.IdleInTransaction && passed(clock.activeAt, timeouts.IdleTransactionTimeout):
		return idleTransactionTimeout()
	case activity == session.Idle && c.queue == nil && passed(clock.activeAt, timeouts.ClientIdleTimeout):
		return idleTimeout()
	}
	return nil
}

// forgetIdleDatabases drops the ones that "*" has made and nobody uses.
func (p *Proxy) forgetIdleDatabases(now pool.Instant) {
	timeout := p.config().AutodbIdleTimeout
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, l := range p.lookups {
		l.forgetIfEmpty()
	}
	for name, db := range p.databases {
		if db.entry.Auto && db.clients == 0 && db.pause == nil && timeout > 0 && now-db.usedAt >= timeout {
			delete(p.databases, name)
			for _, g := range db.groups {
				g.pool.Close()
			}
		}
	}
}
