package topology

import (
	"context"
	"errors"
	"slices"
	"strconv"

	"pooler/internal/config"
	"pooler/internal/proto"
	"pooler/internal/server/backend"
)

const (
	kindQuery = "SELECT pg_catalog.pg_is_in_recovery(), pg_catalog.current_setting('default_transaction_read_only')"
	// A WAL file's name begins with the timeline, which pg_control_checkpoint reports only at the next checkpoint.
	timelineQuery = `SELECT source, system_identifier, pg_catalog.pg_walfile_name(pg_catalog.pg_current_wal_lsn())
		FROM pg_catalog.pg_settings, pg_catalog.pg_control_system() WHERE name = 'default_transaction_read_only'`
)

var errNoRole = errors.New("the server does not say whether it is a standby")

// kind is what libpq's target_session_attrs looks at.
type kind struct{ standby, readOnly bool }

// role is what one connection has found its server to be.
type role struct {
	kind
	readOnlyPerLogin bool // readOnly was set for this user or database, so it says nothing about others.

	// Each promotion begins a higher timeline of the same system. Both are zero for a standby, or if the server hides them.
	system   string
	timeline uint64
}

// mismatch says how the role fails to be what is wanted, or nothing. Any role is good enough for prefer-standby.
func (r role) mismatch(want config.SessionAttrs) string {
	switch {
	case r.standby && (want == config.Primary || want == config.ReadWrite):
		return "is a standby"
	case !r.standby && want == config.Standby:
		return "is not a standby"
	case r.readOnlyPerLogin:
	case r.readOnly && want == config.ReadWrite:
		return "is read-only"
	case !r.readOnly && want == config.ReadOnly:
		return "is not read-only"
	}
	return ""
}

func (r role) supersedes(other role) bool {
	return r.system == other.system && r.timeline > other.timeline
}

func (k kind) String() string {
	switch {
	case k.standby:
		return "standby"
	case k.readOnly:
		return "read-only primary"
	}
	return "primary"
}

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
	row, err := askRow(ctx, conn, kindQuery, 2)
	if err != nil {
		return kind{}, err
	}
	return kind{row[0] == "t", row[0] == "t" || row[1] == "on"}, nil
}

// askRole adds the system and the timeline to a kind. A server that refuses to tell them is still usable.
func askRole(ctx context.Context, conn *backend.Conn, k kind) (role, error) {
	if k.standby {
		return role{kind: k}, nil
	}
	row, err := askRow(ctx, conn, timelineQuery, 3)
	if refusal, ok := errors.AsType[*proto.Error](err); ok && !refusal.IsFatal() {
		return role{kind: k}, nil
	} else if err != nil {
		return role{}, err
	}
	const digits = 8
	perLogin := slices.Contains([]string{"user", "database", "database user", "client"}, row[0])
	timeline, err := strconv.ParseUint(row[2][:min(digits, len(row[2]))], 16, 32)
	return role{kind: k, readOnlyPerLogin: perLogin, system: row[1], timeline: timeline}, err
}

func askRow(ctx context.Context, conn *backend.Conn, sql string, columns int) (row []string, err error) {
	rows, err := conn.Query(ctx, sql)
	if err != nil {
		return nil, err
	}
	for _, values := range rows {
		for _, value := range values {
			if value != nil {
				row = append(row, *value)
			}
		}
	}
	if len(row) != columns {
		return nil, errNoRole
	}
	return row, nil
}
