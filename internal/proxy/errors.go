package proxy

import (
	"errors"
	"io"

	"pooler/internal/pool"
	"pooler/internal/proto"
	"pooler/internal/server/topology"
)

func loginTimeout() *proto.Error {
	return proto.TimedOut("client_login_timeout", proto.QueryCanceled, "client_login_timeout").
		WithHint("The login took too long. Raise client_login_timeout to allow more time.")
}

func tooManyLogins() *proto.Error {
	return proto.Fatalf(proto.TooManyConnections, "too many logins are under way (max_pending_logins)").
		WithHint("This one was the slowest. Try again, or raise max_pending_logins.")
}

func queryTimeout() *proto.Error {
	return proto.TimedOut("query_timeout", proto.QueryCanceled, "query timeout (query_timeout)").
		WithHint("The query ran too long. Raise query_timeout to allow more time.")
}

func idleTransactionTimeout() *proto.Error {
	return proto.TimedOut("idle_transaction_timeout", proto.IdleInTransactionTimeout, "idle transaction timeout (idle_transaction_timeout)").
		WithHint("The transaction was rolled back. End transactions sooner, or raise idle_transaction_timeout.")
}

func idleTimeout() *proto.Error {
	return proto.TimedOut("client_idle_timeout", proto.IdleSessionTimeout, "client_idle_timeout").
		WithHint("The connection was idle too long. Raise client_idle_timeout to allow more time.")
}

func noSuchDatabase(name string) *proto.Error {
	return proto.Fatalf(proto.InvalidCatalogName, "no such database: %s", name).
		WithHint("Add it to the databases in the pooler's configuration.")
}

func shuttingDown() *proto.Error {
	return proto.Fatalf(proto.AdminShutdown, "server shutting down")
}

// stoppingNow includes libpq's words for PgBouncer's silent exit, by which client pools recognise a dead connection.
func stoppingNow() *proto.Error {
	err := shuttingDown()
	err.Detail = "The server closed the connection unexpectedly, in an immediate shutdown of the pooler."
	return err
}

func transactionTimeout() *proto.Error {
	return proto.TimedOut("transaction_timeout", proto.TransactionTimeout, "transaction timeout (transaction_timeout)").
		WithHint("The transaction was rolled back. End transactions sooner, or raise transaction_timeout.")
}

// consoleError has PgBouncer's SQLSTATE, which scripts catch.
func consoleError(format string, args ...any) *proto.Error {
	return proto.Errorf(proto.ProtocolViolation, format, args...)
}

func alreadyPaused() *proto.Error { return consoleError("already suspended/paused") }

func internalError() *proto.Error {
	return proto.Fatalf(proto.InternalError, "internal error in the pooler; see its log")
}

func serverLost(err error) *proto.Error {
	if errors.Is(err, io.EOF) {
		return proto.Fatalf(proto.ConnectionFailure, "the server closed the connection unexpectedly")
	}
	return proto.Fatalf(proto.ConnectionFailure, "the connection to the server was lost: %v", err)
}

func listenerLost(err error) *proto.Error {
	code := proto.ConnectionFailure
	if cause, ok := errors.AsType[*proto.Error](err); ok {
		code = cause.Code
	}
	return proto.Fatalf(code, "the server connection for LISTEN was lost: %v", err).
		WithHint("Notifications may have been missed. Connect and LISTEN again.")
}

// refusal words the reason why a waiter got no backend.
func refusal(err error) *proto.Error {
	var timeout *pool.WaitTimeout
	var fromServer *proto.Error
	switch {
	case errors.As(err, &timeout):
		reply := proto.TimedOut("query_wait_timeout", proto.QueryCanceled, "query_wait_timeout")
		if timeout.LastDialError == nil {
			return reply.WithHint("No server connection came free. Shorten transactions, or raise pool_size or query_wait_timeout.")
		}
		reply.Detail = "The server cannot be reached: " + timeout.LastDialError.Error()
		return reply
	case errors.As(err, &fromServer):
		return fromServer.AsFatal()
	case errors.Is(err, pool.ErrClosed):
		return shuttingDown()
	}
	return proto.Fatalf(proto.ConnectionFailure, "cannot connect to the server: %v", err)
}

func hostSuperseded() *proto.Error {
	return proto.Fatalf(proto.ConnectionFailure, "the connection to the server was closed: %s", topology.Superseded).
		WithHint("Connect again. If a commit was under way, check whether it took effect.")
}
