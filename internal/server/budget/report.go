package budget

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"

	"pooler/internal/config"
	"pooler/internal/observe/stats"
	"pooler/internal/process/wait"
)

// Snapshot has a row for each server that has a budget. It asks no server anything.
func (t *Tracker) Snapshot() (rows []stats.Budget) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.balanceAllLocked(time.Now())
	for s := range t.servers {
		if name := t.nameOfLocked(s); name != "" && !t.offLocked() && (s.reading != nil || t.fixedLocked()) {
			rows = append(rows, t.rowLocked(s, name))
		}
	}
	slices.SortFunc(rows, func(a, b stats.Budget) int { return cmp.Compare(a.Server, b.Server) })
	return rows
}

func (t *Tracker) nameOfLocked(s *server) string {
	var names []string
	for _, e := range t.endpoints {
		if e.server == s {
			names = append(names, e.String())
		}
	}
	slices.Sort(names)
	return strings.Join(slices.Compact(names), ",")
}

func (t *Tracker) rowLocked(s *server, name string) stats.Budget {
	whole := s.limits[subject{}]
	row := stats.Budget{
		Server: name, Mode: "auto", Fleet: t.cfg.Fleet,
		Allowed: whole.size, Ours: whole.inUse(), Helpers: whole.helpers,
	}
	if t.fixedLocked() {
		row.Mode = "fixed"
	}
	if s.reading != nil {
		sum := t.sumLocked(s)
		row.Measured = s.readAt
		row.Ceiling, row.Reserved, row.Headroom, row.Others = sum.Ceiling, sum.Reserved, sum.Headroom, sum.Others
	}
	if s.lease.valid(time.Now()) {
		row.Members, row.FleetLeased = len(s.lease.members), s.lease.leased
	}
	if s.idle(time.Now()) { // The row tells what the next clients can expect.
		row.Allowed = max(row.Ours, whole.room-row.FleetLeased)
	}
	row.Free = max(0, row.Allowed-row.Ours)
	if s.unreachable {
		row.Unreachable, row.Free = true, 0
	}
	held := map[*Consumer]int{}
	for _, login := range s.logins {
		if login.consumer.want > 0 {
			held[login.consumer] = 0
		}
	}
	for p := range t.places {
		if p.use == Pooled && p.admitted() && p.endpoint.server == s {
			held[p.consumer]++
		}
	}
	pools := map[[2]string]stats.BudgetPool{} // The pool for auth_query has the same names as another.
	for c, n := range held {
		key := [2]string{c.entry.Name, c.user}
		pools[key] = stats.BudgetPool{Database: key[0], User: key[1], Connections: pools[key].Connections + n, Demand: pools[key].Demand + c.want}
	}
	row.Pools = slices.SortedFunc(maps.Values(pools), func(a, b stats.BudgetPool) int {
		return cmp.Or(cmp.Compare(a.Database, b.Database), cmp.Compare(a.User, b.User))
	})
	return row
}

// Refresh polls the servers whose figures are old, that have room for it and are in use. It waits for them until ctx ends.
func (t *Tracker) Refresh(ctx context.Context) {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	t.balanceAllLocked(now)
	polls := map[*server]*place{}
	for s := range t.servers {
		if t.offLocked() || s.reading == nil || now.Sub(s.readAt) < readingTTL || now.Before(s.nextMonitorAt) || !s.canStartMonitor() {
			continue
		}
		login := s.bestLogin()
		s.noteUse(login.consumer, now)
		if s.usedAt.Before(now) {
			continue
		}
		trial := place{subjects: login.consumer.subjectsLocked(), endpoint: login.endpoint, since: now, inHeadroom: !t.fixedLocked()}
		if trial.fits(now) {
			t.startMonitorLocked(s, login, true, 0) // With a pause, frequent calls would keep a lasting monitor away.
			polls[s] = s.startingMonitor
		}
	}
	for s, starting := range polls {
		for starting != nil && s.startingMonitor == starting && ctx.Err() == nil {
			changed := t.changed
			t.mu.Unlock()
			wait.For(ctx, changed)
			t.mu.Lock()
		}
	}
}

// warnLocked logs what an operator should know after a reading, once.
func (t *Tracker) warnLocked(s *server) {
	if t.fixedLocked() || t.leasesAtLocked(s) && s.lease.renewedAt.IsZero() {
		return
	}
	sum := t.sumLocked(s)
	if exhausted := sum.Left() == 0; exhausted != s.exhausted {
		s.exhausted = exhausted
		if exhausted {
			t.log.Warn("the server has no connection left for the pooler; clients will queue",
				zap.String("server", t.nameOfLocked(s)), zap.Stringer("budget", sum))
		}
	}
	// The check goes through every pool, so the more there are, the less often it comes.
	pools := len(t.consumers) + len(t.cfg.Databases)
	if pools > 100 && time.Since(s.sizesCheckedAt) < time.Duration(pools)*time.Millisecond {
		return
	}
	s.sizesCheckedAt = time.Now()
	lists := map[string]bool{}
	for _, e := range t.endpoints {
		if e.server != s {
			continue
		}
		for c := range e.consumers {
			lists[hostsOf(c.entry)] = true
		}
	}
	t.checkSizesLocked(lists, sum.Left(), sum.String())
}

// checkFixedSizesLocked checks each host list once against a server_budget that is a number.
func (t *Tracker) checkFixedSizesLocked() {
	lists := map[string]bool{}
	for _, db := range t.cfg.Databases {
		lists[hostsOf(db)] = true
	}
	for hosts := range lists {
		t.checkSizesLocked(map[string]bool{hosts: true}, int(t.cfg.ServerBudget), "server_budget = "+t.cfg.ServerBudget.String())
	}
}

// checkSizesLocked warns if the pools of some host lists could together hold more than a budget.
func (t *Tracker) checkSizesLocked(lists map[string]bool, budget int, arithmetic string) {
	if !slices.ContainsFunc(slices.Collect(maps.Keys(lists)), func(hosts string) bool { return !t.warned[hosts] }) {
		return
	}
	sizes := map[string]int{} // The key is a database's name.
	for c := range t.consumers {
		if lists[hostsOf(c.entry)] {
			sizes[c.entry.Name] += c.size
		}
	}
	for name, db := range t.cfg.Databases {
		if name != "*" && sizes[name] == 0 && lists[hostsOf(db)] {
			sizes[name] = PoolSize(t.cfg, db, "")
		}
	}
	const maxTerms = 12
	total, terms := 0, []string(nil)
	for _, name := range slices.Sorted(maps.Keys(sizes)) {
		if db, ok := t.cfg.Database(name); ok {
			sizes[name] = min(sizes[name], cmp.Or(t.cfg.Pool(db, "").MaxDBConnections, Unlimited))
		}
		total += sizes[name]
		if len(terms) < maxTerms {
			terms = append(terms, fmt.Sprintf("%s %d", name, sizes[name]))
		} else if len(terms) == maxTerms {
			terms = append(terms, "...")
		}
	}
	if total > budget {
		maps.Copy(t.warned, lists)
		t.log.Warn("the pool sizes add up to more than the server's budget; when all are busy, clients will queue",
			zap.String("pools", fmt.Sprintf("%s = %d", strings.Join(terms, " + "), total)), zap.String("budget", arithmetic))
	}
}

// PoolSize is the most connections that a user's pool can hold.
func PoolSize(cfg *config.Config, db *config.Database, user string) int {
	resolved := cfg.Pool(db, user)
	if resolved.Size == 0 {
		return cfg.MaxClientConn
	}
	return resolved.Size + resolved.ReserveSize
}
