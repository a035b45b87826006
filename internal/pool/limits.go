package pool

import (
	"math"
	"time"

	"pooler/internal/pool/queue"
)

// Quota caps the backends of all pools that give the same Name.
type Quota struct {
	Name string
	Max  int // A Max of 0 means unlimited.
}

// Limits are one pool's settings, with PgBouncer's meanings. Zero means
// unlimited or off, except for Lifetime.
type Limits struct {
	Size    int
	MinSize int // MinSize is capped at Size, and applies only under KeepWarm.
	// ReserveSize more backends may open once a waiter has waited ReserveTimeout. They then live as long as any other.
	ReserveSize    int
	ReserveTimeout time.Duration
	// Queue says how applications share the pool, and how long each may wait.
	Queue       queue.Policy
	DownTimeout time.Duration // Waiters are refused once dials have failed with UnreachableError for so long.
	// Lifetime is the age at which an unused backend is retired. Zero means that each is used once; a negative value means
	// no limit.
	Lifetime       time.Duration
	IdleTimeout    time.Duration
	ConnectTimeout time.Duration
	MaxBackoff     time.Duration // MaxBackoff can only shorten the pause between failed dials.
	MaxPinned      int           // MaxPinned is MostOfPool or a number, where 0 allows none.
	RoundRobin     bool          // RoundRobin lends the least recently used backend.
	HasFallback    bool          // HasFallback says that a waiter who is refused goes to another pool, so none waits out a PasswordError.
	Database, User Quota
	Twin           Quota // Twin is shared by pools of different kinds that count as one.
	// Budget names the quotas whose maxima change at run time, through SetBudget.
	Budget [budgetQuotas]string
}

// unlimited leaves room to add two limits in 32 bits.
const unlimited = math.MaxInt32 / 2

// normalized replaces "off" with a value that is never reached, so that the
// rest of the package only compares.
func (l Limits) normalized() Limits {
	for _, n := range []*int{&l.Size, &l.Database.Max, &l.User.Max, &l.Twin.Max} {
		if *n <= 0 || *n > unlimited {
			*n = unlimited
		}
	}
	l.MinSize = min(l.MinSize, l.Size)
	l.ReserveSize = min(max(l.ReserveSize, 0), unlimited)
	if l.ReserveSize == 0 {
		l.ReserveTimeout = 0
	}
	for _, d := range []*time.Duration{&l.ReserveTimeout, &l.DownTimeout, &l.IdleTimeout, &l.ConnectTimeout} {
		if *d <= 0 || *d > forever {
			*d = forever
		}
	}
	if l.MaxBackoff <= 0 || l.MaxBackoff > maxBackoff {
		l.MaxBackoff = maxBackoff
	}
	if l.Lifetime < 0 {
		l.Lifetime = forever
	}
	return l
}
