package session

import (
	"pooler/internal/proto"
	"pooler/internal/session/connstate"
)

// endPhase takes the outcome of our own requests.
func (s *Session) endPhase(plan *Plan) {
	b := s.backend
	err := b.takeFailure()
	var fatal *proto.Error
	switch {
	case b.phase == listing && s.left:
		b.lose("its client left in a transaction")
		return
	case b.phase == listing:
		b.phase = serving
		return
	case b.status != proto.Idle:
		fatal = proto.Fatalf(proto.ConnectionFailure, "connect_query, server_reset_query or server_check_query left a transaction open")
	case err != nil && err.Code == proto.QueryCanceled && b.repeatPhase(plan):
		return
	case b.phase == replaying && err != nil:
		s.replayFailed(err, plan)
		return
	case b.phase == replaying:
		b.state.Replayed()
	case b.phase == connecting:
		plan.ConnectQueryError = err
		b.beginPhase(probingBaseline, b.state.BaselineProbe(b.connectQuery), plan)
		b.connectQuery = ""
		return
	case b.phase == leaving:
		s.leftStandby(plan)
		return
	case b.phase == checkingLogin:
		s.loginChecked(err, plan)
		return
	case b.phase == probingEarly:
		if err == nil {
			b.state.EarlyProbed()
		}
		s.beginSync(plan)
		return
	case b.phase == readingCatalog:
		b.state.CatalogRead(err)
	case b.phase == probing:
		s.probed(err, plan)
	case b.phase == describing:
		// A statement that no longer parses just keeps no shape.
	case err != nil:
		fatal = proto.Fatalf(proto.ConnectionFailure, "the server failed a query that checks or resets the connection: %s", err.Message)
	case b.phase == probingBaseline:
		b.state.BaselineProbed()
	case b.phase == resetting:
		b.state.EndReset()
		if s.left {
			break
		}
		// The backend is now as good as another's. It needs a replay only if the client's next request is here already.
		b.phase = serving
		b.used, b.touched, b.wasReset = true, false, false
		if !s.stalled {
			return
		}
	}
	if fatal != nil {
		s.BackendFailed(fatal, plan)
		return
	}
	s.syncState(plan)
}

func (s *Session) probed(err *proto.Error, plan *Plan) {
	b := s.backend
	if !b.state.Probed(err) {
		return
	}
	plan.ProbeError = err
	if b.state.Unreadable() {
		warning := "the pooler cannot read this connection's state, so it keeps its server connection: " + err.Message
		plan.ToClient.Copy(proto.AppendNotice(nil, warning))
	}
}

// repeatPhase sends our query again, if a cancel request for the client's transaction may have come late and hit it.
func (b *Backend) repeatPhase(plan *Plan) bool {
	const maxRetries = 100
	repeatable := b.phase == unlistening || b.phase == replaying || b.phase == resetting
	if !repeatable || !b.touched || b.phaseRetries == maxRetries {
		return false
	}
	b.phaseRetries++
	b.beginPhase(b.phase, b.phaseSQL, plan)
	return true
}

// replayFailed keeps the client's request from running with the wrong settings.
func (s *Session) replayFailed(err *proto.Error, plan *Plan) {
	const maxRetries = 2
	b := s.backend
	// What an earlier client left can be the cause, such as a short statement_timeout.
	blameBackend := b.used && !b.touched && (!s.LoggingIn() || err.Code == proto.QueryCanceled)
	switch {
	case b.state.RetryReplay(err, !s.LoggingIn()):
		s.syncState(plan)
	case b.used && !b.touched && connstate.BlamesTempBuffers(err):
		b.lose(connstate.TempBuffersInUse)
	case blameBackend && s.retries < maxRetries:
		s.BackendFailed(err, plan)
	default:
		b.phase = serving
		plan.Fatal = err.AsFatal()
	}
}
