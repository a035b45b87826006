package catalog

import (
	"hash/maphash"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"pooler/internal/observe/stats"
	"pooler/internal/pool"
	"pooler/internal/sql/settings"
)

const (
	// Window is how long a change that bypasses the pooler may go unnoticed.
	Window = 2 * time.Second
	// checkInterval is shorter, so that under load one client checks while the others go on.
	checkInterval = 1500 * time.Millisecond
	// retryInterval follows a failure to read the catalog.
	retryInterval = 10 * time.Second
	// stallTimeout is how long clients wait for a reading that gets no rows, before one of them begins another.
	stallTimeout = time.Second

	never = pool.Instant(math.MinInt64)
)

// Watch keeps one database's Snapshot up to date.
type Watch struct {
	log      *zap.Logger
	onEpoch  func()
	changes  atomic.Pointer[Changes]
	verified atomic.Pointer[verified]

	// mu guards the rest, and the writes to verified.
	mu sync.Mutex
	// functions is stateful_functions.
	functions []string
	// routes is set if snapshots must say which names need the primary.
	routes bool
	// reading is the latest that has begun and not ended, or nil.
	reading *Reading
	warned  map[string]bool
}

// verified is a snapshot, and when it was last known to be right.
type verified struct {
	snapshot *Snapshot
	at       pool.Instant
	// digest is that of the catalogs. xids is the server's transaction snapshot: while that stays, nothing has committed.
	digest, xids string
	// writing is set if something had committed between the last two checks.
	writing bool
}

// NewWatch returns a Watch that has read nothing. It calls onEpoch, with no lock held, when the Epoch has changed.
func NewWatch(log *zap.Logger, onEpoch func()) *Watch {
	w := &Watch{log: log, onEpoch: onEpoch, warned: map[string]bool{}}
	empty := &Snapshot{notCalls: &notCalls{seed: maphash.MakeSeed()}}
	empty.notCalls.hashes.Store(new([]uint64))
	w.verified.Store(&verified{snapshot: empty, at: never})
	w.changes.Store(new(Changes))
	return w
}

// Configure takes stateful_functions and the database's Changes, and reports whether the former has changed.
func (w *Watch) Configure(functions []string, changes *Changes) (changed bool) {
	w.changes.Store(changes)
	w.mu.Lock()
	changed = !slices.Equal(functions, w.functions)
	w.functions = functions
	w.mu.Unlock()
	if changed {
		w.Expire()
	}
	return changed
}

// SetRouting says whether the database's reads are routed.
func (w *Watch) SetRouting(routes bool) {
	w.mu.Lock()
	changed := routes != w.routes
	w.routes = routes
	w.mu.Unlock()
	if changed {
		w.Expire()
	}
}

// Expire makes the next client read the whole catalog again.
func (w *Watch) Expire() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.reading = nil
	w.verified.Store(&verified{snapshot: w.verified.Load().snapshot, at: never})
}

// Current returns the latest snapshot, and reports whether it may be used with no check.
func (w *Watch) Current() (*Snapshot, bool) {
	v := w.verified.Load()
	return v.snapshot, v.at >= w.changes.Load().since(pool.Now()-checkInterval)
}

// Usable is Current for a caller that has no backend to check with. It goes on with the old snapshot during another's check.
func (w *Watch) Usable() (*Snapshot, bool) {
	if snapshot, recent := w.Current(); recent {
		return snapshot, true
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	v := w.verified.Load()
	return v.snapshot, w.reading != nil && v.at >= w.changes.Load().since(pool.Now()-Window)
}

// Need says since when a snapshot must have been verified, and since when it should have been.
type Need struct{ must, should pool.Instant }

// NeedRecent is the Need of any transaction.
func NeedRecent() Need {
	now := pool.Now()
	return Need{now - Window, now - checkInterval}
}

// NeedNew is the Need of a transaction that has just made or called something that a snapshot may lack.
func NeedNew() Need {
	now := pool.Now()
	return Need{now, now}
}

// Next returns a snapshot that meets the need, or else a Reading for the caller to run. It returns neither while another
// caller's reading is under way. parameters is what the caller's backend has reported.
func (w *Watch) Next(need Need, parameters settings.Values) (*Snapshot, *Reading) {
	changes := w.changes.Load()
	need = Need{changes.since(need.must), changes.since(need.should)}
	if v := w.verified.Load(); v.at >= need.should {
		return v.snapshot, nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	v, now := w.verified.Load(), pool.Now()
	busy := w.reading != nil && now-pool.Instant(w.reading.progressAt.Load()) < stallTimeout
	switch {
	case v.at >= need.should, busy && v.at >= need.must:
		return v.snapshot, nil
	case busy:
		return nil, nil
	}
	w.reading = newReading(w, v, parameters.Get("server_version"))
	return nil, w.reading
}

// publish ends a reading. It drops a result that is older than the present one, or is from before a Configure.
func (w *Watch) publish(r *Reading, update func(present *verified) *verified) {
	w.mu.Lock()
	if w.reading == r {
		w.reading = nil
	}
	before := w.verified.Load()
	after := before
	if update != nil && r.startedAt > before.at && slices.Equal(r.functions, w.functions) && r.routes == w.routes {
		after = update(before)
		w.verified.Store(after)
	}
	w.mu.Unlock()
	switch failure := after.snapshot.Failure; {
	case failure == before.snapshot.Failure:
	case failure == "":
		w.log.Info("the catalog can be read again")
	default:
		w.log.Warn("cannot read the catalog, so every transaction is checked", zap.String("reason", failure))
	}
	if after.snapshot.Epoch != before.snapshot.Epoch {
		w.changes.Load().Note()
		w.onEpoch()
	}
}

// WarnWiped logs, once for each function, that state of its making does not follow the client.
func (w *Watch) WarnWiped(function string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if function != "" && !w.warned[function] {
		w.warned[function] = true
		w.log.Warn("a function may leave state that cannot be carried or pinned, so that is wiped", zap.String("function", function))
	}
}

// Rows lists what the latest snapshot has found.
func (w *Watch) Rows() (rows []stats.Stateful) {
	snapshot := w.verified.Load().snapshot
	if snapshot.Failure != "" {
		rows = append(rows, stats.Stateful{Kind: "catalog", UsedBy: anyUse, Effect: "cannot be read: " + snapshot.Failure})
	}
	for _, f := range snapshot.findings {
		f.Asks = f.asks.Load()
		rows = append(rows, f.Stateful)
	}
	return rows
}
