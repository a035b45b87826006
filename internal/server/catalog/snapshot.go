package catalog

import (
	"hash/maphash"
	"slices"
	"sync/atomic"

	"pooler/internal/observe/stats"
	"pooler/internal/pool"
	"pooler/internal/sql/sqlscan"
)

// Snapshot is a database's catalog at one moment. It is an immutable sqlscan.Catalog.
type Snapshot struct {
	// Failure, unless empty, says why the catalog cannot be read. The rest is then from the last reading, if any.
	Failure string
	// Version changes whenever what a name does has changed.
	Version uint64
	// Epoch changes if a name that was in use has begun to leave state, which a backend may therefore have.
	Epoch uint64
	// Settings has the custom settings that any code sets or reads by name.
	Settings []string
	// DblinkSchema is the OID of dblink's schema, or 0.
	DblinkSchema uint32
	// ReadAt is when its reading ended. A standby that is older may have other code.
	ReadAt pool.Instant

	// defined is graph.defined.
	defined map[string]bool
	objects map[string]*sqlscan.Object
	// lengths has, for each first byte of a name in objects, a bit for its length. It spares most words the map.
	lengths [32]uint64
	unnamed []*sqlscan.Object
	// known has the sorted hashes of every function's name. It is nil if the catalog has never been read.
	known    []uint64
	notCalls *notCalls
	findings []finding
	routing  *routing
}

// finding is a row of SHOW STATEFUL.
type finding struct {
	stats.Stateful
	asks *atomic.Uint64
}

// notCalls has the names that have stood before a parenthesis and were no functions, such as aliases.
type notCalls struct {
	seed maphash.Seed
	// hashes is sorted, and is replaced whole.
	hashes atomic.Pointer[[]uint64]
}

// Lookup returns nil for a name that does nothing to a connection.
func (s *Snapshot) Lookup(name []byte) *sqlscan.Object {
	if len(name) == 0 || s.lengths[name[0]%32]>>(len(name)%64)&1 == 0 {
		return nil
	}
	return s.objects[string(name)]
}

// IsKnown reports whether a name is a function in the snapshot, or has proved to be none.
func (s *Snapshot) IsKnown(name []byte) bool {
	hash := maphash.Bytes(s.notCalls.seed, name)
	return has(s.known, hash) || has(*s.notCalls.hashes.Load(), hash) || s.Failure != ""
}

// Unnamed lists the operators that do something to a connection, and the casts as one object with no name.
func (s *Snapshot) Unnamed() []*sqlscan.Object { return s.unnamed }

// IsPrivileged reports whether only a superuser may set a setting.
func (s *Snapshot) IsPrivileged(name string) bool { return s.defined[name] }

// LearnNotCalls takes the unknown names of a transaction that has succeeded. The snapshot must be newer than that.
func (s *Snapshot) LearnNotCalls(names []string) {
	const maxNames = 4096
	hashes := *s.notCalls.hashes.Load()
	if len(hashes) >= maxNames {
		hashes = nil
	}
	hashes = slices.Clone(hashes)
	for _, name := range names {
		// A new function's name may be spelled like any other that the client's encoding changes.
		if !s.IsKnown([]byte(name)) && name != sqlscan.NonASCIIName {
			hashes = append(hashes, maphash.String(s.notCalls.seed, name))
		}
	}
	slices.Sort(hashes)
	s.notCalls.hashes.Store(&hashes) // If this undoes another's call, that name costs one more check.
}

func (s *Snapshot) add(o *sqlscan.Object) {
	s.objects[o.Name] = o
	s.lengths[o.Name[0]%32] |= 1 << (len(o.Name) % 64)
}

func has(sorted []uint64, hash uint64) bool {
	_, found := slices.BinarySearch(sorted, hash)
	return found
}
