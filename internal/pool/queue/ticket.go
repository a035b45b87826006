package queue

import "time"

// Instant is a point on the caller's clock. Only differences mean anything.
type Instant = time.Duration

// Ticket is a borrower's place in a queue. The borrower writes the exported fields while it is not queued.
type Ticket struct {
	Waiter any
	// Name is the application_name. It must not change once the ticket has been used.
	Name string
	// BatchKey, unless 0, is the same for waiters that can share a backend.
	BatchKey uint64
	// NeverShed is set if the request cannot be failed on its own.
	NeverShed bool

	queued bool
	since  Instant
	// application remembers where Name led last.
	application *application
	links       [2]links
}

// Queued reports whether the ticket is in a queue.
func (t *Ticket) Queued() bool { return t.queued }

// Since is when the ticket's latest wait began.
func (t *Ticket) Since() Instant { return t.since }

// These index Ticket.links, since a ticket is in two lists at once.
const (
	inPool = iota
	inApplication
)

type links struct{ older, newer *Ticket }

// ticketList keeps tickets in the order of their arrival.
type ticketList struct {
	oldest, newest *Ticket
	len            int
}

// insert searches from both ends, since a ticket is either new, or has come back from the front.
func (l *ticketList) insert(t *Ticket, in int) {
	older, newer := l.newest, l.oldest
	for older != nil && older.since > t.since && newer.since < t.since {
		older, newer = older.links[in].older, newer.links[in].newer
	}
	switch {
	case older == nil:
		newer = l.oldest
	case older.since <= t.since:
		newer = older.links[in].newer
	default:
		older = newer.links[in].older
	}
	t.links[in] = links{older, newer}
	*l.newerThan(older, in) = t
	*l.olderThan(newer, in) = t
	l.len++
}

func (l *ticketList) remove(t *Ticket, in int) {
	older, newer := t.links[in].older, t.links[in].newer
	*l.newerThan(older, in) = newer
	*l.olderThan(newer, in) = older
	t.links[in] = links{}
	l.len--
}

// newerThan returns the link that leads on from a ticket, or from the start for nil.
func (l *ticketList) newerThan(t *Ticket, in int) **Ticket {
	if t == nil {
		return &l.oldest
	}
	return &t.links[in].newer
}

// olderThan returns the link that leads back from a ticket, or from the end for nil.
func (l *ticketList) olderThan(t *Ticket, in int) **Ticket {
	if t == nil {
		return &l.newest
	}
	return &t.links[in].older
}
