package queue

// TakeBatch takes out up to room tickets with a batch key, to be served by a backend that is held already. The holder's
// application comes first, since it is its turn. Only the front is searched, so a long queue costs no more.
func (q *Queue) TakeBatch(h *Hold, key uint64, room int, take func(*Ticket)) {
	holder := h.application
	if holder == nil {
		return
	}
	search := func(t *Ticket, following func(*Ticket) *Ticket) {
		for left := 2 * room; t != nil && room > 0 && left > 0; left-- {
			candidate := t
			t = following(t)
			if candidate.BatchKey == key && q.mayJoin(candidate.application, holder) {
				q.join(h, candidate)
				take(candidate)
				room--
			}
		}
	}
	switch {
	case holder.shedder.overloaded:
		search(holder.waiting.newest, func(t *Ticket) *Ticket { return t.links[inApplication].older })
	case !q.policy.FIFO:
		search(holder.waiting.oldest, func(t *Ticket) *Ticket { return t.links[inApplication].newer })
	}
	if q.policy.FIFO || q.arrivals.len > holder.waiting.len {
		search(q.arrivals.oldest, func(t *Ticket) *Ticket { return t.links[inPool].newer })
	}
}

// mayJoin keeps an application out of another's batch if it is ahead of its share, or would get around a limit.
func (q *Queue) mayJoin(a, holder *application) bool {
	if a == holder {
		return true
	}
	isAhead := !q.policy.FIFO && a.share.used > holder.share.used+(a.share.meanHold+holder.share.meanHold).Seconds()
	return !isAhead && a.rule.Max == 0 && holder.rule.Reserved == 0 && !a.shedder.overloaded
}

func (q *Queue) join(h *Hold, t *Ticket) {
	a := t.application
	q.Remove(t)
	a.usage.total.Served++
	a.usage.total.WaitTime += (q.now - t.since).Seconds()
	a.activeAt, a.servedAt = q.now, q.now
	h.requests++
	if a != h.application {
		h.guests = append(h.guests, a)
	}
}

// chargeGuests moves an equal part of a batch's time from its holder to each other application's request.
func (q *Queue) chargeGuests(h *Hold) {
	for _, guest := range h.guests {
		part := (q.now - h.since).Seconds() / float64(h.requests)
		q.addUse(h.application, -part)
		q.addUse(guest, part)
	}
	clear(h.guests)
}

func (q *Queue) addUse(a *application, seconds float64) {
	q.withdraw(a)
	a.share.used += seconds / a.weight()
	q.enter(a)
}
