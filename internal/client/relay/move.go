package relay

import (
	"errors"
	"math"
	"net"
	"os"
	"sync"
	"sync/atomic"

	"pooler/internal/client/cancelkey"
	"pooler/internal/client/login"
	"pooler/internal/config"
	"pooler/internal/netio"
	"pooler/internal/pool"
	"pooler/internal/process/takeover"
	"pooler/internal/process/wait"
	"pooler/internal/server/registry"
)

// move is one attempt to hand the clients to a new process.
type move struct {
	frozen func()
	// relayTLS is set if the new process can take a TLS client's plain bytes.
	relayTLS bool
	// pairsResumeAt is the pool.Instant until which TLS clients wait, after a lack of descriptors for their socket pairs.
	pairsResumeAt atomic.Int64
	// dismissed has the IDs of the clients that are to be closed, unless they can move.
	dismissed sync.Map
}

// takesLocked reports whether nothing but the state of its session can keep the client here.
func (m *move) takesLocked(c *client) bool {
	return c.staysFor != m && (!c.conn.Encrypted() || m.relayTLS && pool.Now() >= pool.Instant(m.pairsResumeAt.Load()))
}

// Takeover is the Relay's clients as a takeover needs them. It is a takeover.Clients, which describes its methods.
type Takeover struct{ Relay *Relay }

// BeginMove freezes each client that asks for a backend from now on.
func (t Takeover) BeginMove(frozen func(), relayTLS bool) {
	t.Relay.move.Store(&move{frozen: frozen, relayTLS: relayTLS})
}

// EndMove undoes BeginMove.
func (t Takeover) EndMove() []takeover.FrozenClient {
	t.Relay.move.Store(nil)
	return t.Freeze(math.MaxInt)
}

// Freeze returns up to limit frozen clients: first those that are so already, because they have a request.
func (t Takeover) Freeze(limit int) (frozen []takeover.FrozenClient) {
	clients := t.Relay.allClients()
	for _, m := range []*move{nil, t.Relay.move.Load()} {
		for i, c := range clients {
			if c == nil || len(frozen) == limit {
				continue
			}
			c.update(func(*event) {
				if c.frozen != nil && !c.frozen.adopted && !wait.Closed(c.frozen.decided) || m != nil && c.freezeLocked(m) {
					frozen = append(frozen, c.frozen)
					clients[i] = nil
				}
			})
		}
	}
	return frozen
}

// Kept counts the backends that clients keep between transactions.
func (t Takeover) Kept() map[*registry.Pool]int {
	kept := map[*registry.Pool]int{}
	t.Relay.visitLinks(func(c *client, b *Backend) {
		if c.keepsBackendLocked() {
			kept[b.pool]++
		}
	})
	return kept
}

// Adopt makes a frozen client of one that the old process has exported.
func (t Takeover) Adopt(id uint64, state takeover.Client, socket *os.File) (takeover.FrozenClient, error) {
	r := t.Relay
	conn, err := net.FileConn(socket)
	if err != nil {
		return nil, err
	}
	origin := login.Origin{Remote: conn.RemoteAddr(), Local: conn.LocalAddr(), PID: state.Process, Descriptor: netio.Descriptor(conn), TLS: state.TLS}
	if state.Remote.IsValid() {
		origin.Remote = net.TCPAddrFromAddrPort(state.Remote)
	}
	if state.Local.IsValid() {
		origin.Local = net.TCPAddrFromAddrPort(state.Local)
	}
	c := r.newClient(id, conn, origin, state.Since)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.key = cancelkey.Entry{Key: cancelkey.Key(state.Key), Target: c}
	err = c.listLocked(func() (*registry.Route, error) {
		route, err := r.registry.Adopt(state.Database, state.User, state.ServerUser, r.pooler.Keyring.Adopt(state.ServerUser, state.Credential))
		if err != nil {
			return nil, err
		}
		c.key.Owner = route.Owner
		if !r.keys.Restore(&c.key) {
			r.registry.Leave(route)
			return nil, errors.New("its cancel key is taken")
		}
		return route, nil
	})
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	r.admitted.Add(1)
	c.session.Restore(&c.route.Options, state.Session)
	c.ticket.Name = c.loginNameLocked()
	c.input.Append(state.Input)
	c.beginFrozenLocked()
	c.frozen.marker, c.frozen.adopted = state.Marker, true
	r.pooler.Go(func() {
		if c.awaitThaw() {
			c.serve()
		} else {
			c.finish(nil)
		}
	})
	return c.frozen, nil
}

// freezeLocked stops serving the client if it can move now.
func (c *client) freezeLocked(m *move) bool {
	c.conn.Flush()
	if c.readingEnded || !m.takesLocked(c) || !c.session.Movable() || c.conn.Drained() != nil {
		return false
	}
	c.leaveQueueLocked()
	if c.state != stateIdle {
		return false
	}
	c.beginFrozenLocked()
	c.conn.Interrupt()
	return true
}

func (c *client) keepsBackendLocked() bool {
	return c.pinnedLocked() || c.state.linked() && c.route.Options.Mode == config.SessionMode
}

// willMoveLocked reports whether a new process is about to take the client, which a drain then leaves alone.
func (c *client) willMoveLocked() bool {
	m := c.relay.move.Load()
	return c.state == stateFrozen ||
		m != nil && m.takesLocked(c) && !c.keepsBackendLocked() &&
			(c.state.linked() || c.session.InDeferredBlock() || c.session.Movable())
}
