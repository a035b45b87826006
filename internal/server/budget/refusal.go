package budget

import (
	"errors"
	"time"

	"pooler/internal/proto"
	"pooler/internal/server/backend"
)

// refusal is a 53300: the server was full at fewer connections than it had said.
type refusal struct {
	held int
	at   time.Time
	err  *proto.Error
}

// allows returns the limit that the refusal still sets. It grows back from what was held, in steps that double.
func (r refusal) allows(now time.Time) int {
	const step, steps = 500 * time.Millisecond, 16
	if n := now.Sub(r.at) / step; n < steps {
		return r.held + 1<<max(n, 0) - 1
	}
	return Unlimited
}

// scopeOf goes by the routine that refused, because the message may be translated.
func scopeOf(refusal *proto.Error) scope {
	switch refusal.Routine {
	case "InitializeSessionUserId":
		return oneRole
	case "CheckMyDatabase":
		return oneDatabase
	}
	return wholeServer
}

// lockout is the refusals of pools that had no backend at all under a limit. It makes watchers and the monitor give way
// where no figures would: with the budget off, or on a server that hides its limits.
type lockout struct {
	refusals int
	at       time.Time
}

const lockoutMemory = 3 * time.Second

// poolRefusals counts how often in a row a pool was lately locked out, under any of a login's limits.
func (s *server) poolRefusals(subjects [scopes]subject, now time.Time) (n int) {
	for _, who := range subjects {
		l := s.lockouts[who]
		if now.Sub(l.at) < lockoutMemory {
			n = max(n, l.refusals)
		}
	}
	return n
}

func (s *server) forgetOldRefusals(now time.Time) {
	for who, r := range s.refusals {
		if r.allows(now) == Unlimited {
			delete(s.refusals, who)
		}
	}
	for who, l := range s.lockouts {
		if now.Sub(l.at) >= lockoutMemory {
			delete(s.lockouts, who)
		}
	}
}

// dialFailedLocked frees a place, and learns from the reason.
func (t *Tracker) dialFailedLocked(p *place, err error) {
	t.dropPlaceLocked(p)
	refused, ok := errors.AsType[*proto.Error](err)
	if p.admitted() && backend.Unreachable(err) && !errors.As(err, new(panicError)) {
		p.endpoint.server.unreachable = true
	}
	if !ok || refused.Code != proto.TooManyConnections {
		return
	}
	s, who, now := p.endpoint.server, p.subjects[scopeOf(refused)], time.Now()
	pooled := t.placesAtLocked(s, func(other *place) bool {
		return other.use == Pooled && other.conn != nil && !other.conn.Closed() && other.subjects[who.scope] == who
	})
	last := s.lockouts[who]
	if p.use == Pooled && pooled == 0 && p.admittedAt.After(last.at) { // Dials that fail together count once.
		s.lockouts[who] = lockout{last.refusals + 1, now}
	}
	if t.offLocked() {
		return
	}
	r := refusal{at: now, err: refused}
	r.held = t.placesAtLocked(s, func(other *place) bool { return other.admitted() && other.subjects[who.scope] == who })
	if who.scope == wholeServer && !t.fixedLocked() { // The headroom has gone too, and the next measurement needs it.
		r.held = max(0, r.held-t.cfg.ServerBudgetHeadroom)
	}
	s.refusals[who] = r
	p.endpoint.deniedAt[p.consumer.hosts] = now
	if p.use == Pooled && pooled == 0 {
		delete(s.turns, who) // Another has taken its turn, so the next is a short one.
	}
}
