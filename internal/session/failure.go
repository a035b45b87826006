package session

import (
	"cmp"

	"pooler/internal/proto"
)

const inFailedTransaction = "25P02"

// takeError takes an ErrorResponse. r is nil if no reply is owed.
func (s *Session) takeError(r *reply, f proto.Frame, plan *Plan) bool {
	b := s.backend
	var err *proto.Error
	switch {
	case f.Whole():
		err = proto.DecodeError(f.Body())
	case f.Size <= maxBuffered:
		return false
	default:
		// It quotes a huge value. If it is fatal, the end of the connection will say so.
		err = proto.Errorf(proto.InternalError, "the server sent an error of %d bytes", f.Size)
	}
	switch {
	case b.standby && s.takeBackAfter(err, r, plan):
		return true
	case r == nil && s.skipping && !err.IsFatal():
		// One cancel request can cause two errors, because the server signals the backend and then its process group.
		s.deliver(nil, f, plan)
		return true
	case err.IsFatal() || r == nil:
		s.BackendFailed(err, plan)
		return true
	case b.phase == serving && b.endsCut(err):
		plan.Fatal = b.cut
		return true
	case r.ahead:
		s.takeAheadError(err, plan)
		return true
	case r.own && (b.phase != serving || b.injecting):
		b.failure = err
	case r.own && r.request == proto.Query:
		// The client's request is on its way already, because it does not depend on this one.
	default:
		b.state.Failed()
		b.failRun(cmp.Or(r.refusal, err).Code, plan)
		b.deliverError(r, f, err, &plan.ToClient)
	}
	b.copyIn, b.signaling = false, noSignal
	if r.endsInReady() {
		b.undoOwn(r)
	} else if !b.skipToSync(plan) {
		s.skipping, s.scanner = true, nil
	}
	return true
}

func (b *Backend) deliverError(r *reply, f proto.Frame, err *proto.Error, toClient *proto.Output) {
	if err.Code != inFailedTransaction {
		r.pending.DescribeParameters(toClient)
	}
	switch {
	case r.refusal != nil:
		toClient.Error(r.refusal)
	case !f.Whole() || !b.statements.RenameError(&r.pending, f.Body(), toClient):
		toClient.Forward(f.Bytes)
		b.response.passing = true
	case err.Code == proto.InvalidStatementName:
		b.MarkCloseNeeded("its statements were deallocated from inside a function")
		b.statements.EvictAll()
	}
}

// skipToSync follows the server, which after an error in the extended protocol discards all up to the next Sync. It
// reports whether that Sync has been sent.
func (b *Backend) skipToSync(plan *Plan) (sent bool) {
	skipped := 0
	for skipped < b.replies.len() && b.replies.at(skipped).request != proto.Sync {
		skipped++
	}
	for i := skipped - 1; i >= 0; i-- {
		r := b.replies.at(i)
		b.statements.Undo(&r.pending, i == 0)
		b.undoOwn(r)
	}
	for range skipped {
		b.replies.pop()
	}
	if !b.replies.empty() {
		b.replies.at(0).lone = false // The error has changed the status.
		return true
	}
	b.hasCommand, b.unsynced = true, true
	if b.injecting {
		// The series has failed, so this commits nothing, and the stalled Query must still be answered.
		sender{b, plan}.Sync()
	}
	return b.injecting
}

func (b *Backend) undoOwn(r *reply) {
	if r.discardsSequences {
		b.state.Sequences.Discarded(false)
	}
	if r.listens {
		b.state.ListenFailed()
	}
}

func (b *Backend) takeFailure() *proto.Error {
	err := b.failure
	b.failure = nil
	return err
}
