package catalog

import (
	"bytes"
	"sync/atomic"

	"pooler/internal/pool"
)

// Changes is when code last changed through the pooler. The Watches of all names for one database share it, with the
// clients that use no Watch. The zero value has seen no change.
type Changes struct{ at atomic.Int64 }

// Note makes each of those Watches check the catalog before its next transaction.
func (c *Changes) Note() { c.at.Store(int64(pool.Now())) }

// since returns the later of an instant and the latest change.
func (c *Changes) since(instant pool.Instant) pool.Instant {
	if at := pool.Instant(c.at.Load()); at != 0 {
		return max(instant, at)
	}
	return instant
}

// DefinesCode reports whether a command tag may mean a change to what a name does. It leaves out new tables and indexes,
// which applications make all the time.
func DefinesCode(tag []byte) bool {
	kind, creates := bytes.CutPrefix(tag, []byte("CREATE "))
	if creates {
		return !bytes.HasPrefix(kind, []byte("TABLE")) && !bytes.HasPrefix(kind, []byte("INDEX"))
	}
	return bytes.HasPrefix(tag, []byte("ALTER "))
}
