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
func (l *Tracker) Snapshot() (rows []stats.Budget) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.balance(time.Now())
	for s := range l.servers {
		if name := l.nameOf(s); name != "" && !l.off() && (s.reading != nil || l.fixed()) {
			rows = append(rows, l.row(s, name))
		}
	}
	slices.SortFunc(rows, func(a, b stats.Budget) int { return cmp.Compare(a.Server, b.Server) })
	return rows
}

func (l *Tracker) nameOf(s *server) string {
	var names []string
	for _, e := range l.endpoints {
		if e.server == s {
			names = append(names, e.String())
		}
	}
	slices.Sort(names)
	return strings.Join(slices.Compact(names), ",")
}

func (l *Tracker) row(s *server, name string) stats.Budget {
	whole := s.limits[subject{}]
	row := stats.Budget{
		Server: name, Mode: "auto", Fleet: l.cfg.Fleet,
		Allowed: whole.size, Ours: whole.inUse(), Helpers: whole.helpers, Free: max(0, whole.size-whole.inUse()),
	}
	if l.fixed() {
		row.Mode = "fixed"
	}
	if s.reading != nil {
		sum := l.sum(s)
		row.Measured = s.readAt
		row.Ceiling, row.Reserved, row.Headroom, row.Others = sum.Ceiling, sum.Reserved, sum.Headroom, sum.Others
	}
	if s.lease.valid(time.Now()) {
		row.Members, row.FleetLeased = len(s.lease.members), s.lease.leased
	}
	held := map[*Consumer]int{}
	for _, v := range s.visitors {
		if v.account.want > 0 {
			held[v.account] = 0
		}
	}
	for p := range l.places {
		if p.use == Pooled && p.admitted() && p.endpoint.server == s {
			held[p.account]++
		}
	}
	pools := map[[2]string]stats.BudgetPool{} // auth_query has a pool of its own under the same names
	for a, n := range held {
		key := [2]string{a.entry.Name, a.user}
		pools[key] = stats.BudgetPool{Database: key[0], User: key[1], Connections: pools[key].Connections + n, Demand: pools[key].Demand + a.want}
	}
	row.Pools = slices.SortedFunc(maps.Values(pools), func(a, b stats.BudgetPool) int {
		return cmp.Or(cmp.Compare(a.Database, b.Database), cmp.Compare(a.User, b.User))
	})
	return row
}

// Refresh visits the servers whose figures are old and that have room for it, and waits for them until ctx ends.
func (l *Tracker) Refresh(ctx context.Context) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	l.balance(now)
	visits := map[*server]*place{}
	for s := range l.servers {
		if l.off() || s.reading == nil || now.Sub(s.readAt) < fresh || now.Before(s.restUntil) || !s.unattended() {
			continue
		}
		v := s.bestVisitor()
		trial := place{subjects: v.account.subjects(), endpoint: v.endpoint, since: now, aside: !l.fixed()}
		if trial.fits(now) {
			l.summon(s, v, true, 0) // or frequent calls would keep the real monitor away
			visits[s] = s.summoned
		}
	}
	for s, visit := range visits {
		for visit != nil && s.summoned == visit && ctx.Err() == nil {
			changed := l.changed
			l.mu.Unlock()
			wait.For(ctx, changed)
			l.mu.Lock()
		}
	}
}

// warn logs what an operator should know after a reading, once.
func (l *Tracker) warn(s *server) {
	if l.fixed() || l.inFleet() && s.lease.renewedAt.IsZero() {
		return
	}
	sum := l.sum(s)
	if starved := sum.Left() == 0; starved != s.starved {
		s.starved = starved
		if starved {
			l.log.Warn("the server has no connection left for the pooler; clients will queue",
				zap.String("server", l.nameOf(s)), zap.Stringer("budget", sum))
		}
	}
	lists := map[string]bool{}
	for a := range l.accounts {
		for e := range a.contacts {
			if e.server == s {
				lists[a.hosts] = true
			}
		}
	}
	l.checkSizes(lists, sum.Left(), sum.String())
}

// checkSizes warns if the pools of some host lists could together hold more than a budget.
func (l *Tracker) checkSizes(lists map[string]bool, budget int, arithmetic string) {
	if !slices.ContainsFunc(slices.Collect(maps.Keys(lists)), func(hosts string) bool { return !l.warned[hosts] }) {
		return
	}
	sizes := map[string]int{} // by database
	for a := range l.accounts {
		if lists[a.hosts] {
			sizes[a.entry.Name] += a.size
		}
	}
	for name, db := range l.cfg.Databases {
		if name != "*" && sizes[name] == 0 && lists[hostsOf(db)] {
			sizes[name] = PoolSize(l.cfg, db, "")
		}
	}
	const maxTerms = 12
	total, terms := 0, []string(nil)
	for _, name := range slices.Sorted(maps.Keys(sizes)) {
		if db, ok := l.cfg.Database(name); ok {
			sizes[name] = min(sizes[name], cmp.Or(l.cfg.Pool(db, "").MaxDBConnections, Unlimited))
		}
		total += sizes[name]
		if len(terms) < maxTerms {
			terms = append(terms, fmt.Sprintf("%s %d", name, sizes[name]))
		} else if len(terms) == maxTerms {
			terms = append(terms, "...")
		}
	}
	if total > budget {
		maps.Copy(l.warned, lists)
		l.log.Warn("the pool sizes add up to more than the server's budget; when all are busy, clients will queue",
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
