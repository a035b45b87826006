package proxy

import (
	"time"

	"pooler/internal/pool"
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
	periodStart, stride := time.Now(), 1
	for round := 0; ; round++ {
		select {
		case <-p.ctx.Done():
			p.closeEverything()
			return
		case now := <-ticker.C:
			// With hundreds of pools their backends are visited less often, so that the cost stays flat.
			if thorough := round%slowPatrols == 0; thorough || round%stride == 0 {
				stride = min(1+p.patrol(thorough)/100, slowPatrols/2)
			}
			if period := p.config().StatsPeriod; period > 0 && now.Sub(periodStart) >= period {
				periodStart = now
				p.endPeriod(now)
			}
			p.enforceDrain()
			if p.drained() {
				p.stop(shuttingDown())
			}
		}
	}
}

// patrol returns the number of pools.
func (p *Proxy) patrol(thorough bool) int {
	if p.suspension.Load() != nil {
		return 0 // a client whose request is held would look idle
	}
	now := pool.Now()
	if thorough || p.config().ClientIdleTimeout > 0 {
		for _, c := range p.allClients() {
			c.inspect(now)
			if thorough {
				c.collect(now)
			}
		}
		p.forgetUnused(now)
	}
	if thorough {
		p.sample(now)
	}
	p.retireUnwanted()
	// This also finds the backends that are being reset for clients that have left.
	groups := p.groupsOf("")
	for _, g := range groups {
		for _, s := range g.allServers() {
			if c := s.linked(); c != nil {
				c.inspect(now)
			} else if s.claimSignal() {
				go s.signal(p.ctx)
			}
		}
	}
	return len(groups)
}

func (c *client) inspect(now pool.Instant) {
	c.mu.Lock()
	overdue := c.overdue(now) != nil || c.waitIsLong(now)
	unheard := c.mayHaveClosed(now)
	c.lull(now)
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
