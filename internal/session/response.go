package session

import (
	"pooler/internal/config"
	"pooler/internal/proto"
)

// maxResponse bounds a server's message that has to be held whole.
const maxResponse = 64 << 20

// FromServer takes the linked backend's bytes and returns how many it consumed. The caller offers the rest again
// with the next ones, and then calls FromClient.
func (s *Session) FromServer(data []byte, plan *Plan) int {
	b, rest := s.backend, data
	for len(rest) > 0 && !b.lost && plan.Fatal == nil {
		if b.response.remaining > 0 {
			rest = rest[len(b.response.take(rest, &plan.ToClient)):]
			continue
		}
		f, ok := proto.Next(rest)
		b.response.passing = false
		if !ok || !s.takeResponse(f, plan) {
			break
		}
		rest = rest[len(f.Bytes):]
		b.response.remaining = f.Size - len(f.Bytes)
	}
	b.partial = len(rest) > 0
	return len(data) - len(rest)
}

// takeResponse reports whether it consumed the frame.
func (s *Session) takeResponse(f proto.Frame, plan *Plan) bool {
	b := s.backend
	var r *reply
	if !b.replies.empty() {
		r = b.replies.at(0)
	}
	switch {
	case f.Size < proto.HeaderSize:
		return s.unexpected(f, plan)
	case r != nil && (f.Kind == proto.DataRow && s.phase != probing || f.Kind == proto.CopyData || f.Kind == proto.FunctionCallResponse),
		f.Kind == proto.NoticeResponse:
		s.deliver(r, f, plan)
		return true
	case f.Kind == proto.ErrorResponse:
		return s.takeError(r, f, plan)
	case f.Size > maxResponse:
		return s.unexpected(f, plan)
	case !f.Whole():
		return false
	case f.Kind == proto.ParameterStatus:
		b.report(f.Body())
		return true
	case f.Kind == proto.NotificationResponse:
		s.takeNotification(f, plan)
		return true
	case r == nil:
		return s.unexpected(f, plan)
	case f.Kind == proto.DataRow:
		b.takeProbeRow(f.Body())
		return true
	}
	return s.takeReply(r, f, plan)
}

// deliver forwards a message, unless it answers a request of ours.
func (s *Session) deliver(r *reply, f proto.Frame, plan *Plan) {
	if s.keyData == nil && (r == nil || !r.own && (r.script == nil || !r.script.hiding)) {
		plan.ToClient.Forward(f.Bytes)
		s.backend.response.passing = true
	}
}

// takeReply takes a whole message that answers the oldest request.
func (s *Session) takeReply(r *reply, f proto.Frame, plan *Plan) bool {
	b := s.backend
	if !answers(f.Kind, r.request) {
		return s.unexpected(f, plan)
	}
	if f.Kind == proto.ReadyForQuery {
		return s.takeReady(r, f, plan)
	}
	s.deliver(r, f, plan)
	switch f.Kind {
	case proto.CopyInResponse:
		if r.own || b.replies.len() > 1 {
			return s.unexpected(f, plan)
		}
		b.copyIn = true
		return true
	case proto.CopyOutResponse, proto.CopyDone:
		return true
	case proto.ParameterDescription:
		b.parameters = append(b.parameters[:0], f.Body()...)
		return true
	case proto.CommandComplete, proto.PortalSuspended:
		b.suspect.unknownRan = b.suspect.unknownRan || r.script != nil && r.script.unknown
		s.completed(r, f.Body())
	}
	if r.request != proto.Query {
		s.succeeded(r, f, plan)
		b.replies.pop()
	}
	return true
}

// answers reports whether the protocol lets a message of this kind answer the request.
func answers(kind, request byte) bool {
	switch kind {
	case proto.ReadyForQuery:
		return request == proto.Query || request == proto.Sync || request == proto.FunctionCall
	case proto.CommandComplete, proto.EmptyQueryResponse, proto.CopyInResponse, proto.CopyOutResponse, proto.CopyDone:
		return request == proto.Query || request == proto.Execute
	case proto.RowDescription:
		return request == proto.Query || request == proto.Describe
	case proto.ParameterDescription, proto.NoData:
		return request == proto.Describe
	case proto.ParseComplete:
		return request == proto.Parse
	case proto.BindComplete:
		return request == proto.Bind
	case proto.CloseComplete:
		return request == proto.Close
	case proto.PortalSuspended:
		return request == proto.Execute
	}
	return false
}

// succeeded takes the last message of a reply.
func (s *Session) succeeded(r *reply, f proto.Frame, plan *Plan) {
	switch r.step {
	case unnamedStep:
		s.replaceUnnamed(r.statement)
	case unnamedOwnStep:
		s.backend.unnamedHere = true
	case learnStep, aliasStep:
		if r.request == proto.Describe {
			s.learned(r, f.Body())
		}
	case recallStep:
		plan.ToClient.Message(proto.ParameterDescription, r.statement.shape.Parameters())
		plan.ToClient.Message(proto.NoData)
	}
}

func (s *Session) takeReady(r *reply, f proto.Frame, plan *Plan) bool {
	b := s.backend
	if len(f.Body()) != 1 {
		return s.unexpected(f, plan)
	}
	own := r.own
	// After a Query inside a batch, PostgreSQL 18 answers a lone Sync with "idle" and leaves the transaction open.
	if r.request != proto.Sync || !r.lone {
		b.status = f.Body()[0]
	}
	s.succeeded(r, f, plan)
	b.replies.pop()
	if own {
		if s.phase != serving && b.replies.empty() {
			s.endPhase(plan)
		}
		return true
	}
	plan.Counts.Queries++
	if b.status == proto.Idle {
		plan.Counts.Transactions++
	}
	ended := s.betweenTransactions()
	b.unreviewed = !ended
	if ended && (b.advanced || b.lingering) {
		s.considerLingering()
	}
	switch {
	case b.status != proto.Idle && s.options.Mode == config.StatementMode:
		plan.Fatal = proto.Fatalf(proto.ProtocolViolation, "transaction blocks not allowed in statement pooling mode").
			WithHint("The transaction was rolled back. Set pool_mode to transaction to allow it.")
	case ended && s.unsettled():
		s.owesReady = true
		s.beginReview(plan)
	default:
		if ended {
			b.suspect.flags, b.suspect.failed = 0, false
		}
		if b.status == proto.Idle {
			s.deliverNotifications(plan)
		}
		s.announce(b.reported, plan)
		plan.ToClient.Forward(f.Bytes)
	}
	return true
}

func (s *Session) unexpected(f proto.Frame, plan *Plan) bool {
	s.BackendFailed(unexpectedMessage(f), plan)
	return false
}

func unexpectedMessage(f proto.Frame) *proto.Error {
	return proto.Fatalf(proto.ProtocolViolation, "the server sent an unexpected message of type %q and %d bytes", f.Kind, f.Size)
}
