package session

import (
	"encoding/hex"
	"slices"
	"strconv"
	"strings"

	"pooler/internal/proto"
	"pooler/internal/settings"
	"pooler/internal/sqlscan"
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
	if !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' || r == '\'' || r == '\\' }) {
		return "'" + text + "'"
	}
	return "pg_catalog.convert_from(pg_catalog.decode('" + hex.EncodeToString([]byte(text)) +
		"','hex'),pg_catalog.getdatabaseencoding())"
}

// replay returns SQL that gives the backend the session's settings, all or none.
func (s *Session) replay() string {
	b := s.backend
	var a assignments
	want, have := s.settings.Map(), b.applied.Map()
	// Whoever logged in may set the most, so the roles are dropped first and taken last.
	identity := []string{sessionAuthorization, role}
	for _, name := range identity {
		if _, ok := have[name]; ok {
			a.reset(name)
		}
	}
	for name := range b.applied.All() {
		if _, ok := want[name]; !ok && !slices.Contains(identity, name) {
			a.reset(name)
		}
	}
	for name, value := range s.settings.All() {
		if old, ok := have[name]; ok && old == value && !b.uncertain || slices.Contains(identity, name) {
			continue
		}
		if name == "datestyle" {
			a.reset(name) // a value may give only one of its two halves
		}
		a.set(name, value)
	}
	for _, name := range identity {
		if value, ok := want[name]; ok {
			a.set(name, value)
		}
	}
	return a.String()
}

// replayFailed keeps the client's request from running with the wrong settings.
func (s *Session) replayFailed(err *proto.Error, plan *Plan) {
	const maxRetries = 2
	b := s.backend
	// What an earlier client left can be the cause: a short statement_timeout, or temp_buffers that are in use.
	blameBackend := b.used && !b.touched && (s.keyData == nil || err.Code == proto.QueryCanceled)
	if blameBackend && s.retries < maxRetries {
		s.BackendFailed(err, plan)
		return
	}
	s.phase = serving
	plan.Fatal = err.AsFatal()
}

// restoredDefaults returns SQL that completes a RESET, since the server does not know the client's startup
// parameters. It is empty if the op resets none of them.
func (s *Session) restoredDefaults(op sqlscan.Op) string {
	a := assignments{local: op.Local}
	if !op.Nested && (op.Kind == sqlscan.OpReset || op.Kind == sqlscan.OpResetAll) {
		for name, value := range s.defaults.All() {
			if name == op.Name || op.Kind == sqlscan.OpResetAll && name != role && name != sessionAuthorization {
				a.set(name, value)
			}
		}
	}
	return a.String()
}

func (s *Session) restoreDefaultsAfter(e effects, plan *Plan) {
	for _, op := range e.ops() {
		if sql := s.restoredDefaults(op); sql != "" {
			s.backend.execute(sql, plan)
		}
	}
}

// spliceDefaults returns a Query's text with our statement after each that needs one, and the indexes of those.
// Both are empty if none does.
func (s *Session) spliceDefaults(text []byte, e effects) (spliced string, after []int) {
	var out []byte
	copied := 0
	for _, op := range e.ops() {
		if sql := s.restoredDefaults(op); sql != "" && op.End > copied {
			out = append(append(append(out, text[copied:op.End]...), ';'), sql...)
			copied, after = op.End, append(after, op.Statement)
		}
	}
	if after == nil {
		return "", nil
	}
	return string(append(out, text[copied:]...)), after
}

// Defaults returns the client's startup parameters, under lower-case names.
func (s *Session) Defaults() settings.Values { return s.defaults }
