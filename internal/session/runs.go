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
	unnamedPortal queries.Run
	portals       map[string]*queries.Run
}

// bind notes a portal's statement. Portals also end unseen, with their transaction, so their number has a bound.
func (r *runs) bind(portal []byte, statement normalize.Result) {
	const maxPortals = 1024
	if len(portal) == 0 {
		r.unnamedPortal = queries.Run{Result: statement}
		return
	}
	if r.portals == nil || len(r.portals) >= maxPortals {
		r.portals = map[string]*queries.Run{}
	}
	r.portals[string(proto.CutName(portal))] = &queries.Run{Result: statement}
}

// execute returns the run of a portal's Execute. Each but the first only fetches more rows.
func (r *runs) execute(portal []byte) (run queries.Run) {
	bound := &r.unnamedPortal
	if len(portal) > 0 {
		bound = r.portals[string(proto.CutName(portal))]
	}
	if bound != nil {
		run = *bound
		bound.Partial = true
	}
	return run
}

// carry gives a run to the newest reply.
func (b *Backend) carry(run queries.Run) {
	b.replies.newest().run = run
	b.runs.latest = run.Result
}

func (s *Session) normalize(text []byte, with *normalize.Normalizer) normalize.Result {
	return with.Normalize(text, s.statements.ScanOptions(), s.options.Shared.normalized)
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
		b.replies.at(1).run = r.run
	} else {
		r.finishRun(plan)
	}
}

// parsed follows the success of the Parse that r answers. If the series runs nothing, its time still belongs to the
// statement, since Parse is where that waits for a table's lock.
func (b *Backend) parsed(r *reply) {
	if next := b.nextWithRun(1); next != nil && next.run.Statement == nil {
		next.run = queries.Run{Result: r.run.Result, Partial: true}
	}
}

// nextWithRun returns the first reply from a place on that has a run or ends the series, or else nil.
func (b *Backend) nextWithRun(from int) *reply {
	for i := from; i < b.replies.len(); i++ {
		if r := b.replies.at(i); r.run.Statement != nil || r.endsInReady() {
			return r
		}
	}
	return nil
}

// failRun gives an error to the first statement that it stops.
func (b *Backend) failRun(code string, plan *Plan) {
	if r := b.nextWithRun(0); r != nil && r.run.Statement != nil {
		r.run.Statement = r.run.AfterError(code)
		r.run.ErrorCode = code
		b.runs.latest = r.run.Result
		r.finishRun(plan)
	}
}

func (r *reply) finishRun(plan *Plan) {
	if r.run.Statement != nil {
		plan.Runs = append(plan.Runs, r.run)
		r.run = queries.Run{}
	}
}

// Statement returns the one that the backend works on, or else the last, and reports whether it is unfinished.
func (b *Backend) Statement() (statement normalize.Result, unfinished bool) {
	for i := range b.replies.len() {
		if r := b.replies.at(i); r.run.Statement != nil {
			return r.run.Result, true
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
