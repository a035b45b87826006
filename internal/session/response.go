package session

import (
	"pooler/internal/config"
	"pooler/internal/proto"
	"pooler/internal/session/connstate"
)

// maxResponse bounds a server's message that has to be held whole.
const maxResponse = 64 << 20

// FromServer takes the linked backend's bytes and returns how many it consumed. The caller offers the rest again
// with the next ones, and then calls FromClient.
func (s *Session) FromServer(data []byte, plan *Plan) int {
	b, rest := s.backend, data
	if len(b.heldReply) > 0 && b.routed.undoable {
		plan.ToClient.Copy(b.heldReply)
		b.heldReply = b.heldReply[:0]
	}
	for len(rest) > 0 && !b.lost && plan.Fatal == nil && (!b.inBatch || !b.replies.empty()) {
		if b.response.remaining > 0 {
			rest = rest[len(b.response.take(rest, &plan.ToClient)):]
			continue
		}
		b.response.passing = false
		f, ok := proto.Next(rest)
		if !ok || !s.takeResponse(f, plan) {
			break
		}
		rest = rest[len(f.Bytes):]
		b.response.remaining = f.Size - len(f.Bytes)
	}
	b.partial = len(rest) > 0
	if b.cut != nil {
		s.followCut(plan)
	}
	if b.routed.undoable {
		b.holdReply(plan)
	}
	return len(data) - len(rest)
}

func (s *Session) takeResponse(f proto.Frame, plan *Plan) bool {
	b := s.backend
	var r *reply
	if !b.replies.empty() {
		r = b.replies.at(0)
	}
	switch {
	case f.Size < proto.HeaderSize:
		return s.takeUnexpected(f, plan)
	case b.signaling == signalRow && f.Kind == proto.DataRow:
		return s.takeSignalRow(r, f, plan)
	case r != nil && (f.Kind == proto.DataRow && !b.phase.readsRows() || f.Kind == proto.CopyData || f.Kind == proto.FunctionCallResponse):
		s.deliver(r, f, plan)
	case f.Kind == proto.NoticeResponse:
		return s.takeNotice(r, f, plan)
	case f.Kind == proto.ErrorResponse:
		return s.takeError(r, f, plan)
	case f.Kind == proto.DataRow && (b.phase == probing || b.phase == probingEarly) && f.Size > connstate.MaxProbeRow:
		b.state.SkipProbeRow()
	case f.Size > maxResponse:
		s.BackendFailed(proto.Fatalf(proto.ProgramLimitExceeded, "the server sent a message of type %q and %d bytes, and at most %d can be held",
			f.Kind, f.Size, maxResponse), plan)
		return false
	case !f.Whole():
		return false
	case f.Kind == proto.ParameterStatus:
		b.state.Report(f.Body())
		plan.Promoted = plan.Promoted || string(f.Body()) == "in_hot_standby\x00off\x00"
	case f.Kind == proto.NotificationResponse:
		s.takeNotification(f, plan)
	case r == nil:
		return s.takeUnexpected(f, plan)
	case f.Kind == proto.DataRow:
		b.addRow(f.Body())
	case !answers(f.Kind, r.request):
		return s.takeUnexpected(f, plan)
	case f.Kind == proto.ReadyForQuery:
		return s.takeReady(r, f, plan)
	default:
		return s.takeReply(r, f, plan)
	}
	return true
}

// readsRows reports whether the rows of our own query go to addRow.
func (p phase) readsRows() bool {
	return p == probing || p == probingEarly || p == probingBaseline || p == readingCatalog || p == checkingLogin
}

func (b *Backend) addRow(body []byte) {
	switch b.phase {
	case readingCatalog:
		b.state.AddCatalogRow(body)
	case checkingLogin:
		b.addLoginRow(body)
	default:
		b.state.AddProbeRow(body)
	}
}

// deliver forwards a message, unless it answers a request of ours.
func (s *Session) deliver(r *reply, f proto.Frame, plan *Plan) {
	// A deferred trigger runs in the last statement of a Query, which may be one of ours.
	if !s.LoggingIn() && (r == nil || !r.own && (r.script == nil || !r.script.inInjected || f.Kind == proto.NoticeResponse)) {
		plan.ToClient.Forward(f.Bytes)
		s.backend.response.passing = true
	}
}

