package probe

import (
	"context"
	"errors"
	"strconv"

	"pooler/internal/server/backend"
)

// waitsQuery calls the functions behind pg_locks and pg_stat_activity, because hardened servers often revoke those views.
// Lock waits come from pg_lock_status, since an ordinary role sees no wait event of another. It keeps one blocker for each
// waiter, if possible one that does not wait itself: all of them would grow with the square of the waiters.
const waitsQuery = `
SELECT 'self', pg_catalog.pg_backend_pid();
WITH waiting AS (SELECT pid, locktype FROM pg_catalog.pg_lock_status() WHERE NOT granted AND pid IS NOT NULL LIMIT 1000)
SELECT 'lock', pid, locktype, (SELECT blocker FROM pg_catalog.unnest(pg_catalog.pg_blocking_pids(pid)) AS blocker
	ORDER BY blocker OPERATOR(pg_catalog.=) ANY (SELECT pid FROM waiting), blocker LIMIT 1) FROM waiting;
SELECT 'session', pid, application_name, pg_catalog.pg_get_userbyid(usesysid), pg_catalog.host(client_addr), state, wait_event_type, wait_event
	FROM pg_catalog.pg_stat_get_activity(NULL) LIMIT 5000`

// PreparedTransaction is the process ID that PostgreSQL gives for a lock of a prepared transaction.
const PreparedTransaction = 0

var errProxied = errors.New("another pooler or a proxy stands in between, and hides the process IDs")

// Session is one server process. What the server hides from the pooler's role is empty.
type Session struct {
	ApplicationName, User, Addr, State string
	// WaitEvent is the type and the name, as in "IO:DataFileRead".
	WaitEvent string
}

// Waits is what one server's processes waited for at one moment. It is immutable.
type Waits struct {
	sessions map[int]Session
	locks    map[int]string // locks has the kind of lock that each waiter wants.
	blockers map[int]int
}

// Session describes a process.
func (w *Waits) Session(pid int) Session {
	session := w.sessions[pid]
	if kind, waits := w.locks[pid]; waits {
		session.WaitEvent = "Lock:" + kind
	}
	return session
}

// RootBlocker follows a chain of lock waits to the process that does not wait. In a deadlock it stops at the last before
// the chain repeats.
func (w *Waits) RootBlocker(pid int) (root int, blocked bool) {
	seen := map[int]bool{pid: true}
	for root = pid; ; {
		next, waits := w.blockers[root]
		if !waits || seen[next] {
			return root, root != pid
		}
		seen[next] = true
		root = next
	}
}

func readWaits(ctx context.Context, conn *backend.Conn) (*Waits, error) {
	rows, err := conn.QueryWithoutDefaults(ctx, waitsQuery)
	if err != nil {
		return nil, err
	}
	waits, self := parseWaits(rows)
	if self != int(conn.PID) {
		return nil, errProxied
	}
	return waits, nil
}

// parseWaits also returns the process ID of the connection that has asked.
func parseWaits(rows [][]*string) (w *Waits, self int) {
	w = &Waits{sessions: map[int]Session{}, locks: map[int]string{}, blockers: map[int]int{}}
	for _, row := range rows {
		column := func(i int) string {
			if i >= len(row) || row[i] == nil {
				return ""
			}
			return *row[i]
		}
		pid, err := strconv.Atoi(column(1))
		if err != nil {
			continue
		}
		switch column(0) {
		case "self":
			self = pid
		case "lock":
			// With no blocker, the lock has been granted meanwhile.
			if blocker, err := strconv.Atoi(column(3)); err == nil {
				w.locks[pid], w.blockers[pid] = column(2), blocker
			}
		case "session":
			session := Session{ApplicationName: column(2), User: column(3), Addr: column(4), State: column(5)}
			if kind := column(6); kind != "" && kind != "Lock" {
				session.WaitEvent = kind + ":" + column(7)
			}
			w.sessions[pid] = session
		}
	}
	return w, self
}
