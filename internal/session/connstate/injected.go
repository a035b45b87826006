package connstate

import (
	"pooler/internal/sql/settings"
	"pooler/internal/sql/sqlscan"
)

// InjectedAfter returns statements of ours that complete one of the client's, in the same transaction. Usually there
// are none.
func (b *Backend) InjectedAfter(op sqlscan.Op) []string {
	switch {
	case op.Nested:
	case op.Kind == sqlscan.OpReset, op.Kind == sqlscan.OpResetAll:
		return b.restoreDefaults(op)
	case op.Kind == sqlscan.OpUnlisten, op.Kind == sqlscan.OpUnlistenAll:
		return b.markUnlisten(op)
	}
	return nil
}

// Inject returns a Query's text with the statements of InjectedAfter, and for each of those the index of the client's
// statement that it follows. Both are empty if there are none.
func (b *Backend) Inject(text []byte, e sqlscan.Effects) (injected string, after []int) {
	var out []byte
	copied := 0
	for _, op := range e.Ops() {
		if op.End <= copied {
			continue
		}
		for _, sql := range b.InjectedAfter(op) {
			out = append(out, text[copied:op.End]...)
			out = append(out, ";"+sql...)
			copied = op.End
			after = append(after, op.Statement)
		}
	}
	if after == nil {
		return "", nil
	}
	return string(append(out, text[copied:]...)), after
}

// restoreDefaults completes a RESET, since the server does not know the client's startup parameters.
func (b *Backend) restoreDefaults(op sqlscan.Op) (statements []string) {
	a := settings.Assignments{Local: op.Local}
	for name, value := range b.client.defaults.All() {
		if name != op.Name && (op.Kind != sqlscan.OpResetAll || isRole(name)) {
			continue
		}
		// Unlike a SELECT, a SET takes no snapshot, so SET TRANSACTION may follow.
		if command, exact := settings.Command(name, value, op.Local); exact {
			statements = append(statements, command)
		} else {
			a.Set(name, value)
		}
	}
	statements = append(statements, a.Statements(b.SetConfigWorks())...)
	// A change of the session's user takes the role with it.
	if op.Name == sessionAuthorization {
		op.Name = role
		statements = append(statements, b.restoreDefaults(op)...)
	}
	return statements
}
