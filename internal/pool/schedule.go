package pool

import "container/heap"

// schedule orders pools by a time, earliest first. Manager.mu guards it and its entries.
type schedule struct{ entries entryHeap }

// entry is a pool's place in one schedule.
type entry struct {
	pool  *Pool
	at    Instant
	in    *schedule // This is nil while the entry is in none.
	index int
}

// put adds an entry, or moves it from where it is.
func (s *schedule) put(e *entry, at Instant) {
	e.leave()
	e.at, e.in = at, s
	heap.Push(&s.entries, e)
}

func (e *entry) leave() {
	if e.in != nil {
		heap.Remove(&e.in.entries, e.index)
		e.in = nil
	}
}

func (s *schedule) empty() bool { return len(s.entries) == 0 }

// earliest returns the first entry's time, or never.
func (s *schedule) earliest() Instant {
	if s.empty() {
		return never
	}
	return s.entries[0].at
}

// take removes the first entry. The schedule must not be empty.
func (s *schedule) take() *Pool {
	e := s.entries[0]
	e.leave()
	return e.pool
}

// entryHeap is a heap.Interface.
type entryHeap []*entry

func (h *entryHeap) Len() int           { return len(*h) }
func (h *entryHeap) Less(i, j int) bool { return (*h)[i].at < (*h)[j].at }

func (h *entryHeap) Swap(i, j int) {
	entries := *h
	entries[i], entries[j] = entries[j], entries[i]
	entries[i].index = i
	entries[j].index = j
}

func (h *entryHeap) Push(item any) {
	e := item.(*entry)
	e.index = len(*h)
	*h = append(*h, e)
}

func (h *entryHeap) Pop() any {
	last := len(*h) - 1
	e := (*h)[last]
	(*h)[last] = nil
	*h = (*h)[:last]
	return e
}
