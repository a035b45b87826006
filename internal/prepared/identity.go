package prepared

import (
	"unique"

	"pooler/internal/sql/settings"
)

// identity is what makes two statements the same. It is never a hash alone, and == compares it.
type identity struct {
	// definition is the text, a NUL and the declared parameter types.
	definition unique.Handle[string]
	// context holds the settings under which the client parsed the statement.
	context settings.Values
}

// newIdentity keeps a copy of the definition.
func newIdentity(definition string, context settings.Values) identity {
	return identity{unique.Make(definition), context}
}

// shape is what PostgreSQL fixes when it parses a statement. The zero value is not yet known.
type shape struct {
	// parameters has the resolved types, as they stand in a Parse message.
	parameters, columns unique.Handle[string]
}

// newShape takes the body of a ParameterDescription, and the result's columns, which are empty if it has none.
func newShape(parameters, columns []byte) shape {
	return shape{unique.Make(string(parameters)), unique.Make(string(columns))}
}

// known reports whether the statement has been described.
func (s shape) known() bool { return s != shape{} }

// returnsRows reports whether the statement is known to have a result.
func (s shape) returnsRows() bool { return s.known() && s.columns.Value() != "" }

// sameResult reports whether both have the same columns.
func (s shape) sameResult(other shape) bool { return s.columns == other.columns }
