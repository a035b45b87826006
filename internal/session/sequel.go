package session

import (
	"strings"

	"pooler/internal/proto"
	"pooler/internal/sql/sqlscan"
)

// sequel returns statements of ours that complete one of the client's, in the same transaction. It is usually empty.
func (s *Session) sequel(op sqlscan.Op) []string {
	switch {
	case op.Nested:
	case op.Kind == sqlscan.OpReset, op.Kind == sqlscan.OpResetAll:
		return s.restoredDefaults(op)
	case op.Kind == sqlscan.OpUnlisten, op.Kind == sqlscan.OpUnlistenAll:
		if sql := s.markUnlisten(op); sql != "" {
			return []string{sql}
		}
	}
	return nil
}

// restoredDefaults completes a RESET, since the server does not know the client's startup parameters.
func (s *Session) restoredDefaults(op sqlscan.Op) (statements []string) {
	a, command := assignments{local: op.Local}, "SET "
	if op.Local {
		command += "LOCAL "
	}
	for name, value := range s.defaults.All() {
		switch {
		case name != op.Name && (op.Kind != sqlscan.OpResetAll || isIdentity(name)):
		case fitsSet(name, value): // unlike a SELECT it takes no snapshot, so SET TRANSACTION may follow
			statements = append(statements, command+`"`+name+`" TO '`+value+"'")
		default:
			a.set(name, value)
		}
	}
	if sql := a.String(); sql != "" {
		statements = append(statements, sql)
	}
	if op.Name == sessionAuthorization { // which takes the role with it
		op.Name = role
		statements = append(statements, s.restoredDefaults(op)...)
	}
	return statements
}

// fitsSet reports whether SET with one plain literal gives exactly this value. It would quote a list as one name.
func fitsSet(name, value string) bool {
	isList := name == "search_path" || name == "temp_tablespaces" || strings.HasSuffix(name, "_libraries")
	isWord := value != "" && strings.Trim(value, "abcdefghijklmnopqrstuvwxyz_") == ""
	return isPlain(name) && len(name) <= proto.MaxName && !strings.Contains(name, `"`) && isPlain(value) && (!isList || isWord)
}

func (s *Session) executeSequels(e effects, plan *Plan) {
	for _, op := range e.ops() {
		for _, sql := range s.sequel(op) {
			s.backend.execute(sql, plan)
		}
	}
}

// spliceSequels returns a Query's text with our statements spliced in, and for each the index of the one that it follows.
// Both are empty if none is needed.
func (s *Session) spliceSequels(text []byte, e effects) (spliced string, after []int) {
	var out []byte
	copied := 0
	for _, op := range e.ops() {
		if op.End <= copied {
			continue
		}
		for _, sql := range s.sequel(op) {
			out = append(append(append(out, text[copied:op.End]...), ';'), sql...)
			copied, after = op.End, append(after, op.Statement)
		}
	}
	if after == nil {
		return "", nil
	}
	return string(append(out, text[copied:]...)), after
}