// takeReply takes a whole message that answers the oldest request.
func (s *Session) takeReply(r *reply, f proto.Frame, plan *Plan) bool {
	b := s.backend
	if f.Kind != proto.CommandComplete || !r.script.holdTag(f.Bytes, &plan.ToClient) {
		s.deliver(r, f, plan)
	}
	switch f.Kind {
	case proto.CopyInResponse:
		if r.own || b.inBatch || b.replies.len() > 1 {
			return s.takeUnexpected(f, plan)
		}
		b.copyIn = true
		return true
	case proto.CopyOutResponse, proto.CopyDone:
		return true
	case proto.ParameterDescription:
		b.statements.TakeParameters(f.Body())
		return true
	case proto.CommandComplete, proto.PortalSuspended:
		s.followDDL(f.Body())
		b.completed(r, f.Body())
		b.signaling = noSignal
	}
	if r.request == proto.Execute && !r.own {
		b.executed(r, plan)
	}
	if r.request != proto.Query {
		if r.begins {
			b.status = proto.InTransaction // The ReadyForQuery of an earlier request may have said otherwise.
			s.begun(plan)
		}
		b.statements.Succeeded(&r.pending, f.Body(), &plan.ToClient)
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

func (s *Session) takeReady(r *reply, f proto.Frame, plan *Plan) bool {
	b := s.backend
	if len(f.Body()) != 1 || b.inBatch && f.Body()[0] != proto.Idle {
		return s.takeUnexpected(f, plan)
	}
	// After a Query inside a series, PostgreSQL 18 answers a lone Sync with "idle" and leaves the transaction open.
	if r.request != proto.Sync || !r.lone {
		b.status = f.Body()[0]
	}
	if r.begins {
		s.begun(plan)
	}
	if r.early {
		b.statements.LoseUnnamed() // The client's Parse has been answered since the probe was sent.
	}
	r.finishRun("", plan)
	own, fingerprint := r.own, r.fingerprint
	b.statements.Succeeded(&r.pending, nil, &plan.ToClient)
	b.replies.pop()
	if own {
		if b.phase != serving && b.replies.empty() {
			s.endPhase(plan)
		}
		return true
	}
	s.aheadFailed, b.routed.undoable = false, false
	plan.Counts.Queries++
	if b.status == proto.Idle {
		plan.Counts.Transactions++
		s.announceDDL()
	}
	if fingerprint != 0 {
		s.checkBatchable(fingerprint, plan)
	}
	early := b.awaitsOnlyEarlyProbe()
	ended := early || s.betweenTransactions()
	b.mayBeInBlock = b.status != proto.Idle || b.mayBeInBlock && !ended
	b.syncDue = !ended
	if ended {
		b.state.Sequences.EndTransaction()
		b.mayHaveSetRole = b.mayHaveSetRole && !s.state.Tracks()
	}
	switch {
	case b.status != proto.Idle && s.options.Mode == config.StatementMode:
		plan.Fatal = proto.Fatalf(proto.ProtocolViolation, "transaction blocks not allowed in statement pooling mode").
			WithHint("The transaction was rolled back. Set pool_mode to transaction to allow it.")
	case early:
		b.owesReady, b.phase = true, probingEarly
	case ended && !b.inBatch && s.needsSync():
		b.owesReady = true
		s.beginSync(plan)
	default:
		if ended {
			b.state.EndUnsuspected()
		}
		if b.status == proto.Idle {
			s.deliverNotifications(plan)
		}
		s.announce(b.state.Reported(), plan)
		plan.ToClient.Forward(f.Bytes)
	}
	return true
}

func (s *Session) takeUnexpected(f proto.Frame, plan *Plan) bool {
	s.BackendFailed(proto.Fatalf(proto.ProtocolViolation, "the server sent an unexpected message of type %q and %d bytes", f.Kind, f.Size), plan)
	return false
}
