package prepared

import (
	"container/list"
	"crypto/rand"
	"strconv"
	"strings"

	"pooler/internal/sql/settings"
)

// cacheKey says which clients may share an entry. The server parses a statement again after DDL, under the settings
// of whoever uses it next, so those count as well.
type cacheKey struct {
	statement identity
	context   settings.Values
}

// entry is a statement on one backend, under an internal name.
type entry struct {
	name  string
	shape shape
	key   cacheKey
	// place is nil once the entry is evicted.
	place *list.Element
}

// cache is one backend's entries, with the least recently used evicted first. A name is never used twice, so an
// eviction needs no undo: the entry only waits to be closed.
type cache struct {
	// prefix begins every internal name. It is random, so that no client's name is ever one of them.
	prefix  string
	serial  uint64
	entries map[cacheKey]*entry
	order   list.List
	evicted []*entry
}

func newCache() *cache {
	return &cache{prefix: "pooler_" + strings.ToLower(rand.Text()[:8]) + "_", entries: map[cacheKey]*entry{}}
}

// use returns the entry for key, or nil.
func (c *cache) use(key cacheKey) *entry {
	e := c.entries[key]
	if e != nil {
		c.order.MoveToFront(e.place)
	}
	return e
}

// add makes a new entry for key. It evicts the old one, and as many others as it takes to stay within capacity.
func (c *cache) add(key cacheKey, capacity int) *entry {
	if old := c.entries[key]; old != nil {
		c.evict(old)
	}
	c.trim(max(capacity-1, 0))
	c.serial++
	e := &entry{name: c.prefix + strconv.FormatUint(c.serial, 10), key: key}
	e.place = c.order.PushFront(e)
	c.entries[key] = e
	return e
}

// trim evicts entries until at most size are left.
func (c *cache) trim(size int) {
	for len(c.entries) > size {
		c.evict(c.order.Back().Value.(*entry))
	}
}

// evict takes the entry out of use, and lists it as one to close.
func (c *cache) evict(e *entry) {
	if e.place != nil {
		c.order.Remove(e.place)
		delete(c.entries, e.key)
		e.place = nil
	}
	c.evicted = append(c.evicted, e)
}

// takeEvicted returns the entries to close. One whose Close the server skips must be evicted again.
func (c *cache) takeEvicted() []*entry {
	evicted := c.evicted
	c.evicted = nil
	return evicted
}

// clear forgets everything, after the server has.
func (c *cache) clear() {
	c.trim(0)
	c.evicted = nil
}
