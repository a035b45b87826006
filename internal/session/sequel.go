package session

import "pooler/internal/sqlscan"

// sequel returns SQL of ours that completes one of the client's statements, in the same transaction. It is usually empty.
func (s *Session) sequel(op sqlscan.Op) string {
	switch {
	case op.Nested:
	case op.Kind == sqlscan.OpReset, op.Kind == sqlscan.OpResetAll:
		return s.restoredDefaults(op)
	case op.Kind == sqlscan.OpUnlisten, op.Kind == sqlscan.OpUnlistenAll:
		return s.markUnlisten(op)
	}
	return ""
}

// restoredDefaults completes a RESET, since the server does not know the client's startup parameters.
func (s *Session) restoredDefaults(op sqlscan.Op) string {
	a := assignments{local: op.Local}
	for name, value := range s.defaults.All() {
		if name == op.Name || op.Kind == sqlscan.OpResetAll && !isIdentity(name) {
			a.set(name, value)
		}
	}
	return a.String()
}

func (s *Session) executeSequels(e effects, plan *Plan) {
	for _, op := range e.ops() {
		if sql := s.sequel(op); sql != "" {
			s.backend.execute(sql, plan)
		}
	}
}

// spliceSequels returns a Query's text with our statement after each that needs one, and the indexes of those.
// Both are empty if none does.
func (s *Session) spliceSequels(text []byte, e effects) (spliced string, after []int) {
	var out []byte
	copied := 0
	for _, op := range e.ops() {
		if sql := s.sequel(op); sql != "" && op.End > copied {
			out = append(append(append(out, text[copied:op.End]...), ';'), sql...)
			copied, after = op.End, append(after, op.Statement)
		}
	}
	if after == nil {
		return "", nil
	}
	return string(append(out, text[copied:]...)), after
}
