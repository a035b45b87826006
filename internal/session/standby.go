package session

import (
	"slices"

	"pooler/internal/proto"
	"pooler/internal/server/catalog"
	"pooler/internal/sql/classify"
)

// A standby's backend takes no request that the caller has not allowed. While the reply to one is held back, it can be
// taken back, and is then offered again for the primary. A READ COMMITTED block runs only plain reads there, so it has
// nothing that another server lacks. It moves by becoming a deferred block again.

// routed is the state of a link that takes only the requests which are allowed.
type routed struct {
	// onlyChecks is set for a link to the primary that takes none, and only brings the catalog up to date.
	onlyChecks bool
	// allowed lasts to the end of one request.
	allowed bool
	// undoable is set until any of the reply to that has been passed on. before is the client's block as it was.
	undoable bool
	before   deferredBlock

	forced      bool
	fingerprint uint64
	catalog     *catalog.Snapshot
	// modes are those of the open block, which oneSnapshot keeps from moving.
	modes       classify.Modes
	oneSnapshot bool
	// mayBeNewBlock is set if a request may have ended that block and begun another, of which nothing is known.
	mayBeNewBlock bool
	// left is set once the block has ended here, to go on elsewhere. The standby's status is then no longer the client's.
	left bool
}

// Fallback says why a request or a transaction has left a standby.
type Fallback uint8

// The causes.
const (
	// StandbyFailed is for a standby that has refused the request, or has gone.
	StandbyFailed Fallback = iota + 1
	// SetUpFailed is for one that has refused what the client's requests need first, such as its settings.
	SetUpFailed
)

// MarkStandby is for a backend on a standby, before its first link.
func (b *Backend) MarkStandby() {
	b.standby = true
	b.state.MarkStandby()
}

// OnlyCheck follows Attach. The link then ends once the catalog and the client's login have been checked.
func (s *Session) OnlyCheck() { s.backend.routed.onlyChecks = true }

// AwaitsRoute reports whether a request inside a transaction on a standby waits for Allow, LeaveStandby or Refuse.
func (s *Session) AwaitsRoute() bool {
	b := s.backend
	return b != nil && b.standby && s.stalled && !s.left && s.refusal == nil && !b.routed.allowed && !b.lost && b.cut == nil &&
		b.phase == serving && b.replies.empty() && (b.status != proto.Idle || b.unsynced)
}

// awaitsServerInBlock reports whether a request of a transaction on a standby has yet to be given to any server.
func (s *Session) awaitsServerInBlock() bool {
	b := s.backend
	return s.AwaitsRoute() || b != nil && b.standby && s.block.moved && b.phase != serving
}

// CanMove reports whether the open transaction could go on at another server.
func (s *Session) CanMove() bool { return !s.backend.routed.oneSnapshot && !s.backend.unsynced }

// Allow lets the request that has been examined run on the linked standby.
func (s *Session) Allow(read Read) {
	b := s.backend
	r := &b.routed
	r.allowed, r.undoable, r.before = true, s.CanMove(), s.block
	r.forced, r.fingerprint = read.forced, read.fingerprint
	if b.touched {
		r.before = b.openBlock()
	} else {
		r.catalog, r.modes = read.Catalog, read.modes
	}
	r.oneSnapshot = r.oneSnapshot || read.oneSnapshot
	r.mayBeNewBlock = r.mayBeNewBlock || read.mayBeginBlock
	b.routedInput, b.heldReply, b.ahead.canceled = b.routedInput[:0], b.heldReply[:0], false
}

func (b *Backend) openBlock() deferredBlock {
	return deferredBlock{open: b.status != proto.Idle, failed: b.status == proto.Failed, moved: b.status != proto.Idle, modes: b.routed.modes}
}

// LeaveStandby ends the transaction on the standby by COMMIT or ROLLBACK, so that it goes on at the client's next backend.
func (s *Session) LeaveStandby(end string, plan *Plan) {
	b := s.backend
	s.block = b.openBlock()
	b.beginPhase(leaving, end, plan)
}

func (s *Session) leftStandby(plan *Plan) {
	b := s.backend
	b.phase, b.mayBeInBlock, b.routed.left = serving, false, true
	if s.needsSync() {
		s.beginSync(plan)
	} else {
		b.state.EndUnsuspected()
	}
}

