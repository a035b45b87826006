package advice

import (
	"fmt"
	"math"
	"strings"
	"time"

	"pooler/internal/observe/stats"
)

const (
	sizeSetting    = "pool_size"
	budgetSetting  = "server_budget"
	coresSetting   = "server_cores"
	clientsSetting = "max_client_conn"

	budgetAction = "A bigger pool_size would not help. See SHOW BUDGET, and free connections or raise a fixed server_budget or the server's max_connections."

	// roundTrips is the idle time in a transaction that network latency alone may explain.
	roundTrips = 5 * time.Millisecond
)

// analysis works out one pool's row.
type analysis struct {
	Pool
	peak         load
	serverActive float64 // serverActive counts the active backends at that peak, over all the server's pools.
	cappedBy     string  // cappedBy is the setting that has lowered row.Advised.
	row          stats.Advice
	lasted       time.Duration // lasted is how long a present fault is known to have spoiled the history.
}

func (a *analysis) analyze() {
	if a.tooLittleData() {
		a.conclude(stats.TooLittleData, "", "Look again under load.")
		return
	}
	a.measure()
	// Faults that a bigger pool would only hide or worsen come first.
	switch {
	case a.peak.idle >= a.peak.backends/2 && (a.queued() || a.peak.idle >= 1) &&
		(a.peak.rate == 0 || a.peak.perTransaction(a.peak.idle) >= roundTrips):
		a.adviseIdle()
	case a.overloaded():
		a.adviseOverloaded()
	case a.queued() && a.peak.pinned >= a.peak.backends/2:
		a.advisePinned()
	case a.Size > 0 && a.row.Advised > a.Size && !a.queued() && a.peak.rate*window < 2*a.peak.backends:
		// A few statements that last say nothing about a rate.
		a.row.Advised = a.Size
		a.conclude(stats.WellSized, "", "Nothing to change: long statements filled the pool, but nobody waited.")
	case a.Size > 0 && a.row.Advised > a.Size:
		a.conclude(stats.TooSmall, sizeSetting, "Raise pool_size to %d.", a.row.Advised)
	case a.queued() && a.cappedBy != "":
		a.adviseCapped()
	default:
		a.considerShrinking()
	}
}

func (a *analysis) note(format string, args ...any) {
	a.row.Evidence = strings.TrimSpace(a.row.Evidence + " " + fmt.Sprintf(format, args...))
}

func (a *analysis) conclude(diagnosis stats.Diagnosis, setting, action string, args ...any) {
	a.row.Diagnosis, a.row.Setting, a.row.Action = diagnosis, setting, fmt.Sprintf(action, args...)
}

func (a *analysis) queued() bool { return a.peak.waiters >= 0.5 }

// tooLittleData is false for a pool whose backends are all stuck, although it ends no transactions.
func (a *analysis) tooLittleData() bool {
	switch transactions := a.Past.transactions(); {
	case len(a.Past.samples) > 0 && len(a.Past.samples) < window:
		a.note("The pool has been in use for under %d seconds.", window)
	case transactions >= minTransactions || a.peak.backends >= 0.9:
		return false
	case a.queued():
		a.note("Clients waited while no server connection was in use: the database is paused, or its server is unreachable or full.")
	default:
		a.note("Advice needs %d transactions, and the last 5 minutes have had %.0f.", minTransactions, transactions)
	}
	return true
}

func (a *analysis) measure() {
	peak, row := a.peak, &a.row
	row.PeakRate = peak.rate
	row.HoldTime = peak.perTransaction(peak.backends)
	row.Needed = peak.backends
	row.Advised = sizeFor(peak.backends)
	if peak.rate == 0 {
		a.note("At the peak, %.1f server connections were held and no transaction ended.", peak.backends)
	} else {
		a.note("At the peak, %.1f transactions a second held a server connection for %s each: %.1f in use, %d with headroom.",
			peak.rate, milliseconds(row.HoldTime), peak.backends, row.Advised)
	}
	if a.queued() {
		a.note("%.1f clients were waiting, so the demand may be higher.", peak.waiters)
	}
	if a.Cores > 0 && peak.active() > 0 {
		// The cores trim only the headroom here: going below what is in use needs a sign of overload.
		a.limit(Limit{coresSetting, max(a.fitsCores(), int(math.Round(peak.backends)))})
	}
	for _, limit := range a.Limits {
		a.limit(limit)
	}
	if a.cappedBy != "" {
		a.note("%s leaves room for %d.", a.cappedBy, row.Advised)
	}
}

func (a *analysis) limit(limit Limit) {
	if most := max(limit.Max, 1); most < a.row.Advised {
		a.row.Advised, a.cappedBy = most, limit.Setting
	}
}

// fitsCores is the pool's size if all the server's pools grew or shrank alike until the cores were just busy.
// A backend that is held but idle needs no core.
func (a *analysis) fitsCores() int {
	return max(int(min(a.peak.backends*float64(busyLimit(a.Cores))/a.serverActive+0.01, math.MaxInt32)), 1)
}

