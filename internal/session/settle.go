package session

import (
	"pooler/internal/proto"
)

// phase says whose requests a backend is answering. In all but serving they are ours, and the client's wait.
type phase uint8

const (
	serving phase = iota
	checking
	connecting
	probing
	describing
	undoing
	subscribing // no request is under way: the shared connection is being asked
	awaitingPin // nor is one here
	unlistening
	replaying
	resetting
)

// unsettled reports whether the transaction that has just ended leaves anything for settle to do.
func (s *Session) unsettled() bool {
	b := s.backend
	return b.reported != b.settled || b.applied != s.settings || len(b.undescribed) > 0 || s.needsReview() || s.resetsAlways()
}

// settle brings backend and session into agreement, one round trip at a time. It runs between transactions: before
// the client's first request, and before the ReadyForQuery after its last.
func (s *Session) settle(plan *Plan) {
	b := s.backend
	if s.linkedForLife() && b.touched && !b.wasReset && b.reported != b.settled {
		s.adoptReported()
	}
	switch {
	case b.needsCheck:
		s.phase, b.needsCheck = checking, false
		b.query(s.options.checkText(), plan)
	case !b.connected && b.ConnectQuery != "":
		s.connect(plan)
	case s.left:
		s.settleLeft(plan)
	case b.probeDue:
		s.phase = probing
		b.query(b.probe(), plan)
	case len(b.undescribed) > 0:
		s.phase = describing
		s.describePrepared(plan)
	case b.pinsDue && !s.repin(plan):
	case b.subscribeDue:
		s.phase, b.subscribeDue, plan.Subscribe = subscribing, false, true
	case b.listening:
		s.phase, b.listening = unlistening, false
		b.query("UNLISTEN *", plan)
	case b.applied != s.settings || b.uncertain || b.wipe:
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
	switch {
	case b.holds != 0 || b.unreviewed || b.probeDue || b.listening || b.pinsDue && !s.mapsNames && len(s.names) > 0:
		// Closing is the one way that is sure to take everything with it.
		b.lose("its client left state on it")
	case b.touched && !b.wasReset && s.linkedForLife() && s.options.ResetQuery != "":
		s.reset(plan)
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
		s.deliverNotifications(plan)
		plan.ToClient.Ready(proto.Idle)
	}
	s.parsing.update(b.reported, s.settings)
	if s.resetsAlways() {
		s.reset(plan)
	}
}

// endPhase takes the outcome of our own requests.
func (s *Session) endPhase(plan *Plan) {
	b := s.backend
	err := b.takeFailure()
	switch {
	case b.status != proto.Idle:
		s.BackendFailed(proto.Fatalf(proto.ConnectionFailure, "connect_query, server_reset_query or server_check_query left a transaction open"), plan)
		return
	case s.phase == replaying && err != nil:
		s.replayFailed(err, plan)
		return
	case s.phase == replaying:
		s.replayed()
	case s.phase == connecting:
		plan.Complaint = err
		s.askBaseline(plan)
		return
	case s.phase == probing && b.baselineDue && err == nil:
		s.takeBaseline()
	case s.phase == probing && !b.baselineDue:
		s.probed(err)
		if err := s.excess(); err != nil {
			s.BackendFailed(err, plan)
			return
		}
	case s.phase == describing: // a statement that is stale already keeps no shape
	case err != nil:
		s.BackendFailed(proto.Fatalf(proto.ConnectionFailure, "the server failed a query that checks or resets the connection: %s", err.Message), plan)
		return
	case s.phase == resetting && !s.endReset():
		return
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
