package web

import (
	"cmp"
	"encoding/hex"
	"math"
	"net"
	"slices"

	"pooler/internal/observe/stats"
)

// maxRows bounds each list, and so an answer's size.
const maxRows = 50

// consoleName is the database of the console's own row among the pools.
const consoleName = "pgbouncer"

type list[Row any] struct {
	Rows  []Row `json:"rows"` // Rows has the most pressing first.
	Total int   `json:"total"`
}

func listOf[From, Row any](all []From, row func(From) Row) list[Row] {
	return list[Row]{Rows: convert(all[:min(len(all), maxRows)], row), Total: len(all)}
}

func convert[From, Row any](all []From, row func(From) Row) []Row {
	rows := make([]Row, len(all))
	for i := range all {
		rows[i] = row(all[i])
	}
	return rows
}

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

func poolList(pools []stats.Pool, databases []stats.Database, advised []stats.Advice) list[pool] {
	paused, sizes := map[string]bool{}, map[string]int{}
	for _, db := range databases {
		paused[db.Name] = db.Paused
	}
	for _, a := range advised {
		sizes[poolID(a.Database, a.User)] = a.Size
	}
	pools = slices.DeleteFunc(pools, func(p stats.Pool) bool { return p.Database == consoleName })
	// Sorting by clients and not by backends keeps rows from changing places every second.
	slices.SortStableFunc(pools, func(a, b stats.Pool) int {
		return cmp.Or(cmp.Compare(min(b.ClientsWaiting, 1), min(a.ClientsWaiting, 1)),
			cmp.Compare(b.ClientsActive+b.ClientsWaiting, a.ClientsActive+a.ClientsWaiting))
	})
	return listOf(pools, func(p stats.Pool) pool {
		id := poolID(p.Database, p.User)
		return pool{
			ID: id, Database: p.Database, User: p.User, Mode: p.Mode, Paused: paused[p.Database], Size: sizes[id],
			Busy: p.ServersActive + p.ServersBeingCanceled + p.ServersTested, Idle: p.ServersIdle + p.ServersUsed,
			Clients: p.ClientsActive + p.ClientsWaiting, Waiting: p.ClientsWaiting, MaxWait: p.MaxWait.Seconds(),
		}
	})
}

type budget struct {
	Server  string `json:"server"`
	Ceiling int    `json:"ceiling"` // Ceiling is 0 if unknown.
	Others  int    `json:"others"`
	Kept    int    `json:"kept"` // Kept is the server's reserved connections plus the headroom.
	Fleet   string `json:"fleet"`
	Members int    `json:"members"`
	Leased  int    `json:"leased"`
	Allowed int    `json:"allowed"`
	Ours    int    `json:"ours"`
	Free    int    `json:"free"`
}

func budgetRow(b stats.Budget) budget {
	return budget{
		Server: b.Server, Ceiling: b.Ceiling, Others: b.Others, Kept: b.Reserved + b.Headroom,
		Fleet: b.Fleet, Members: b.Members, Leased: b.FleetLeased, Allowed: b.Allowed, Ours: b.Ours, Free: b.Free,
	}
}

type host struct {
	Database string   `json:"database"`
	Name     string   `json:"name"`
	Addr     string   `json:"addr"`
	Port     int      `json:"port"`
	Role     string   `json:"role"`
	Health   string   `json:"health"`
	Lag      *float64 `json:"lag"`   // Lag is nil if it is not known.
	Share    *float64 `json:"share"` // Share is nil unless reads are routed.
	Problem  string   `json:"problem"`
}

// hostList puts those in trouble first, and leaves out those that have not been tried.
func hostList(hosts []stats.Host) list[host] {
	hosts = slices.DeleteFunc(hosts, func(h stats.Host) bool { return h.Health == stats.HostUnknown })
	order := func(h stats.Host) int {
		return slices.Index([]bool{h.Health == stats.HostDown, h.Problem != "", h.Routing, true}, true)
	}
	slices.SortStableFunc(hosts, func(a, b stats.Host) int { return order(a) - order(b) })
	return listOf(hosts, func(h stats.Host) host {
		row := host{Database: h.Database, Name: h.Name, Addr: h.Addr, Port: h.Port, Role: h.Role, Health: h.Health, Problem: h.Problem}
		if h.Health == stats.HostDown {
			row.Problem = h.LastError
		}
		if h.HasLag {
			row.Lag = new(h.Lag.Seconds())
		}
		if h.Routing {
			row.Share = &h.Share
		}
		return row
	})
}

