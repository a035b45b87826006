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
	entries map[uint64]entry
}

type entry struct {
	key    Key
	user   string
	target Target
}

// Add gives a connection a key that is not in use. With a user, that user's other clients can Find it.
func (t *Table) Add(target Target, user string, minorVersion, peerID int) Key {
	for {
		if key := random(minorVersion, peerID); key.PID != 0 && t.Restore(target, user, key) {
			return key
		}
	}
}

// Restore is Add for a connection that has a key already. It reports whether that key was free.
func (t *Table) Restore(target Target, user string, key Key) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if _, taken := t.entries[key.index()]; taken {
		return false
	}
	if t.entries == nil {
		t.entries = map[uint64]entry{}
	}
	t.entries[key.index()] = entry{key, user, target}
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
	if subtle.ConstantTimeCompare(e.key.Secret, key.Secret) != 1 {
		return false
	}
	e.target.Cancel()
	return true
}

// CancelMatching serves a cancel request that has reached another member of the fleet, which tells only a hash of it.
func (t *Table) CancelMatching(matches func(key []byte) bool) bool {
	var buffer []byte
	return slices.ContainsFunc(t.all(), func(e entry) bool {
		buffer = e.key.Append(buffer[:0])
		return matches(buffer) && t.Cancel(e.key)
	})
}

// Find returns the user's connection that has this process ID, or nil.
func (t *Table) Find(user string, pid uint32) Target {
	for _, e := range t.all() {
		if e.key.PID == pid && e.user == user {
			return e.target
		}
	}
	return nil
}

func (t *Table) all() []entry {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Collect(maps.Values(t.entries))
}
