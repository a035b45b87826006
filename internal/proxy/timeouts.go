package proxy

import (
	"time"

	"pooler/internal/config"
	"pooler/internal/pool"
	"pooler/internal/proto"
	"pooler/internal/session"
)

func (c *client) expire(t *turn) {
	switch err, activity := c.overdue(t.now), c.session.Activity(); {
	case err == nil && c.waitIsLong(t.now):
		c.toldOfWait = true
		t.plan.ToClient.Copy(proto.AppendNotice(nil, "No server connection available in postgres backend, client being queued"))
	case err == nil:
	case activity == session.Preparing || activity == session.Cleaning:
		c.session.BackendFailed(err, t.plan)
	default:
		c.fail(err, t)
	}
}

// overdue returns the error for a timeout that has passed, or nil.
func (c *client) overdue(now pool.Instant) *proto.Error {
	cfg, timeouts, clock := c.route.config, &c.route.timeouts, &c.clock
	switch activity := c.session.Activity(); {
	case activity == session.Preparing && passed(clock.linkedAt, cfg.ServerConnectTimeout, now):
		return proto.TimedOut("server_connect_timeout", proto.ConnectionFailure, "the server did not answer within server_connect_timeout")
	case activity == session.Cleaning && passed(clock.activeAt, timeouts.QueryTimeout, now),
		activity == session.Running && passed(clock.queryAt, timeouts.QueryTimeout, now):
		return queryTimeout()
	case c.reason != "":
	case c.queue != nil && passed(clock.waitingAt, timeouts.QueryTimeout, now):
		return queryTimeout()
	case c.session.LoggingIn():
		if timeout := cfg.ClientLoginTimeout; timeout > 0 && time.Since(c.since) >= timeout {
			return loginTimeout()
		}
	case activity != session.Idle && passed(clock.transactionAt, timeouts.TransactionTimeout, now):
		return cfg.withTimeoutCode(transactionTimeout())
	case cfg.ServerFastClose && activity == session.Idle && c.server != nil && c.route.options.Mode == config.SessionMode && c.server.slot.CloseNeeded():
		return proto.Fatalf(proto.AdminShutdown, reasonReconfigured).WithHint("server_fast_close has ended the session. Connect again.")
	case activity == session.IdleInTransaction && passed(clock.activeAt, timeouts.IdleTransactionTimeout, now):
		return cfg.withTimeoutCode(idleTransactionTimeout())
	case activity == session.Idle && c.queue == nil && passed(clock.activeAt, timeouts.ClientIdleTimeout, now):
		return idleTimeout()
	}
	return nil
}

// withTimeoutCode keeps working the reconnect logic that was written against PgBouncer.
func (g *generation) withTimeoutCode(err *proto.Error) *proto.Error {
	if g.PgBouncerTimeoutErrors {
		err.Code = proto.ProtocolViolation
	}
	return err
}

// waitIsLong reports whether the client is due the notice of query_wait_notify.
func (c *client) waitIsLong(now pool.Instant) bool {
	return c.queue != nil && !c.toldOfWait && !c.session.LoggingIn() && passed(c.clock.waitingAt, c.route.config.QueryWaitNotify, now)
}

func passed(since pool.Instant, timeout time.Duration, now pool.Instant) bool {
	return timeout > 0 && since != 0 && now-since >= timeout
}
