package connstate

import (
	"strings"
	"sync/atomic"
	"time"

	"pooler/internal/proto"
	"pooler/internal/sql/sqlscan"
)

// privileges is a set of things that PostgreSQL grants to everybody, and that a hardened database may have revoked.
type privileges uint32

const (
	readRoutines privileges = 1 << iota
	readSettings
	readLocks
	readCursors
	readDependencies
	readStatements
	callSetConfig
)

// deniedPrivilege goes by the object that the error names, since that is never translated.
func deniedPrivilege(err *proto.Error) privileges {
	if err.Code != proto.InsufficientPrivilege {
		return 0
	}
	for i, object := range [...]string{
		"pg_proc", "pg_show_all_settings", "pg_lock_status", "pg_cursor", "pg_depend", "pg_prepared_statement", "set_config",
	} {
		if strings.Contains(err.Message, object) {
			return 1 << i
		}
	}
	return 0
}

// denials is what a pool's user has lately proved to lack. It is forgotten after a minute, so that a GRANT is noticed.
type denials struct {
	denied atomic.Uint32
	until  atomic.Int64
}

func (d *denials) get() privileges {
	denied := d.denied.Load()
	if denied != 0 && time.Now().Unix() > d.until.Load() {
		d.denied.Store(0)
		return 0
	}
	return privileges(denied)
}

func (d *denials) add(p privileges) {
	d.until.Store(time.Now().Add(time.Minute).Unix())
	d.denied.Or(uint32(p))
}

// SetConfigWorks reports whether set_config is sure enough to succeed inside the client's transaction. If not, SET is used.
func (b *Backend) SetConfigWorks() bool {
	return b.shared.setConfigWorks.Load() && !b.client.HasOtherRole()
}

// leaveOutDenied takes out of the probe what it may not ask. What the client is then likely to hold is assumed, and pins.
// Anything else is wiped.
func (b *Backend) leaveOutDenied() {
	p, denied := &b.probe, b.shared.denials.get()
	if denied == 0 {
		return
	}
	p.searchRoutines = p.searchRoutines && denied&readRoutines == 0
	if p.listed && denied&readSettings != 0 {
		p.listed, b.hasUnknown = false, true
	}
	if p.statements && denied&readStatements != 0 {
		p.statements = false
		if b.suspects.listStatements {
			b.holds |= holdsFunction
		}
	}
	for _, kind := range []struct {
		privilege privileges
		hold      holds
		flag      sqlscan.Flags
	}{
		{readLocks, holdsLock, sqlscan.Locks}, {readCursors, holdsCursor, sqlscan.HoldsCursor}, {readDependencies, holdsTemporary, sqlscan.Temporary},
	} {
		if denied&kind.privilege == 0 || p.holds&kind.hold == 0 {
			continue
		}
		p.holds &^= kind.hold
		if likely := kind.flag | sqlscan.Pins; b.holds&kind.hold != 0 || b.suspects.flags&likely == likely {
			p.assumed |= kind.hold
		} else {
			p.wiped |= kind.hold
		}
	}
}
