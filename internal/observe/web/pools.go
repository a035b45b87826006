package web

import (
	"cmp"
	"encoding/hex"
	"slices"

	"pooler/internal/observe/stats"
)

// consoleName is the database of the console's own row among the pools.
const consoleName = "pgbouncer"

type pool struct {
	ID       string  `json:"id"`
	Database string  `json:"database"`
	User     string  `json:"user"`
	Mode     string  `json:"mode"`
	Paused   bool    `json:"paused"`
	Size     int     `json:"size"`
	Busy     int     `json:"busy"`
	Idle     int     `json:"idle"`
	Clients  int     `json:"clients"`
	Waiting  int     `json:"waiting"`
	MaxWait  float64 `json:"max_wait"`
}

// poolID is hexadecimal, because JSON cannot carry a name that is not UTF-8.
func poolID(database, user string) string {
	return hex.EncodeToString([]byte(database + "\x00" + user))
}

// poolRows puts first the pools whose clients have waited long, then those with any waiter, then those with most clients.
func poolRows(pools []stats.Pool, databases []stats.Database) []pool {
	paused := map[string]bool{}
	for _, db := range databases {
		paused[db.Name] = db.Paused
	}
	rows := convert(pools, func(p stats.Pool) pool {
		return pool{
			ID: poolID(p.Database, p.User), Database: p.Database, User: p.User, Mode: p.Mode, Paused: paused[p.Database], Size: p.Size,
			Busy: p.ServersActive + p.ServersBeingCanceled + p.ServersTested, Idle: p.ServersIdle + p.ServersUsed,
			Clients: p.ClientsActive + p.ClientsWaiting, Waiting: p.ClientsWaiting, MaxWait: p.MaxWait.Seconds(),
		}
	})
	rows = slices.DeleteFunc(rows, func(p pool) bool { return p.Database == consoleName })
	// Waits under a second and counts of backends are left out, or rows would change places every second.
	longWait := func(p pool) float64 { return max(p.MaxWait, 1) }
	slices.SortStableFunc(rows, func(a, b pool) int {
		return cmp.Or(cmp.Compare(longWait(b), longWait(a)), cmp.Compare(min(b.Waiting, 1), min(a.Waiting, 1)), cmp.Compare(b.Clients, a.Clients))
	})
	return rows
}

// totals covers all pools, listed or not.
type totals struct {
	Pools   int     `json:"pools"`
	Clients int     `json:"clients"`
	Busy    int     `json:"busy"`
	Idle    int     `json:"idle"`
	Waiting int     `json:"waiting"`
	MaxWait float64 `json:"max_wait"`
}

func totalsOf(pools []pool) totals {
	sum := totals{Pools: len(pools)}
	for _, p := range pools {
		sum.Clients += p.Clients
		sum.Busy += p.Busy
		sum.Idle += p.Idle
		sum.Waiting += p.Waiting
		sum.MaxWait = max(sum.MaxWait, p.MaxWait)
	}
	return sum
}

// poolIndex finds the pool that another kind of row belongs to.
type poolIndex struct {
	byID        map[string]pool
	forcedUsers map[string]string // forcedUsers is by database.
}

func indexPools(pools []pool, databases []stats.Database) poolIndex {
	index := poolIndex{byID: make(map[string]pool, len(pools)), forcedUsers: map[string]string{}}
	for _, p := range pools {
		index.byID[p.ID] = p
	}
	for _, db := range databases {
		index.forcedUsers[db.Name] = db.ForceUser
	}
	return index
}

// idOfClient is the ID of the pool that serves a login.
func (index poolIndex) idOfClient(database, user string) string {
	return poolID(database, cmp.Or(index.forcedUsers[database], user))
}
