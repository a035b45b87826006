package session

import "pooler/internal/proto"

// maxBuffered is the size over which a Query or an error is streamed where it can be.
const maxBuffered = 1 << 20

// FromClient takes the client's bytes and returns how many it consumed. The caller offers the rest again, with any
// new ones, after each change: more bytes, FromServer, Attach, Detach or Cancel.
func (s *Session) FromClient(data []byte, plan *Plan) int {
	rest := data
	s.stalled = false
	for len(rest) > 0 && !s.left && !plan.Ends() {
		if s.request.remaining > 0 {
			part := s.request.take(rest, &plan.ToServer)
			rest = rest[len(part):]
			if s.scanner != nil {
				s.scanStreamed(part, plan)
			}
			continue
		}
		s.request.passing = false
		f, ok := proto.Next(rest)
		if !ok || !s.takeRequest(f, rest[len(f.Bytes):], plan) {
			break
		}
		s.awaitsPin = false
		if b := s.backend; b != nil && b.awaitsAhead() {
			b.aheadInput = append(b.aheadInput, f.Bytes...)
		}
		if b := s.backend; b != nil && b.standby {
			b.noteRouted(f)
		}
		rest = rest[len(f.Bytes):]
		s.request.remaining = f.Size - len(f.Bytes)
	}
	// A COPY that fails is answered while its last message is still on its way.
	if b := s.backend; b != nil && b.syncDue && !s.left && !b.lost && s.atRest() {
		b.syncDue = false
		if s.needsSync() {
			s.beginSync(plan)
		}
	}
	return len(data) - len(rest)
}

// takeRequest reports whether it consumed the frame. So do the other functions whose names begin with take.
func (s *Session) takeRequest(f proto.Frame, following []byte, plan *Plan) bool {
	b := s.backend
	if s.runsUnlinked || s.LoggingIn() || b != nil && (b.phase != serving || b.lost || b.cut != nil) {
		return s.stall()
	}
	if s.statements.Renames() && hasLongName(f, s.options.MaxPacketSize) {
		if !f.Whole() {
			return false
		}
		f = withShortName(f)
	}
	if err := f.CheckRequest(s.options.MaxPacketSize); err != nil {
		return s.takeMalformed(err, plan)
	}
	switch {
	case f.Kind == proto.Query && s.options.ExtendedOnly:
		return s.takeMalformed(proto.Fatalf(proto.ProtocolViolation, "PQexec disallowed").
			WithHint("disable_pqexec allows only the extended query protocol."), plan)
	case b != nil && b.copyIn:
		return s.takeCopy(f, plan)
	case b != nil && b.blocks(f) && !s.drained(plan):
		return false
	case b != nil && b.replies.len() >= maxReplies:
		return s.stall()
	case f.Kind == proto.Terminate:
		plan.Terminated = b == nil || s.drained(plan)
		return plan.Terminated
	case f.Kind == proto.CopyData, f.Kind == proto.CopyDone, f.Kind == proto.CopyFail:
		return true // It is left over from a COPY that failed.
	case s.skipping && f.Kind != proto.Sync:
		return true
	case !s.hasEnoughOf(f):
		return false
	case b != nil && b.routed.left:
		return s.awaitAllowance(plan)
	case s.refusal != nil:
		return s.takeRefused(f, plan)
	case b == nil:
		return s.takeUnlinked(f, plan)
	case b.standby && !b.routed.allowed, b.routed.onlyChecks:
		return s.awaitAllowance(plan)
	case b.state.MaybeReset() && !b.touched:
		// A cancel request has kept the link past server_reset_query, so the settings must be replayed.
		s.syncState(plan)
		return s.stall()
	}
	b.touched, s.retries = true, 0
	mayProbe := b.mayProbeAfter(f, following)
	consumed := s.takeLinked(f, following, plan)
	if consumed && mayProbe {
		s.probeEarly(plan)
	}
	return consumed
}

// blocks reports whether a request must wait until the queue is empty.
func (b *Backend) blocks(f proto.Frame) bool {
	return b.copyExpected || b.barrier && (f.Kind != proto.Sync || !b.unsynced) ||
		b.awaitsAhead() && (!f.Whole() || len(b.aheadInput)+f.Size > maxAheadInput)
}

