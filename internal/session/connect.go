package session

import (
	"pooler/internal/sql/settings"
	"pooler/internal/sql/sqlscan"
)

// What connect_query sets becomes every client's default, like a startup parameter. Otherwise one client's RESET,
// or a replay of ours, would take a role or a timeout away from the next.

func (s *Session) connect(plan *Plan) {
	s.phase, s.backend.connected = connecting, true
	s.backend.query(s.backend.ConnectQuery, plan)
}

func (s *Session) askBaseline(plan *Plan) {
	b := s.backend
	b.question = question{listed: true, identity: true}
	for _, setting := range sqlscan.Scan([]byte(b.ConnectQuery), sqlscan.Options{}).Settings {
		if name, ok := setting.Constant(); ok {
			b.question.values = append(b.question.values, name)
		}
	}
	s.phase, b.baselineDue = probing, true
	b.query(b.probe(), plan)
}

func (s *Session) takeBaseline() {
	b := s.backend
	values := map[string]string{}
	for _, row := range b.rows {
		if row.kind == rowSet || row.kind == rowValue && row.value != "" && isCustom(row.name) {
			values[row.name] = row.value
		}
	}
	b.adoptIdentity(b.rows, values, settings.Values{})
	b.baseline, b.settled = settings.Of(values), b.reported
	b.applied, b.baselineDue, b.review = b.baseline, false, review{}
	s.adoptBaseline()
}

func (s *Session) adoptBaseline() {
	baseline := s.backend.baseline
	if baseline == s.baseline {
		return
	}
	own := map[string]string{}
	for name, value := range s.settings.Changes(s.defaults) {
		own[name] = value
	}
	s.baseline, s.defaults = baseline, s.startup.Over(baseline)
	s.settings = settings.Of(own).Over(s.defaults)
}
