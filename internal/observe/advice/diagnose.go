package advice

import (
	"fmt"
	"math"
	"strings"
	"time"

	"pooler/internal/observe/stats"
)

const (
	sizeSetting   = "pool_size"
	budgetSetting = "server_budget"
	coresSetting  = "server_cores"

	// roundTrips is the idle time in a transaction that the network alone may explain.
	roundTrips = 5 * time.Millisecond
)

// examination works out one pool's row.
type examination struct {
	Pool
	peak         load
	serverActive float64 // backends at work at that peak, over all the server's pools
	cappedBy     string  // the setting that has lowered row.Advised
	row          stats.Advice
}

func (e *examination) examine() {
	if e.lacksData() {
		e.conclude(stats.TooLittleData, "", "Look again under load.")
		return
	}
	e.measure()
	// Faults that a bigger pool would only hide or worsen come first.
	switch {
	case e.peak.idle >= e.peak.backends/2 && (e.queued() || e.peak.idle >= 1) &&
		(e.peak.rate == 0 || e.peak.perTransaction(e.peak.idle) >= roundTrips):
		e.idling()
	case e.overloaded():
		e.relieveServer()
	case e.queued() && e.peak.pinned >= e.peak.backends/2:
		e.pinned()
	case e.Size > 0 && e.row.Advised > e.Size:
		e.conclude(stats.TooSmall, sizeSetting, "Raise pool_size to %d.", e.row.Advised)
	case e.queued() && e.cappedBy != "":
		e.constrained()
	default:
		e.considerShrinking()
	}
}

func (e *examination) note(format string, args ...any) {
	e.row.Evidence = strings.TrimSpace(e.row.Evidence + " " + fmt.Sprintf(format, args...))
}

func (e *examination) conclude(diagnosis stats.Diagnosis, setting, action string, args ...any) {
	e.row.Diagnosis, e.row.Setting, e.row.Action = diagnosis, setting, fmt.Sprintf(action, args...)
}

func (e *examination) queued() bool { return e.peak.waiters >= 0.5 }

// lacksData lets a pool pass whose backends are all stuck, although it ends no transactions.
func (e *examination) lacksData() bool {
	switch transactions := e.Past.transactions(); {
	case len(e.Past.samples) > 0 && len(e.Past.samples) < window:
		e.note("The pool has been in use for under %d seconds.", window)
	case transactions >= minTransactions || e.peak.backends >= 0.9:
		return false
	case e.queued():
		e.note("Clients waited while no backend was in use: the database is paused, or its server is unreachable or full.")
	default:
		e.note("Only %.0f transactions in the last 5 minutes; advice needs %d.", transactions, minTransactions)
	}
	return true
}

func (e *examination) measure() {
	peak, row := e.peak, &e.row
	row.PeakRate, row.HoldTime, row.Needed = peak.rate, peak.perTransaction(peak.backends), peak.backends
	row.Advised = sizeFor(peak.backends)
	if peak.rate == 0 {
		e.note("At the peak, %.1f backends were held and no transaction ended.", peak.backends)
	} else {
		e.note("At the peak, %.1f transactions a second held a backend for %s each: %.1f in use, %d with headroom.",
			peak.rate, milliseconds(row.HoldTime), peak.backends, row.Advised)
	}
	if e.queued() {
		e.note("%.1f clients were waiting, so the demand may be higher.", peak.waiters)
	}
	if e.Cores > 0 && peak.active() > 0 {
		// The cores trim only the headroom here: going below what is in use needs a sign of overload.
		e.limit(Limit{coresSetting, max(e.fitsCores(), int(math.Round(peak.backends)))})
	}
	for _, limit := range e.Limits {
		e.limit(limit)
	}
	if e.cappedBy != "" {
		e.note("%s leaves room for %d.", e.cappedBy, row.Advised)
	}
}

func (e *examination) limit(limit Limit) {
	if most := max(limit.Max, 1); most < e.row.Advised {
		e.row.Advised, e.cappedBy = most, limit.Setting
	}
}

// fitsCores is the pool's size if all the server's pools grew or shrank alike until the cores were just busy.
// A backend that is held but idle needs no core.
func (e *examination) fitsCores() int {
	return max(int(min(e.peak.backends*float64(busyLimit(e.Cores))/e.serverActive+0.01, math.MaxInt32)), 1)
}

