package auth

import "sync"

// generationSize is how many entries a recent map is sure to keep. It holds at most twice as many.
const generationSize = 16 << 10

// lruCache is a map that forgets what has not been used for longest. The zero value is ready.
type lruCache[K comparable, V any] struct {
	mu         sync.Mutex
	young, old map[K]V
}

func (r *lruCache[K, V]) get(key K) (V, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	value, ok := r.young[key]
	if !ok {
		value, ok = r.old[key]
		if ok {
			r.putLocked(key, value)
		}
	}
	return value, ok
}

func (r *lruCache[K, V]) put(key K, value V) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.putLocked(key, value)
}

func (r *lruCache[K, V]) putLocked(key K, value V) {
	if r.young == nil || len(r.young) >= generationSize {
		r.old, r.young = r.young, map[K]V{}
	}
	r.young[key] = value
}
