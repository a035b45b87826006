package session

import (
	"pooler/internal/proto"
	"pooler/internal/sql/settings"
)

// A backend that is open says nothing of whether the role may still log in, or has the same defaults. So a new client
// goes by the pool's latest check of that, or makes one on its first backend.

// MayGreet reports whether the login can complete with no backend. If the server would refuse it, the plan says so.
func (s *Session) MayGreet(plan *Plan) bool {
	if s.loginUnchecked && s.options.Login != nil {
		refusal, recent := s.options.Login.Current()
		if !recent {
			return false
		}
		plan.Fatal = refusal
	}
	s.loginUnchecked = false
	return plan.Fatal == nil
}

// Greet completes the login with these parameters. Any that prove wrong are corrected after the first request.
func (s *Session) Greet(parameters settings.Values, plan *Plan) {
	s.loginUnchecked = s.loginUnchecked && s.options.Login != nil
	s.announce(parameters, plan)
	plan.ToClient.Text(s.keyData)
	plan.ToClient.Ready(proto.Idle)
	s.keyData = ""
}

// checkLogin is the step of syncState for a client whose login is unchecked.
func (s *Session) checkLogin(plan *Plan) {
	b := s.backend
	mayGreet := s.MayGreet(plan)
	switch {
	case mayGreet && s.hasOutdatedBackend():
		s.loginUnchecked = true // The pool may not have closed the others yet.
		b.lose(RoleChanged)
	case mayGreet && s.LoggingIn():
		// A server reports a promotion or a new default only when it is sent something.
		b.beginPhase(checking, "", plan)
	case mayGreet:
		s.syncState(plan)
	case plan.Fatal != nil:
		b.phase = serving
	default:
		var sql string
		b.loginCheck, sql = s.options.Login.Begin()
		b.beginPhase(checkingLogin, sql, plan)
	}
}

func (b *Backend) addLoginRow(body []byte) {
	for _, column := range proto.Values(body) {
		b.loginCheck.Row = append(b.loginCheck.Row, string(column))
	}
}

func (s *Session) loginChecked(err *proto.Error, plan *Plan) {
	b := s.backend
	refusal, changed := b.loginCheck.Finish(err)
	changed = changed || s.hasOutdatedBackend()
	s.loginUnchecked = s.loginUnchecked && changed
	switch {
	case refusal != nil && !s.left:
		b.phase, plan.Fatal = serving, refusal
	case changed:
		b.lose(RoleChanged)
	default:
		s.syncState(plan)
	}
}

// hasOutdatedBackend is for logins that come together, since only one of their checks finds a change.
func (s *Session) hasOutdatedBackend() bool { return s.backend.LoginEpoch < s.options.Login.Epoch() }

// RoleChanged is why a backend is closed that a new login would not get.
const RoleChanged = "its role or the role's defaults have changed"
