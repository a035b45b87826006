package session

import (
	"bytes"

	"pooler/internal/proto"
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
