package session

import (
	"regexp"
	"strings"

	"pooler/internal/proto"
	"pooler/internal/sql/classify"
	"pooler/internal/sql/sqlscan"
)

// A call of pg_cancel_backend or pg_terminate_backend may name a client. A lone one is answered with no backend. Any other
// runs on the server, which works out the argument, and warns that it has no such process. The pooler then sends the signal
// itself, drops the warning, and corrects the row.

// signaling is how far one of the latter has come.
type signaling uint8

const (
	noSignal signaling = iota
	// signalMissed and signalSent await the warning again, and signalRow the row.
	signalMissed
	signalSent
	signalRow
)

// SignalRequest asks the caller to signal a client, to call Signaled, and to offer the server's bytes again.
type SignalRequest struct {
	classify.Signal
	// Superuser is set if the client may belong to another user.
	Superuser bool
}

// ReadSignalCall returns the request for which the session needs a backend, if it is a lone call.
func (s *Session) ReadSignalCall(data []byte) *classify.SignalCall {
	// Nearly every request ends here, with no work done. Only a Bind has its text elsewhere.
	const window = 1024
	if len(data) == 0 || data[0] != proto.Bind && !classify.MaySignal(data[:min(len(data), window)]) {
		return nil
	}
	call := classify.ReadSignalCall(data, s.options.MaxPacketSize, s.statements.ScanOptions(), func(name []byte) []byte {
		if st := s.statements.Lookup(name); st != nil && !st.FromSQL() && s.statements.Renames() {
			return st.Bytes()
		}
		return nil
	})
	if call == nil || s.LoggingIn() || s.state.HasOtherRole() || s.block.failed {
		return nil
	}
	if name, _, _, _ := proto.CutParse(call.Parse); len(name) > 0 && !s.statements.MayAdd(name) {
		return nil
	}
	// Only a server can word its refusal of the function.
	if login := s.options.Login; login == nil && call.Terminates || login != nil && !login.MaySignal() {
		return nil
	}
	return call
}

// CancelItself answers a lone call that names its own client, as the server would.
func (s *Session) CancelItself() { s.Refuse(canceledError()) }

// BeginSignalCall holds the session's requests back until EndSignalCall.
func (s *Session) BeginSignalCall() { s.runsUnlinked, s.wantsBackend = true, false }

// EndSignalCall answers the call, which is at the start of data.
func (s *Session) EndSignalCall(data []byte, plan *Plan) (consumed int) {
	s.runsUnlinked = false
	call := s.ReadSignalCall(data) // The bytes may have moved.
	if call == nil {
		return 0
	}
	if name, _, definition, parses := proto.CutParse(call.Parse); len(name) > 0 {
		s.statements.AddLocally(call.Parse)
	} else if parses || call.Simple {
		s.replaceUnnamedLocally(definition)
	}
	plan.Counts.Queries++
	plan.ToClient.Copy(call.Reply)
	if !s.block.open {
		plan.Counts.Transactions++
		s.deliverNotifications(plan)
	}
	plan.ToClient.Ready(s.block.status())
	return call.Size
}

// takeNotice takes a NoticeResponse. r is nil if no reply is owed.
func (s *Session) takeNotice(r *reply, f proto.Frame, plan *Plan) bool {
	const longestWarning = 1000
	b := s.backend
	switch {
	case b.signaling == signalSent:
		b.signaling = signalRow
		return true
	case b.signaling == signalMissed:
		b.signaling = noSignal
	case r == nil || r.run.Statement == nil || f.Size > longestWarning || b.inBatch || s.left:
	case !f.Whole():
		return false
	default:
		plan.Signal = s.signalRequest(r, f.Body())
	}
	if plan.Signal == nil {
		s.deliver(r, f, plan)
	}
	return plan.Signal == nil
}

var executedName = regexp.MustCompile(`(?i)^execute (\w+)[^;]*$`)

// signalRequest returns nil unless the notice is about a call that the client's role may make.
func (s *Session) signalRequest(r *reply, notice []byte) *SignalRequest {
	b, statement := s.backend, r.run.Result
	if match := executedName.FindStringSubmatch(statement.Text); match != nil {
		if st := s.statements.Lookup([]byte(strings.ToLower(match[1]))); st != nil {
			statement = s.normalized(st, &b.normalizer)
		}
	}
	signal, ok := classify.MissedSignal(statement.Text, notice)
	superuser := b.state.Reported().Get("is_superuser") == "on"
	if !ok || b.mayHaveSetRole || s.state.HasOtherRole() && !superuser {
		return nil
	}
	return &SignalRequest{Signal: signal, Superuser: superuser}
}

// Signaled answers Plan.Signal.
func (b *Backend) Signaled(found bool) {
	b.signaling = signalMissed
	if found {
		b.signaling = signalSent
	}
}

// takeSignalRow takes the row that follows a signal.
func (s *Session) takeSignalRow(r *reply, f proto.Frame, plan *Plan) bool {
	if !f.Whole() && f.Size <= maxBuffered {
		return false
	}
	s.backend.signaling = noSignal
	if row, ok := classify.Succeeded(f.Body()); ok {
		plan.ToClient.Copy(proto.Append(nil, row))
	} else {
		s.deliver(r, f, plan)
	}
	return true
}

// followRole notes a request that may set the role, even for one transaction. The server reports no such change.
func (b *Backend) followRole(flags sqlscan.Flags) {
	b.mayHaveSetRole = b.mayHaveSetRole || flags&sqlscan.AltersParsing != 0
}
