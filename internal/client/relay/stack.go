package relay

import (
	"errors"
	"os"
	"time"

	"pooler/internal/pool"
)

// stackState is about the stack of a client's goroutine. A request grows that, and Go does not shrink one so small. So
// a client that has gone quiet gets a new goroutine, which halves what it costs.
type stackState struct {
	// small is set if the client has been quiet since its goroutine was replaced, and replacing while that is under way.
	small, replacing bool
	replacements     uint8
}

// shrinkStackLocked interrupts a quiet client's goroutine, so that it calls replaceGoroutine.
func (c *client) shrinkStackLocked(now pool.Instant) {
	// A client that keeps waking up must be quiet for longer each time: 1, 4, 16, then 64 s.
	quiet := c.times.activeAt <= now-time.Second<<(2*c.stack.replacements)
	if quiet && !c.stack.small && !c.state.ended() && c.state != stateFrozen && !c.readingEnded && !c.session.WillAnswer() {
		c.stack = stackState{small: true, replacing: true, replacements: min(c.stack.replacements+1, 3)}
		c.relay.sweeper.GoroutineExited()
		c.conn.Interrupt()
	}
}

// replaceGoroutine starts a new goroutine, and reports so, if only shrinkStackLocked has ended the read with err.
func (c *client) replaceGoroutine(err error) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	replace := c.stack.replacing && !c.state.ended() && c.state != stateFrozen && errors.Is(err, os.ErrDeadlineExceeded)
	c.stack.replacing = false
	if replace {
		c.conn.Resume()
		go func() {
			c.conn.AwaitBytes()
			c.serve()
		}()
	}
	return replace
}
