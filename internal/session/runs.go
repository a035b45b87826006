package session

import (
	"pooler/internal/observe/queries"
	"pooler/internal/prepared"
	"pooler/internal/proto"
	"pooler/internal/sql/normalize"
)

// Each reply to a client's Parse, Execute or Query carries its statement. When that has run or failed, it goes to Plan.Runs.

// runs is what one link knows of its client's statements.
type runs struct {
	// latest is the one that was sent last.
	latest        normalize.Result
	unnamedPortal normalize.Result
	portals       map[string]normalize.Result
}

// bind notes a portal's statement. Portals end unseen with their transaction, so old ones are forgotten in time.
func (r *runs) bind(portal []byte, statement normalize.Result) {
	const maxPortals = 64
	switch {
	case len(portal) == 0:
		r.unnamedPortal = statement
	case r.portals == nil || len(r.portals) >= maxPortals:
		r.portals = map[string]normalize.Result{string(proto.CutName(portal)): statement}
	default:
		r.portals[string(proto.CutName(portal))] = statement
	}
}

func (r *runs) ofPortal(portal []byte) normalize.Result {
	if len(portal) == 0 {
		return r.unnamedPortal
	}
	return r.portals[string(proto.CutName(portal))]
}

// carry gives a statement to the newest reply.
func (b *Backend) carry(statement normalize.Result) {
	b.replies.newest().statement, b.runs.latest = statement, statement
}

func (s *Session) normalize(text []byte, with *normalize.Normalizer) normalize.Result {
	return with.Normalize(text, s.statements.ScanOptions(), &s.options.Shared.normalized)
}

// normalized returns the zero value for nil.
func (s *Session) normalized(st *prepared.Statement, with *normalize.Normalizer) normalize.Result {
	if st == nil {
		return normalize.Result{}
	}
	if st.Normalized.Statement == nil {
		st.Normalized = s.normalize(st.Bytes(), with)
	}
	return st.Normalized
}

// executed follows the success of the Execute that r answers. A Sync that comes next commits it, and may yet fail it.
func (b *Backend) executed(r *reply, plan *Plan) {
	if b.replies.len() > 1 && b.replies.at(1).request == proto.Sync {
		b.replies.at(1).statement = r.statement
	} else {
		r.finishRun("", plan)
	}
}

// failRun gives an error to the first statement that it stops.
func (b *Backend) failRun(code string, plan *Plan) {
	for i := range b.replies.len() {
		if r := b.replies.at(i); r.statement.Statement != nil || r.endsInReady() {
			r.finishRun(code, plan)
			return
		}
	}
}

func (r *reply) finishRun(errorCode string, plan *Plan) {
	if r.statement.Statement != nil {
		plan.Runs = append(plan.Runs, queries.Run{Result: r.statement, ErrorCode: errorCode})
		r.statement = normalize.Result{}
	}
}

// Statement returns the one that the backend works on, or else the last, and reports whether it is unfinished.
func (b *Backend) Statement() (statement normalize.Result, unfinished bool) {
	for i := range b.replies.len() {
		if r := b.replies.at(i); r.statement.Statement != nil {
			return r.statement, true
		}
	}
	return b.runs.latest, false
}

// WaitingStatement returns that of the request at the start of data, if enough of it has arrived.
func (s *Session) WaitingStatement(data []byte) normalize.Result {
	if s.request.remaining > 0 {
		return normalize.Result{}
	}
	return s.firstStatement(data, new(normalize.Normalizer))
}

func (s *Session) firstStatement(data []byte, with *normalize.Normalizer) normalize.Result {
	for f, ok := proto.Next(data); ok && f.Whole() && f.CheckRequest(s.options.MaxPacketSize) == nil; f, ok = proto.Next(data) {
		data = data[f.Size:]
		switch f.Kind {
		case proto.Query:
			text, _, _ := proto.CutString(f.Body())
			return s.normalize(text, with)
		case proto.Parse:
			_, text, _, _ := proto.CutParse(f.Body())
			return s.normalize(text, with)
		case proto.Bind:
			_, name, _, _ := proto.CutBind(f.Body())
			return s.normalized(s.statements.LookupAny(name), with)
		}
	}
	return normalize.Result{}
}
