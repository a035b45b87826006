package session

import (
	"pooler/internal/config"
	"pooler/internal/proto"
)

// phase says whose requests a backend is answering. In all but serving they are ours, and the client's wait.
type phase uint8

const (
	serving phase = iota
	checking
	describing
	replaying
	resetting
)

// unsettled reports whether the transaction that has just ended leaves anything for settle to do.
func (s *Session) unsettled() bool {
	b := s.backend
	return b.reported != b.settled || b.applied != s.settings || len(b.undescribed) > 0
}

// settle brings backend and session into agreement, one round trip at a time. It runs between transactions: before
// the client's first request, and before the ReadyForQuery after its last.
func (s *Session) settle(plan *Plan) {
	b := s.backend
	if b.touched && !b.wasReset && b.reported != b.settled {
		s.adoptReported()
	}
	switch {
	case b.needsCheck:
		s.phase, b.needsCheck = checking, false
		b.query(s.options.CheckQuery, plan)
	case s.left:
		s.settleLeft(plan)
	case len(b.undescribed) > 0:
		s.phase = describing
		s.describePrepared(plan)
	case b.applied != s.settings || b.uncertain:
		s.phase = replaying
		b.query(s.replay(), plan)
	case !b.replies.empty():
		s.phase = checking
	default:
		s.resume(plan)
	}
}

func (s *Session) settleLeft(plan *Plan) {
	b := s.backend
	s.phase = serving
	if b.touched && !b.wasReset && s.options.Mode == config.SessionMode && s.options.ResetQuery != "" {
		s.phase, b.wasReset, b.uncertain = resetting, true, true
		b.query(s.options.ResetQuery, plan)
	}
}

// resume hands the backend to the client.
func (s *Session) resume(plan *Plan) {
	b := s.backend
	s.phase = serving
	switch {
	case s.keyData != nil:
		s.Greet(b.reported, plan)
		plan.Greeted = true
	case s.owesReady:
		s.owesReady = false
		s.announce(b.reported, plan)
		plan.ToClient.Ready(proto.Idle)
	}
	s.parsing.update(b.reported, s.settings)
}

// endPhase takes the outcome of our own requests.
func (s *Session) endPhase(plan *Plan) {
	b := s.backend
	err := b.takeFailure()
	switch {
	case b.status != proto.Idle:
		s.BackendFailed(proto.Fatalf(proto.ConnectionFailure, "server_reset_query or server_check_query left a transaction open"), plan)
		return
	case s.phase == replaying && err != nil:
		s.replayFailed(err, plan)
		return
	case s.phase == replaying:
		b.applied, b.settled, b.uncertain = s.settings, b.reported, false
	case s.phase == describing: // a statement that is stale already keeps no shape
	case err != nil:
		s.BackendFailed(proto.Fatalf(proto.ConnectionFailure, "the server failed its check or reset query: %s", err.Message), plan)
		return
	case s.phase == resetting:
		s.adoptReported()
	}
	s.settle(plan)
}

// describePrepared learns the shapes of the statements that SQL has made, which no other backend may change.
func (s *Session) describePrepared(plan *Plan) {
	b := s.backend
	for _, st := range b.undescribed {
		b.learn(st.name, st, nil, plan)
		b.send(plan, proto.Sync)
	}
	b.undescribed = nil
}
