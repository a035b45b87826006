package proxy

import (
	"context"
	"sync"

	"pooler/internal/pool"
	"pooler/internal/server/backend"
	"pooler/internal/server/topology"
)

// helper is a server connection that no relay reads, in a pool so that limits count it.
type helper struct {
	*backend.Conn // nil for a seat
	endpoint      topology.Endpoint
	slot          *pool.Slot
	used          bool // its holder's
	closing       sync.Once
}

// Start has nothing to begin: the holder does the reading.
func (h *helper) Start(slot *pool.Slot) { h.slot = slot }

// Retire closes the unused connection.
func (h *helper) Retire(string) { go h.close() }

func (h *helper) close() {
	h.closing.Do(func() {
		if h.Conn != nil {
			h.Close(closePatience)
		}
		h.slot.Gone()
	})
}

func (h *helper) release() {
	h.used = true
	if waiter := h.slot.Release(pool.Now()); waiter != nil {
		waiter.Grant(h.slot)
	}
}

// errand waits for a helper.
type errand struct {
	granted chan *pool.Slot
	refused chan error
}

func (e errand) Grant(slot *pool.Slot) { e.granted <- slot }
func (e errand) Refuse(err error)      { e.refused <- err }

// borrow takes a connection from a pool of helpers. The caller releases or closes it.
func borrow(ctx context.Context, from *pool.Pool) (*helper, error) {
	e := errand{make(chan *pool.Slot, 1), make(chan error, 1)}
	ticket := &pool.Ticket{Waiter: e}
	slot := from.Wait(ticket, pool.Now())
	for ended := ctx.Done(); slot == nil; {
		select {
		case slot = <-e.granted:
		case err := <-e.refused:
			return nil, err
		case <-ended:
			ended = nil
			if from.Leave(ticket) {
				return nil, context.Cause(ctx)
			}
		}
	}
	return slot.Conn.(*helper), nil
}