func (a *analysis) overloaded() bool {
	if a.peak.active() < 0.9 {
		return false
	}
	if a.Cores == 0 {
		return a.queued() && a.slowed()
	}
	limit := float64(busyLimit(a.Cores))
	return a.serverActive >= 2*limit ||
		a.serverActive >= 0.95*limit && (a.queued() || a.slowed()) ||
		a.serverActive >= float64(a.Cores) && a.queued() && a.slowed()
}

// slowed reports whether the server has done about as much with half of the backends.
func (a *analysis) slowed() bool {
	best := a.Past.day.best
	return best.power() > 0 && a.peak.active() >= 2*best.active() && a.peak.rate <= 1.2*best.rate
}

func (a *analysis) adviseOverloaded() {
	if best := a.Past.day.best; a.slowed() {
		a.note("The server has also done %.1f a second with only %.1f at work, in %s each.",
			best.rate, best.active(), milliseconds(best.perTransaction(best.active())))
	}
	a.row.Advised = min(a.row.Advised, int(math.Round(a.peak.backends)))
	if a.Cores > 0 {
		a.note("%.1f server connections were at work on a server whose server_cores of %d suits %d.", a.serverActive, a.Cores, busyLimit(a.Cores))
		a.row.Advised = min(a.row.Advised, a.fitsCores())
	}
	const suggestion = "Look for slow queries and lock waits, or add capacity to the server."
	switch {
	case a.Size == 0 || a.row.Advised < a.Size:
		a.conclude(stats.ServerOverloaded, sizeSetting, "More server connections would hurt: lower pool_size to %d. %s", a.row.Advised, suggestion)
	case a.Cores == 0:
		a.conclude(stats.ServerOverloaded, coresSetting,
			"More server connections would hurt: do not raise pool_size. %s Set server_cores for a size.", suggestion)
	default:
		a.conclude(stats.ServerOverloaded, "", "More server connections would hurt: do not raise pool_size. %s", suggestion)
	}
}

func (a *analysis) adviseIdle() {
	a.note("%.0f%% of that was idle in a transaction; without it, %d would do.",
		100*a.peak.idle/a.peak.backends, sizeFor(a.peak.backends-a.peak.idle))
	a.concludeIdle()
}

func (a *analysis) concludeIdle() {
	a.conclude(stats.IdleInTransaction, "idle_transaction_timeout",
		"Find the clients in SHOW HOLDERS and end their transactions sooner, or set idle_transaction_timeout.")
}

func (a *analysis) advisePinned() {
	a.note("%.0f%% of that was kept between transactions; without it, %d would do.",
		100*a.peak.pinned/a.peak.backends, sizeFor(a.peak.backends-a.peak.pinned))
	a.concludePinned()
}

func (a *analysis) concludePinned() {
	if a.SessionMode {
		a.conclude(stats.MostlyPinned, "pool_mode", "Set pool_mode to transaction, or give each client a server connection.")
	} else {
		a.conclude(stats.MostlyPinned, "max_pinned_connections", "Find the causes in SHOW PINS, or lower max_pinned_connections.")
	}
}

func (a *analysis) adviseCapped() {
	switch a.cappedBy {
	case budgetSetting:
		a.conclude(stats.TooSmall, budgetSetting, budgetAction)
	case coresSetting:
		a.conclude(stats.ServerOverloaded, "", "The server's cores have no room for more server connections: do not raise pool_size.")
	default:
		a.conclude(stats.TooSmall, a.cappedBy, "A bigger pool_size would not help. Raise %s.", a.cappedBy)
	}
}

// considerShrinking looks at the whole day, or a quiet night would halve the pool that the morning needs.
func (a *analysis) considerShrinking() {
	busiest := a.Past.day.busiest.backends
	enough := sizeFor(max(busiest, a.peak.backends))
	if enough > sizeFor(a.peak.backends) {
		a.note("An earlier peak had %.1f in use.", busiest)
		a.row.Advised = enough
		if a.Size > 0 {
			a.row.Advised = min(enough, a.Size)
		}
		for _, limit := range a.Limits {
			a.limit(limit)
		}
	}
	const worthwhile = 5 // Saving fewer backends is not worth a change.
	if a.queued() || a.Size > 0 && a.Size < max(2*enough, enough+worthwhile) {
		a.conclude(stats.WellSized, "", "Nothing to change.")
		return
	}
	a.conclude(stats.TooBig, sizeSetting, "Lower pool_size to %d, if the last %v included your busiest time.",
		a.row.Advised, time.Duration(a.Past.seconds)*time.Second)
}

func milliseconds(d time.Duration) string {
	if d < time.Millisecond {
		return fmt.Sprintf("%.2f ms", d.Seconds()*1000)
	}
	return fmt.Sprintf("%.1f ms", d.Seconds()*1000)
}
