package budget

import (
	"context"
	"errors"
	"fmt"
	"strconv"
)

// Querier runs several statements at once, and returns all their rows as text. *backend.Conn is one.
type Querier interface {
	Query(ctx context.Context, sql string, args ...string) ([][]*string, error)
}

// Backend is one connection that counts against max_connections. Role and Database are OIDs.
type Backend struct{ PID, Role, Database uint32 }

// Reading is what a server says about its connections.
type Reading struct {
	Server            string // Server is the same through every address of one server, until it restarts.
	Ceiling, Reserved int
	Self              Backend // Self is the backend that asked.
	Superuser         bool    // Self's role is exempt from the limits below.
	Backends          []Backend
	// RoleLimits and DatabaseLimits have, by OID, the limits of those that some backend uses.
	RoleLimits, DatabaseLimits map[uint32]int

	clock int64 // clock is the server's time, in Unix seconds.
	locks []heldLock
}

// Sum returns the budget's arithmetic. Every backend but Self counts among the others.
func (r *Reading) Sum(headroom int) Sum {
	return Sum{Ceiling: r.Ceiling, Reserved: r.Reserved, Headroom: headroom, Others: max(0, len(r.Backends)-1)}
}

// A database's owner can set its search_path, and must not answer in the catalog's place.
const catalogOnly = "SET LOCAL search_path = pg_catalog, pg_temp;"

// An ordinary user sees no backend_type in the rows of other roles. There, autovacuum has no role, most workers have no
// database, and replication shows in its own views. Parallel workers can be told apart only from PostgreSQL 17, where
// clients have the process numbers below max_connections; before that they count, which errs on the safe side.
const measureQuery = `
SELECT 'server', extract(epoch FROM pg_postmaster_start_time()) || '/' || current_setting('port'),
	current_setting('max_connections'),
	current_setting('superuser_reserved_connections')::int + coalesce(current_setting('reserved_connections', true), '0')::int,
	pg_backend_pid(), (SELECT rolsuper::int FROM pg_roles WHERE rolname = session_user), floor(extract(epoch FROM now()))::int8;
SELECT 'backend', pid, usesysid, datid FROM pg_stat_get_activity(NULL)
WHERE datid IS NOT NULL AND usesysid IS NOT NULL AND coalesce(backend_type = 'client backend',
	pid NOT IN (SELECT pid FROM pg_stat_get_wal_senders() UNION ALL SELECT pid FROM pg_stat_get_subscription(NULL) WHERE pid IS NOT NULL)
	AND (current_setting('server_version_num')::int < 170000 OR pid IN (
		SELECT pg_stat_get_backend_pid(n) FROM pg_stat_get_backend_idset() n WHERE n < current_setting('max_connections')::int)));
SELECT 'role', oid, rolconnlimit FROM pg_roles
WHERE rolconnlimit >= 0 AND NOT rolsuper AND oid IN (SELECT usesysid FROM pg_stat_get_activity(NULL));
SELECT 'database', oid, datconnlimit FROM pg_database
WHERE datconnlimit >= 0 AND oid IN (SELECT datid FROM pg_stat_get_activity(NULL));`

var errUnexpectedAnswer = errors.New("the server's answer is not PostgreSQL's")

// Measure asks a server, in one round trip. It needs no privilege.
func Measure(ctx context.Context, q Querier) (*Reading, error) { return measure(ctx, q, "", "") }

// measure runs further statements before and after its own.
func measure(ctx context.Context, q Querier, before, after string) (*Reading, error) {
	rows, err := q.Query(ctx, catalogOnly+before+measureQuery+after)
	if err != nil {
		return nil, err
	}
	r := &Reading{RoleLimits: map[uint32]int{}, DatabaseLimits: map[uint32]int{}}
	for _, row := range rows {
		if err := r.add(row); err != nil {
			return nil, err
		}
	}
	if r.Ceiling == 0 || r.Self.Role == 0 {
		return nil, errUnexpectedAnswer
	}
	return r, nil
}

func (r *Reading) add(row []*string) error {
	f := fields{row: row}
	switch f.text() {
	case "server":
		r.Server, r.Ceiling, r.Reserved = f.text(), int(f.number()), int(f.number())
		r.Self.PID, r.Superuser, r.clock = f.id(), f.number() == 1, f.number()
	case "backend":
		b := Backend{f.id(), f.id(), f.id()}
		r.Backends = append(r.Backends, b)
		if b.PID == r.Self.PID {
			r.Self = b
		}
	case "role":
		oid := f.id()
		r.RoleLimits[oid] = int(f.number())
	case "database":
		oid := f.id()
		r.DatabaseLimits[oid] = int(f.number())
	case "lock":
		r.locks = append(r.locks, heldLock{pid: f.id(), lock: lock{high: f.id(), low: f.id(), wide: f.number() == 1}})
	case "changed":
		if f.text() != "t" {
			return errLockTaken
		}
	case "set":
	default:
		return errUnexpectedAnswer
	}
	return f.err
}

// fields reads a row from left to right, and keeps the first fault.
type fields struct {
	row []*string
	err error
}

func (f *fields) text() string {
	if len(f.row) == 0 || f.row[0] == nil {
		f.err = errUnexpectedAnswer
		return ""
	}
	value := *f.row[0]
	f.row = f.row[1:]
	return value
}

func (f *fields) number() int64 {
	n, err := strconv.ParseInt(f.text(), 10, 64)
	if err != nil && f.err == nil {
		f.err = fmt.Errorf("%w: %w", errUnexpectedAnswer, err)
	}
	return n
}

func (f *fields) id() uint32 { return uint32(f.number()) }
