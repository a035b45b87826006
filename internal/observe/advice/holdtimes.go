package advice

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"pooler/internal/observe/stats"
)

const (
	maxHolders = 1000

	// Backend time is forgotten a period at a time.
	period  = 30 * time.Second
	periods = 10
)

// HolderKey identifies a group of clients in HoldTimes.
type HolderKey struct{ Database, User, ApplicationName, Addr string }

// Held is backend time.
type Held struct{ Active, Idle, Pinned time.Duration }

// Add adds other to h.
func (h *Held) Add(other Held) {
	h.Active += other.Active
	h.Idle += other.Idle
	h.Pinned += other.Pinned
}

// Total is all three kinds.
func (h *Held) Total() time.Duration { return h.Active + h.Idle + h.Pinned }

type holderTimes struct {
	periods [periods]Held
	sum     Held
}

func (times *holderTimes) add(period int, held Held) {
	times.periods[period].Add(held)
	times.sum.Add(held)
}

// HoldTimes adds up who has used backends in the last five minutes. The zero value is empty.
type HoldTimes struct {
	holders map[HolderKey]*holderTimes
	current int // current is the period under way, counted from the clock's zero.
}

// Add adds backend time to who's total.
func (h *HoldTimes) Add(who HolderKey, held Held) { h.timesOf(who).add(h.current%periods, held) }

func (h *HoldTimes) timesOf(who HolderKey) *holderTimes {
	if times := h.holders[who]; times != nil {
		return times
	}
	if h.holders == nil {
		h.holders = map[HolderKey]*holderTimes{}
	} else if len(h.holders) >= maxHolders {
		h.mergeSmallest()
	}
	times := &holderTimes{}
	who.ApplicationName = strings.Clone(who.ApplicationName) // it may be a slice of all the client's settings
	h.holders[who] = times
	return times
}

// mergeSmallest makes room by merging the smaller half, so that many names cannot hide a heavy user that comes later.
func (h *HoldTimes) mergeSmallest() {
	rest := &holderTimes{}
	others := HolderKey{stats.AllOthers, stats.AllOthers, stats.AllOthers, stats.AllOthers}
	largestFirst := slices.SortedFunc(maps.Keys(h.holders), func(a, b HolderKey) int {
		return cmp.Compare(h.holders[b].sum.Total(), h.holders[a].sum.Total())
	})
	for rank, who := range largestFirst {
		if rank >= maxHolders/2 || who == others {
			for i, held := range h.holders[who].periods {
				rest.add(i, held)
			}
			delete(h.holders, who)
		}
	}
	h.holders[others] = rest
}

// Advance forgets what has become too old. now is on any clock that never goes back.
func (h *HoldTimes) Advance(now time.Duration) {
	for ; h.current < int(now/period); h.current++ {
		for who, times := range h.holders {
			times.periods[(h.current+1)%periods] = Held{}
			times.sum = Held{}
			for _, held := range times.periods {
				times.sum.Add(held)
			}
			if times.sum == (Held{}) {
				delete(h.holders, who)
			}
		}
	}
}

// Holders adds the times to rows that count what is held now. Those who hold most come first, and then those who
// have used most.
func (h *HoldTimes) Holders(now map[HolderKey]stats.Holder) []stats.Holder {
	var rows []stats.Holder
	add := func(who HolderKey, held Held) {
		row := now[who]
		row.Database, row.User, row.ApplicationName, row.Addr = who.Database, who.User, who.ApplicationName, who.Addr
		row.ActiveTime, row.IdleTime, row.PinnedTime = held.Active, held.Idle, held.Pinned
		rows = append(rows, row)
	}
	for who, times := range h.holders {
		add(who, times.sum)
	}
	for who := range now {
		if h.holders[who] == nil {
			add(who, Held{})
		}
	}
	slices.SortFunc(rows, func(a, b stats.Holder) int {
		return cmp.Or(cmp.Compare(b.Held(), a.Held()), cmp.Compare(b.Time(), a.Time()), cmp.Compare(a.ApplicationName, b.ApplicationName))
	})
	return rows
}