func (e *examination) overloaded() bool {
	if e.peak.active() < 0.9 {
		return false
	}
	if e.Cores == 0 {
		return e.queued() && e.slowed()
	}
	limit := float64(busyLimit(e.Cores))
	return e.serverActive >= 2*limit ||
		e.serverActive >= 0.95*limit && (e.queued() || e.slowed()) ||
		e.serverActive >= float64(e.Cores) && e.queued() && e.slowed()
}

// slowed reports whether the server has done about as much with half of the backends.
func (e *examination) slowed() bool {
	best := e.Past.day.best
	return best.power() > 0 && e.peak.active() >= 2*best.active() && e.peak.rate <= 1.2*best.rate
}

func (e *examination) relieveServer() {
	if best := e.Past.day.best; e.slowed() {
		e.note("The server has also done %.1f a second with only %.1f at work, in %s each.",
			best.rate, best.active(), milliseconds(best.perTransaction(best.active())))
	}
	e.row.Advised = min(e.row.Advised, int(math.Round(e.peak.backends)))
	if e.Cores > 0 {
		e.note("%.1f backends were at work on a server whose %d cores suit %d.", e.serverActive, e.Cores, busyLimit(e.Cores))
		e.row.Advised = min(e.row.Advised, e.fitsCores())
	}
	const cure = "Look for slow queries and lock waits, or add capacity to the server."
	switch {
	case e.Size == 0 || e.row.Advised < e.Size:
		e.conclude(stats.ServerOverloaded, sizeSetting, "More backends would hurt: lower pool_size to %d. %s", e.row.Advised, cure)
	case e.Cores == 0:
		e.conclude(stats.ServerOverloaded, coresSetting, "More backends would hurt: do not raise pool_size. %s Set server_cores for a size.", cure)
	default:
		e.conclude(stats.ServerOverloaded, "", "More backends would hurt: do not raise pool_size. %s", cure)
	}
}

func (e *examination) idling() {
	e.note("%.0f%% of that was idle in a transaction; without it, %d would do.",
		100*e.peak.idle/e.peak.backends, sizeFor(e.peak.backends-e.peak.idle))
	e.conclude(stats.IdleInTransaction, "idle_transaction_timeout",
		"Find the clients in SHOW HOLDERS and end their transactions sooner, or set idle_transaction_timeout.")
}

func (e *examination) pinned() {
	e.note("%.0f%% of that was kept between transactions; without it, %d would do.",
		100*e.peak.pinned/e.peak.backends, sizeFor(e.peak.backends-e.peak.pinned))
	if e.SessionMode {
		e.conclude(stats.MostlyPinned, "pool_mode", "Set pool_mode to transaction, or give each client a backend.")
	} else {
		e.conclude(stats.MostlyPinned, "max_pinned_connections", "Find the causes in SHOW PINS, or lower max_pinned_connections.")
	}
}

func (e *examination) constrained() {
	switch e.cappedBy {
	case budgetSetting:
		e.conclude(stats.TooSmall, budgetSetting,
			"A bigger pool_size would not help. See SHOW BUDGET, and free connections or raise a fixed server_budget or the server's max_connections.")
	case coresSetting:
		e.conclude(stats.ServerOverloaded, "", "The server's cores have no room for more backends: do not raise pool_size.")
	default:
		e.conclude(stats.TooSmall, e.cappedBy, "A bigger pool_size would not help. Raise %s.", e.cappedBy)
	}
}

// considerShrinking looks at the whole day, or a quiet night would halve the pool that the morning needs.
func (e *examination) considerShrinking() {
	busiest := e.Past.day.busiest.backends
	enough := sizeFor(max(busiest, e.peak.backends))
	if enough > sizeFor(e.peak.backends) {
		e.note("An earlier peak had %.1f in use.", busiest)
		e.row.Advised = enough
		if e.Size > 0 {
			e.row.Advised = min(enough, e.Size)
		}
		for _, limit := range e.Limits {
			e.limit(limit)
		}
	}
	const worthwhile = 5 // backends saved
	if e.queued() || e.Size > 0 && e.Size < max(2*enough, enough+worthwhile) {
		e.conclude(stats.WellSized, "", "Nothing to change.")
		return
	}
	e.conclude(stats.TooBig, sizeSetting, "Lower pool_size to %d, if the last %v included your busiest time.",
		e.row.Advised, time.Duration(e.Past.seconds)*time.Second)
}

func milliseconds(d time.Duration) string {
	if d < time.Millisecond {
		return fmt.Sprintf("%.2f ms", d.Seconds()*1000)
	}
	return fmt.Sprintf("%.1f ms", d.Seconds()*1000)
}
