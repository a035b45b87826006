package prepared

import (
	"bytes"

	"pooler/internal/proto"
)

// Pending is what the outcome of one message changes. The zero value changes nothing.
type Pending struct {
	change change
	// describes is set if a client's Describe waits on this message.
	describes bool
	statement *Statement
	// previous is what the name meant before.
	previous *Statement
	entry    *entry
	// shape is where the server's description goes.
	shape *shape
}

type change uint8

const (
	_              change = iota
	changeName            // The client has given or closed a name.
	parseEntry            // An entry is parsed again.
	closeEntry            // An evicted entry is closed.
	makeAlias             // An alias is made.
	replaceUnnamed        // The client replaces or closes its unnamed statement.
	restoreUnnamed        // The server's unnamed statement is made the client's.
	learnShape            // A statement is described.
	recallShape           // A Close stands in for a Describe that is answered from memory.
)

// Uses is for a client's Bind or Describe of st, so that an error can be worded for the client.
func Uses(st *Statement, describes bool) Pending { return Pending{statement: st, describes: describes} }

// Describes is for a client's Describe of its unnamed statement. Once the client knows the shape, that must not change.
func Describes(st *Statement) Pending {
	if st == nil || st.shape.known() {
		return Pending{}
	}
	return Pending{change: learnShape, statement: st}
}

// ForClient reports whether a message that the Sender is given stands for the client's own, so that the reply is the client's.
func (p *Pending) ForClient() bool { return p.change == changeName }

// ChangesNames reports whether a later series must know the outcome before it uses a named statement.
func (p *Pending) ChangesNames() bool {
	return p.change == changeName || p.change == makeAlias || p.entry != nil && p.change != closeEntry
}

// ChangesUnnamed is ChangesNames for the unnamed statement.
func (p *Pending) ChangesUnnamed() bool {
	return p.change == replaceUnnamed || p.change == restoreUnnamed && p.statement != nil
}

// DescribeParameters precedes an error, because PostgreSQL answers a Describe with the parameters before it finds a fault.
func (p *Pending) DescribeParameters(toClient *proto.Output) {
	if p.describes && p.statement.shape.known() {
		toClient.Message(proto.ParameterDescription, p.statement.shape.parameters.Value())
	}
}

// RenameError writes an error that has the statement's internal name with the client's name, and reports whether it did.
func (b *Backend) RenameError(p *Pending, body []byte, toClient *proto.Output) bool {
	before, after, found := bytes.Cut(body, []byte(b.cache.prefix))
	if p.statement == nil || !found {
		return false
	}
	toClient.Message(proto.ErrorResponse, string(before), p.statement.name, string(bytes.TrimLeft(after, "0123456789")))
	return true
}

// EvictAll is for a server that has lost entries unseen.
func (b *Backend) EvictAll() { b.cache.trim(0) }

// TakeParameters takes the body of a ParameterDescription.
func (b *Backend) TakeParameters(body []byte) { b.parameters = append(b.parameters[:0], body...) }

// Succeeded takes the body of the last message of a reply.
func (b *Backend) Succeeded(p *Pending, body []byte, toClient *proto.Output) {
	switch {
	case p.change == replaceUnnamed:
		b.setUnnamed(p.statement)
	case p.change == restoreUnnamed:
		b.hasUnnamed = true
	case p.change == learnShape, p.shape != nil:
		b.learn(p, body)
	case p.change == recallShape:
		toClient.Message(proto.ParameterDescription, p.statement.shape.parameters.Value())
		toClient.Message(proto.NoData)
	}
}

// learn makes the server's description the statement's too, if that has none yet.
func (b *Backend) learn(p *Pending, rowDescription []byte) {
	b.columns = proto.AppendColumns(b.columns[:0], rowDescription)
	described := newShape(b.parameters, b.columns)
	if p.shape != nil {
		*p.shape = described
	}
	if st := p.statement; !st.shape.known() {
		st.shape = described
		if p.entry != nil {
			b.parsed.add(st.definition(), st.id.context)
		}
	}
}

// Undo takes back what was assumed of a message that has failed, or else was skipped. The newest is undone first.
func (b *Backend) Undo(p *Pending, failed bool) {
	if p.entry != nil && (failed || p.change != learnShape) {
		b.cache.evict(p.entry)
	}
	switch {
	case p.change == changeName && p.previous != nil:
		b.client.add(p.previous)
	case p.change == changeName:
		b.client.remove(p.statement.name)
	case p.change == makeAlias:
		b.disownAlias(p.statement.name)
	case p.change == replaceUnnamed:
		b.recycle(p.statement)
		if failed {
			b.setUnnamed(nil)
		}
	}
}
