package stats

import "time"

// Holder is what the clients with one name, user and address do with one database's backends.
// The row whose Addr is AllOthers adds up those that used too little to be remembered by name.
type Holder struct {
	Database, User  string
	ApplicationName string
	Addr            string // an IP address, or "unix"

	Active, Idle, Pinned int           // backends held now: at work, idle in a transaction, kept between transactions
	Longest              time.Duration // for how long the oldest of them has been held

	ActiveTime, IdleTime, PinnedTime time.Duration // backend time in the last five minutes
}

// AllOthers stands for the names that did not fit in a bounded list.
const AllOthers = "*"

// Held counts the backends held now.
func (h *Holder) Held() int { return h.Active + h.Idle + h.Pinned }

// Time is all the backend time used lately.
func (h *Holder) Time() time.Duration { return h.ActiveTime + h.IdleTime + h.PinnedTime }

// Diagnosis is what Advice makes of a pool.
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
)

// Advice says how big one pool should be, and why.
type Advice struct {
	Database, User string
	Diagnosis      Diagnosis
	Size           int // its pool_size; 0 is no limit

	// These are zero with TooLittleData.
	PeakRate float64       // transactions a second
	HoldTime time.Duration // of a backend, for each transaction; zero if none ended
	Needed   float64       // backends in use at the peak
	Advised  int

	Setting  string // the one to change, or empty
	Action   string // what to do, as a sentence
	Evidence string // what was measured, as sentences
}

// Sample is one second of one pool. It is small because each pool keeps hundreds.
type Sample struct {
	Rate    float32 // transactions a second
	Wait    float32 // mean seconds that those who got a backend had waited
	Waiters float32 // clients in the queue

	Backends     float32 // mean number in use
	Idle, Pinned float32 // the parts of Backends that were idle in a transaction, and kept between transactions
}

// PoolHistory is the last minutes of one pool.
type PoolHistory struct {
	Database, User string
	End            time.Time // of the last sample; the same for all pools
	Samples        []Sample  // oldest first, at most HistoryLength; the pool did nothing in the seconds before them
}

// HistoryLength is the most samples in a PoolHistory.
const HistoryLength = 300
