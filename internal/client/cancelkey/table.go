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
	for {
		e.Key = random(minorVersion, peerID)
		if e.PID != 0 && t.Restore(e) {
			return
		}
	}
}

// Restore is Add for an entry that has a key already. It reports whether that key was free.
func (t *Table) Restore(e *Entry) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.entries[e.index()] != nil {
		return false
	}
	if t.entries == nil {
		t.entries = map[uint64]*Entry{}
	}
	t.entries[e.index()] = e
	return true
}

// Remove frees a key.
func (t *Table) Remove(key Key) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.entries, key.index())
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

// Find returns the user's connection that has this process ID, or nil.
func (t *Table) Find(user string, pid uint32) Target {
	for _, e := range t.all() {
		if e.PID == pid && e.User == user {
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
