package stats

import "time"

// Holder is what the clients with one name, user and address do with one database's backends.
// The row whose Addr is AllOthers adds up those that used too little to be remembered by name.
type Holder struct {
	Database, User  string
	ApplicationName string
	Addr            string // Addr is an IP address, or "unix".

	Active, Idle, Pinned int           // These count the backends held now: at work, idle in a transaction, and between transactions.
	Longest              time.Duration // Longest is how long the oldest of them has been held.

	ActiveTime, IdleTime, PinnedTime time.Duration // These add up backend time in the last five minutes.
}

// AllOthers stands for the names that did not fit in a bounded list.
const AllOthers = "*"

// Held counts the backends held now.
func (h *Holder) Held() int { return h.Active + h.Idle + h.Pinned }

// Time is all the backend time used lately.
func (h *Holder) Time() time.Duration { return h.ActiveTime + h.IdleTime + h.PinnedTime }

// Diagnosis is the conclusion of a pool's Advice.
type Diagnosis string

// The diagnoses.
const (
	TooLittleData     Diagnosis = "too_little_data"
	WellSized         Diagnosis = "ok"
	TooSmall          Diagnosis = "too_small"
	TooBig            Diagnosis = "too_big"
	IdleInTransaction Diagnosis = "idle_in_transaction"
	MostlyPinned      Diagnosis = "pinned"
	ServerOverloaded  Diagnosis = "server_overloaded"
	Crowded           Diagnosis = "crowded"
	ServerDown        Diagnosis = "server_down"
	ServerFull        Diagnosis = "server_full"
	PoolPaused        Diagnosis = "paused"
	Blocked           Diagnosis = "blocked"
	Refusing          Diagnosis = "refusing_clients"
	Stalled           Diagnosis = "stalled"
)

// Severity says how much clients suffer at this moment.
type Severity int

// The severities, in rising order.
const (
	Fine     Severity = iota // Fine may still come with advice about the past.
	Degraded                 // Degraded means that clients wait noticeably, or are held on purpose.
	Failing                  // Failing means that clients are refused, or that nothing moves.
)

func (s Severity) String() string { return [...]string{"fine", "degraded", "failing"}[s] }

// Advice says what is wrong with one pool, how big it should be, and why. A fault that belongs to no pool has a row whose
// User, or also Database, is AllOthers.
type Advice struct {
	Database, User string
	Diagnosis      Diagnosis
	Severity       Severity
	Cause          string // Cause says what is wrong now, as a sentence that names no client. It is empty while all is Fine.
	Size           int    // Size is the pool_size, or 0 for no limit.
	Waiting        int
	MaxWait        time.Duration // MaxWait is the age of the queue: how long its oldest client has waited.

	// These are zero if there is too little data.
	PeakRate float64       // PeakRate is in transactions a second.
	HoldTime time.Duration // HoldTime is how long a transaction held a backend, or zero if none ended.
	Needed   float64       // Needed is the number of backends in use at the peak.
	Advised  int

	Setting  string // Setting names the setting to change, if any.
	Action   string // Action says what to do, as a sentence.
	Evidence string // Evidence says what was measured, as sentences.
	Names    string // Names is the rest of the evidence, which names clients and so is not for everyone.
}

// Sample is one second of one pool. It is small because each pool keeps hundreds.
type Sample struct {
	Rate    float32 // Rate is in transactions a second.
	Wait    float32 // Wait is the mean wait, in seconds, of the clients that got a backend.
	Waiters float32 // Waiters counts the clients in the queue.

	Backends     float32 // Backends is the mean number in use.
	Idle, Pinned float32 // These are the parts of Backends that were idle in a transaction, and kept between transactions.

	Fault bool // Fault means that something was wrong that no size would mend, so the second says nothing about size.
}

// PoolHistory is the last minutes of one pool.
type PoolHistory struct {
	Database, User string
	End            time.Time // End is the time of the last sample, and is the same for all pools.
	Samples        []Sample  // Samples runs oldest first, up to HistoryLength. The pool did nothing before them.
}

// HistoryLength is the most samples in a PoolHistory.
const HistoryLength = 300
