package prepared

import (
	"strings"

	"pooler/internal/proto"
	"pooler/internal/sql/classify"
	"pooler/internal/sql/normalize"
	"pooler/internal/sql/sqlscan"
)

const (
	nul = "\x00"
	// noTypes is an empty list of parameter types.
	noTypes = "\x00\x00"
)

// Statement is a prepared statement as one client knows it.
type Statement struct {
	// Normalized is for the caller to fill in.
	Normalized normalize.Result

	name string
	// id has only a context, unless the statement came from a named Parse.
	id identity
	// unnamed is the definition of the unnamed statement. It is not interned, because it changes with each query.
	unnamed []byte
	// source is the PREPARE command of a statement that is fromSQL. It is empty if that was too long to keep.
	source  string
	fromSQL bool
	shape   shape
	// effects is what a scan with catalog has found.
	effects sqlscan.Effects
	catalog sqlscan.Catalog
	// parsedAs is the latest entry that was parsed for this statement.
	parsedAs *entry
	// fingerprint is valid once classified is set.
	fingerprint uint64
	classified  bool
}

// Name returns the client's name for the statement.
func (st *Statement) Name() string { return st.name }

// FromSQL reports whether a PREPARE command made the statement.
func (st *Statement) FromSQL() bool { return st.fromSQL }

func (st *Statement) isSourceless() bool { return st.fromSQL && st.source == "" }

// TakesNothing reports whether the statement is known to have neither parameters nor a result.
func (st *Statement) TakesNothing() bool {
	return st.shape.known() && !st.shape.returnsRows() && st.shape.parameters.Value() == noTypes
}

// Text returns the statement's SQL.
func (st *Statement) Text() string {
	if st.fromSQL {
		return st.source
	}
	text, _, _ := strings.Cut(st.definition(), nul)
	return text
}

// Bytes is Text without a copy. It is valid until the client's next request, and must not be changed.
func (st *Statement) Bytes() []byte {
	if st.name != "" {
		return proto.ReadOnlyBytes(st.Text())
	}
	text, _, _ := proto.CutString(st.unnamed)
	return text
}

// definition returns the text, a NUL and the declared parameter types.
func (st *Statement) definition() string {
	if st.name == "" {
		if len(st.unnamed) > maxSpareSize {
			return proto.BorrowedText(st.unnamed) // So large a buffer is never used again.
		}
		return string(st.unnamed)
	}
	return st.id.definition.Value()
}

// Fingerprint returns 0 unless the statement only reads, and its result columns are known.
func (c *Client) Fingerprint(st *Statement) uint64 {
	if st.fromSQL || c.Effects(st).Any() || !st.shape.known() {
		return 0
	}
	if !st.classified {
		st.classified = true
		if text := proto.ReadOnlyBytes(st.Text()); classify.OnlyReads(text, withContext(sqlscan.Options{}, st.id.context)) {
			st.fingerprint = classify.Fingerprint(text)
		}
	}
	return st.fingerprint
}

// Effects says what running the statement may do, by the client's present catalog.
func (c *Client) Effects(st *Statement) sqlscan.Effects {
	if st.catalog != c.scan.Catalog || st.effects.Flags&sqlscan.CallsUnknown != 0 {
		c.scanAgain(st)
	}
	return st.effects
}

func (c *Client) scanAgain(st *Statement) {
	st.catalog = c.scan.Catalog
	found := sqlscan.Scan(proto.ReadOnlyBytes(st.Text()), withContext(c.scan, st.id.context))
	switch {
	case !st.fromSQL:
		st.effects = found.Effects()
	case len(found.Ops) > 0 && found.Ops[0].Body != nil:
		st.effects = found.Ops[0].Body.Effects()
	default:
		st.effects.Flags |= sqlscan.Opaque // Its text was too long to keep.
	}
}
