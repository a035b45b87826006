package budget

import "time"

// AllowsOnlyOne reports whether some limit leaves the consumer no second connection, not even a borrowed one. A helper
// that stays open would then have the place that the pool needs.
func (c *Consumer) AllowsOnlyOne() bool {
	t := c.tracker
	t.mu.Lock()
	defer t.mu.Unlock()
	limited := false
	for e := range c.history {
		_, loggedIn := e.logins[c]
		if !loggedIn || e.server.limits == nil {
			continue
		}
		t.addLimitsLocked(e.server, c.subjectsLocked(), time.Now())
		room := Unlimited
		for _, lim := range e.server.limitsFor(c.subjectsLocked()) {
			room = min(room, min(lim.room, 2)+lim.borrowable) // A member's lease grows when a helper asks, so it is left aside.
		}
		if room > 1 {
			return false
		}
		limited = true
	}
	return limited
}
