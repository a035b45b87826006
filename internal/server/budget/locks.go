package budget

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"pooler/internal/server/backend"
)

// A member says things by holding shared advisory locks on its monitor connection. They never conflict, they go when the
// connection does, and pg_locks shows them to every user in every database, on a standby too.

// lock is an advisory lock's key, as pg_locks shows it.
type lock struct {
	high, low uint32
	wide      bool // A wide key is one bigint, not two integers.
}

type heldLock struct {
	lock
	pid uint32
}

// topic is what a lock's second integer means. The first is the fleet's number plus the topic. Poolers of different
// versions read each other's locks, so neither may change.
type topic uint32

const (
	leaseTopic  topic = iota // The member may hold so many backends, its monitor included.
	wantTopic                // Its pools and helpers would use so many.
	ownsTopic                // The backend with this PID is its own.
	servedTopic              // It has served the cancel request that ends in these bits.
	topics      = 8          // This leaves room for more topics.
)

// fleetID is a multiple of topics.
type fleetID uint32

func fleetNamed(name string) fleetID {
	sum := sha256.Sum256([]byte("pooler fleet " + name))
	return fleetID(binary.BigEndian.Uint32(sum[:]) &^ (topics - 1))
}

func (f fleetID) lock(t topic, value uint32) lock {
	return lock{high: uint32(f) + uint32(t), low: value}
}

var errLockTaken = errors.New("another session holds one of the fleet's advisory locks exclusively: choose another name for the fleet")

func (k lock) arguments() string {
	if k.wide {
		return fmt.Sprintf("'%d'::pg_catalog.int8", int64(k.high)<<32|int64(k.low))
	}
	return fmt.Sprintf("'%d'::pg_catalog.int4, '%d'::pg_catalog.int4", int32(k.high), int32(k.low))
}

// changeLocks takes the new before it drops the old, so that nobody sees a member without a lease.
func changeLocks(from, to map[lock]bool) string {
	var sql strings.Builder
	call := func(function string, these, unless map[lock]bool) {
		for k := range these {
			if !unless[k] {
				fmt.Fprintf(&sql, "SELECT pg_catalog.%s(%s);", function, k.arguments())
			}
		}
	}
	call("pg_try_advisory_lock_shared", to, from)
	call("pg_advisory_unlock_shared", from, to)
	return sql.String()
}

// runLockChanges runs the statements of changeLocks, on a connection whose defaults have been overridden.
func runLockChanges(ctx context.Context, conn *backend.Conn, sql string) error {
	if sql == "" {
		return nil
	}
	rows, err := conn.Query(ctx, sql)
	for _, row := range rows {
		f := fields{row: row}
		if f.text() != "t" {
			return errLockTaken
		}
	}
	return err
}

// readLocks lists the advisory locks of the fleet's members.
func (f fleetID) readLocks() string {
	return fmt.Sprintf(`
WITH held AS (SELECT pid, classid, objid, objsubid FROM pg_catalog.pg_lock_status()
	WHERE locktype OPERATOR(pg_catalog.=) 'advisory' AND mode OPERATOR(pg_catalog.=) 'ShareLock' AND granted)
SELECT 'lock', * FROM held WHERE pid OPERATOR(pg_catalog.=) ANY (
	SELECT pid FROM held WHERE objsubid OPERATOR(pg_catalog.=) 2 AND classid OPERATOR(pg_catalog.=) '%d');`, f.lock(leaseTopic, 0).high)
}

// member is what one pooler has announced.
type member struct {
	pid                uint32 // pid is that of the member's monitor.
	lease, want, holds int
}

// membership is the fleet at one server.
type membership struct {
	members  []member          // The members are sorted by PID, so that all agree on the order.
	owners   map[uint32]uint32 // owners maps a backend's PID to its member's.
	requests []heldLock        // These locks are cancel requests.
	served   map[uint32]bool
}

func (f fleetID) membership(locks []heldLock) membership {
	r := membership{owners: map[uint32]uint32{}, served: map[uint32]bool{}}
	members := map[uint32]member{}
	for _, k := range locks {
		m := members[k.pid]
		m.pid = k.pid
		r.owners[k.pid] = k.pid
		amount := int(min(k.low, 1<<20))
		switch t := topic(k.high - uint32(f)); {
		case k.wide:
			r.requests = append(r.requests, k)
		case t == leaseTopic:
			m.lease = max(m.lease, amount)
		case t == wantTopic:
			m.want = max(m.want, amount)
		case t == ownsTopic:
			r.owners[k.low] = k.pid
			m.holds++
		case t == servedTopic:
			r.served[k.low] = true
		}
		members[k.pid] = m
	}
	for _, pid := range slices.Sorted(maps.Keys(members)) {
		r.members = append(r.members, members[pid])
	}
	return r
}
