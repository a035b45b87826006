package web

import (
	"net"
	"slices"
	"strconv"

	"pooler/internal/observe/stats"
)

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
	Down    bool   `json:"down"` // Down means that the figures are from before the server failed.
}

func budgetRows(budgets []stats.Budget, hosts []host) []budget {
	down := map[string]bool{}
	for _, h := range hosts {
		port := strconv.Itoa(h.Port)
		// One database's login may fail on a server that serves the others.
		for _, server := range []string{net.JoinHostPort(h.Addr, port), net.JoinHostPort(h.Name, port)} {
			allDown, seen := down[server]
			down[server] = h.Health == stats.HostDown && (allDown || !seen)
		}
	}
	return convert(budgets, func(b stats.Budget) budget {
		return budget{
			Server: b.Server, Ceiling: b.Ceiling, Others: b.Others, Kept: b.Reserved + b.Headroom, Down: down[b.Server],
			Fleet: b.Fleet, Members: b.Members, Leased: b.FleetLeased, Allowed: b.Allowed, Ours: b.Ours, Free: b.Free,
		}
	})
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

// hostRows puts those in trouble first, and leaves out those that have not been tried.
func hostRows(hosts []stats.Host) []host {
	hosts = slices.DeleteFunc(hosts, func(h stats.Host) bool { return h.Health == stats.HostUnknown })
	order := func(h stats.Host) int {
		return slices.Index([]bool{h.Health == stats.HostDown, h.Problem != "", h.Routing, true}, true)
	}
	slices.SortStableFunc(hosts, func(a, b stats.Host) int { return order(a) - order(b) })
	return convert(hosts, func(h stats.Host) host {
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