type advice struct {
	Database  string          `json:"database"`
	User      string          `json:"user"`
	Diagnosis stats.Diagnosis `json:"diagnosis"`
	Action    string          `json:"action"`
	Evidence  string          `json:"evidence"`
}

func adviceList(advised []stats.Advice) list[advice] {
	harmless := map[stats.Diagnosis]int{stats.TooBig: 1, stats.WellSized: 2, stats.TooLittleData: 3}
	slices.SortStableFunc(advised, func(a, b stats.Advice) int { return cmp.Compare(harmless[a.Diagnosis], harmless[b.Diagnosis]) })
	return listOf(advised, func(a stats.Advice) advice {
		return advice{Database: a.Database, User: a.User, Diagnosis: a.Diagnosis, Action: a.Action, Evidence: a.Evidence}
	})
}

type clients struct {
	Holders list[holder] `json:"holders"`
	Pins    list[pin]    `json:"pins"`

	Applications list[application] `json:"applications"`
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

// applicationList puts first those that have waited lately.
func applicationList(all []stats.Application) list[application] {
	waits := func(a stats.Application) int { return min(a.Waiting+int(a.MeanWait.Milliseconds()), 1) }
	slices.SortStableFunc(all, func(a, b stats.Application) int {
		return cmp.Or(cmp.Compare(waits(b), waits(a)), cmp.Compare(b.Share, a.Share))
	})
	return listOf(all, func(a stats.Application) application {
		return application{
			client: client{Database: a.Database, User: a.User, Application: a.Name}, Weight: a.Weight, Max: a.Max, Reserved: a.Reserved,
			Share: a.Share, Active: a.Active, Waiting: a.Waiting, MaxWait: a.MaxWait.Seconds(), MeanWait: a.MeanWait.Seconds(),
			Shedding: a.Shedding, Shed: a.Shed,
		}
	})
}

type client struct {
	Database    string `json:"database"`
	User        string `json:"user"`
	Application string `json:"application"`
	Addr        string `json:"addr"`
}

type holder struct {
	client
	Held       int     `json:"held"`
	Longest    float64 `json:"longest"`
	ActiveTime float64 `json:"active_time"`
	IdleTime   float64 `json:"idle_time"`
	PinnedTime float64 `json:"pinned_time"`
}

func holderRow(h stats.Holder) holder {
	return holder{
		client: client{h.Database, h.User, h.ApplicationName, h.Addr}, Held: h.Held(), Longest: h.Longest.Seconds(),
		ActiveTime: h.ActiveTime.Seconds(), IdleTime: h.IdleTime.Seconds(), PinnedTime: h.PinnedTime.Seconds(),
	}
}

type pin struct {
	client
	Reason    string  `json:"reason"`
	Statement string  `json:"statement"`
	Age       float64 `json:"age"`
}

func pinRow(p stats.Pin) pin {
	addr := "unix"
	if tcp, ok := p.Remote.(*net.TCPAddr); ok {
		addr = tcp.IP.String()
	}
	return pin{client: client{p.Database, p.User, p.ApplicationName, addr}, Reason: p.Reason, Statement: p.Statement, Age: p.Age.Seconds()}
}

// history has a column for each plot, with one value a second.
type history struct {
	Pool    string    `json:"pool"` // Pool is empty for the sum of all pools.
	Times   []int64   `json:"times"`
	Rate    []float32 `json:"rate"`
	Wait    []float32 `json:"wait"`
	Busy    []float32 `json:"busy"`
	Waiting []float32 `json:"waiting"`
}

// sumHistories adds pools up, second by second. A pool's wait counts by its rate.
func sumHistories(pools []stats.PoolHistory) history {
	n := 0
	for _, p := range pools {
		n = max(n, len(p.Samples))
	}
	column := func() []float32 { return make([]float32, n) }
	sum := history{Times: make([]int64, n), Rate: column(), Wait: column(), Busy: column(), Waiting: column()}
	weights := column()
	for _, p := range pools {
		for i, s := range p.Samples {
			at := n - len(p.Samples) + i
			sum.Rate[at] += s.Rate
			sum.Busy[at] += s.Backends
			sum.Waiting[at] += s.Waiters
			weight := s.Rate
			if s.Wait > 0 {
				weight = max(weight, 1) // someone got a backend, although no transaction may have ended
			}
			sum.Wait[at] += s.Wait * weight
			weights[at] += weight
		}
	}
	for i := range n {
		sum.Times[i] = pools[0].End.Unix() - int64(n-1-i)
		sum.Wait[i] /= max(weights[i], math.SmallestNonzeroFloat32)
	}
	return sum
}
