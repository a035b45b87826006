package login

import (
	"container/list"
	"sync"
	"time"

	"pooler/internal/proto"
)

// pendingLogins holds the connections that have not finished logging in, oldest first.
type pendingLogins struct {
	mu    sync.Mutex
	conns list.List
	// aside counts the logins that are still under way, but have given up their place.
	aside int
	// removed is closed when a connection leaves the list. It is nil unless somebody waits for that.
	removed chan struct{}
}

// add waits for a place. Meanwhile the kernel queues further connections.
func (p *pendingLogins) add(c *Conn, limit int) {
	// A login keeps its place in a full list only this long, or idle sockets could lock everybody out.
	const timeout = 5 * time.Second
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.conns.Len() >= limit {
		oldest := p.conns.Front().Value.(*Conn)
		if left := timeout - time.Since(oldest.placedAt); left > 0 {
			p.awaitRemovalLocked(left)
			continue
		}
		p.conns.Remove(oldest.place)
		oldest.interrupt(proto.Fatalf(proto.TooManyConnections, "too many logins are under way (max_pending_logins)").
			WithHint("This one was the slowest. Try again, or raise max_pending_logins, which the limit on open files may also hold down."))
	}
	c.Since = time.Now()
	c.placedAt, c.place = c.Since, p.conns.PushBack(c)
}

// setAside frees the place of a login that goes on. putBack must follow.
func (p *pendingLogins) setAside(c *Conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.aside++
	p.removeLocked(c)
}

// putBack undoes setAside, whatever the limit.
func (p *pendingLogins) putBack(c *Conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.aside--
	c.placedAt, c.place = time.Now(), p.conns.PushBack(c)
}

func (p *pendingLogins) awaitRemovalLocked(timeout time.Duration) {
	if p.removed == nil {
		p.removed = make(chan struct{})
	}
	removed := p.removed
	p.mu.Unlock()
	defer p.mu.Lock()
	select {
	case <-removed:
	case <-time.After(timeout):
	}
}

// remove may be called again. Once it has returned, the connection is not interrupted.
func (p *pendingLogins) remove(c *Conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.removeLocked(c)
}

func (p *pendingLogins) removeLocked(c *Conn) {
	p.conns.Remove(c.place)
	if p.removed != nil {
		close(p.removed)
		p.removed = nil
	}
}

func (p *pendingLogins) len() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.conns.Len() + p.aside
}
