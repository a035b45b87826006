package auth

import "sync"

// generationSize is how many entries an lruCache is sure to keep. It holds at most twice as many.
const generationSize = 16 << 10

// lruCache is a map that drops roughly the least recently used entries. The zero value is ready.
type lruCache[K comparable, V any] struct {
	mu         sync.Mutex
	young, old map[K]V
}

func (c *lruCache[K, V]) get(key K) (V, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	value, ok := c.young[key]
	if ok {
		return value, true
	}
	value, ok = c.old[key]
	if ok {
		c.putLocked(key, value)
	}
	return value, ok
}

func (c *lruCache[K, V]) put(key K, value V) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.putLocked(key, value)
}

func (c *lruCache[K, V]) putLocked(key K, value V) {
	if c.young == nil || len(c.young) >= generationSize {
		c.old, c.young = c.young, map[K]V{}
	}
	c.young[key] = value
}
