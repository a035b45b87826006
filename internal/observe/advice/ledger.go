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

// Who is what the ledger tells clients apart by.
type Who struct{ Database, User, ApplicationName, Addr string }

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

type account struct {
	periods [periods]Held
	sum     Held
}

func (a *account) add(period int, held Held) {
	a.periods[period].Add(held)
	a.sum.Add(held)
}

// HoldTimes adds up who has used backends in the last five minutes. The zero value is empty.
type HoldTimes struct {
	accounts map[Who]*account
	current  int // the period under way, counted from the clock's zero
}

// Charge adds to someone's account.
func (l *HoldTimes) Charge(who Who, held Held) { l.account(who).add(l.current%periods, held) }

func (l *HoldTimes) account(who Who) *account {
	if a := l.accounts[who]; a != nil {
		return a
	}
	if l.accounts == nil {
		l.accounts = map[Who]*account{}
	} else if len(l.accounts) >= maxHolders {
		l.mergeLightest()
	}
	a := &account{}
	who.ApplicationName = strings.Clone(who.ApplicationName) // it may be a slice of all the client's settings
	l.accounts[who] = a
	return a
}

// mergeLightest makes room, so that a crowd of names cannot hide a heavy user that comes after it.
func (l *HoldTimes) mergeLightest() {
	rest := &account{}
	others := Who{stats.AllOthers, stats.AllOthers, stats.AllOthers, stats.AllOthers}
	heaviest := slices.SortedFunc(maps.Keys(l.accounts), func(a, b Who) int {
		return cmp.Compare(l.accounts[b].sum.Total(), l.accounts[a].sum.Total())
	})
	for rank, who := range heaviest {
		if rank >= maxHolders/2 || who == others {
			for i, held := range l.accounts[who].periods {
				rest.add(i, held)
			}
			delete(l.accounts, who)
		}
	}
	l.accounts[others] = rest
}

// Advance forgets what has become too old. now is on any clock that never goes back.
func (l *HoldTimes) Advance(now time.Duration) {
	for ; l.current < int(now/period); l.current++ {
		for who, a := range l.accounts {
			a.periods[(l.current+1)%periods], a.sum = Held{}, Held{}
			for _, held := range a.periods {
				a.sum.Add(held)
			}
			if a.sum == (Held{}) {
				delete(l.accounts, who)
			}
		}
	}
}

// Holders joins the accounts to rows that count what is held now. Those who hold most come first, and then those who
// have used most.
func (l *HoldTimes) Holders(now map[Who]stats.Holder) []stats.Holder {
	var rows []stats.Holder
	add := func(who Who, held Held) {
		row := now[who]
		row.Database, row.User, row.ApplicationName, row.Addr = who.Database, who.User, who.ApplicationName, who.Addr
		row.ActiveTime, row.IdleTime, row.PinnedTime = held.Active, held.Idle, held.Pinned
		rows = append(rows, row)
	}
	for who, a := range l.accounts {
		add(who, a.sum)
	}
	for who := range now {
		if l.accounts[who] == nil {
			add(who, Held{})
		}
	}
	slices.SortFunc(rows, func(a, b stats.Holder) int {
		return cmp.Or(cmp.Compare(b.Held(), a.Held()), cmp.Compare(b.Time(), a.Time()), cmp.Compare(a.ApplicationName, b.ApplicationName))
	})
	return rows
}
