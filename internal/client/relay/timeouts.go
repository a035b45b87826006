package relay

import (
	"time"

	"pooler/internal/client/login"
	"pooler/internal/config"
	"pooler/internal/pool"
	"pooler/internal/proto"
	"pooler/internal/server/upstream"
	"pooler/internal/session"
)

// CheckInterval is how often timeouts should be looked for. They are found by looking, so that a query touches no timer.
const CheckInterval = 100 * time.Millisecond

// CheckClients applies the timeouts of every client.
func (r *Relay) CheckClients(now pool.Instant) {
	for _, c := range r.allClients() {
		c.checkTimeouts(now)
	}
}

// CheckBackends applies the timeouts of the clients that have a backend, which includes those that have left and are
// being cleaned up after. It also sends the cancel requests that batches are due.
func (r *Relay) CheckBackends(now pool.Instant) {
	for _, b := range r.allBackends() {
		if c := b.linked(); c != nil {
			c.checkTimeouts(now)
		} else if b.batch.isStuck(now) {
			b.Retire(silent)
		} else if b.batch.claimCancel() {
			r.pooler.Go(b.batch.sendCancel)
		}
	}
}

// CheckHosts lets go of the backends at hosts that their database no longer leads to.
func (r *Relay) CheckHosts() {
	for _, b := range r.allBackends() {
		b.checkHost()
	}
}

func (c *client) checkTimeouts(now pool.Instant) {
	due, checkPeer := c.needsCheck(now)
	if checkPeer {
		c.conn.CheckPeer()
	}
	if !due {
		return
	}
	c.update(func(e *event) {
		switch err, activity := c.timeoutLocked(e.now), c.session.Activity(); {
		case err == nil && c.loginIsSlowLocked(e.now):
			c.greetSlowLocked(e)
		case err == nil && c.waitIsLongLocked(e.now):
			c.toldOfWait = true
			e.plan.ToClient.Copy(proto.AppendNotice(nil, "No server connection available in postgres backend, client being queued"))
		case err == nil:
		case activity == session.Preparing || activity == session.Cleaning:
			if c.session.AwaitsServer() {
				c.backend.Retire(silent)
				c.backend.pool.Backends.RetireIdle(c.times.linkedAt, silent)
			}
			c.session.BackendFailed(err, e.plan)
		default:
			c.cutLocked(err, e)
		}
	})
}

// needsCheck is the cheap part of checkTimeouts, for the many clients that have nothing due.
func (c *client) needsCheck(now pool.Instant) (due, checkPeer bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.shrinkStackLocked(now)
	due = c.timeoutLocked(now) != nil || c.waitIsLongLocked(now) || c.loginIsSlowLocked(now)
	// A close that comes together with a request raises no event. The answer finds it out, unless that is slow in coming,
	// or the client has closed only its sending half.
	const longQuiet = 3 * time.Second
	quiet := now - c.times.requestAt
	if quiet >= longQuiet && !c.times.peerChecked && c.times.requestAt != 0 {
		c.times.peerChecked = true
		return due, !c.readingEnded
	}
	return due, !c.readingEnded && quiet >= CheckInterval && c.session.WillAnswer()
}

// timeoutLocked returns the error for a timeout that has passed, or nil.
func (c *client) timeoutLocked(now pool.Instant) *proto.Error {
	cfg, timeouts, t := c.route.Config, &c.route.Timeouts, &c.times
	switch activity := c.session.Activity(); {
	case activity == session.Preparing && pool.Passed(t.linkedAt, cfg.ServerConnectTimeout, now),
		activity == session.Cleaning && c.session.AwaitsServer() && pool.Passed(t.activeAt, cfg.ServerConnectTimeout, now):
		return proto.TimedOut("server_connect_timeout", proto.ConnectionFailure, "the server did not answer within server_connect_timeout")
	case activity == session.Cleaning && c.session.AwaitsServer() && pool.Passed(t.activeAt, timeouts.QueryTimeout, now),
		activity == session.Running && pool.Passed(t.queryAt, timeouts.QueryTimeout, now),
		c.state.waits() && pool.Passed(t.waitingAt, timeouts.QueryTimeout, now):
		return proto.TimedOut("query_timeout", proto.QueryCanceled, "query timeout (query_timeout)").
			WithHint("The query ran too long. Raise query_timeout to allow more time.")
	case c.state.ended():
	case c.session.LoggingIn():
		if timeout := cfg.ClientLoginTimeout; timeout > 0 && time.Since(c.connectedAt()) >= timeout {
			return login.TimedOut()
		}
	case activity != session.Idle && pool.Passed(t.transactionAt, timeouts.TransactionTimeout, now):
		return transactionTimedOut(cfg.Config, "transaction_timeout", proto.TransactionTimeout, "transaction timeout")
	case cfg.ServerFastClose && activity == session.Idle && c.state == stateActive && c.route.Options.Mode == config.SessionMode &&
		c.backend.slot.CloseNeeded():
		return proto.Fatalf(proto.AdminShutdown, upstream.Reconfigured).WithHint("server_fast_close has ended the session. Connect again.")
	case activity == session.IdleInTransaction && !c.state.waits() && pool.Passed(t.activeAt, timeouts.IdleTransactionTimeout, now):
		return transactionTimedOut(cfg.Config, "idle_transaction_timeout", proto.IdleInTransactionTimeout, "idle transaction timeout")
	case activity == session.Idle && !c.state.waits() && pool.Passed(t.activeAt, timeouts.ClientIdleTimeout, now):
		return proto.TimedOut("client_idle_timeout", proto.IdleSessionTimeout, "client_idle_timeout").
			WithHint("The connection was idle too long. Raise client_idle_timeout to allow more time.")
	}
	return nil
}

// transactionTimedOut can give PgBouncer's SQLSTATE, for the reconnect logic that was written against it.
func transactionTimedOut(cfg *config.Config, setting, code, message string) *proto.Error {
	if cfg.PgBouncerTimeoutErrors {
		code = proto.ProtocolViolation
	}
	return proto.TimedOut(setting, code, message+" ("+setting+")").
		WithHint("The transaction was rolled back. End transactions sooner, or raise %s.", setting)
}

// waitIsLongLocked reports whether the client is due the notice of query_wait_notify.
func (c *client) waitIsLongLocked(now pool.Instant) bool {
	return c.state.waits() && !c.toldOfWait && !c.session.LoggingIn() &&
		pool.Passed(c.times.waitingAt, c.route.Config.QueryWaitNotify, now)
}
