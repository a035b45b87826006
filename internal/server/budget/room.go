package budget

// AllowsOnlyOne reports whether some limit leaves the consumer no second connection, not even a borrowed one. A helper
// that stays open would then have the place that the pool needs.
func (c *Consumer) AllowsOnlyOne() bool {
	t := c.tracker
	t.mu.Lock()
	defer t.mu.Unlock()
	limited := false
	for e, h := range c.history {
		if !h.loggedIn {
			continue
		}
		room := Unlimited
		for scope, lim := range e.server.limitsFor(c.subjectsLocked()) {
			size := lim.size
			if scope == wholeServer && t.inFleetLocked() {
				size = t.totalLocked(e.server) // A member's lease grows when a helper asks.
			}
			room = min(room, min(size, 2)+lim.borrowable)
		}
		if room > 1 {
			return false
		}
		limited = true
	}
	return limited
}
