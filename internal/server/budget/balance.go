package budget

import (
	"maps"
	"slices"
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

// balanceLocked works out the limits and shares afresh, for the consumers that have connections and those given. Its cost
// depends on the connections, and not on how many pools there are.
func (t *Tracker) balanceLocked(now time.Time, also ...*Consumer) {
	t.dropClosedPlacesLocked()
	consumers := t.connectedConsumersLocked()
	for _, c := range also {
		if c.isOpenLocked() {
			c.activateLocked(now)
			consumers[c] = struct{}{}
		}
	}
	t.balanceAmongLocked(consumers, now)
}

// balanceAllLocked also takes in the pools that only wait.
func (t *Tracker) balanceAllLocked(now time.Time) {
	t.balanceLocked(now, slices.Collect(maps.Keys(t.active))...)
}

func (t *Tracker) balanceAmongLocked(consumers consumerSet, now time.Time) {
	t.visits += len(consumers) + len(t.places)
	for s := range t.servers {
		t.resetLimitsLocked(s, now)
		s.logins = s.logins[:0]
	}
	usages := serverUsage{}
	t.countPlacesLocked(usages, now)
	t.noteDenialsLocked(usages, now)
	for c := range consumers {
		t.includeLocked(c, usages[c.hosts], now)
	}
	t.countDemandLocked(usages)
	t.usages = usages
	for s := range t.servers {
		t.applyLeaseLocked(s, now)
		t.applyCrowdingLocked(s, now)
		t.applyTurnsLocked(s, now)
		t.applyIdlenessLocked(s, now)
		t.considerMonitorLocked(s, now)
		for _, lim := range s.limits {
			lim.divide(now)
		}
	}
	for c := range consumers {
		c.setMaximaLocked(c.maximaAtLocked(usages[c.hosts]))
	}
}

func (t *Tracker) dropClosedPlacesLocked() {
	for p := range t.places {
		if p.conn != nil && p.conn.Closed() {
			t.dropPlaceLocked(p)
		}
	}
}

func (t *Tracker) countPlacesLocked(usages serverUsage, now time.Time) {
	for p := range t.places {
		t.addLimitsLocked(p.endpoint.server, p.subjects, now)
		p.count()
		if p.use != monitoring {
			p.endpoint.server.noteUse(p.consumer, now)
		}
		if p.use == Pooled && p.conn != nil {
			usages.note(p.consumer.hosts, p.endpoint.server, using)
		} else if p.use == Pooled {
			usages.note(p.consumer.hosts, p.endpoint.server, asking)
		}
	}
}

func (t *Tracker) noteDenialsLocked(usages serverUsage, now time.Time) {
	for _, e := range t.endpoints {
		for hosts, deniedAt := range e.deniedAt {
			since := now.Sub(deniedAt)
			if since < denialMemory {
				usages.note(hosts, e.server, using)
			} else if since < 2*denialMemory {
				usages.note(hosts, e.server, asking)
			}
		}
	}
}

// includeLocked gives a consumer its part of each limit at the servers that it uses, and offers its logins to monitors.
func (t *Tracker) includeLocked(c *Consumer, servers map[*server]usage, now time.Time) {
	subjects := c.subjectsLocked()
	for e, h := range c.history {
		// In a busy fleet the server cannot sleep anyway, so a member with clients keeps its lease even with no backend.
		if c.want > 0 || e.server.lease.fleetIsBusy {
			e.server.noteUse(c, now)
		}
		_, loggedIn := e.logins[c]
		if loggedIn && e.measurable(now) && h.refusedSections(now)&serverSection == 0 {
			t.addLimitsLocked(e.server, subjects, now)
			e.server.logins = append(e.server.logins, monitorLogin{c, e})
		}
	}
	for s := range servers {
		t.addLimitsLocked(s, subjects, now)
		for _, lim := range s.limitsFor(subjects) {
			lim.partOf(c.hosts)
		}
	}
}

func (t *Tracker) countDemandLocked(usages serverUsage) {
	for hosts, servers := range usages {
		for s := range servers {
			for who, lim := range s.limits {
				want := t.wants[demandKey{hosts, who}]
				if want > 0 {
					lim.partOf(hosts).Want = want
				}
			}
		}
	}
}

// takeLatestShareLocked gives a pool that the latest balance has left out its host list's share of the servers. A limit of
// its role or database may be missing there, and then its first dial finds that out.
func (c *Consumer) takeLatestShareLocked() {
	share := c.maximaAtLocked(c.tracker.usages[c.hosts])[wholeServer]
	c.setMaximaLocked([scopes]int{share, Unlimited, Unlimited})
}

func (c *Consumer) setMaximaLocked(maxima [scopes]int) {
	if maxima == c.maxima || c.pool == nil {
		return
	}
	panicked := panics.Catch(c.tracker.log, func() { c.pool.SetBudget(maxima) })
	if panicked == nil { // Otherwise the next balance tries again.
		c.maxima = maxima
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
