package proxy

import (
	"errors"
	"os"
	"time"

	"pooler/internal/pool"
)

// A request grows its goroutine's stack, and Go does not shrink one that small. So a client that has gone quiet gets
// a new goroutine, which halves what it costs.

// lull asks a quiet client's goroutine to make way. The caller holds c.mu.
func (c *client) lull(now pool.Instant) {
	// One that keeps waking up must be quiet for longer each time: 1, 4, 16, then 64 s.
	quiet := c.clock.activeAt <= now-time.Second<<(2*c.lulls)
	if quiet && !c.lulled && c.reason == "" && c.move == nil && !c.finishing && !c.session.WillAnswer() {
		c.lulled, c.yielding, c.lulls = true, true, min(c.lulls+1, 3)
		c.proxy.litter.Add(1)
		c.conn.Interrupt()
	}
}

// yields reports whether err, which has ended a read, is only lull's doing.
func (c *client) yields(err error) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	yields := c.yielding && c.reason == "" && c.move == nil && errors.Is(err, os.ErrDeadlineExceeded)
	c.yielding = false
	if yields {
		c.conn.Resume()
	}
	return yields
}

func (c *client) doze() {
	c.conn.AwaitBytes()
	c.serve()
}
