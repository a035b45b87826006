package stats

import (
	"sync/atomic"
	"time"
)

// Counters only grow. Any goroutine may add to them.
type Counters struct {
	Assignments  atomic.Int64 // Assignments counts the times a client was given a backend.
	Transactions atomic.Int64
	Queries      atomic.Int64
	Received     atomic.Int64 // Received counts bytes from clients.
	Sent         atomic.Int64 // Sent counts bytes to clients.

	TransactionTime atomic.Int64 // TransactionTime is in nanoseconds, and includes idle time inside a transaction.
	QueryTime       atomic.Int64 // QueryTime is in nanoseconds.
	WaitTime        atomic.Int64 // WaitTime is the nanoseconds that clients waited for a backend.

	ClientParses atomic.Int64 // ClientParses counts named statements that clients prepared.
	ServerParses atomic.Int64 // ServerParses counts named statements prepared on backends.
	Binds        atomic.Int64 // Binds counts executions of named statements.
	Logins       atomic.Int64 // Logins counts successful client logins.

	Misses    atomic.Int64 // Misses counts Binds and Describes whose statement had to be prepared again.
	Pipelined atomic.Int64 // Pipelined counts requests that shared a write with other clients'.

	Waits, QueryTimes, TransactionTimes Histogram
}

// Totals is a reading of Counters, in the same units.
//
// The fields are unsigned and wrap. Times add up over all clients, so 10,000 waiting clients pass
// the range of a signed count of nanoseconds in 11 days. That must not show as a negative total,
// and the difference of two readings stays right across a wrap.
type Totals struct {
	Assignments, Transactions, Queries        uint64
	Received, Sent                            uint64
	TransactionTime, QueryTime, WaitTime      uint64
	ClientParses, ServerParses, Binds, Logins uint64
}

// Load reads the counters one by one: each is exact, but they may be a moment apart.
func (c *Counters) Load() Totals {
	load := func(counter *atomic.Int64) uint64 { return uint64(counter.Load()) }
	return Totals{
		Assignments:     load(&c.Assignments),
		Transactions:    load(&c.Transactions),
		Queries:         load(&c.Queries),
		Received:        load(&c.Received),
		Sent:            load(&c.Sent),
		TransactionTime: load(&c.TransactionTime),
		QueryTime:       load(&c.QueryTime),
		WaitTime:        load(&c.WaitTime),
		ClientParses:    load(&c.ClientParses),
		ServerParses:    load(&c.ServerParses),
		Binds:           load(&c.Binds),
		Logins:          load(&c.Logins),
	}
}

// Add adds other to t.
func (t *Totals) Add(other Totals) {
	*t = t.combine(other, func(a, b uint64) uint64 { return a + b })
}

func (t *Totals) combine(u Totals, f func(a, b uint64) uint64) Totals {
	return Totals{
		Assignments:     f(t.Assignments, u.Assignments),
		Transactions:    f(t.Transactions, u.Transactions),
		Queries:         f(t.Queries, u.Queries),
		Received:        f(t.Received, u.Received),
		Sent:            f(t.Sent, u.Sent),
		TransactionTime: f(t.TransactionTime, u.TransactionTime),
		QueryTime:       f(t.QueryTime, u.QueryTime),
		WaitTime:        f(t.WaitTime, u.WaitTime),
		ClientParses:    f(t.ClientParses, u.ClientParses),
		ServerParses:    f(t.ServerParses, u.ServerParses),
		Binds:           f(t.Binds, u.Binds),
		Logins:          f(t.Logins, u.Logins),
	}
}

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
