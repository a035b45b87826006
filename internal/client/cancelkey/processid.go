package cancelkey

import (
	"encoding/binary"
	"maps"
	"math/rand/v2"
	"slices"
)

// lowestProcessID is above any that an operating system gives out. So pg_cancel_backend with a server's process ID
// never names a client, and with a client's never names a server's process.
const lowestProcessID = 1 << 24

// peerProcessIDs is how many process IDs one peer has. Its ID takes the two middle bytes, as in PgBouncer, and the first
// byte is from 1 to 127, because some programs refuse a negative process ID.
const peerProcessIDs = 127 << 8

// peerCycle goes round a peer's process IDs in a random order. They are so few that one drawn at random would soon be
// given out again, and a late pg_cancel_backend would then hit its next holder. The zero value is ready for use.
type peerCycle struct {
	order []uint16
	next  int
}

// peek returns the process ID that is so many places ahead.
func (c *peerCycle) peek(peerID, ahead int) uint32 {
	if c.order == nil {
		for _, n := range rand.Perm(peerProcessIDs) {
			c.order = append(c.order, uint16(n))
		}
	}
	n := c.order[(c.next+ahead)%peerProcessIDs]
	return binary.BigEndian.Uint32([]byte{1 + byte(n>>8), byte(peerID), byte(peerID >> 8), byte(n)})
}

func (c *peerCycle) take(peerID int) uint32 {
	pid := c.peek(peerID, 0)
	c.next = (c.next + 1) % peerProcessIDs
	return pid
}

// newProcessIDLocked returns one that nobody has, unless a peer has run out of them.
func (t *Table) newProcessIDLocked(peerID int) (pid uint32, unique bool) {
	const highest = 1<<31 - 1
	for range peerProcessIDs {
		if peerID == 0 {
			pid = lowestProcessID + rand.Uint32N(highest-lowestProcessID)
		} else {
			pid = t.cycle.take(peerID)
		}
		if t.holders[pid] == 0 && !t.reserved[pid] {
			return pid, true
		}
	}
	return t.cycle.take(peerID), false
}

// Claimed returns the process IDs that a new process must leave to this one: those in use here or in older processes,
// and those that logins will get until this one stops accepting them. It returns none if an older process may use any.
func (t *Table) Claimed(peerID int) (pids []uint32) {
	const upcoming = 4096
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.unsure {
		return nil
	}
	pids = slices.Collect(maps.Keys(t.reserved))
	for pid := range t.holders {
		pids = append(pids, pid)
	}
	for ahead, found := 0, 0; peerID != 0 && ahead < peerProcessIDs && found < upcoming; ahead++ {
		pid := t.cycle.peek(peerID, ahead)
		if t.holders[pid] == 0 && !t.reserved[pid] {
			pids = append(pids, pid)
			found++
		}
	}
	return pids
}

// Reserve keeps Add from giving out what an older process has Claimed. An older release claims nothing, although its
// clients may have any of a peer's process IDs, so then Find returns nobody until EndReservation.
func (t *Table) Reserve(pids []uint32, peerID int) {
	reserved := make(map[uint32]bool, len(pids))
	for _, pid := range pids {
		reserved[pid] = true
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.reserved = reserved
	t.unsure = peerID != 0 && len(pids) == 0
}

// EndReservation is for when the older process has gone.
func (t *Table) EndReservation() { t.Reserve(nil, 0) }
