package session

import (
	"bytes"

	"pooler/internal/proto"
	"pooler/internal/sql/classify"
)

// takeUnlinked answers what needs no backend, and otherwise asks for one.
func (s *Session) takeUnlinked(f proto.Frame, plan *Plan) bool {
	switch f.Kind {
	case proto.Flush:
		return true
	case proto.Sync:
		s.skipping = false
		plan.ToClient.Ready(s.block.status())
		return true
	case proto.Close:
		if kind, name, ok := proto.CutTarget(f.Body()); ok && kind == proto.Statement && s.statements.Renames() {
			s.statements.CloseLocally(name)
			s.unnamedReplaced = s.unnamedReplaced || len(name) == 0
			plan.ToClient.Message(proto.CloseComplete)
			return true
		}
	}
	s.wantsBackend = true
	return s.stall()
}

// Refuse makes the request that waits fail with an error, and never run.
func (s *Session) Refuse(err *proto.Error) { s.refusal, s.wantsBackend = err, false }

func canceledError() *proto.Error {
	return proto.Errorf(proto.QueryCanceled, "canceling statement due to user request")
}

func (s *Session) takeRefused(f proto.Frame, plan *Plan) bool {
	err := s.refusal
	s.refusal = nil
	if b := s.backend; b != nil && b.touched && (b.ahead.sent || !s.block.open) {
		sender{b, plan}.refuse(f.Kind, err)
		return true
	}
	plan.ToClient.Error(err)
	s.block.failed = s.block.open
	// PostgreSQL drops the unnamed statement even if its successor fails.
	if f.Kind == proto.Query || f.Kind == proto.Parse && bytes.HasPrefix(f.Body(), []byte(nul)) {
		s.replaceUnnamedLocally(nil)
	}
	if f.Kind == proto.Query || f.Kind == proto.FunctionCall {
		plan.ToClient.Ready(s.block.status())
	} else {
		s.skipping = true
	}
	return true
}

// AckParseLocally is for a session that needs a backend when none is free. It acknowledges a lone Parse and Sync of a
// statement that has parsed cleanly before, and returns the bytes consumed. A program that blocks on a Parse while its
// other connections hold every backend would otherwise hang.
func (s *Session) AckParseLocally(data []byte, plan *Plan) int {
	parse, ok := proto.Next(data)
	if !ok || parse.Kind != proto.Parse || !parse.Whole() || s.LoggingIn() || s.block.failed {
		return 0
	}
	sync, ok := proto.Next(data[parse.Size:])
	if !ok || sync.Kind != proto.Sync || !s.statements.ParseLocally(parse.Body(), s.options.Shared.parsed) {
		return 0
	}
	s.wantsBackend = false
	plan.Counts.ClientParses++
	plan.ToClient.Message(proto.ParseComplete)
	return parse.Size
}

func (s *Session) replaceUnnamedLocally(definition []byte) {
	s.statements.ReplaceUnnamedLocally(definition)
	s.unnamedReplaced = true
}

// ReadCancelCall returns the request for which the session needs a backend, if it only calls pg_cancel_backend.
func (s *Session) ReadCancelCall(data []byte) *classify.CancelCall {
	options := s.statements.ScanOptions()
	options.Catalog = nil // Only built-in functions matter here, and the client's catalog may be old.
	call := classify.ReadCancelCall(data, s.options.MaxPacketSize, options)
	if call == nil || s.LoggingIn() || s.state.HasOtherRole() || s.block.open {
		return nil
	}
	return call
}

// BeginCancelCall holds the session's requests back until EndCancelCall.
func (s *Session) BeginCancelCall() { s.runsUnlinked, s.wantsBackend = true, false }

// EndCancelCall answers the call, which is at the start of data.
func (s *Session) EndCancelCall(call *classify.CancelCall, data []byte, plan *Plan) {
	s.runsUnlinked = false
	s.replaceUnnamedLocally(call.Definition(data))
	plan.Counts.Queries++
	plan.Counts.Transactions++
	plan.ToClient.Copy(call.Reply)
	s.deliverNotifications(plan)
	plan.ToClient.Ready(proto.Idle)
}
