package session

import (
	"encoding/hex"
	"strconv"
	"strings"

	"pooler/internal/proto"
	"pooler/internal/settings"
)

const (
	role                 = "role"
	sessionAuthorization = "session_authorization"
)

// assignments builds one statement that changes settings in order. Names and values are never read as SQL.
type assignments struct {
	sql   strings.Builder
	local bool
}

func (a *assignments) set(name, value string) { a.add(name, literal(value)) }
func (a *assignments) reset(name string)      { a.add(name, "NULL") }

func (a *assignments) add(name, value string) {
	// An array has no limit on its length, and a Boolean result needs no change of encoding.
	if a.sql.Len() == 0 {
		a.sql.WriteString("SELECT ARRAY[")
	} else {
		a.sql.WriteString(",")
	}
	a.sql.WriteString("pg_catalog.set_config(" + literal(name) + "," + value + "," + strconv.FormatBool(a.local) + ")")
}

func (a *assignments) String() string {
	if a.sql.Len() == 0 {
		return ""
	}
	return a.sql.String() + "] IS NULL"
}

// literal is an expression for text, which is in the server's encoding, that means the same under any settings.
func literal(text string) string {
	if isPlain(text) {
		return "'" + text + "'"
	}
	return "pg_catalog.convert_from(pg_catalog.decode('" + hex.EncodeToString([]byte(text)) +
		"','hex'),pg_catalog.getdatabaseencoding())"
}

func isPlain(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' || r == '\'' || r == '\\' })
}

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
		if prefix, have = prefix+"RESET ALL;", nil; s.options.CheckAlways && !b.touched {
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

func (a *assignments) setIdentity(values map[string]string) {
	for _, name := range [...]string{sessionAuthorization, role} {
		if value, ok := values[name]; ok {
			a.set(name, value)
		}
	}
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

// Defaults returns the client's startup parameters, under lower-case names.
func (s *Session) Defaults() settings.Values { return s.startup }
