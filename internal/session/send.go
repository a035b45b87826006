package session

import (
	"pooler/internal/prepared"
	"pooler/internal/proto"
	"pooler/internal/sql/settings"
)

const (
	nul = "\x00"
	// noItems is an empty list of parameter types, formats or values.
	noItems = "\x00\x00"
	// allRows is an Execute's limit on rows.
	allRows = "\x00\x00\x00\x00"
)

// expect queues the reply to a request that is being sent.
func (b *Backend) expect(request byte) *reply {
	r := b.replies.push(request)
	r.lone = !b.hasCommand
	b.unsynced = !r.endsInReady()
	b.hasCommand = b.unsynced && (b.hasCommand || request != proto.Close)
	b.unflushed = b.unsynced
	if !b.unsynced {
		b.lastReady = b.replies.pushed
	}
	return r
}

// expectForClient is expect for a request of the client's.
func (b *Backend) expectForClient(request byte) *reply {
	r := b.expect(request)
	if r.endsInReady() {
		r.fingerprint, b.fingerprint = b.fingerprint, 0
	}
	return r
}

// setPending says what the newest reply, r, changes about prepared statements.
func (b *Backend) setPending(r *reply, pending prepared.Pending) {
	r.pending = pending
	if pending.ChangesNames() {
		b.namesChanged = b.replies.pushed
	}
	if pending.ChangesUnnamed() {
		b.unnamedChanged = b.replies.pushed
	}
}

// endSeries follows a client's Sync, Query or FunctionCall.
func (b *Backend) endSeries() {
	b.namesBeforeSeries = b.namesChanged
	// A subscription and a new catalog belong before the ReadyForQuery of their own transaction.
	b.barrier = b.barrier || b.barrierAtSync || b.state.EndsWithSync()
	// A failure ahead of this series would not stop the next.
	b.barrier = b.barrier || b.awaitsAhead()
	b.barrierAtSync = false
	b.statements.EndSeries()
}

// forward sends the client's request as it is.
func (s *Session) forward(f proto.Frame, plan *Plan) *reply {
	s.pass(f.Bytes, plan)
	return s.backend.expectForClient(f.Kind)
}

// pass sends what has arrived of the client's request, and lets the rest of it follow.
func (s *Session) pass(data []byte, plan *Plan) {
	plan.ToServer.Forward(data)
	s.request.passing = true
}

// sender sends our own requests to a backend.
type sender struct {
	backend *Backend
	plan    *Plan
}

func (out sender) send(request byte, parts ...string) *reply {
	out.plan.ToServer.Message(request, parts...)
	r := out.backend.expect(request)
	r.own = true
	return r
}

// query runs SQL outside a series.
func (out sender) query(sql string) *reply {
	out.backend.statements.LoseUnnamed()
	return out.send(proto.Query, sql, nul)
}

// Send, Execute, Assign, Sync and CountParse make a sender a prepared.Sender.
func (out sender) Send(request byte, pending prepared.Pending, parts ...string) {
	r := out.send(request, parts...)
	r.own = !pending.ForClient()
	out.backend.setPending(r, pending)
}

func (out sender) Execute(sql string) {
	name := out.backend.statements.Prefix() + "own"
	out.send(proto.Close, string(proto.Statement), name, nul) // An error may have left it.
	out.send(proto.Parse, name, nul, sql, nul, noItems)
	out.send(proto.Bind, name, nul, name, nul, noItems, noItems, noItems)
	out.send(proto.Close, string(proto.Statement), name, nul)
	out.send(proto.Execute, name, nul, allRows)
	out.send(proto.Close, string(proto.Portal), name, nul)
}

func (out sender) Assign(a settings.Assignments) {
	for _, sql := range a.Statements(out.backend.state.SetConfigWorks()) {
		out.Execute(sql)
	}
}

func (out sender) Sync() {
	if out.backend.unsynced {
		out.send(proto.Sync)
	}
}

func (out sender) CountParse() { out.plan.Counts.ServerParses++ }

// refuse fails the client's request with our own error. The server is made to fail too, so that it aborts the
// transaction and skips what it would skip.
func (out sender) refuse(request byte, err *proto.Error) *reply {
	b := out.backend
	var r *reply
	if request == proto.Query || request == proto.FunctionCall {
		r = out.send(proto.Query, "DEALLOCATE ", b.statements.AbsentName(), nul)
		b.setPending(r, b.statements.DropUnnamed())
	} else {
		r = out.send(proto.Describe, string(proto.Statement), b.statements.AbsentName(), nul)
	}
	r.own, r.refusal = false, err
	return r
}
