package session

import (
	"pooler/internal/proto"
)

// The replay's statements stay prepared. Its COMMIT keeps the client's error or rollback from undoing the settings, and
// lets the client's statement be the first of its own transaction.
const (
	beginReplay = "BEGIN ISOLATION LEVEL READ COMMITTED"
	setOne      = "SELECT pg_catalog.set_config($1,$2,false)"
	endReplay   = "COMMIT"
)

// replayAhead gives the backend the client's settings, in the same write as the client's request.
func (s *Session) replayAhead(plan *Plan) {
	b := s.backend
	out := sender{b, plan}
	out.runOwn(beginReplay)
	b.state.ReplayAhead(func(name, value string, reset bool) {
		plan.ToServer.BindText(b.statements.Own(setOne, out), name, value, reset)
		b.expect(proto.Bind).own = true
		out.send(proto.Execute, nul, allRows)
	})
	out.runOwn(endReplay)
}
