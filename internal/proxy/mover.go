package proxy

import (
	"context"
	"crypto/rand"
	"sync"

	"pooler/internal/process/wait"
)

// mover is a frozen client.
type mover struct {
	*client
	move *move
}

// frozen returns up to limit clients that are ready to move, those with a request first.
func (h *handover) frozen(limit int, freezeMore bool) (movers []mover) {
	clients := h.proxy.allClients()
	for _, freezing := range []bool{false, freezeMore} {
		for i, c := range clients {
			if c == nil || c.tls != "" || len(movers) == limit {
				continue
			}
			c.act(func(*turn) {
				if c.move != nil && !wait.Closed(c.move.decided) || freezing && c.freeze(h) {
					movers, clients[i] = append(movers, mover{c, c.move}), nil
				}
			})
		}
	}
	return movers
}

// keep takes one step with all the movers at once, and thaws those for which it fails.
func (h *handover) keep(movers []mover, step func(mover, context.Context) bool) (kept []mover) {
	ctx, stop := context.WithTimeout(context.Background(), movePatience)
	defer stop()
	worked := make([]bool, len(movers))
	var all sync.WaitGroup
	for i, m := range movers {
		all.Go(func() { worked[i] = step(m, ctx) })
	}
	all.Wait()
	var failed []mover
	for i, m := range movers {
		if worked[i] {
			kept = append(kept, m)
		} else {
			m.act(func(*turn) { m.staysFor = h })
			failed = append(failed, m)
		}
	}
	h.thaw(failed)
	return kept
}

func (h *handover) thaw(movers []mover) {
	ctx, stop := context.WithTimeout(context.Background(), movePatience)
	defer stop()
	var all sync.WaitGroup
	for _, m := range movers {
		all.Go(func() { m.thaw(ctx, m.move) })
	}
	all.Wait()
}

func (m mover) prepare(ctx context.Context) bool {
	<-m.move.parked
	m.mu.Lock()
	if len(m.session.Channels()) > 0 {
		m.move.marker = "pooler_takeover_" + rand.Text()
	}
	ready := m.reason == "" && m.session.Movable()
	m.mu.Unlock()
	return ready && (m.move.marker == "" || m.listenWith(ctx, m.move, false, m.move.marker))
}

// flush waits until this process has written its last byte to the client.
func (m mover) flush(ctx context.Context) bool {
	if m.move.marker != "" && !wait.For(ctx, m.move.marked) {
		return false
	}
	if drained := m.conn.Drained(); drained != nil && !wait.For(ctx, drained) {
		return false
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.session.Movable()
}
