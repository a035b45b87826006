package web

import (
	"cmp"
	"fmt"
	"net"
	"slices"
	"time"

	"pooler/internal/config"
	"pooler/internal/observe/stats"
)

// clients is the part of the status that names clients or shows their statements.
type clients struct {
	Holders      list[holder]      `json:"holders"`
	Pins         list[pin]         `json:"pins"`
	Applications list[application] `json:"applications"`
	Queries      list[query]       `json:"queries"`
	// AdviceNames has the evidence that names clients, by the ID of the headline or of a listed advice.
	AdviceNames map[string]string `json:"advice_names"`
}

type client struct {
	Database    string `json:"database"`
	User        string `json:"user"`
	Application string `json:"application"`
	Addr        string `json:"addr"`

	poolID string
}

type application struct {
	client
	Weight   int     `json:"weight"`
	Max      int     `json:"max"`
	Reserved int     `json:"reserved"`
	Share    float64 `json:"share"`
	Active   int     `json:"active"`
	Waiting  int     `json:"waiting"`
	MaxWait  float64 `json:"max_wait"`
	MeanWait float64 `json:"mean_wait"`
	Shedding bool    `json:"shedding"`
	Shed     uint64  `json:"shed"`
}

// applicationRows puts first those that have waited lately.
func applicationRows(all []stats.Application) []application {
	waits := func(a stats.Application) int { return min(a.Waiting+int(a.MeanWait.Milliseconds()), 1) }
	slices.SortStableFunc(all, func(a, b stats.Application) int {
		return cmp.Or(cmp.Compare(waits(b), waits(a)), cmp.Compare(b.Share, a.Share))
	})
	return convert(all, func(a stats.Application) application {
		return application{
			client: client{Database: a.Database, User: a.User, Application: a.Name, poolID: poolID(a.Database, a.User)},
			Weight: a.Weight, Max: a.Max, Reserved: a.Reserved,
			Share: a.Share, Active: a.Active, Waiting: a.Waiting, MaxWait: a.MaxWait.Seconds(), MeanWait: a.MeanWait.Seconds(),
			Shedding: a.Shedding, Shed: a.Shed,
		}
	})
}

type holder struct {
	client
	Held       int     `json:"held"`
	Idle       int     `json:"idle"` // Idle is the part of Held that is idle in a transaction.
	Longest    float64 `json:"longest"`
	ActiveTime float64 `json:"active_time"`
	IdleTime   float64 `json:"idle_time"`
	PinnedTime float64 `json:"pinned_time"`
	// SessionMode means that PinnedTime is due to the pool's mode, and not to a pin.
	SessionMode bool `json:"session_mode"`
}

// holderRows puts first those who hold a backend now.
func holderRows(all []stats.Holder, pools poolIndex) []holder {
	// Sorting by time and not by backends keeps rows from changing places every second.
	slices.SortStableFunc(all, func(a, b stats.Holder) int {
		return cmp.Or(cmp.Compare(holderRank(a), holderRank(b)), cmp.Compare(b.Time(), a.Time()))
	})
	return convert(all, func(h stats.Holder) holder {
		id := pools.idOfClient(h.Database, h.User)
		return holder{
			client: client{h.Database, h.User, h.ApplicationName, h.Addr, id}, Held: h.Held(), Idle: h.Idle, Longest: h.Longest.Seconds(),
			ActiveTime: h.ActiveTime.Seconds(), IdleTime: h.IdleTime.Seconds(), PinnedTime: h.PinnedTime.Seconds(),
			SessionMode: pools.byID[id].Mode == config.SessionMode.String(),
		}
	})
}

// holderRank keeps many busy applications from hiding one that does not give its backend back.
func holderRank(h stats.Holder) int {
	const longHold = time.Second
	switch {
	case h.Idle > 0 && h.Longest >= longHold:
		return 0
	case h.Longest >= longHold:
		return 1
	case h.Held() > 0:
		return 2
	default:
		return 3
	}
}

type pin struct {
	client
	Reason    string  `json:"reason"`
	Statement string  `json:"statement"`
	Age       float64 `json:"age"`
}

func pinRows(all []stats.Pin, pools poolIndex) []pin {
	return convert(all, func(p stats.Pin) pin {
		addr := "unix"
		if tcp, ok := p.Remote.(*net.TCPAddr); ok {
			addr = tcp.IP.String()
		}
		who := client{p.Database, p.User, p.ApplicationName, addr, pools.idOfClient(p.Database, p.User)}
		return pin{client: who, Reason: p.Reason, Statement: p.Statement, Age: p.Age.Seconds()}
	})
}

type query struct {
	Database    string  `json:"database"`
	Fingerprint string  `json:"fingerprint"` // Fingerprint is hexadecimal, because JavaScript would round the number.
	Statement   string  `json:"statement"`
	Calls       uint64  `json:"calls"`
	Errors      uint64  `json:"errors"`
	BackendTime float64 `json:"backend_time"`
	WaitTime    float64 `json:"wait_time"`
	IdleTime    float64 `json:"idle_time"`
	P50         float64 `json:"p50"`
	P99         float64 `json:"p99"`
	Share       float64 `json:"share"`
}

func queryRow(q stats.Query) query {
	return query{
		Database: q.Database, Fingerprint: fmt.Sprintf("%016x", q.Fingerprint), Statement: q.Statement, Calls: q.Calls, Errors: q.Errors,
		BackendTime: q.BackendTime.Seconds(), WaitTime: q.WaitTime.Seconds(), IdleTime: q.IdleTime.Seconds(),
		P50: q.P50.Seconds(), P99: q.P99.Seconds(), Share: q.Share,
	}
}
