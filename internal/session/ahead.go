package session

import (
	"slices"

	"pooler/internal/proto"
	"pooler/internal/session/connstate"
	"pooler/internal/sql/sqlscan"
)

// Some requests of ours go ahead of the client's first, in the same write, and so cost no round trip. No Sync comes
// between. If one of ours fails, the server therefore skips the client's. That is then offered again on another
// backend, where each of our requests is answered before the next is sent.

// maxAheadInput bounds the client's bytes that are kept for that.
const maxAheadInput = 16 << 10

// ahead is the state of those requests in one link.
type ahead struct {
	// replays is set if the client's settings are among them.
	replays, sent bool
	// until is the position in the queue just past them.
	until uint64
	// canceled is set if the client has asked for a cancel since they were sent.
	canceled bool
	// skipped is set if one of them has failed, so that the server has skipped the client's requests.
	skipped bool
}

func (b *Backend) awaitsAhead() bool { return b.replies.popped < b.ahead.until }

// maySendAhead reports whether a replay can wait for the client's first request. Where the pooler tracks no statements,
// it prepares none of its own for that.
func (s *Session) maySendAhead() bool {
	b := s.backend
	return !b.touched && !b.ahead.sent && !s.LoggingIn() && !s.aheadFailed && !s.block.failed && s.statements.Renames()
}

// provideLink makes the link fit for a request, of this size, that may be the first to use it.
func (s *Session) provideLink(size int, e sqlscan.Effects, plan *Plan) progress {
	if b := s.backend; e.Any() && s.state.Tracks() && b.state.MayRefuseTempBuffers(e) && s.betweenTransactions() && !b.Pinned() {
		b.lose(connstate.TempBuffersInUse)
		s.stall()
		return stalled
	}
	if s.providePin(e, plan) != ready {
		return stalled
	}
	return s.sendAhead(size, plan)
}

func (s *Session) sendAhead(size int, plan *Plan) progress {
	b := s.backend
	if b.ahead.sent || !s.block.open && !b.ahead.replays {
		return ready
	}
	b.ahead.sent = true
	if s.block.open && s.state.Tracks() {
		s.discardSequences(proto.Query, sqlscan.Begins, plan)
	}
	if s.block.open && (s.aheadFailed || s.block.failed) {
		return s.beginAlone(plan)
	}
	first := b.replies.len()
	if b.ahead.replays {
		s.replayAhead(plan)
	}
	if s.block.open {
		s.beginAhead(plan)
	}
	for i := first; i < b.replies.len(); i++ {
		b.replies.at(i).ahead = true
	}
	// The server has finished with these requests when it reads the next, so that begins a series of its own.
	b.unsynced, b.hasCommand = false, false
	b.ahead.until, b.aheadInput = b.replies.pushed, b.aheadInput[:0]
	if size > maxAheadInput && !s.drained(plan) {
		return stalled
	}
	return ready
}

// runOwn runs one of the statements that stay prepared for us.
func (out sender) runOwn(sql string) {
	out.send(proto.Bind, nul, out.backend.statements.Own(sql, out), nul+noItems+noItems+noItems)
	out.send(proto.Execute, nul, allRows)
}

// undoReplies forgets every request that is owed a reply, as if none had been sent.
func (b *Backend) undoReplies() {
	for i := b.replies.len() - 1; i >= 0; i-- {
		b.statements.Undo(&b.replies.at(i).pending, false)
	}
	for !b.replies.empty() {
		b.replies.pop()
	}
}

// takeAheadError gives up the backend, and takes back the client's requests, which the server has skipped.
func (s *Session) takeAheadError(err *proto.Error, plan *Plan) {
	b := s.backend
	b.undoReplies()
	b.lose("a statement ahead of a client's has failed: " + err.Message)
	plan.Unread = slices.Clone(b.aheadInput)
	s.aheadFailed, b.ahead.skipped = true, true
	if b.ahead.canceled {
		s.Refuse(canceledError())
	}
}
