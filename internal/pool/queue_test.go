package pool

import (
	"slices"
	"testing"
)

func TestWaitQueue(t *testing.T) {
	const now Instant = 100
	for name, c := range map[string]struct {
		arrivals []Instant
		keys     []uint64
		leave    []int
		room     int // The size of a batch of key 7, which is taken after the leaves.

		batch, served []int
		since         []Instant // What oldestSince says before each waiter is served.
	}{
		"empty":                       {room: 1},
		"first come, first served":    {arrivals: []Instant{1, 2, 3}, served: []int{0, 1, 2}, since: []Instant{1, 2, 3}},
		"an old clock moves forward":  {arrivals: []Instant{5, 3, 6}, served: []int{0, 1, 2}, since: []Instant{5, 5, 6}},
		"the oldest leaves":           {arrivals: []Instant{1, 2, 3}, leave: []int{0}, served: []int{1, 2}, since: []Instant{2, 3}},
		"the middle and newest leave": {arrivals: []Instant{1, 2, 3}, leave: []int{1, 2}, served: []int{0}, since: []Instant{1}},
		"a batch passes over other keys": {
			arrivals: []Instant{1, 2, 3, 4}, keys: []uint64{7, 9, 7, 7}, room: 2,
			batch: []int{0, 2}, served: []int{1, 3}, since: []Instant{2, 4},
		},
		"a batch searches only the front": {
			arrivals: []Instant{1, 2, 3}, keys: []uint64{0, 0, 7}, room: 1,
			served: []int{0, 1, 2}, since: []Instant{1, 2, 3},
		},
	} {
		t.Run(name, func(t *testing.T) {
			var q waitQueue
			var clients []*client
			for i, at := range c.arrivals {
				clients = append(clients, newClient())
				if c.keys != nil {
					clients[i].BatchKey = c.keys[i]
				}
				q.push(&clients[i].Ticket, at)
			}
			index := func(w Waiter) int { return slices.Index(clients, w.(*client)) }
			for _, i := range c.leave {
				equal(t, "left", index(q.remove(&clients[i].Ticket)), i)
			}
			batch := q.takeBatch(7, make([]Waiter, 0, c.room))
			equal(t, "size of the batch", len(batch), len(c.batch))
			for i, w := range batch {
				equal(t, "in the batch", index(w), c.batch[i])
			}
			for i, want := range c.served {
				equal(t, "length", q.len(), len(c.served)-i)
				equal(t, "oldest", index(q.oldest().Waiter), slices.Min(c.served[i:]))
				equal(t, "oldest since", q.oldestSince(now), c.since[i])
				equal(t, "next", index(q.remove(q.next())), want)
			}
			equal(t, "length at the end", q.len(), 0)
			equal(t, "oldest since, with nobody", q.oldestSince(now), now)
		})
	}
}
