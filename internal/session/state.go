package session

import (
	"pooler/internal/proto"
	"pooler/internal/session/connstate"
	"pooler/internal/sql/sqlscan"
)

// suspect notes what a request that is being sent may change. It reports whether the request's text should go to KeepStatement.
func (b *Backend) suspect(e sqlscan.Effects, bound []byte) (keep bool) {
	flags, keep := b.state.Suspect(e, connstate.Arguments{Bound: bound})
	b.followParsing(flags)
	b.followRole(flags | e.Flags)
	b.mayBeInBlock = b.mayBeInBlock || flags&sqlscan.Begins != 0
	return keep
}

// followParsing makes the next series wait until the server has reported a setting that parsing depends on.
func (b *Backend) followParsing(flags sqlscan.Flags) {
	if flags&sqlscan.AltersParsing != 0 {
		b.statements.ContextMayChange()
		b.barrierAtSync = true
	}
}

// provideState sets the backend up for a request that looks at the connection's state.
func (s *Session) provideState(request byte, e sqlscan.Effects, plan *Plan) progress {
	if !e.Any() || !s.state.Tracks() {
		return ready
	}
	b, flags := s.backend, s.statements.AllFlags(e)
	if err := b.state.CheckSets(e); err != nil && request != proto.Parse {
		sender{b, plan}.refuse(request, err)
		return answered
	}
	if flags&sqlscan.ListsStatements != 0 && s.statements.Renames() && s.provideListing(request, plan) != ready {
		return stalled
	}
	if b.state.NeedsChannels(e, flags) {
		// The replies to earlier requests may say that no transaction is open.
		if !b.unsynced && !s.drained(plan) {
			return stalled
		}
		if s.betweenTransactions() {
			if sql := b.state.ListenSQL(); sql != "" {
				sender{b, plan}.query(sql).listens = true
				return s.awaitInjected(plan)
			}
		}
	}
	if flags&(sqlscan.ReadsSequence|sqlscan.AdvancesSequence|sqlscan.Begins) == 0 {
		return ready
	}
	p := s.discardSequences(request, flags, plan)
	if p == ready && request != proto.Parse {
		b.state.Sequences.Follow(flags)
	}
	return p
}

// discardSequences discards other clients' values ahead of a request that may read them, or add the client's own.
func (s *Session) discardSequences(request byte, flags sqlscan.Flags, plan *Plan) progress {
	b, reads := s.backend, flags&sqlscan.ReadsSequence != 0
	out := sender{b, plan}
	if reads && (!s.namesKnown() || b.replies.popped < b.sequencesDiscarded && !s.drained(plan)) {
		return stalled
	}
	p, simple := ready, request == proto.Query || request == proto.FunctionCall
	switch {
	case !b.state.Sequences.NeedsDiscard(reads):
		return ready
	case s.betweenTransactions():
		out.query(connstate.DiscardSequencesAlone).discardsSequences = true
		b.sequencesDiscarded = b.replies.pushed
		// A request that does not read need not wait. If the discard fails, a later reader gets another one.
		if reads {
			p = s.awaitInjected(plan)
		}
	case request == proto.Parse, !reads && flags&(sqlscan.Runs|sqlscan.Begins) != 0:
		// These act differently after another statement of the same transaction.
		return ready
	case !simple || b.unsynced:
		out.Execute(connstate.DiscardSequences)
		b.replies.newest().discardsSequences = true
		// A reader in a later series must know whether this has run, as it must for a change of names.
		b.namesChanged = b.replies.pushed
	case !s.drained(plan):
		return stalled
	case b.status != proto.Failed:
		out.query(connstate.DiscardSequences).discardsSequences = true
		p = s.awaitInjected(plan)
	case reads:
		out.refuse(proto.Query, proto.Errorf(inFailedTransaction,
			"current transaction is aborted, commands ignored until end of transaction block"))
		return answered
	default:
		return ready
	}
	b.state.Sequences.Discarded(true)
	return p
}
