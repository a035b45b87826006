package prepared

import (
	"strings"

	"pooler/internal/sql/classify"
	"pooler/internal/sql/sqlscan"
)

const (
	nul = "\x00"
	// noTypes is an empty list of parameter types.
	noTypes = "\x00\x00"
)

// Statement is a prepared statement as one client knows it.
type Statement struct {
	name string
	// id has only a context, unless the statement came from a named Parse.
	id identity
	// unnamed is the definition of the unnamed statement. It is not interned, because it changes with each query.
	unnamed []byte
	// source is the PREPARE command of a statement that is fromSQL. It is empty if that was too long to keep.
	source  string
	fromSQL bool
	shape   shape
	effects sqlscan.Effects
	// parsedAs is the latest entry that was parsed for this statement.
	parsedAs *entry
	// fingerprint is valid once classified is set.
	fingerprint uint64
	classified  bool
}

// Name returns the client's name for the statement.
func (st *Statement) Name() string { return st.name }

// Effects says what running the statement may do.
func (st *Statement) Effects() sqlscan.Effects { return st.effects }

// FromSQL reports whether a PREPARE command made the statement.
func (st *Statement) FromSQL() bool { return st.fromSQL }

// Text returns the statement's SQL.
func (st *Statement) Text() string {
	if st.fromSQL {
		return st.source
	}
	text, _, _ := strings.Cut(st.definition(), nul)
	return text
}

// definition returns the text, a NUL and the declared parameter types.
func (st *Statement) definition() string {
	if st.name == "" {
		return string(st.unnamed)
	}
	return st.id.definition.Value()
}

// Fingerprint returns 0 unless the statement only reads, and its result columns are known.
func (st *Statement) Fingerprint() uint64 {
	if st.fromSQL || st.effects.Any() || !st.shape.known() {
		return 0
	}
	if !st.classified {
		st.classified = true
		if text := []byte(st.Text()); classify.OnlyReads(text, scanOptions(st.id.context)) {
			st.fingerprint = classify.Fingerprint(text)
		}
	}
	return st.fingerprint
}
