package pool

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"pooler/internal/pool/queue"
)

// Manager runs the slow path of its pools, and the quotas that they share.
type Manager struct {
	log       *zap.Logger
	wakeup    chan struct{}
	stop      context.CancelFunc
	running   sync.WaitGroup // running counts the manager's goroutine and the dials.
	contended atomic.Bool    // contended is set while some quota may have a claim.
	woken     wokenPools

	// mu guards everything below, and the members of groups.
	mu    sync.Mutex
	pools map[*Pool]struct{}
	polls schedule // polls has the pools by their next poll. An empty pool with no waiter has none.
	// throttled has the pools that each quota holds back, by the arrival of their oldest waiters.
	throttled  map[*quotaGroup]*schedule
	connected  list[Pool] // connected has every pool that has a backend or a dial, and some that lately had.
	pollCount  int        // pollCount lets tests measure the manager's work.
	groups     map[quotaKey]*quotaGroup
	allocation allocation // allocation is the result of the latest pass.
	closed     bool
}

// NewManager starts a manager, which runs until Close.
func NewManager(log *zap.Logger) *Manager {
	ctx, stop := context.WithCancel(context.Background())
	m := &Manager{
		log: log, wakeup: make(chan struct{}, 1), stop: stop,
		pools: map[*Pool]struct{}{}, groups: map[quotaKey]*quotaGroup{}, throttled: map[*quotaGroup]*schedule{},
	}
	m.running.Go(func() { m.run(ctx) })
	return m
}

// Close closes every pool, and waits for the cancelled dials but not for backends.
func (m *Manager) Close() {
	m.mu.Lock()
	m.closed = true
	for p := range m.pools {
		p.Close()
	}
	m.mu.Unlock()
	m.stop()
	m.running.Wait()
}

// NewPool returns an empty pool. That of a closed manager is closed.
func (m *Manager) NewPool(l Limits, d Dialer) *Pool {
	p := &Pool{
		manager: m, dialer: d, limits: l.normalized(), cap: unlimited,
		waiters: queue.New(Now()), backoff: noBackoff(), lastOffer: longAgo, lastExpiry: longAgo,
	}
	p.waiters.Configure(l.Queue, Now())
	p.pollEntry.pool, p.quotaEntry.pool = p, p
	p.dialCtx, p.cancelDials = context.WithCancel(context.Background())
	m.mu.Lock()
	defer m.mu.Unlock()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = m.closed
	m.pools[p] = struct{}{}
	p.joinQuotasLocked()
	p.wakeLocked()
	return p
}

// Len counts the pools.
func (m *Manager) Len() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return len(m.pools)
}

// DatabaseConnections counts what is charged to a database's quota, dials and closing backends included.
func (m *Manager) DatabaseConnections(name string) int { return m.connections(databaseQuota, name) }

// UserConnections is DatabaseConnections for a user's quota.
func (m *Manager) UserConnections(name string) int { return m.connections(userQuota, name) }

func (m *Manager) connections(kind int, name string) int {
	m.mu.Lock()
	defer m.mu.Unlock()
	if g := m.groups[quotaKey{kind, name}]; g != nil {
		return int(g.total.Load())
	}
	return 0
}

func (m *Manager) run(ctx context.Context) {
	timer := time.NewTimer(forever)
	defer timer.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-m.wakeup:
		case <-timer.C:
		}
		timer.Reset(m.pass() - Now())
	}
}
