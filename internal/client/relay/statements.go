package relay

import (
	"fmt"
	"time"

	"go.uber.org/zap"

	"pooler/internal/observe/queries"
	"pooler/internal/pool"
	"pooler/internal/process/logging"
	"pooler/internal/proto"
	"pooler/internal/session"
)

// These follow each statement and transaction, for SHOW QUERIES, traces and log_min_duration.

// meterLocked counts what the plan has completed on a backend.
func (c *client) meterLocked(b *Backend, activity session.Activity, e *event) {
	state := queries.Unused
	switch activity {
	case session.Running, session.Preparing:
		state = queries.Running
	case session.IdleInTransaction:
		state = queries.Idle
	}
	b.meter.Enter(state, e.now)
	runs := e.plan.Runs
	for i, run := range runs {
		c.finishRunLocked(b, run, len(runs)-i, e.now)
	}
	e.plan.Runs = runs[:0]
	if e.plan.Counts.Transactions > 0 {
		c.endTransactionLocked(b, e.now)
	}
}

// stopMeterLocked comes before the end of a link, which may be in the middle of a statement.
func (c *client) stopMeterLocked(b *Backend, now pool.Instant) {
	if !b.protocol.Lost() {
		b.meter.ChargeIdle(now)
		return
	}
	b.meter.Enter(queries.Unused, now)
	if statement, unfinished := b.protocol.Statement(); unfinished && c.state.ended() {
		c.finishRunLocked(b, queries.Run{Result: statement, ErrorCode: proto.ConnectionFailure}, 1, now)
	}
	c.endTransactionLocked(b, now)
}

func (c *client) finishRunLocked(b *Backend, run queries.Run, remaining int, now pool.Instant) {
	call := b.meter.Finish(run, remaining)
	if run.TraceParent != "" {
		c.traceLocked(queries.Span{Run: run, Call: call, Server: logging.Address(b.login.Net.RemoteAddr())}, now)
	}
}

// countUnservedLocked counts the request that has waited in vain.
func (c *client) countUnservedLocked(err *proto.Error, now pool.Instant) {
	run := queries.Run{Result: c.session.WaitingStatement(c.input.Bytes()), ErrorCode: err.Code}
	if run.Statement == nil || c.times.waitingAt == 0 {
		return
	}
	call := queries.Call{Wait: now - c.times.waitingAt, Failed: true}
	c.relay.pooler.Queries.Add(c.route.Home().Database, run.Statement, call)
	if run.TraceParent != "" {
		c.traceLocked(queries.Span{Run: run, Call: call}, now)
	}
}

func (c *client) traceLocked(span queries.Span, now pool.Instant) {
	if tracer := c.relay.pooler.Tracer; tracer != nil {
		span.End, span.Database, span.User = pool.WallTime(now), c.route.Home().Database, c.route.User
		tracer.Trace(span)
	}
}

func (c *client) endTransactionLocked(b *Backend, now pool.Instant) {
	t, least := b.meter.EndTransaction(now), c.route.Config.LogMinDuration
	if least == 0 || t.Slowest == nil || t.Duration() < least {
		return
	}
	milliseconds := func(name string, d time.Duration) zap.Field { return zap.Float64(name, float64(d.Microseconds())/1000) }
	fields := append(c.fieldsLocked(),
		zap.String("application", c.applicationNameLocked()), zap.Uint32("pid", b.login.PID),
		milliseconds("duration_ms", t.Duration()), milliseconds("wait_ms", t.Wait), milliseconds("server_ms", t.Backend), milliseconds("idle_ms", t.Idle),
		zap.Int("statements", t.Statements), zap.String("fingerprint", fmt.Sprintf("%016x", t.Slowest.Fingerprint)), zap.String("statement", t.Slowest.Text))
	if t.ErrorCode != "" {
		fields = append(fields, zap.String("sqlstate", t.ErrorCode))
	}
	c.relay.pooler.Log.Info("slow transaction", fields...)
}

// statementLocked returns what the client runs or waits to run, or else what it ran last on its backend.
func (c *client) statementLocked() string {
	statement := c.session.WaitingStatement(c.input.Bytes())
	if c.state.linked() {
		if sent, unfinished := c.backend.protocol.Statement(); unfinished || statement.Statement == nil {
			statement = sent
		}
	}
	if statement.Statement == nil {
		return ""
	}
	return statement.Text
}