// awaitAllowance stalls a request. Between transactions, that ends the link.
func (s *Session) awaitAllowance(plan *Plan) bool {
	b := s.backend
	if !s.drained(plan) {
		return false
	}
	b.StopLingering()
	if b.Pinned() && s.betweenTransactions() {
		plan.Fatal = proto.Fatalf(proto.FeatureNotSupported, "a read-only transaction has left state on a standby, which cannot move to the primary").
			WithHint("Run SET pooler.read_routing = off before such a transaction.")
	}
	return s.stall()
}

// noteRouted follows a frame that has been sent to a standby.
func (b *Backend) noteRouted(f proto.Frame) {
	if b.routed.undoable {
		b.routedInput = append(b.routedInput, f.Bytes...)
	}
	if f.Kind == proto.Query || f.Kind == proto.Sync || f.Kind == proto.FunctionCall {
		b.routed.allowed = false
	}
}

// holdReply keeps what the plan has for the client, for as long as the request may be taken back.
func (b *Backend) holdReply(plan *Plan) {
	b.routed.undoable = b.routed.undoable && plan.Fatal == nil && plan.ToClient.Len() < maxRouted
	if b.routed.undoable {
		b.heldReply = append(b.heldReply, plan.ToClient.Bytes()...)
		plan.ToClient.Reset()
	}
}

// takeBackAfter takes the request back if the primary may well succeed where the standby has failed, and reports whether
// it has. The error has rolled back all that the request did.
func (s *Session) takeBackAfter(err *proto.Error, r *reply, plan *Plan) bool {
	const lockTimeout = "55P03"
	b, class := s.backend, err.Code[:min(2, len(err.Code))]
	own := r != nil && r.own
	// These are a write, an unlogged table, a lock and a transaction ID. The others are conflicts, faults and missing objects.
	refusesAlways := err.Code == "25006" || class == "0A" || err.Code == proto.NotInPrerequisiteState || err.Code == proto.InternalError
	refusesNow := slices.Contains([]string{"08", "3F", "40", "42", "53", "55", "57", "58", "XX"}, class)
	switch {
	case !s.mayTakeBack() || err.IsFatal() || err.Code == proto.QueryCanceled && !own || err.Code == lockTimeout:
		return false
	case own && (b.phase != serving || r.ahead) && err.Code != proto.QueryCanceled:
		plan.Fallback = SetUpFailed
	case refusesAlways || refusesNow:
		plan.Fallback = StandbyFailed
	default:
		return false
	}
	// A statement that is simply wrong would otherwise cost a backend each time.
	if (refusesAlways || class == "42" || class == "3F") && plan.Fallback == StandbyFailed && b.routed.fingerprint != 0 {
		b.routed.catalog.Remember(b.routed.fingerprint)
	}
	s.takeBack("the standby has refused a request: "+err.Message, plan)
	return true
}

func (s *Session) mayTakeBack() bool {
	return s.backend.routed.undoable && !s.left && s.backend.cut == nil
}

// SurvivesStandby reports whether the client would lose nothing with its standby. A request that a comment has sent
// there may have acted outside the server.
func (s *Session) SurvivesStandby() bool {
	b := s.backend
	between := s.CanMove() && b.phase == serving && b.replies.empty() && !b.routed.allowed
	return b.standby && !s.left && b.cut == nil && (s.mayTakeBack() && (!b.routed.forced || !b.touched) || between || b.phase == leaving)
}

// standbyLost is BackendFailed for a client that SurvivesStandby.
func (s *Session) standbyLost(err *proto.Error, plan *Plan) {
	b := s.backend
	if b.routed.undoable {
		plan.Fallback = StandbyFailed
		s.takeBack(err.Message, plan)
		return
	}
	if b.status != proto.Idle {
		s.block = b.openBlock()
	}
	b.lose(err.Message)
}

// takeBack gives up the backend, and makes the session as it was before the request.
func (s *Session) takeBack(reason string, plan *Plan) {
	b := s.backend
	// A statement that the standby has prepared for the client would be a duplicate on the primary.
	sent := b.routedInput
	b.undoReplies()
	for f, ok := proto.Next(sent); ok; f, ok = proto.Next(sent) {
		if name, _, _, isParse := proto.CutParse(f.Body()); f.Kind == proto.Parse && isParse && len(name) > 0 {
			s.statements.CloseLocally(name)
		}
		sent = sent[f.Size:]
	}
	b.lose(reason)
	plan.ToClient.Reset()
	plan.Unread = slices.Clone(b.routedInput)
	s.block, s.skipping, b.routed.undoable = b.routed.before, false, false
	if b.ahead.canceled {
		s.Refuse(canceledError())
	}
}
