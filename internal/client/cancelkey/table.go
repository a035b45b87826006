package cancelkey

import (
	"crypto/subtle"
	"maps"
	"slices"
	"sync"
)

// Target is a connection whose query can be canceled.
type Target interface {
	// Cancel returns once the request has reached the server. The Table holds no lock when it calls.
	Cancel()
}

// Table has the keys of this process's connections. The zero value is empty.
type Table struct {
	mu      sync.Mutex
	entries map[uint64]*Entry
	// holders counts the entries that have each process ID, and reserved has the IDs that an older process may use.
	holders  map[uint32]int32
	reserved map[uint32]bool
	// unsure is set while an older process may use any ID.
	unsure bool
	cycle  peerCycle
}

// Entry is one connection's place in a Table. It is part of the connection, so that an idle client stays small.
type Entry struct {
	Key
	// User, unless empty, lets that user's other clients Find the connection.
	User   string
	Target Target
}

// Add gives an entry a key that is not in use, and lists it. The entry must not change afterwards.
func (t *Table) Add(e *Entry, minorVersion, peerID int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for {
		pid, unique := t.newProcessIDLocked(peerID)
		e.Key = Key{pid, newSecret(minorVersion, peerID)}
		if !unique {
			e.User = "" // The other holder may be in an older process, where holders does not count it.
		}
		if t.listLocked(e) {
			return
		}
	}
}

// Restore is Add for an entry that has a key already. It reports whether that key was free.
func (t *Table) Restore(e *Entry) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.listLocked(e)
}

func (t *Table) listLocked(e *Entry) bool {
	if t.entries[e.index()] != nil {
		return false
	}
	if t.entries == nil {
		t.entries = map[uint64]*Entry{}
		t.holders = map[uint32]int32{}
	}
	t.entries[e.index()] = e
	t.holders[e.PID]++
	return true
}

// Remove frees a key.
func (t *Table) Remove(key Key) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.entries[key.index()] == nil {
		return
	}
	delete(t.entries, key.index())
	t.holders[key.PID]--
	if t.holders[key.PID] == 0 {
		delete(t.holders, key.PID)
	}
}

// Cancel serves a cancel request, and reports whether its key is in the table.
func (t *Table) Cancel(key Key) bool {
	t.mu.Lock()
	e := t.entries[key.index()]
	t.mu.Unlock()
	if e == nil || subtle.ConstantTimeCompare(e.Secret, key.Secret) != 1 {
		return false
	}
	e.Target.Cancel()
	return true
}

// CancelMatching serves a cancel request that has reached another member of the fleet, which tells only a hash of it.
func (t *Table) CancelMatching(matches func(key []byte) bool) bool {
	var buffer []byte
	return slices.ContainsFunc(t.all(), func(e *Entry) bool {
		buffer = e.Append(buffer[:0])
		return matches(buffer) && t.Cancel(e.Key)
	})
}

// Find returns the user's connection that has this process ID. It returns nil if there is none, or if another connection
// has the same ID, as one from an older release may.
func (t *Table) Find(user string, pid uint32) Target {
	return t.find(pid, func(e *Entry) bool { return e.User == user })
}

// FindAny is Find for a connection of any user.
func (t *Table) FindAny(pid uint32) Target {
	return t.find(pid, func(e *Entry) bool { return e.User != "" })
}

func (t *Table) find(pid uint32, allowed func(*Entry) bool) Target {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.holders[pid] != 1 || t.unsure {
		return nil
	}
	for _, e := range t.entries {
		if e.PID == pid && allowed(e) {
			return e.Target
		}
	}
	return nil
}

func (t *Table) all() []*Entry {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Collect(maps.Values(t.entries))
}
