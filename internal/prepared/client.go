package prepared

import (
	"pooler/internal/proto"
	"pooler/internal/sql/sqlscan"
)

// maxStatements bounds what PostgreSQL does not, because one client's statements live in a process that serves all.
const maxStatements = 200_000

// Client is the statements of one client. The zero value has none.
type Client struct {
	named   map[string]*Statement
	unnamed *Statement
	// sourceless counts the named statements whose PREPARE command is not known.
	sourceless int
	renames    bool
	parseSettings
}

// Configure says whether named statements get internal names. That changes only while the client has none.
func (c *Client) Configure(renames bool) {
	if len(c.named) == 0 {
		c.renames = renames
	}
}

// Renames reports whether named statements get internal names. If not, they stay on the backend that parsed them.
func (c *Client) Renames() bool { return c.renames }

// Len counts the named statements.
func (c *Client) Len() int { return len(c.named) }

// Lookup returns the named statement, or nil.
func (c *Client) Lookup(name []byte) *Statement { return c.named[string(proto.CutName(name))] }

// LookupAny is Lookup, but returns the unnamed statement for an empty name.
func (c *Client) LookupAny(name []byte) *Statement {
	if len(name) == 0 {
		return c.unnamed
	}
	return c.Lookup(name)
}

// CheckLimit returns the error for a request that would prepare one statement too many.
func (c *Client) CheckLimit(namedParse bool, e sqlscan.Effects) *proto.Error {
	if len(c.named) < maxStatements || !namedParse && !e.Has(sqlscan.OpPrepare) {
		return nil
	}
	return proto.Errorf(proto.ProgramLimitExceeded, "a client can have at most %d prepared statements", maxStatements).
		WithHint("Close or DEALLOCATE those that are no longer used.")
}

// ParseLocally takes a Parse that no backend sees, and reports whether it may be acknowledged. That is so if the
// statement has parsed cleanly before. It is then really parsed at its first use.
func (c *Client) ParseLocally(body []byte, parsed *ParsedSet) bool {
	name, _, definition, ok := proto.CutParse(body)
	if !ok || !c.MayAdd(name) || !parsed.has(proto.BorrowedText(definition), c.context) {
		return false
	}
	c.AddLocally(body)
	return true
}

// MayAdd reports whether a statement of this name could be prepared with no backend.
func (c *Client) MayAdd(name []byte) bool {
	return len(name) > 0 && c.renames && len(c.named) < maxStatements && c.Lookup(name) == nil
}

// AddLocally takes the body of a Parse that MayAdd allows, and that is sure to succeed.
func (c *Client) AddLocally(body []byte) {
	name, text, definition, _ := proto.CutParse(body)
	id := newIdentity(proto.BorrowedText(definition), c.context)
	c.add(&Statement{name: string(proto.CutName(name)), id: id, effects: c.Scan(text), catalog: c.scan.Catalog})
}

// CloseLocally takes a Close that no backend sees.
func (c *Client) CloseLocally(name []byte) {
	c.remove(string(proto.CutName(name)))
	if len(name) == 0 {
		c.unnamed = nil
	}
}

// ReplaceUnnamedLocally takes a request that no backend sees. The definition is nil for a Query.
func (c *Client) ReplaceUnnamedLocally(definition []byte) {
	c.unnamed = nil
	if definition != nil {
		c.unnamed = &Statement{unnamed: append([]byte(nil), definition...), id: identity{context: c.context}}
		c.scanAgain(c.unnamed)
	}
}

func (c *Client) add(st *Statement) {
	if c.named == nil {
		c.named = map[string]*Statement{}
	}
	c.remove(st.name)
	c.named[st.name] = st
	if st.isSourceless() {
		c.sourceless++
	}
}

func (c *Client) remove(name string) {
	if st := c.named[name]; st != nil && st.isSourceless() {
		c.sourceless--
	}
	delete(c.named, name)
}

// HasImmovable reports whether a statement could not be prepared again on another backend.
func (c *Client) HasImmovable() bool { return c.sourceless > 0 || !c.renames && len(c.named) > 0 }

// Executed visits the prepared statements that a text's EXECUTE commands may run, with their arguments.
func (c *Client) Executed(e sqlscan.Effects, visit func(sqlscan.Effects, []sqlscan.Arg)) {
	const maxDepth = 4
	c.executed(e, maxDepth, visit)
}

func (c *Client) executed(e sqlscan.Effects, depth int, visit func(sqlscan.Effects, []sqlscan.Arg)) {
	var preparedHere map[string]*sqlscan.Result
	for _, op := range e.Ops() {
		switch {
		case op.Kind == sqlscan.OpPrepare && op.Body != nil && preparedHere == nil:
			preparedHere = map[string]*sqlscan.Result{op.Name: op.Body}
		case op.Kind == sqlscan.OpPrepare && op.Body != nil:
			preparedHere[op.Name] = op.Body
		case op.Kind == sqlscan.OpExecute:
			if body := preparedHere[op.Name]; body != nil {
				visit(body.Effects(), op.Args)
			}
			if st := c.named[op.Name]; st != nil && depth > 0 {
				inner := c.Effects(st)
				visit(inner, op.Args)
				c.executed(inner, depth-1, visit)
			}
		}
	}
}

// AllFlags returns the flags of a text and of the statements that it executes.
func (c *Client) AllFlags(e sqlscan.Effects) sqlscan.Flags {
	flags := e.Flags
	c.Executed(e, func(inner sqlscan.Effects, _ []sqlscan.Arg) { flags |= inner.Flags })
	return flags
}
