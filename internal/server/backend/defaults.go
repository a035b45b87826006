package backend

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	"pooler/internal/proto"
)

// MajorVersion is the first number of server_version, so 9 for 9.6. It is 0 if the server has reported none.
func (c *Conn) MajorVersion() int {
	for _, parameter := range c.Parameters {
		if parameter.Name == "server_version" {
			rest := strings.TrimLeft(parameter.Value, "0123456789")
			major, _ := strconv.Atoi(strings.TrimSuffix(parameter.Value, rest)) // A failure gives 0.
			return major
		}
	}
	return 0
}

// neutralSettings undoes the defaults that could make a query of ours fail, or do something else.
func (c *Conn) neutralSettings(set string) string {
	settings := []string{
		"statement_timeout = 0", "lock_timeout = '4s'", "exit_on_error = off", "client_min_messages = error", "search_path = pg_catalog, pg_temp",
	}
	if c.MajorVersion() >= 17 {
		settings = append(settings, "transaction_timeout = 0")
	}
	return set + " " + strings.Join(settings, "; "+set+" ") + ";"
}

// QueryWithoutDefaults is Query for statements that must work whatever defaults the role and the database have. It leaves
// no setting behind. The statements must be safe to run twice.
func (c *Conn) QueryWithoutDefaults(ctx context.Context, sql string) (rows [][]*string, err error) {
	// None of these takes a snapshot, which a standby would refuse under a serializable default.
	prefix := c.neutralSettings("SET LOCAL") + "SET TRANSACTION ISOLATION LEVEL READ COMMITTED;"
	// Before PostgreSQL 11, only a transaction command stops the timer of statement_timeout.
	explicit := c.MajorVersion() < 11
	if explicit {
		sql = "BEGIN;" + sql + ";COMMIT"
	}
	// A very short statement_timeout can strike before it is turned off.
	const attempts = 3
	for range attempts {
		rows, err = c.Query(ctx, prefix+sql)
		failure, refused := errors.AsType[*proto.Error](err)
		if !refused || c.Closed() {
			break
		}
		if explicit {
			c.rollBack(ctx)
		}
		if failure.Code != proto.QueryCanceled {
			break
		}
	}
	return rows, err
}

// rollBack ends a failed transaction, or else the connection.
func (c *Conn) rollBack(ctx context.Context) {
	_, err := c.Query(ctx, "ROLLBACK")
	if err != nil {
		_ = c.socket.Close()
	}
}

// OverrideDefaults is for a connection that polls, and that no client will get. The role's and database's defaults then
// neither end it nor affect a Query. From PostgreSQL 14 on, the server ends it once it has been silent for idleTimeout,
// unless that is 0.
func (c *Conn) OverrideDefaults(ctx context.Context, idleTimeout time.Duration) error {
	sql := c.neutralSettings("SET") + "SET default_transaction_isolation = 'read committed'"
	if c.MajorVersion() >= 14 {
		sql += "; SET idle_session_timeout = " + strconv.FormatInt(idleTimeout.Milliseconds(), 10)
	}
	_, err := c.QueryWithoutDefaults(ctx, sql)
	return err
}

// IsLastingRefusal reports whether the server has rejected a query, would do so again, and keeps the connection open.
func IsLastingRefusal(err error) bool {
	failure, ok := errors.AsType[*proto.Error](err)
	if !ok || failure.IsFatal() {
		return false
	}
	switch failure.Code[:min(2, len(failure.Code))] {
	case "40", "53", "55", "57": // These are conflicts, a lack of resources, lock timeouts and cancels.
		return false
	}
	return true
}
