package prepared

import (
	"strings"

	"pooler/internal/proto"
)

// Decision is what to do with a client's request that needs a statement.
type Decision uint8

// The decisions. The first three are in order of precedence.
const (
	// Use sends the request.
	Use Decision = iota
	// Wait holds the request until the server has answered all that was sent. Then it is decided again.
	Wait
	// Refuse fails the request with ResultChanged.
	Refuse
	// ParseAgain needs a call of Backend.ParseAgain, which makes the next decision.
	ParseAgain
	// Recall needs a call of Backend.Recall, which answers the request.
	Recall
)

// ResultChanged is PostgreSQL's own error. Drivers recognise it by the routine, which is never translated.
func ResultChanged() *proto.Error {
	err := proto.Errorf(proto.FeatureNotSupported, "cached plan must not change result type")
	err.File, err.Routine = "plancache.c", "RevalidateCachedQuery"
	return err
}

// Decide is for a Bind or Describe of st, which is nil if the client has no unnamed statement. With Use, it returns the
// statement's name on the server.
func (b *Backend) Decide(st *Statement, describes bool) (decision Decision, name string) {
	verifying := st != nil && b.verifying == st
	b.verifying = nil
	if st == nil || st.name == "" {
		return b.decideUnnamed(st, describes, verifying), ""
	}
	switch e := b.cache.use(cacheKey{st.id, b.context()}); {
	case e == nil:
	case e.shape.known() && e.shape == st.shape, !e.shape.known() && e == st.parsedAs:
		return Use, e.name
	case !e.shape.known():
		return Wait, ""
	case verifying && e.shape.sameResult(st.shape):
		return Use, e.name
	case verifying:
		return Refuse, ""
	}
	return decideMissing(st, describes), ""
}

func (b *Backend) decideUnnamed(st *Statement, describes, verifying bool) Decision {
	switch {
	case verifying && !b.unnamedShape.sameResult(st.shape):
		b.hasUnnamed = false
		return Refuse
	case b.hasUnnamed || b.seriesUnnamed != nil:
		return Use
	case st == nil:
		return ParseAgain
	}
	return decideMissing(st, describes)
}

// decideMissing answers a Describe of a statement with no result from memory. PostgreSQL does that without looking at
// the tables, and even in a failed transaction, so parsing it again could fail where a direct connection does not.
func decideMissing(st *Statement, describes bool) Decision {
	if describes && st.shape.known() && !st.shape.returnsRows() {
		return Recall
	}
	return ParseAgain
}

// Recall answers a Describe from memory. A Close of nothing holds its place among the replies.
func (b *Backend) Recall(st *Statement, out Sender) {
	closeStatement(b.AbsentName(), Pending{change: recallShape, statement: st}, out)
}

// ParseAgain gives the server the statement. It returns Wait if the result's columns must be checked first, or else Use.
func (b *Backend) ParseAgain(st *Statement, describes bool, out Sender) (decision Decision, name string) {
	switch {
	case st == nil:
		// The server must report that there is no unnamed statement, and not run another client's.
		closeStatement("", Pending{change: restoreUnnamed}, out)
		return Use, ""
	case st.name != "":
		e := b.addEntry(st, out)
		name = e.name
		b.parseAsBefore(name, Pending{change: parseEntry, statement: st, entry: e, describes: describes}, out)
		describeEntry(st, e, out)
	case st.shape.returnsRows():
		b.parseAsBefore("", Pending{change: restoreUnnamed, statement: st, describes: describes}, out)
		describeStatement("", Pending{change: learnShape, statement: st, shape: &b.unnamedShape}, out)
	default:
		b.parseAsBefore("", Pending{change: restoreUnnamed, statement: st, describes: describes}, out)
		b.seriesUnnamed = st
	}
	if st.shape.returnsRows() {
		b.verifying = st
		return Wait, ""
	}
	return Use, name
}

// parseAsBefore prepares a statement with the parameter types and under the settings that it had the first time.
func (b *Backend) parseAsBefore(name string, pending Pending, out Sender) {
	st := pending.statement
	b.switchContext(st, st.id.context, out)
	if st.fromSQL {
		out.Execute(st.source)
	} else {
		text, types, _ := strings.Cut(st.definition(), nul)
		if st.shape.known() {
			types = st.shape.parameters.Value()
		}
		out.Send(proto.Parse, pending, name, nul, text, nul, types)
	}
	b.switchContext(st, b.context(), out)
}

// EntryName returns the name under which a client that is not linked can use st at once, or "".
func (b *Backend) EntryName(c *Client, st *Statement) string {
	if e := b.cache.use(cacheKey{st.id, c.context}); e != nil && e.shape == st.shape {
		return e.name
	}
	return ""
}
