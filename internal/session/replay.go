package session

import "pooler/internal/proto"

const (
	role                 = "role"
	sessionAuthorization = "session_authorization"
)

func isIdentity(name string) bool { return name == role || name == sessionAuthorization }

// replay returns SQL that gives the backend the session's settings, all or none.
func (s *Session) replay() string {
	b := s.backend
	var a assignments
	var prefix string
	want, have := s.settings.Map(), b.applied.Map()
	if _, ok := have["default_transaction_isolation"]; ok || b.wipe {
		prefix = readCommitted
	}
	// Whoever logged in may set the most, so the roles are dropped first and taken last.
	if _, ok := have[sessionAuthorization]; ok || b.wipe {
		a.reset(sessionAuthorization)
		a.reset(role)
	} else if _, ok := have[role]; ok {
		a.reset(role)
	}
	if b.wipe {
		prefix, have = prefix+"RESET ALL;", nil
		if s.options.CheckAlways && !b.touched {
			prefix += discardSequences + ";"
		}
	}
	if b.rolesFirst {
		a.setIdentity(want)
	}
	for name := range have {
		if _, ok := want[name]; !ok && !isIdentity(name) {
			a.reset(name)
		}
	}
	for name, value := range s.settings.All() {
		if old, ok := have[name]; ok && old == value && !b.uncertain || isIdentity(name) {
			continue
		}
		if name == "datestyle" {
			a.reset(name) // a value may give only one of its two halves
		}
		a.set(name, value)
	}
	if !b.rolesFirst {
		a.setIdentity(want)
	}
	return prefix + a.String()
}

func (s *Session) replayed() {
	b := s.backend
	if b.wipe && s.options.CheckAlways && !b.touched {
		b.foreignSequences = false
	}
	b.hidden = b.hidden && !b.wipe || b.rolesFirst
	b.applied, b.settled, b.uncertain, b.wipe, b.rolesFirst = s.settings, b.reported, false, false, false
}

// replayFailed keeps the client's request from running with the wrong settings.
func (s *Session) replayFailed(err *proto.Error, plan *Plan) {
	const maxRetries = 2
	b := s.backend
	if err.Code == proto.InsufficientPrivilege && s.keyData == nil && !b.rolesFirst {
		// A role may have allowed a setting that whoever logged in can neither set nor reset.
		b.rolesFirst, b.wipe = true, true
		s.settle(plan)
		return
	}
	// What an earlier client left can be the cause: a short statement_timeout, or temp_buffers that are in use.
	blameBackend := b.used && !b.touched && (s.keyData == nil || err.Code == proto.QueryCanceled)
	if blameBackend && s.retries < maxRetries {
		s.BackendFailed(err, plan)
		return
	}
	s.phase = serving
	plan.Fatal = err.AsFatal()
}
