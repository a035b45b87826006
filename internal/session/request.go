package session

import (
	"pooler/internal/proto"
	"pooler/internal/sql/sqlscan"
)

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
				s.scanStreamed(part)
			}
			continue
		}
		f, ok := proto.Next(rest)
		s.request.passing = false
		if !ok || !s.takeRequest(f, plan) {
			break
		}
		rest = rest[len(f.Bytes):]
		s.request.remaining = f.Size - len(f.Bytes)
	}
	// A COPY that fails is answered while its last message is still on its way.
	if b := s.backend; b != nil && b.unreviewed && !s.left && !b.lost && s.atRest() {
		b.unreviewed = false
		if s.unsettled() {
			s.beginReview(plan)
		}
	}
	return len(data) - len(rest)
}

// takeRequest reports whether it consumed the frame. The same holds for the functions that it calls.
func (s *Session) takeRequest(f proto.Frame, plan *Plan) bool {
	b := s.backend
	if s.phase != serving || s.riding || s.keyData != nil || b != nil && b.lost {
		return s.stall()
	}
	if s.hasLongTarget(f) {
		if !f.Whole() {
			return false
		}
		f = shortenTarget(f)
	}
	if err := f.CheckRequest(s.options.MaxPacketSize); err != nil {
		return s.malformed(err, plan)
	}
	switch {
	case f.Kind == proto.Query && s.options.ExtendedOnly:
		return s.malformed(proto.Fatalf(proto.ProtocolViolation, "PQexec disallowed").
			WithHint("disable_pqexec allows only the extended query protocol."), plan)
	case b != nil && b.copyIn:
		return s.takeCopy(f, plan)
	case b != nil && s.blocked(f.Kind, plan):
		return false
	case f.Kind == proto.Terminate:
		plan.Terminated = b == nil || s.drained(plan)
		return plan.Terminated
	case f.Kind == proto.CopyData, f.Kind == proto.CopyDone, f.Kind == proto.CopyFail:
		return true // left over from a COPY that failed
	case s.skipping && f.Kind != proto.Sync:
		return true
	case !s.hasEnoughOf(f):
		return false
	case s.canceled:
		return s.failCanceled(f, plan)
	case b == nil:
		return s.takeUnlinked(f, plan)
	case b.uncertain && !b.touched: // a cancel request has kept the link past the reset query
		s.settle(plan)
		return s.stall()
	}
	b.touched, s.retries = true, 0
	return s.relay(f, plan)
}

func (s *Session) blocked(request byte, plan *Plan) bool {
	b := s.backend
	if b.copyExpected || b.barrier && (request != proto.Sync || !b.unsynced) {
		return !s.drained(plan)
	}
	return b.replies.len() >= maxReplies && !s.stall()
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
		_, _, _, ok := cutBind(f.Body())
		return ok
	}
	// What a Query names has to be on the backend first, and a failed transaction takes no DISCARD SEQUENCES.
	b := s.backend
	return f.Kind == proto.Query && (!s.mapsNames || len(s.names) == 0) && !s.Listens() && (b == nil || b.status != proto.Failed)
}

func (s *Session) relay(f proto.Frame, plan *Plan) bool {
	b := s.backend
	switch f.Kind {
	case proto.Query:
		return s.takeQuery(f, plan)
	case proto.Parse:
		return s.takeParse(f, plan)
	case proto.Bind:
		return s.takeBind(f, plan)
	case proto.Describe:
		return s.takeDescribe(f, plan)
	case proto.Execute:
		return s.takeExecute(f, plan)
	case proto.Close:
		return s.takeClose(f, plan)
	case proto.Flush:
		s.pass(f.Bytes, plan)
		b.unflushed = false
	case proto.Sync:
		s.forward(f, plan)
		s.skipping = false
		b.endBatch()
	case proto.FunctionCall:
		return s.takeFunctionCall(f, plan)
	}
	return true
}

func (b *Backend) endBatch() {
	b.namesFence, b.batchUnnamed, b.verifying = b.namesChanged, nil, nil
	// A refused pin and a subscription both belong before the ReadyForQuery of their own transaction.
	b.barrier = b.barrier || b.barrierAtSync || b.suspect.flags&(mayPin|sqlscan.Listens) != 0
	b.barrierAtSync, b.parsingUnsure, b.shown = false, false, false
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

// malformed ends the connection, after the replies to what came before.
func (s *Session) malformed(err *proto.Error, plan *Plan) bool {
	if b := s.backend; b == nil || b.copyIn || s.drained(plan) {
		plan.Fatal = err
	}
	return false
}

func (s *Session) invalidFormat(plan *Plan) bool {
	return s.malformed(proto.Fatalf(proto.ProtocolViolation, "invalid message format"), plan)
}

// failCanceled answers a request that was cancelled before it was sent.
func (s *Session) failCanceled(f proto.Frame, plan *Plan) bool {
	s.canceled = false
	plan.ToClient.Error(proto.Errorf(proto.QueryCanceled, "canceling statement due to user request"))
	if f.Kind == proto.Query || f.Kind == proto.FunctionCall {
		plan.ToClient.Ready(proto.Idle)
	} else {
		s.skipping = true
	}
	return true
}

// Terminates reports whether the unconsumed bytes lead up to a goodbye, so that their requests must still run.
func (s *Session) Terminates(data []byte) bool {
	for data = data[min(s.request.remaining, len(data)):]; ; {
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
