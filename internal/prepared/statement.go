// Package prepared keeps track of prepared statements: what makes two of them the same, and which ones a
// backend holds.
//
// Identity is the whole text, the declared parameter types and the settings that parsing depends on. It is
// never a hash alone. Nothing here is safe for concurrent use.
package prepared

import (
	"strings"
	"unique"

	"pooler/internal/sql/settings"
)

// Statement is a statement's identity. Equal statements share their text, and == compares them.
type Statement struct {
	body unique.Handle[string]
	// Context holds the settings under which the client parsed it.
	Context settings.Values
}

// NewStatement takes the part of a Parse message that follows the name.
func NewStatement(body string, context settings.Values) Statement {
	return Statement{unique.Make(body), context}
}

// Body returns the text, a NUL and the declared parameter types.
func (s Statement) Body() string { return s.body.Value() }

// Text returns the SQL.
func (s Statement) Text() string {
	text, _, _ := strings.Cut(s.Body(), "\x00")
	return text
}

// Shape is what PostgreSQL fixes when it parses a statement. The zero value is not yet known.
type Shape struct {
	parameters, columns unique.Handle[string]
}

// NewShape takes the body of a ParameterDescription, and the result's columns, which are empty if it has none.
func NewShape(parameters, columns []byte) Shape {
	return Shape{unique.Make(string(parameters)), unique.Make(string(columns))}
}

// Known reports whether the statement has been described.
func (s Shape) Known() bool { return s != Shape{} }

// Parameters returns the resolved parameter types, as they stand in a Parse message.
func (s Shape) Parameters() string { return s.parameters.Value() }

// Columns returns the result's columns, as NewShape took them.
func (s Shape) Columns() string { return s.columns.Value() }

// ReturnsRows reports whether the statement is known to have a result.
func (s Shape) ReturnsRows() bool { return s.Known() && s.columns.Value() != "" }

// SameResult reports whether both have the same columns.
func (s Shape) SameResult(other Shape) bool { return s.columns == other.columns }
