package prepared

import (
	"pooler/internal/proto"
	"pooler/internal/sql/sqlscan"
)

// alias is a statement on the server under a client's own name. SQL that names a statement needs one, and then
// really runs, so that the server words any error.
type alias struct {
	// owner is nil if the alias is nobody's, or may not exist.
	owner *Statement
	// placeholder is set if only the name matters, and the text is empty.
	placeholder bool
	shape       shape
}

// HasAliases reports whether the server may have a statement under some client's name.
func (b *Backend) HasAliases() bool { return len(b.aliases) > 0 }

// CloseForeignAliases hides other clients' names. A Close cannot fail, so the client's request may follow at once.
func (b *Backend) CloseForeignAliases(out Sender) {
	for name, a := range b.aliases {
		if a.owner == nil || a.owner != b.client.named[name] {
			closeStatement(name, Pending{}, out)
			delete(b.aliases, name)
		}
	}
	out.Sync()
}

func (b *Backend) addAlias(st *Statement) *alias {
	if b.aliases == nil {
		b.aliases = map[string]*alias{}
	}
	a := &alias{owner: st}
	b.aliases[st.name] = a
	return a
}

func (b *Backend) disownAlias(name string) {
	if a := b.aliases[name]; a != nil {
		a.owner = nil
	}
}

// ProvideName makes sure that the server has some statement of st's name. It returns Use or Wait.
func (b *Backend) ProvideName(st *Statement, out Sender) Decision {
	if a := b.aliases[st.name]; a != nil && a.owner == st {
		return Use
	}
	closeStatement(st.name, Pending{}, out)
	b.addAlias(st).placeholder = true
	// An empty text parses even in a failed transaction.
	out.Send(proto.Parse, Pending{change: makeAlias, statement: st}, st.name, nul, nul, noTypes)
	return Wait
}

// ProvideAlias makes sure that the server has st under the client's name. It returns Use, Wait or Refuse.
func (b *Backend) ProvideAlias(st *Statement, out Sender) Decision {
	if a := b.aliases[st.name]; a != nil && a.owner == st && !a.placeholder {
		if a.shape.known() && !a.shape.sameResult(st.shape) {
			a.owner = nil
			return Refuse
		}
		return Use
	}
	if st.fromSQL && st.source == "" {
		return Use // It cannot move, and the server will say that it is missing.
	}
	closeStatement(st.name, Pending{}, out)
	b.parseAsBefore(st.name, Pending{statement: st}, out)
	describeStatement(st.name, Pending{change: makeAlias, statement: st, shape: &b.addAlias(st).shape}, out)
	out.CountParse()
	return Wait
}

// NeedsAliases reports whether a text may name one of the client's statements.
func (c *Client) NeedsAliases(e sqlscan.Effects) bool {
	return len(e.Ops()) > 0 && c.renames && len(c.named) > 0
}

// ProvideAliases makes those that a text's commands will look for. It returns Use, Wait or Refuse.
func (b *Backend) ProvideAliases(e sqlscan.Effects, out Sender) Decision {
	decision := Use
	// From such a command on, the text itself decides what the name means.
	redefined := map[string]bool{}
	for _, op := range e.Ops() {
		st := b.client.named[op.Name]
		switch {
		case op.Kind == sqlscan.OpDeallocateAll && !op.Nested:
			return decision
		case st == nil || redefined[op.Name]:
		case op.Kind == sqlscan.OpExecute:
			decision = max(decision, b.ProvideAlias(st, out))
		case op.Kind == sqlscan.OpPrepare, op.Kind == sqlscan.OpDeallocate:
			decision = max(decision, b.ProvideName(st, out))
			redefined[op.Name] = !op.Nested
		}
	}
	return decision
}

// ProvideAllAliases lets pg_prepared_statements show the client's statements in full. It must run between series. A
// statement may no longer parse, so in a transaction block a savepoint takes back that failure.
func (b *Backend) ProvideAllAliases(inTransaction bool, out Sender) {
	if b.allAliased || b.client.Len() == 0 || b.client.Len() > b.capacity {
		return
	}
	b.allAliased = true
	control := func(command string) {
		if inTransaction {
			out.Execute(command + " " + b.Prefix())
			out.Sync()
		}
	}
	control("SAVEPOINT")
	for _, st := range b.client.named {
		if b.ProvideAlias(st, out) == Wait {
			out.Sync()
			control("ROLLBACK TO")
		}
	}
	control("RELEASE")
}

// ProvideAllNames makes pg_prepared_statements list the client's names, and no others.
func (b *Backend) ProvideAllNames(out Sender) {
	b.cache.trim(0)
	b.closeEvicted(out)
	b.closeOwn(out)
	for _, st := range b.client.named {
		b.ProvideName(st, out)
	}
}
