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

// Passed reports whether a timeout has run out. It has not if it is 0, or if since is 0, which means never.
func Passed(since Instant, timeout time.Duration, now Instant) bool {
	return timeout > 0 && since != 0 && now-since >= timeout
}

// WallTime converts an Instant for display. 0 becomes the zero Time.
func WallTime(at Instant) time.Time {
	if at == 0 {
		return time.Time{}
	}
	return time.Now().Add(at - Now())
}
