package prepared

import (
	"container/list"
	"crypto/rand"
	"strconv"
	"strings"

	"pooler/internal/sql/settings"
)

// Key says which clients may share an Entry. The server parses a statement again after DDL, under the settings
// of whoever uses it next, so those count as well.
type Key struct {
	Statement Statement
	Context   settings.Values
}

// Entry is a statement on one backend.
type Entry struct {
	Name  string
	Shape Shape

	key   Key
	place *list.Element // nil once evicted
}

// Cache is one backend's statements, with the least recently used evicted first. A name is never used twice,
// so an eviction needs no undo: the entry only waits to be closed.
type Cache struct {
	prefix  string
	serial  uint64
	entries map[Key]*Entry
	order   list.List
	evicted []*Entry
}

// NewCache picks a random prefix for its names, so that no client's name is ever one of them.
func NewCache() *Cache {
	return &Cache{prefix: "pooler_" + strings.ToLower(rand.Text()[:8]) + "_", entries: map[Key]*Entry{}}
}

// Prefix begins every name that the Cache gives out. A digit follows it.
func (c *Cache) Prefix() string { return c.prefix }

// Len counts the entries.
func (c *Cache) Len() int { return len(c.entries) }

// Use returns the entry for key, or nil.
func (c *Cache) Use(key Key) *Entry {
	entry := c.entries[key]
	if entry != nil {
		c.order.MoveToFront(entry.place)
	}
	return entry
}

// Add makes a new entry for key. It evicts the old one, and as many others as it takes to stay within capacity.
func (c *Cache) Add(key Key, capacity int) *Entry {
	if old := c.entries[key]; old != nil {
		c.Evict(old)
	}
	c.Trim(max(capacity-1, 0))
	c.serial++
	entry := &Entry{Name: c.prefix + strconv.FormatUint(c.serial, 10), key: key}
	entry.place = c.order.PushFront(entry)
	c.entries[key] = entry
	return entry
}

// Trim evicts entries until at most size are left.
func (c *Cache) Trim(size int) {
	for len(c.entries) > size {
		c.Evict(c.order.Back().Value.(*Entry))
	}
}

// Evict takes the entry out of use, and lists it as one to close.
func (c *Cache) Evict(entry *Entry) {
	if entry.place != nil {
		c.order.Remove(entry.place)
		delete(c.entries, entry.key)
		entry.place = nil
	}
	c.evicted = append(c.evicted, entry)
}

// TakeEvicted returns the entries to close. One whose Close the server skips must be evicted again.
func (c *Cache) TakeEvicted() []*Entry {
	evicted := c.evicted
	c.evicted = nil
	return evicted
}

// Clear forgets everything, after the server has.
func (c *Cache) Clear() {
	c.Trim(0)
	c.evicted = nil
}
