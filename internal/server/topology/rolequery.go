package topology

import (
	"context"
	"errors"
	"slices"
	"strconv"

	"pooler/internal/proto"
	"pooler/internal/server/backend"
)

// These may run as a superuser in a database whose owner has set its search_path, so every name is qualified.
const (
	// SHOW needs no privilege and takes no snapshot.
	readOnlyQuery = "SHOW transaction_read_only; SHOW default_transaction_read_only"
	recoveryQuery = "SELECT pg_catalog.pg_is_in_recovery()"
	pidQuery      = "SELECT pg_catalog.pg_backend_pid()"
	sourceQuery   = `SELECT source FROM pg_catalog.pg_show_all_settings() WHERE name OPERATOR(pg_catalog.=) 'default_transaction_read_only'`
)

// timelineQuery reads a WAL file's name, which begins with the timeline. pg_control_checkpoint reports that only at the
// next checkpoint.
func timelineQuery(majorVersion int) string {
	file := "pg_catalog.pg_walfile_name(pg_catalog.pg_current_wal_lsn())"
	if majorVersion < 10 {
		file = "pg_catalog.pg_xlogfile_name(pg_catalog.pg_current_xlog_location())"
	}
	return "SELECT system_identifier, " + file + " FROM pg_catalog.pg_control_system()"
}

var errNoRole = errors.New("the server does not say whether it is a standby")

// kindAtLogin costs no query from PostgreSQL 14 on.
func kindAtLogin(ctx context.Context, conn *backend.Conn) (kind, error) {
	var standby, readOnly string
	for _, parameter := range conn.Parameters {
		switch parameter.Name {
		case "in_hot_standby":
			standby = parameter.Value
		case "default_transaction_read_only":
			readOnly = parameter.Value
		}
	}
	if standby == "" || readOnly == "" {
		return askKind(ctx, conn)
	}
	return kind{standby == "on", standby == "on" || readOnly == "on"}, nil
}

func askKind(ctx context.Context, conn *backend.Conn) (kind, error) {
	rows, err := conn.Query(ctx, readOnlyQuery)
	if err != nil {
		return kind{}, err
	}
	values, err := valuesOf(rows, 2)
	if err != nil {
		return kind{}, err
	}
	readOnly, byDefault := values[0] == "on", values[1] == "on"
	if !byDefault { // Only recovery makes a transaction read-only then.
		return kind{standby: readOnly, readOnly: readOnly}, nil
	}
	standby, err := askInRecovery(ctx, conn)
	return kind{standby: standby, readOnly: true}, err
}

func askInRecovery(ctx context.Context, conn *backend.Conn) (bool, error) {
	answer, err := askValue(ctx, conn, recoveryQuery)
	if !backend.IsLastingRefusal(err) {
		return answer == "t", err
	}
	// This needs no privilege, and only a standby refuses it.
	_, err = conn.QueryWithoutDefaults(ctx, "SET TRANSACTION READ WRITE")
	if backend.IsLastingRefusal(err) {
		return true, nil
	}
	return false, err
}

// askRole adds to a kind what only a primary has. A server that refuses to tell is still usable.
func askRole(ctx context.Context, conn *backend.Conn, k kind) (role, error) {
	r := role{kind: k}
	if k.standby {
		return r, nil
	}
	r.readOnlyPerLogin = true // Until the source is known, this login's setting must not retire the connections of others.
	for _, ask := range []func(context.Context, *backend.Conn) error{r.askSource, r.askTimeline} {
		err := ask(ctx, conn)
		if isRefusal(err) {
			r.refusal = err.Error()
		} else if err != nil {
			return role{}, err
		}
	}
	return r, nil
}

func (r *role) askSource(ctx context.Context, conn *backend.Conn) error {
	source, err := askValue(ctx, conn, sourceQuery)
	if err != nil {
		return err
	}
	r.readOnlyPerLogin = slices.Contains([]string{"user", "database", "database user", "client"}, source)
	return nil
}

func (r *role) askTimeline(ctx context.Context, conn *backend.Conn) error {
	rows, err := conn.QueryWithoutDefaults(ctx, timelineQuery(conn.MajorVersion()))
	if err != nil {
		return err
	}
	values, err := valuesOf(rows, 2)
	if err != nil {
		return err
	}
	const digits = 8
	system, file := values[0], values[1]
	r.system = system
	r.timeline, err = strconv.ParseUint(file[:min(digits, len(file))], 16, 32)
	return err
}

// isRefusal reports whether the server has rejected a query, and the connection can go on.
func isRefusal(err error) bool {
	refusal, ok := errors.AsType[*proto.Error](err)
	return ok && !refusal.IsFatal()
}

func askValue(ctx context.Context, conn *backend.Conn, sql string) (string, error) {
	rows, err := conn.QueryWithoutDefaults(ctx, sql)
	if err != nil {
		return "", err
	}
	values, err := valuesOf(rows, 1)
	if err != nil {
		return "", err
	}
	return values[0], nil
}

// valuesOf lists the values of all rows, of which there must be so many.
func valuesOf(rows [][]*string, want int) (values []string, err error) {
	for _, row := range rows {
		for _, value := range row {
			if value != nil {
				values = append(values, *value)
			}
		}
	}
	if len(values) != want {
		return nil, errNoRole
	}
	return values, nil
}
