package session

import (
	"cmp"

	"pooler/internal/config"
	"pooler/internal/proto"
	"pooler/internal/sql/classify"
	"pooler/internal/sql/sqlscan"
)

// A lone BEGIN can be answered with no backend, and sent with the transaction's first statement. The backend is then held
// for one of the client's round trips fewer. Nothing differs but now(), since a snapshot begins with that statement.

// deferredBlock is a transaction block that the client has begun, and no backend has yet.
type deferredBlock struct {
	open bool
	// failed is set if a request in it has been refused.
	failed bool
	// moved is set if it has run on a standby.
	moved bool
	modes classify.Modes
}

func (d deferredBlock) status() byte {
	switch {
	case d.failed:
		return proto.Failed
	case d.open:
		return proto.InTransaction
	}
	return proto.Idle
}

// InDeferredBlock reports whether the client is in a transaction that has no backend yet.
func (s *Session) InDeferredBlock() bool { return s.block.open }

// LocalControl is a request that AnswerControl can answer. The zero value stands for any other.
type LocalControl struct {
	classify.Request
	classify.Control
}

// ReadControl looks at the request, at the start of data, for which the session needs a backend. It finds a BEGIN that
// is sure to succeed, or the end of a deferred block.
func (s *Session) ReadControl(data []byte) LocalControl {
	if s.options.Mode != config.TransactionMode || s.LoggingIn() {
		return LocalControl{}
	}
	request, text, name := classify.ReadStatement(data, s.options.MaxPacketSize)
	if st := s.statements.Lookup(name); len(name) > 0 && st != nil && st.TakesNothing() {
		text = proto.ReadOnlyBytes(st.Text())
	}
	control := classify.ReadControl(text)
	switch {
	case control.Tag == "", control.Begins() == s.block.open, request.Unsynced && !control.Begins(), !request.BindsNothing(data):
		return LocalControl{}
	case control.Modes.NeedPrimary() && s.Parameters().Get("in_hot_standby") != "off":
		return LocalControl{}
	}
	return LocalControl{request, control}
}

// DeclaresReadOnly reports whether a BEGIN with the modes would begin a read-only transaction.
func (s *Session) DeclaresReadOnly(modes classify.Modes) bool {
	const name = "default_transaction_read_only"
	return modes.ReadOnly(cmp.Or(s.state.Told().Get(name), s.state.Settings().Get(name)) == "on")
}

// AnswerControl answers what ReadControl has found in data.
func (s *Session) AnswerControl(control LocalControl, data []byte, plan *Plan) {
	out, tag := &plan.ToClient, control.Tag
	if s.block.failed {
		tag = "ROLLBACK"
	}
	s.block = deferredBlock{open: control.Begins(), modes: control.Modes}
	s.wantsBackend = false
	if control.Simple || control.Parses() {
		s.replaceUnnamedLocally(control.Definition(data))
	} else {
		plan.Counts.Binds++
	}
	if control.Parses() {
		out.Message(proto.ParseComplete)
	}
	if !control.Simple {
		out.Message(proto.BindComplete)
	}
	if control.Describes {
		out.Message(proto.NoData)
	}
	out.Message(proto.CommandComplete, tag, nul)
	if control.Unsynced {
		return
	}
	plan.Counts.Queries++
	if !s.block.open {
		plan.Counts.Transactions++
		s.deliverNotifications(plan)
	}
	out.Ready(s.block.status())
}

func (s *Session) beginAhead(plan *Plan) {
	b := s.backend
	sender{b, plan}.runOwn(s.block.modes.BeginSQL())
	sender{b, plan}.send(proto.Close, string(proto.Portal), nul).begins = true
	b.status = proto.InTransaction
	b.suspect(sqlscan.Effects{Flags: sqlscan.Begins}, nil)
}

// beginAlone waits for the answer. Whatever fails after the first BEGIN leaves a failed block, as the client expects.
func (s *Session) beginAlone(plan *Plan) progress {
	b := s.backend
	out := sender{b, plan}
	if s.block.failed {
		out.query("BEGIN;DEALLOCATE " + b.statements.AbsentName()).begins = true
		b.barrier = true
		s.drained(plan)
		return stalled
	}
	sql := "BEGIN"
	if s.block.modes != 0 {
		sql += ";" + s.block.modes.BeginSQL()
	}
	out.query(sql).begins = true
	return s.awaitInjected(plan)
}

// begun follows the last reply to the BEGIN.
func (s *Session) begun(plan *Plan) {
	s.block = deferredBlock{}
	if s.backend.status == proto.Idle {
		plan.Fatal = proto.Fatalf(proto.ConnectionFailure, "the server could not begin the transaction")
	}
}
