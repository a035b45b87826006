package stats

import (
	"sync/atomic"
	"time"
)

// Buckets is how many a Histogram has. The last has no upper bound.
const Buckets = 15

// Bounds returns each bucket's upper bound, but for the last.
func Bounds() [Buckets - 1]time.Duration { return bounds }

var bounds = [Buckets - 1]time.Duration{
	100 * time.Microsecond, 250 * time.Microsecond, 500 * time.Microsecond, time.Millisecond, 2500 * time.Microsecond,
	5 * time.Millisecond, 10 * time.Millisecond, 25 * time.Millisecond, 100 * time.Millisecond, 250 * time.Millisecond,
	time.Second, 5 * time.Second, 30 * time.Second, 2 * time.Minute,
}

// Histogram counts durations. Their sum is kept by the counter beside it. Any goroutine may use it.
type Histogram struct{ counts [Buckets]atomic.Uint64 }

// Observe costs one atomic addition, which is why the relay does not use Prometheus's own type.
func (h *Histogram) Observe(d time.Duration) {
	i := 0
	for i < len(bounds) && d > bounds[i] {
		i++
	}
	h.counts[i].Add(1)
}

// Load returns each bucket's own count.
func (h *Histogram) Load() (counts [Buckets]uint64) {
	for i := range counts {
		counts[i] = h.counts[i].Load()
	}
	return counts
}
