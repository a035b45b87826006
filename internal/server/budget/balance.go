package budget

import (
	"time"

	"pooler/internal/process/panics"
)

// denialMemory is how long a pool with no connection at a full server leaves it alone, before it tries its hosts again.
const denialMemory = time.Second

// presence says, by host list, how its pools stand at each server.
type presence map[string]map[*server]standing

type standing int

const (
	asking standing = iota + 1 // they are owed a share
	using                      // their maxima include it
)

func (pr presence) note(hosts string, s *server, how standing) {
	if pr[hosts] == nil {
		pr[hosts] = map[*server]standing{}
	}
	pr[hosts][s] = max(pr[hosts][s], how)
}

// balance works out every limit and share afresh, and tells the pools.
func (l *Tracker) balance(now time.Time) {
	for s := range l.servers {
		l.resetLimits(s, now)
		s.visitors = s.visitors[:0]
	}
	present := presence{}
	l.countPlaces(present)
	l.countDemand(present, now)
	for s := range l.servers {
		l.applyLease(s, now)
		l.considerMonitor(s, now)
		for _, lim := range s.limits {
			lim.divide(now)
		}
	}
	for a := range l.accounts {
		if maxima := a.maximaAt(present[a.hosts]); maxima != a.maxima && a.pool != nil {
			if panics.Catch(l.log, func() { a.pool.SetBudget(maxima) }) == nil { // Otherwise the next balance tries again.
				a.maxima = maxima
			}
		}
	}
}

func (l *Tracker) countPlaces(present presence) {
	for p := range l.places {
		if p.conn != nil && p.conn.Closed() {
			delete(l.places, p)
			continue
		}
		p.count()
		if p.use == Pooled && p.conn != nil {
			present.note(p.account.hosts, p.endpoint.server, using)
		} else if p.use == Pooled {
			present.note(p.account.hosts, p.endpoint.server, asking)
		}
	}
}

func (l *Tracker) countDemand(present presence, now time.Time) {
	for a := range l.accounts {
		a.sampleDemand(now)
		for e, c := range a.contacts {
			if c.loggedIn && e.answers(now) {
				e.server.visitors = append(e.server.visitors, visitor{a, e})
			}
			if since := now.Sub(c.deniedAt); since < denialMemory {
				present.note(a.hosts, e.server, using)
			} else if since < 2*denialMemory {
				present.note(a.hosts, e.server, asking)
			}
		}
	}
	for a := range l.accounts {
		for s := range present[a.hosts] {
			for _, lim := range s.binding(a.subjects()) {
				lim.partOf(a.hosts).Want += a.want
			}
		}
	}
}

// maximaAt adds up the account's shares. Before it has used any server there is no maximum, and the gate decides.
func (a *Consumer) maximaAt(servers map[*server]standing) [scopes]int {
	var maxima [scopes]int
	used := false
	for s, how := range servers {
		if how != using {
			continue
		}
		used = true
		shares := [scopes]int{Unlimited, Unlimited, Unlimited}
		for scope, lim := range s.binding(a.subjects()) {
			if lim.size != Unlimited {
				shares[scope] = lim.partOf(a.hosts).share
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
