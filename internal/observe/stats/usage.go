package stats

import "time"

// Usage is everything counted for one database, over all its pools. Like Totals, it only grows, and wraps.
type Usage struct {
	Database string
	Auto     bool // Auto means that "*" matched it, so a client chose its name.

	Totals
	Hits, Misses, Pipelined             uint64
	ActiveTime, IdleTime, PinnedTime    uint64 // These are the nanoseconds for which backends were held.
	Waits, QueryTimes, TransactionTimes [Buckets]uint64
}

// Usage reads what the counters hold.
func (c *Counters) Usage() Usage {
	return Usage{
		Totals: c.Load(), Misses: uint64(c.Misses.Load()), Pipelined: uint64(c.Pipelined.Load()),
		Waits: c.Waits.Load(), QueryTimes: c.QueryTimes.Load(), TransactionTimes: c.TransactionTimes.Load(),
	}
}

// Add adds other's counts to u.
func (u *Usage) Add(other *Usage) { u.merge(other, func(a, b uint64) uint64 { return a + b }) }

// Subtract leaves what has been counted since an earlier reading.
func (u *Usage) Subtract(earlier *Usage) { u.merge(earlier, func(a, b uint64) uint64 { return a - b }) }

func (u *Usage) merge(v *Usage, f func(a, b uint64) uint64) {
	u.Totals = u.combine(v.Totals, f)
	u.Hits = f(u.Hits, v.Hits)
	u.Misses = f(u.Misses, v.Misses)
	u.Pipelined = f(u.Pipelined, v.Pipelined)
	u.ActiveTime = f(u.ActiveTime, v.ActiveTime)
	u.IdleTime = f(u.IdleTime, v.IdleTime)
	u.PinnedTime = f(u.PinnedTime, v.PinnedTime)
	for i := range Buckets {
		u.Waits[i] = f(u.Waits[i], v.Waits[i])
		u.QueryTimes[i] = f(u.QueryTimes[i], v.QueryTimes[i])
		u.TransactionTimes[i] = f(u.TransactionTimes[i], v.TransactionTimes[i])
	}
}

// Overview is what is counted for the pooler as a whole.
type Overview struct {
	Clients, MaxClients int // These are counted as max_client_conn counts.
	MaxLabeled          int // MaxLabeled is metrics_max_pools.

	Errors              map[Cause]uint64  // Errors counts the errors that ended or refused a client.
	Timeouts            map[string]uint64 // Timeouts is keyed by the setting's name.
	LoginFailures       uint64
	ServerLoginFailures uint64

	State        RunState
	ReloadFailed bool      // ReloadFailed is about the latest reload.
	LoadedAt     time.Time // LoadedAt is the time of the start, or of the latest reload that worked.
	// Certificates says when each of the pooler's own expires, by the setting that names its file.
	Certificates map[string]time.Time
}

// Cause is a kind of error.
type Cause string

// The causes.
const (
	CauseTimeout        Cause = "timeout"
	CauseAuthentication Cause = "authentication"
	CauseTooMany        Cause = "too_many_connections"
	CauseNoDatabase     Cause = "no_such_database"
	CauseServer         Cause = "server_connection"
	CauseShutdown       Cause = "shutdown"
	CauseProtocol       Cause = "protocol"
	CauseLimit          Cause = "limit"
	CauseInternal       Cause = "internal"
	CauseOther          Cause = "other"
)

// Causes lists them all.
func Causes() []Cause {
	return []Cause{
		CauseTimeout, CauseAuthentication, CauseTooMany, CauseNoDatabase, CauseServer, CauseShutdown, CauseProtocol, CauseLimit,
		CauseInternal, CauseOther,
	}
}

// Timeouts lists the settings whose expiry is an error for a client.
func Timeouts() []string {
	return []string{
		"query_wait_timeout", "query_timeout", "transaction_timeout", "idle_transaction_timeout", "client_idle_timeout",
		"client_login_timeout", "server_connect_timeout", "server_down_timeout",
	}
}
