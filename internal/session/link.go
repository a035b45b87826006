package session

import (
	"cmp"

	"pooler/internal/proto"
)

// NeedsBackend reports whether the session can go no further without Attach.
func (s *Session) NeedsBackend() bool {
	return s.backend == nil && !s.left && (s.wantsBackend || s.LoggingIn())
}

// Tag equals the tag of a backend that needs no change of settings for this session.
func (s *Session) Tag() uint64 { return s.state.Settings().Hash(s.options.Shared.seed) }

// Attach links an unused backend. With check, it must answer server_check_query first.
func (s *Session) Attach(b *Backend, check bool, plan *Plan) {
	s.beginLink(b)
	s.wantsBackend = false
	b.checkDue = check && s.options.CheckQuery != ""
	if b.connectQuery == "" {
		b.state.AdoptBaseline()
	}
	if plan.Fatal = b.state.CheckStartup(); plan.Fatal != nil {
		return
	}
	if b.statements.HasAliases() {
		b.statements.CloseForeignAliases(sender{b, plan})
	}
	s.syncState(plan)
}

func (s *Session) beginLink(b *Backend) {
	returning := s.last == b && s.lastLink == b.links
	b.links++
	b.link = link{fingerprint: s.batchRequest().Fingerprint}
	b.statements.Attach(&s.statements, returning && !s.unnamedReplaced, s.options.MaxPrepared, s.options.Shared.parsed)
	b.state.Attach(&s.state, &s.options.Shared.state, !returning && b.used)
	s.backend, s.unnamedReplaced = b, false
}

// Releasable reports whether the link can end.
func (s *Session) Releasable() bool {
	b := s.backend
	return b.lost || s.atRest() && (s.left || !b.touched || !s.options.sessionMode() && !b.Pinned() && !b.Lingering())
}

// atRest reports whether the backend is idle, with nothing under way in either direction.
func (s *Session) atRest() bool {
	b := s.backend
	return b.phase == serving && s.betweenTransactions() && b.response.remaining == 0 && !b.partial
}

func (s *Session) betweenTransactions() bool {
	b := s.backend
	return b.status == proto.Idle && b.replies.empty() && !b.unsynced && !s.request.midMessage()
}

// HasSent reports whether the linked backend has been given a request of the client's, and has not skipped it.
func (s *Session) HasSent() bool { return s.backend.touched && !s.backend.ahead.skipped }

// Detach ends a releasable link, and returns the backend's tag. A backend that has a CloseReason must be closed.
func (s *Session) Detach() (tag uint64) {
	b := s.backend
	s.backend, s.last, s.lastLink = nil, b, b.links
	b.used = b.used || b.touched
	b.midRequest = s.request.midMessage()
	b.Detach()
	tag = b.state.Applied().Hash(s.options.Shared.seed)
	if s.nextOptions != s.options {
		s.Configure(s.nextOptions)
	}
	return tag
}

// Leave ends the session. Its backend is releasable at once, or after the replies to what the plan sends.
func (s *Session) Leave(plan *Plan) {
	s.left = true
	switch b := s.backend; {
	case b == nil || b.lost:
	case b.phase == subscribing, b.phase == pausing, s.atRest():
		s.syncState(plan)
	case b.phase != serving:
		// The answer to our own query leads on to syncState.
	case b.replies.empty():
		b.lose("its client left in a transaction")
	default:
		b.lose("its client left during a query")
	}
}

// BackendFailed reports that the linked backend cannot go on. The client outlives it if it loses nothing by that.
func (s *Session) BackendFailed(err *proto.Error, plan *Plan) {
	const maxRetries = 10
	b := s.backend
	switch {
	case b.lost:
		return
	case s.SurvivesStandby():
		s.standbyLost(err, plan)
		return
	case !b.touched && s.retries < maxRetries:
		s.retries++
	case (b.phase == unlistening || b.phase == replaying || b.phase == resetting) && b.touched && !s.options.sessionMode() && !b.Pinned():
		// All of the client's state is known by now.
		s.deliverNotifications(plan)
		s.ConfirmTransaction(plan)
	case !s.betweenTransactions() || b.phase != serving || s.options.sessionMode() || b.Pinned():
		plan.Fatal = err.AsFatal()
	}
	plan.Fatal = cmp.Or(plan.Fatal, b.cut)
	b.lose(err.Message)
}

// Cancel takes a cancel request. It reports whether the server must be asked. A request that has not been sent fails
// here instead.
func (s *Session) Cancel() (askServer bool) {
	s.forgetBatch()
	if b := s.backend; b != nil && b.touched && !s.AwaitsPinOnBackend() && !s.awaitsServerInBlock() {
		b.ahead.canceled = true
		return b.phase == serving && !b.replies.empty()
	}
	if !s.LoggingIn() && s.stalled && !s.runsUnlinked {
		s.Refuse(canceledError())
	}
	return false
}
