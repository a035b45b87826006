package pool

// waitQueue holds a pool's waiters, and never allocates. Pool.mu guards it.
//
// It answers two separate questions. The methods next and takeBatch say who is served, which is a policy. The methods
// oldest and oldestSince say who has waited longest, which deadlines, statistics and claims need under any policy.
type waitQueue struct {
	byArrival list[Ticket]
}

func (q *waitQueue) len() int { return q.byArrival.len }

// push adds a ticket. Callers read the clock before they get the lock, so now may be a little old. It is moved forward
// where needed to keep the list sorted, so that only the oldest ticket has a deadline to watch.
func (q *waitQueue) push(t *Ticket, now Instant) {
	t.since = now
	if last := q.byArrival.newest; last != nil {
		t.since = max(now, last.item.since)
	}
	q.byArrival.push(&t.node, t)
}

// remove takes a queued ticket out, and returns its waiter.
func (q *waitQueue) remove(t *Ticket) Waiter {
	q.byArrival.remove(&t.node)
	return t.Waiter
}

// next returns the ticket to serve next: first come, first served. The queue must not be empty.
func (q *waitQueue) next() *Ticket { return q.byArrival.oldest.item }

// takeBatch moves waiters with the batch key to into, in the order of service, until into is full. It searches only the
// front of the queue, so that a long queue does not keep the lock for longer.
func (q *waitQueue) takeBatch(key uint64, into []Waiter) []Waiter {
	for n, search := q.byArrival.oldest, 2*cap(into); n != nil && len(into) < cap(into) && search > 0; search-- {
		t := n.item
		n = n.newer
		if t.BatchKey == key {
			into = append(into, q.remove(t))
		}
	}
	return into
}

// oldest returns the ticket that has waited longest. The queue must not be empty.
func (q *waitQueue) oldest() *Ticket { return q.byArrival.oldest.item }

// oldestSince returns when the longest wait began, or now if the queue is empty.
func (q *waitQueue) oldestSince(now Instant) Instant {
	if q.len() == 0 {
		return now
	}
	return q.oldest().since
}
