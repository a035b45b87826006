package budget

import (
	"context"
	"time"

	"go.uber.org/zap"

	"pooler/internal/server/backend"
)

// Measure asks a server, in one round trip. It needs only what PostgreSQL grants to everybody, and fails without that.
func Measure(ctx context.Context, conn *backend.Conn) (*Reading, error) {
	return query{majorVersion: conn.MajorVersion(), sections: measurement}.run(ctx, conn)
}

func (q query) run(ctx context.Context, conn *backend.Conn) (*Reading, error) {
	rows, err := conn.QueryWithoutDefaults(ctx, q.String())
	if err != nil {
		return nil, err
	}
	return parseReading(rows, q.sections)
}

// refusedSections has the server's error for each section that it has refused.
type refusedSections map[sections]error

// runWhatIsAllowed leaves out the sections that the server refuses. It fails if serverSection is among them.
func (q query) runWhatIsAllowed(ctx context.Context, conn *backend.Conn) (*Reading, refusedSections, error) {
	r, err := q.run(ctx, conn)
	if !backend.IsLastingRefusal(err) {
		return r, nil, err
	}
	refused := refusedSections{}
	for section := serverSection; section <= locksSection; section <<= 1 {
		if !q.has(section) {
			continue
		}
		alone := q
		alone.sections = section
		_, err = conn.QueryWithoutDefaults(ctx, alone.String())
		if backend.IsLastingRefusal(err) {
			refused[section] = err
			q.sections &^= section
		} else if err != nil {
			return nil, refused, err
		}
		if !q.has(serverSection) {
			return nil, refused, err
		}
	}
	r, err = q.run(ctx, conn)
	return r, refused, err
}

// queryForLocked leaves out what the server has lately refused to the place's login.
func (t *Tracker) queryForLocked(p *place, now time.Time) query {
	refused := p.consumer.historyAtLocked(p.endpoint).refusedSections(now)
	return query{majorVersion: p.conn.MajorVersion(), sections: measurement&^refused | serverSection, fleet: fleetNamed(t.cfg.Fleet)}
}

// noteRefusedLocked remembers what a login may not ask, and logs each error once for each server.
func (t *Tracker) noteRefusedLocked(p *place, refused refusedSections, now time.Time) {
	h, s := p.consumer.historyAtLocked(p.endpoint), p.endpoint.server
	for section, err := range refused {
		h.refused = h.refusedSections(now) | section
		h.refusedAt = now
		unmeasurable := section == serverSection && s.reading == nil // That has a warning of its own.
		if !unmeasurable && s.loggedRefusals[section] != err.Error() {
			s.loggedRefusals[section] = err.Error()
			t.log.Warn("the server refuses part of the budget's query, so the pooler does without "+section.loss(),
				zap.Stringer("server", p.endpoint), zap.String("database", p.subjects[oneDatabase].name),
				zap.String("user", p.subjects[oneRole].name), zap.Error(err))
		}
	}
}
