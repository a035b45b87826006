package relay

import (
	"sync"

	"pooler/internal/observe/advice"
	"pooler/internal/observe/stats"
	"pooler/internal/pool"
	"pooler/internal/proto"
)

// holders adds up which kinds of client have held backends lately.
type holders struct {
	mu    sync.Mutex
	times advice.HoldTimes
}

// collect moves a client's backend time to its pool and to the totals.
func (h *holders) collect(c *client, now pool.Instant) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.times.hold(c.holdingLocked(), now)
	if c.state.linked() {
		c.backend.meter.ChargeIdle(now)
	}
	held := c.times.held
	if held == (advice.Held{}) {
		return
	}
	c.times.held = advice.Held{}
	c.route.Home().Meter.Add(held)
	h.mu.Lock()
	defer h.mu.Unlock()
	h.times.Add(c.holderKeyLocked(), held)
}

func (c *client) holderKeyLocked() advice.HolderKey {
	key := advice.HolderKey{Database: c.route.Home().Database, User: c.route.User, ApplicationName: proto.CutName(c.applicationNameLocked()), Addr: "unix"}
	if !c.origin.IsUnix() {
		key.Addr = c.origin.IP().String()
	}
	return key
}

// CollectHoldTimes brings each pool's Meter, and the statements' times, up to date.
func (r *Relay) CollectHoldTimes(now pool.Instant) {
	for _, c := range r.allClients() {
		r.holders.collect(c, now)
	}
	r.holders.mu.Lock()
	defer r.holders.mu.Unlock()
	r.holders.times.Advance(now)
	r.pooler.Queries.Advance(now)
}

// Holders returns a row for each kind of client that holds backends or has lately, the heaviest first.
func (r *Relay) Holders() []stats.Holder {
	rows, now := map[advice.HolderKey]stats.Holder{}, pool.Now()
	for _, c := range r.allClients() {
		r.holders.collect(c, now)
		countHolder(rows, c, now)
	}
	r.holders.mu.Lock()
	defer r.holders.mu.Unlock()
	return r.holders.times.Holders(rows)
}

func countHolder(rows map[advice.HolderKey]stats.Holder, c *client, now pool.Instant) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.backend == nil {
		return
	}
	key := c.holderKeyLocked()
	row := rows[key]
	switch c.holdingLocked() {
	case heldIdle:
		row.Idle++
	case heldPinned:
		row.Pinned++
	default:
		row.Active++
	}
	row.Longest = max(row.Longest, now-c.times.linkedAt)
	rows[key] = row
}
