package budget

import (
	"time"

	"pooler/internal/process/panics"
)

// denialMemory is how long a pool with no connection at a full server leaves it alone, before it tries its hosts again.
const denialMemory = time.Second

// serverUsage says, for each host list, which servers its pools use or ask for.
type serverUsage map[string]map[*server]usage

type usage int

const (
	asking usage = iota + 1 // The pools are owed a share of the server.
	using                   // The pools' maxima also include that share.
)

func (u serverUsage) note(hosts string, s *server, how usage) {
	if u[hosts] == nil {
		u[hosts] = map[*server]usage{}
	}
	u[hosts][s] = max(u[hosts][s], how)
}

// balanceLocked works out every limit and share afresh, and tells the pools.
func (t *Tracker) balanceLocked(now time.Time) {
	for s := range t.servers {
		t.resetLimitsLocked(s, now)
		s.logins = s.logins[:0]
	}
	usages := serverUsage{}
	t.countPlacesLocked(usages)
	t.countDemandLocked(usages, now)
	for s := range t.servers {
		t.applyLeaseLocked(s, now)
		t.considerMonitorLocked(s, now)
		for _, lim := range s.limits {
			lim.divide(now)
		}
	}
	for c := range t.consumers {
		if maxima := c.maximaAtLocked(usages[c.hosts]); maxima != c.maxima && c.pool != nil {
			if panics.Catch(t.log, func() { c.pool.SetBudget(maxima) }) == nil { // Otherwise the next balance tries again.
				c.maxima = maxima
			}
		}
	}
}

func (t *Tracker) countPlacesLocked(usages serverUsage) {
	for p := range t.places {
		if p.conn != nil && p.conn.Closed() {
			delete(t.places, p)
			continue
		}
		p.count()
		if p.use == Pooled && p.conn != nil {
			usages.note(p.consumer.hosts, p.endpoint.server, using)
		} else if p.use == Pooled {
			usages.note(p.consumer.hosts, p.endpoint.server, asking)
		}
	}
}

func (t *Tracker) countDemandLocked(usages serverUsage, now time.Time) {
	for c := range t.consumers {
		c.sampleDemandLocked(now)
		for e, h := range c.history {
			if h.loggedIn && e.measurable(now) {
				e.server.logins = append(e.server.logins, monitorLogin{c, e})
			}
			if since := now.Sub(h.deniedAt); since < denialMemory {
				usages.note(c.hosts, e.server, using)
			} else if since < 2*denialMemory {
				usages.note(c.hosts, e.server, asking)
			}
		}
	}
	for c := range t.consumers {
		for s := range usages[c.hosts] {
			for _, lim := range s.limitsFor(c.subjectsLocked()) {
				lim.partOf(c.hosts).Want += c.want
			}
		}
	}
}

// maximaAtLocked adds up the consumer's shares. Before it has used any server there is no maximum, and admitLocked alone
// decides.
func (c *Consumer) maximaAtLocked(servers map[*server]usage) [scopes]int {
	var maxima [scopes]int
	used := false
	for s, how := range servers {
		if how != using {
			continue
		}
		used = true
		shares := [scopes]int{Unlimited, Unlimited, Unlimited}
		for scope, lim := range s.limitsFor(c.subjectsLocked()) {
			if lim.size != Unlimited {
				shares[scope] = lim.partOf(c.hosts).share
			}
		}
		for i, share := range shares {
			maxima[i] += min(share, Unlimited-maxima[i])
		}
	}
	if !used {
		return [scopes]int{Unlimited, Unlimited, Unlimited}
	}
	return maxima
}
