package session

import "pooler/internal/proto"

const (
	nul = "\x00"
	// An empty list of parameter types, formats or values.
	noItems = "\x00\x00"
)

// expect queues the reply to a request that is being sent.
func (b *Backend) expect(request byte) *reply {
	r := b.replies.push(request)
	r.lone = !b.commanded
	b.unsynced = !r.endsInReady()
	b.commanded = b.unsynced && (b.commanded || request != proto.Close)
	b.unflushed = b.unsynced
	return r
}

// forward sends the client's request as it is.
func (s *Session) forward(f proto.Frame, plan *Plan) *reply {
	s.pass(f.Bytes, plan)
	return s.backend.expect(f.Kind)
}

// pass sends the end of what has arrived of the client's request, and so the rest of it.
func (s *Session) pass(data []byte, plan *Plan) {
	plan.ToServer.Forward(data)
	s.request.passing = true
}

// send sends a request of our own.
func (b *Backend) send(plan *Plan, request byte, parts ...string) *reply {
	plan.ToServer.Message(request, parts...)
	r := b.expect(request)
	r.own = true
	return r
}

func (b *Backend) closeStatement(name string, plan *Plan) *reply {
	return b.send(plan, proto.Close, string(proto.Statement), name, nul)
}

func (b *Backend) describeStatement(name string, plan *Plan) *reply {
	return b.send(plan, proto.Describe, string(proto.Statement), name, nul)
}

// query runs SQL of our own between the client's transactions.
func (b *Backend) query(sql string, plan *Plan) {
	b.send(plan, proto.Query, sql, nul)
	b.unnamedHere = false
}

// execute runs SQL of our own inside the client's batch, and leaves its unnamed statement and portal alone.
func (b *Backend) execute(sql string, plan *Plan) *reply {
	name := b.cache.Prefix() + "own"
	b.closeStatement(name, plan) // an error may have left it
	b.send(plan, proto.Parse, name, nul, sql, nul, noItems)
	b.send(plan, proto.Bind, name, nul, name, nul, noItems, noItems, noItems)
	b.closeStatement(name, plan)
	b.send(plan, proto.Execute, name, nul, "\x00\x00\x00\x00")
	return b.send(plan, proto.Close, string(proto.Portal), name, nul)
}

// absentName names no statement on the server.
func (b *Backend) absentName() string { return b.cache.Prefix() + "none" }

// refuse fails the client's request with our own error. The server is made to fail too, so that it aborts the
// transaction and skips what it would skip.
func (s *Session) refuse(request byte, err *proto.Error, plan *Plan) *reply {
	b := s.backend
	var r *reply
	if request == proto.Query {
		r = b.send(plan, proto.Query, "DEALLOCATE ", b.absentName(), nul)
		s.dropsUnnamed(r)
	} else {
		r = b.describeStatement(b.absentName(), plan)
	}
	r.own, r.refusal = false, err
	return r
}

// drained reports whether every reply has arrived. If not, the present request stalls until they have.
func (s *Session) drained(plan *Plan) bool {
	b := s.backend
	if b.replies.empty() {
		b.barrier, b.copyExpected = false, false
		return true
	}
	if b.unflushed {
		plan.ToServer.Message(proto.Flush)
		b.unflushed = false
	}
	return s.stall()
}

// await stalls the present request until what has been sent for it is answered.
func (s *Session) await(plan *Plan) bool {
	s.backend.barrier = true
	s.drained(plan)
	return false
}

// stall returns false, for a request that is not consumed.
func (s *Session) stall() bool {
	s.stalled = true
	return false
}
