package pool

import (
	"slices"
	"testing"
)

// queue has a client of each batch key wait, in order.
func (r *testPool) queue(keys ...uint64) (clients []*client) {
	for _, key := range keys {
		c := newClient()
		c.BatchKey = key
		equal(r.t, "slot", r.Wait(&c.Ticket, Now()), nil)
		clients = append(clients, c)
	}
	return clients
}

func TestABatchTakesTheOldestWithItsKeyAndLeavesTheRestInOrder(t *testing.T) {
	bubble(t, func(t *testing.T, m *Manager) {
		r := newTestPool(t, m, Limits{Size: 1})
		slot := r.hold(1)[0]
		c := r.queue(0, 7, 9, 7, 7)
		equal(t, "the two oldest with key 7", slices.Equal(slot.TakeBatch(7, make([]Waiter, 0, 2)), []Waiter{c[1], c[3]}), true)
		equal(t, "one that was taken can leave", r.Leave(&c[1].Ticket), false)
		for _, next := range []*client{c[0], c[2], c[4]} {
			release(slot)
			equal(t, "the next in the queue", next.answer(), answer{slot: slot})
		}
		r.Close()
		equal(t, "what one that was taken is told", c[3].answer(), answer{})
		release(slot)
	})
}

func TestABatchSearchesOnlyTheFrontOfTheQueue(t *testing.T) {
	bubble(t, func(t *testing.T, m *Manager) {
		r := newTestPool(t, m, Limits{Size: 1})
		slot := r.hold(1)[0]
		r.queue(0, 0, 0, 7, 7)
		equal(t, "taken with no room", len(slot.TakeBatch(7, nil)), 0)
		equal(t, "taken with room for two", len(slot.TakeBatch(7, make([]Waiter, 0, 2))), 1)
		r.expect(Snapshot{Active: 1, Waiting: 4})
	})
}
