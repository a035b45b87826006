package pool

import "time"

// Instant is a point on the monotonic clock. Only differences mean anything.
type Instant = time.Duration

const (
	// forever stands for a timeout that is off, and is small enough to add to an Instant.
	forever = 50 * 365 * 24 * time.Hour

	longAgo Instant = -2 * forever
	never   Instant = 2 * forever
)

var processStart = time.Now()

// Now reads the monotonic clock.
func Now() Instant { return time.Since(processStart) }
