package web

import (
	"time"

	"pooler/internal/observe/stats"
)

// snapshotTTL is how long one snapshot serves every visitor.
const snapshotTTL = time.Second

// snapshot is the pooler at one moment, with every row of each kind, the most pressing first. It is immutable.
type snapshot struct {
	at       time.Time
	state    string
	totals   totals
	headline *headline

	pools        []pool
	index        poolIndex
	advice       []advice
	hosts        []host
	budgets      []budget
	holders      []holder
	pins         []pin
	applications []application
	queries      []query

	history   history                      // history is the sum of all pools.
	histories map[string]stats.PoolHistory // histories is by pool ID.
}

func (s *site) recentSnapshot() *snapshot {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.latest == nil || time.Since(s.latest.at) >= snapshotTTL {
		s.latest = read(s.source)
		time.AfterFunc(snapshotTTL, s.dropOldSnapshot)
	}
	return s.latest
}

// dropOldSnapshot frees the histories of thousands of pools once nobody is looking.
func (s *site) dropOldSnapshot() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.latest != nil && time.Since(s.latest.at) >= snapshotTTL {
		s.latest = nil
	}
}

func read(source Source) *snapshot {
	databases := source.Databases()
	histories := source.History()
	s := &snapshot{state: stateOf(source), history: sumHistories(histories), histories: map[string]stats.PoolHistory{}}
	for _, h := range histories {
		s.histories[poolID(h.Database, h.User)] = h
	}
	s.pools = poolRows(source.Pools(), databases)
	s.index = indexPools(s.pools, databases)
	s.totals = totalsOf(s.pools)
	s.advice = adviceRows(source.Advice())
	s.headline = headlineOf(s.advice)
	s.hosts = hostRows(source.Hosts())
	s.budgets = budgetRows(source.Budgets(), s.hosts)
	s.holders = holderRows(source.Holders(), s.index)
	s.pins = pinRows(source.Pins(), s.index)
	s.applications = applicationRows(source.Applications())
	s.queries = convert(source.Queries(), queryRow)
	s.at = time.Now()
	return s
}

func stateOf(source Source) string {
	if source.Leaving() {
		return "stopping"
	}
	return map[stats.RunState]string{stats.Running: "running", stats.Paused: "paused", stats.Suspended: "suspended"}[source.State()]
}