// hasEnoughOf reports whether as much of a request has arrived as it takes to decide about it.
func (s *Session) hasEnoughOf(f proto.Frame) bool {
	switch {
	case f.Whole():
		return true
	case f.Size <= maxBuffered:
		return false
	case f.Kind == proto.FunctionCall:
		return len(f.Body()) >= oidSize
	case f.Kind == proto.Bind:
		_, _, _, ok := proto.CutBind(f.Body())
		return ok
	}
	// What a Query names has to be on the backend first, and a failed transaction takes no DISCARD SEQUENCES.
	mayNeedAliases := s.statements.Renames() && s.statements.Len() > 0
	return f.Kind == proto.Query && !mayNeedAliases && !s.state.Listens() && !s.block.failed &&
		(s.backend == nil || s.backend.status != proto.Failed)
}

func (s *Session) takeLinked(f proto.Frame, following []byte, plan *Plan) bool {
	b := s.backend
	b.injecting = false
	if err := b.takeFailure(); err != nil {
		sender{b, plan}.refuse(f.Kind, err)
		return true
	}
	// The other requests may need a pin, which comes first.
	if f.Kind != proto.Query && f.Kind != proto.Parse && f.Kind != proto.Bind && f.Kind != proto.FunctionCall && s.sendAhead(f.Size, plan) != ready {
		return false
	}
	switch f.Kind {
	case proto.Query:
		return s.takeQuery(f, plan)
	case proto.Parse:
		return s.takeParse(f, following, plan)
	case proto.Bind:
		return s.takeBind(f, plan)
	case proto.Describe:
		return s.takeDescribe(f, plan)
	case proto.Execute:
		return s.takeExecute(f, plan)
	case proto.Close:
		return s.takeClose(f, plan)
	case proto.FunctionCall:
		return s.takeFunctionCall(f, plan)
	case proto.Flush:
		s.pass(f.Bytes, plan)
		b.unflushed = false
	case proto.Sync:
		s.forward(f, plan)
		s.skipping = false
		b.endSeries()
	}
	return true
}

// takeCopy takes a request while the server reads COPY data.
func (s *Session) takeCopy(f proto.Frame, plan *Plan) bool {
	b := s.backend
	switch f.Kind {
	case proto.Sync, proto.Flush:
		// The server ignores these now, but would answer a Sync that crossed its error.
	case proto.CopyData:
		s.pass(f.Bytes, plan)
	case proto.CopyDone, proto.CopyFail:
		s.pass(f.Bytes, plan)
		b.copyIn, b.unflushed = false, b.unsynced
		// Only a Query can go on to a second COPY.
		b.copyExpected = b.replies.at(0).request == proto.Query
	case proto.Terminate:
		plan.Terminated = true
	default:
		plan.Fatal = proto.Fatalf(proto.ProtocolViolation, "unexpected message type 0x%02X during COPY from stdin", f.Kind)
	}
	return true
}

// takeMalformed ends the connection, after the replies to what came before.
func (s *Session) takeMalformed(err *proto.Error, plan *Plan) bool {
	if b := s.backend; b == nil || b.copyIn || s.drained(plan) {
		plan.Fatal = err
	}
	return false
}

func invalidFormat() *proto.Error {
	return proto.Fatalf(proto.ProtocolViolation, "invalid message format")
}

// Incomplete returns the size of the message at the start of the unconsumed bytes, if the session waits for the rest of
// it, or else 0.
func (s *Session) Incomplete(data []byte) int {
	f, ok := proto.Next(data)
	if !ok || f.Whole() || s.request.remaining > 0 || f.CheckRequest(s.options.MaxPacketSize) != nil {
		return 0
	}
	return f.Size
}

// Terminates reports whether the unconsumed bytes lead up to a Terminate, so that their requests must still run.
func (s *Session) Terminates(data []byte) bool {
	data = data[min(s.request.remaining, len(data)):]
	for {
		f, ok := proto.Next(data)
		if !ok || !f.Whole() {
			return false
		}
		if f.Kind == proto.Terminate {
			return true
		}
		data = data[f.Size:]
	}
}

// hasLongName finds a Describe or Close that is too long for PostgreSQL only by its statement's name. PgBouncer
// replaces names, so applications behind it may have any.
func hasLongName(f proto.Frame, maxPacketSize int) bool {
	if f.Size <= proto.SmallMessage || f.Kind != proto.Describe && f.Kind != proto.Close {
		return false
	}
	allowed := f.Size <= maxBuffered && (maxPacketSize <= 0 || f.Size <= maxPacketSize)
	return allowed && (len(f.Body()) == 0 || f.Body()[0] == proto.Statement)
}

func withShortName(f proto.Frame) proto.Frame {
	kind, name, ok := proto.CutTarget(f.Body())
	if !ok {
		return f
	}
	var short proto.Output
	short.Message(f.Kind, string(kind), string(proto.CutName(name)), nul)
	f, _ = proto.Next(short.Bytes())
	return f
}
