package session

import (
	"pooler/internal/prepared"
	"pooler/internal/proto"
	"pooler/internal/sql/sqlscan"
)

// provideStatement makes a statement available to a Bind or Describe. st is nil if the client has none of that name.
// internalName is empty if the request can keep the client's name.
func (s *Session) provideStatement(f proto.Frame, name []byte, plan *Plan) (st *prepared.Statement, internalName string, p progress) {
	b, request, named := s.backend, f.Kind, len(name) > 0
	if named {
		if !s.namesKnown() {
			return nil, "", stalled
		}
		st = s.statements.Lookup(name)
	} else {
		var fromSeries bool
		st, fromSeries = b.statements.Unnamed()
		if !fromSeries && b.replies.popped < b.unnamedChanged && !s.drained(plan) {
			return nil, "", stalled
		}
	}
	var e sqlscan.Effects
	if st != nil {
		e = s.statements.Effects(st)
	}
	if request == proto.Bind {
		p = s.provideLink(f.Size, e, plan)
	}
	if request == proto.Bind && p == ready {
		p = s.provideState(request, e, plan)
	}
	if p == ready {
		p = s.provideAliases(request, e, plan)
	}
	switch {
	case p != ready:
		return nil, "", p
	case named && (st == nil || !s.statements.Renames()):
		b.checkName(string(name))
		return st, "", ready
	case named && (st.FromSQL() || s.state.Tracks() && e.Flags&sqlscan.ListsStatements != 0):
		return st, "", s.carryOut(b.statements.ProvideAlias(st, sender{b, plan}), request, nil, plan)
	}
	describes := request == proto.Describe
	decision, internalName := b.statements.Decide(st, describes)
	if decision == prepared.ParseAgain {
		decision, internalName = b.statements.ParseAgain(st, describes, sender{b, plan})
		if named {
			plan.Counts.Misses++
		}
	}
	return st, internalName, s.carryOut(decision, request, st, plan)
}

// carryOut carries out a decision about a request. st is the statement that the request itself names, if that matters.
func (s *Session) carryOut(decision prepared.Decision, request byte, st *prepared.Statement, plan *Plan) progress {
	b := s.backend
	switch decision {
	case prepared.Wait:
		b.barrier = true
		s.drained(plan)
		return stalled
	case prepared.Recall:
		b.statements.Recall(st, sender{b, plan})
		return answered
	case prepared.Refuse:
		r := sender{b, plan}.refuse(request, prepared.ResultChanged())
		if st != nil {
			r.pending = prepared.Uses(st, request == proto.Describe)
		}
		return answered
	}
	return ready
}

// provideAliases makes the aliases that an extended-protocol request's SQL will look for.
func (s *Session) provideAliases(request byte, e sqlscan.Effects, plan *Plan) progress {
	if !s.statements.NeedsAliases(e) {
		return ready
	}
	if !s.namesKnown() {
		return stalled
	}
	return s.carryOut(s.backend.statements.ProvideAliases(e, sender{s.backend, plan}), request, nil, plan)
}

// provideQueryAliases is provideAliases for a Query. A failure to make one becomes the Query's error.
func (s *Session) provideQueryAliases(e sqlscan.Effects, plan *Plan) progress {
	if !s.statements.NeedsAliases(e) {
		return ready
	}
	if !s.drained(plan) {
		return stalled
	}
	b := s.backend
	out := sender{b, plan}
	inSeries := b.unsynced
	decision := b.statements.ProvideAliases(e, out)
	if decision != prepared.Wait {
		return s.carryOut(decision, proto.Query, nil, plan)
	}
	// Without a Sync, the Query would find itself in the transaction of our series.
	if !inSeries {
		out.Sync()
	}
	return s.awaitInjected(plan)
}

// provideListing makes pg_prepared_statements list the client's statements, and no others.
func (s *Session) provideListing(request byte, plan *Plan) progress {
	b := s.backend
	out := sender{b, plan}
	if !s.namesKnown() || !b.unsynced && !s.drained(plan) {
		return stalled
	}
	if !b.unsynced && b.status != proto.Failed {
		b.statements.ProvideAllAliases(b.status != proto.Idle, out)
		if !b.replies.empty() {
			b.phase = describing
			if b.status != proto.Idle {
				b.phase = listing
			}
			s.stall()
			return stalled
		}
	}
	if request == proto.Parse {
		return ready
	}
	inSeries := b.unsynced
	b.statements.ProvideAllNames(out)
	if request == proto.Query && !inSeries {
		out.Sync()
	}
	return ready
}
