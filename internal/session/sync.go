package session

import (
	"pooler/internal/config"
	"pooler/internal/proto"
	"pooler/internal/session/connstate"
)

// phase says whose requests a backend is answering. In all but serving they are ours, and the client's wait.
type phase uint8

const (
	serving         phase = iota
	checking              // server_check_query runs, or other clients' aliases are closed.
	connecting            // connect_query runs.
	probingBaseline       // The server is asked what connect_query has set.
	checkingLogin         // The server is asked whether it would admit a new client of the role.
	readingCatalog        // The database's catalog is checked or read.
	probing               // The server is asked what the client's transaction has changed.
	probingEarly          // The same, by a probe that has followed the client's request.
	describing            // The client's statements are described.
	listing               // They are parsed inside a transaction block, for pg_prepared_statements.
	pausing               // Nothing runs: another client reads the catalog.
	subscribing           // Nothing runs: the database's shared connection is asked to listen.
	unlistening           // The backend stops listening.
	replaying             // The backend gets the client's settings.
	resetting             // server_reset_query runs.
	leaving               // A transaction is ended on a standby, to go on at the primary.
)

// needsSync reports whether the transaction that has just ended leaves anything for syncState to do.
func (s *Session) needsSync() bool { return s.backend.state.NeedsSync() || s.resetsAlways() }

// resetsAlways reports whether the transaction that has just ended is to be followed by server_reset_query.
func (s *Session) resetsAlways() bool {
	o, b := s.options, s.backend
	return o.ResetAlways && o.ResetQuery != "" && !o.sessionMode() && b.touched && !b.Pinned()
}

// beginSync is syncState after a transaction, beginning with what must be asked of the server.
func (s *Session) beginSync(plan *Plan) {
	if s.state.Tracks() || !s.options.sessionMode() {
		s.backend.state.BeginSync()
	}
	s.syncState(plan)
}

// syncState brings backend and client into agreement, one round trip at a time. It runs between transactions: before
// the client's first request, and before the ReadyForQuery after its last. Each answer leads back here through endPhase.
func (s *Session) syncState(plan *Plan) {
	b := s.backend
	if s.options.sessionMode() && b.touched && !b.wasReset {
		b.state.AdoptReported()
	}
	switch {
	case b.checkDue && s.options.CheckQuery == config.EmptyQuery:
		b.checkDue = false
		b.beginPhase(checking, "", plan)
	case b.checkDue:
		b.checkDue = false
		b.beginPhase(checking, s.options.CheckQuery, plan)
	case b.connectQuery != "":
		b.beginPhase(connecting, b.connectQuery, plan)
	case s.left:
		s.cleanUp(plan)
	case s.loginUnchecked:
		s.checkLogin(plan)
	case !b.touched && s.options.Login.WantsRecheck():
		var sql string
		b.loginCheck, sql = s.options.Login.BeginRecheck()
		b.beginPhase(checkingLogin, sql, plan)
	default:
		s.takeStep(plan)
	}
}

func (b *Backend) beginPhase(next phase, sql string, plan *Plan) {
	b.phase, b.phaseSQL = next, sql
	sender{b, plan}.query(sql)
}

func (s *Session) takeStep(plan *Plan) {
	b := s.backend
	b.ahead.replays = false
	switch step, sql := b.state.Next(); step {
	case connstate.ReadCatalog:
		b.beginPhase(readingCatalog, sql, plan)
	case connstate.AwaitCatalog:
		b.phase, plan.RetryAfter = pausing, connstate.CatalogPause
	case connstate.Replace:
		b.lose(connstate.CatalogChanged)
	case connstate.Probe:
		b.beginPhase(probing, sql, plan)
	case connstate.Describe:
		b.phase = describing
		b.statements.DescribePrepared(sender{b, plan})
	case connstate.Subscribe:
		b.phase, plan.Subscribe = subscribing, true
	case connstate.Unlisten:
		b.beginPhase(unlistening, sql, plan)
	case connstate.Replay, connstate.ReplayAhead:
		b.ahead.replays = step == connstate.ReplayAhead && s.maySendAhead()
		if b.ahead.replays {
			s.resume(plan)
		} else {
			b.beginPhase(replaying, b.state.ReplaySQL(), plan)
		}
	case connstate.Done:
		s.resume(plan)
	}
}

// Retry answers Plan.RetryAfter.
func (s *Session) Retry(plan *Plan) {
	if s.waitsIn(pausing) {
		s.syncState(plan)
	}
}

func (s *Session) waitsIn(p phase) bool {
	return s.backend != nil && s.backend.phase == p && !s.backend.lost
}

// cleanUp is the last step for a client that has left.
func (s *Session) cleanUp(plan *Plan) {
	b := s.backend
	b.phase = serving
	switch {
	case b.syncDue || b.state.KeepsClientState():
		// Closing is the one way that is sure to take everything with it.
		b.lose("its client left state on it")
	case b.touched && !b.wasReset && s.options.sessionMode() && s.options.ResetQuery != "":
		b.reset(s.options.ResetQuery, plan)
	}
}

func (b *Backend) reset(sql string, plan *Plan) {
	b.wasReset = true
	b.state.BeginReset()
	b.beginPhase(resetting, sql, plan)
}

// ConfirmTransaction sends the ReadyForQuery that syncState has withheld, if there is one. It comes before any fatal
// error, which a driver would otherwise take for the failure of a transaction that has committed.
func (s *Session) ConfirmTransaction(plan *Plan) {
	if b := s.backend; b != nil && b.owesReady && !s.MidResponse() {
		b.owesReady = false
		plan.ToClient.Ready(proto.Idle)
	}
}

// resume hands the backend to the client, once it has answered all of our requests.
func (s *Session) resume(plan *Plan) {
	b := s.backend
	if !b.replies.empty() {
		b.phase = checking
		return
	}
	b.phase, b.phaseRetries = serving, 0
	switch {
	case s.LoggingIn():
		s.Greet(b.state.Reported(), plan)
		plan.Greeted = true
	case b.owesReady:
		s.announce(b.state.Reported(), plan)
		s.deliverNotifications(plan)
		s.ConfirmTransaction(plan)
	}
	reported := b.state.Reported()
	if b.ahead.replays {
		reported = s.state.Told()
	}
	s.statements.SetParameters(reported, s.state.Settings())
	if s.resetsAlways() {
		b.reset(s.options.ResetQuery, plan)
	}
}
