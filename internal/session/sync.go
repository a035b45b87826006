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
	describing            // The client's statements are described.
	listing               // They are parsed inside a transaction block, for pg_prepared_statements.
	pausing               // Nothing runs: the pool has no room for another pin yet, or another client reads the catalog.
	undoing               // What needed a refused pin is undone.
	subscribing           // Nothing runs: the database's shared connection is asked to listen.
	unlistening           // The backend stops listening.
	replaying             // The backend gets the client's settings.
	resetting             // server_reset_query runs.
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
	case connstate.AwaitPin:
		b.phase, plan.RetryAfter = pausing, connstate.PinPause
	case connstate.RefusePin:
		undo, err := b.state.RefusePin(sender{b, plan})
		if err.IsFatal() {
			plan.Fatal = err
			b.lose(err.Message)
			return
		}
		plan.ToClient.Error(err)
		b.beginPhase(undoing, undo, plan)
	case connstate.Subscribe:
		b.phase, plan.Subscribe = subscribing, true
	case connstate.Unlisten:
		b.beginPhase(unlistening, sql, plan)
	case connstate.Replay:
		b.beginPhase(replaying, sql, plan)
	case connstate.Done:
		s.resume(plan)
	}
}

// Retry answers Plan.RetryAfter.
func (s *Session) Retry(plan *Plan) { s.endWait(pausing, plan) }

// Subscribed answers Plan.Subscribe: the shared connection listens to Channels, and has delivered all that came before.
func (s *Session) Subscribed(plan *Plan) { s.endWait(subscribing, plan) }

func (s *Session) endWait(waiting phase, plan *Plan) {
	if b := s.backend; b != nil && b.phase == waiting && !b.lost {
		s.syncState(plan)
	}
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
		b.owesReady = false
		s.announce(b.state.Reported(), plan)
		s.deliverNotifications(plan)
		plan.ToClient.Ready(proto.Idle)
	}
	s.statements.SetParameters(b.state.Reported(), s.state.Settings())
	if s.resetsAlways() {
		b.reset(s.options.ResetQuery, plan)
	}
}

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
	case b.phase == checkingLogin:
		s.loginChecked(err, plan)
		return
	case b.phase == readingCatalog:
		b.state.CatalogRead(err)
	case b.phase == probing:
		fatal = b.state.Probed(err)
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

// repeatPhase sends our query again, if a cancel request for the client's transaction may have come late and hit it.
func (b *Backend) repeatPhase(plan *Plan) bool {
	const maxRetries = 3
	repeatable := b.phase == undoing || b.phase == unlistening || b.phase == replaying || b.phase == resetting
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
	// What an earlier client left can be the cause: a short statement_timeout, or temp_buffers that are in use.
	blameBackend := b.used && !b.touched && (!s.LoggingIn() || err.Code == proto.QueryCanceled)
	switch {
	case !s.LoggingIn() && b.state.RetryReplay(err):
		s.syncState(plan)
	case blameBackend && s.retries < maxRetries:
		s.BackendFailed(err, plan)
	default:
		b.phase = serving
		plan.Fatal = err.AsFatal()
	}
}
