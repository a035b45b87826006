package session

import (
	"bytes"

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
	case err.IsFatal() || r == nil:
		s.BackendFailed(err, plan)
		return true
	case r.own && (s.phase != serving || b.prelude):
		b.failure = err
	case r.own && r.request == proto.Query:
		// The client's request is already on its way, and must not be answered as if this had worked.
		s.BackendFailed(err, plan)
		return true
	default:
		b.suspect.failed = true
		s.deliverError(r, f, err, plan)
	}
	b.copyIn = false
	if !r.endsInReady() {
		s.skipToSync(plan)
	}
	return true
}

func (s *Session) deliverError(r *reply, f proto.Frame, err *proto.Error, plan *Plan) {
	b, out := s.backend, &plan.ToClient
	if r.describes && r.statement.shape.Known() && err.Code != inFailedTransaction {
		out.Message(proto.ParameterDescription, r.statement.shape.Parameters())
	}
	switch {
	case r.refusal != nil:
		out.Error(r.refusal)
	case f.Whole() && b.renameError(f, err, r.statement, plan):
	default:
		out.Forward(f.Bytes)
		b.response.passing = true
	}
}

// renameError delivers an error that has st's internal name in it under the client's name. It leaves any other.
func (b *Backend) renameError(f proto.Frame, err *proto.Error, st *statement, plan *Plan) bool {
	before, after, found := bytes.Cut(f.Body(), []byte(b.cache.Prefix()))
	if st == nil || !found {
		return false
	}
	if err.Code == proto.InvalidStatementName {
		b.Distrust("its statements were deallocated from inside a function")
		b.cache.Trim(0)
	}
	plan.ToClient.Message(proto.ErrorResponse, string(before), st.name, string(bytes.TrimLeft(after, "0123456789")))
	return true
}

// skipToSync follows the server, which after an error in the extended protocol discards all up to the next Sync.
func (s *Session) skipToSync(plan *Plan) {
	b := s.backend
	skipped := 0
	for skipped < b.replies.len() && b.replies.at(skipped).request != proto.Sync {
		skipped++
	}
	for i := skipped - 1; i >= 0; i-- {
		s.undo(b.replies.at(i), i == 0)
	}
	for range skipped {
		b.replies.pop()
	}
	b.commanded = b.commanded || b.replies.empty()
	switch {
	case !b.replies.empty():
		b.replies.at(0).lone = false // the error has changed the status
	case b.prelude:
		// The batch has failed, so this commits nothing, and the Query must still be answered.
		b.send(plan, proto.Sync)
	default:
		s.skipping, s.scanner, b.unsynced = true, nil, true
	}
}

// undo takes back what was assumed of a request that has failed, or else was skipped.
func (s *Session) undo(r *reply, failed bool) {
	b := s.backend
	if r.entry != nil && r.step != learnStep {
		b.cache.Evict(r.entry)
	}
	switch r.step {
	case nameStep:
		if r.previous != nil {
			s.setName(r.previous.name, r.previous)
		} else {
			s.setName(r.statement.name, nil)
		}
	case learnStep:
		if r.entry != nil && failed {
			b.cache.Evict(r.entry)
		}
	case sequenceStep:
		b.foreignSequences = true
	case aliasStep:
		b.disownAlias(r.statement.name)
	case unnamedStep:
		b.recycle(r.statement)
		if failed {
			s.replaceUnnamed(nil)
		}
	}
}

func (b *Backend) takeFailure() *proto.Error {
	err := b.failure
	b.failure = nil
	return err
}
