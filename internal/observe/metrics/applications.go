package metrics

import (
	"cmp"
	"slices"

	"pooler/internal/observe/stats"
)

type applicationKey struct{ database, user, name string }

// applicationLabeler bounds the series of applications, whose names clients choose.
type applicationLabeler struct {
	// namesClients is set if an application may have a label that the configuration does not give.
	namesClients bool
	labeled      map[applicationKey]bool
	// Applications without labels of their own add their growth to rest, since a plain sum would fall when one is forgotten.
	rest     stats.ApplicationTotals
	readings map[applicationKey]stats.ApplicationTotals
}

// label gives labels to the heaviest of the applications that have none, and adds the others up.
func (l *applicationLabeler) label(rows []stats.Application, limit int) map[applicationKey]stats.Application {
	slices.SortStableFunc(rows, func(a, b stats.Application) int { return cmp.Compare(b.BackendTime, a.BackendTime) })
	var keys, allowed []applicationKey
	for i, row := range rows {
		keys = append(keys, applicationKey{label(row.Database), label(row.User), label(row.Name)})
		if row.HasSection || l.namesClients {
			allowed = append(allowed, keys[i])
		}
	}
	l.labeled = assignLabels(l.labeled, allowed, limit)
	labeled, readings := map[applicationKey]stats.Application{}, map[applicationKey]stats.ApplicationTotals{}
	var rest stats.Application
	for i, row := range rows {
		readings[keys[i]] = row.ApplicationTotals
		if l.labeled[keys[i]] {
			labeled[keys[i]] = row
			continue
		}
		l.rest.AddGrowth(l.readings[keys[i]], row.ApplicationTotals)
		rest.Active += row.Active
		rest.Waiting += row.Waiting
		rest.MaxWait = max(rest.MaxWait, row.MaxWait)
	}
	l.readings, rest.ApplicationTotals = readings, l.rest
	if rest != (stats.Application{}) {
		labeled[applicationKey{stats.AllOthers, stats.AllOthers, stats.AllOthers}] = rest
	}
	return labeled
}

func applicationMetrics() []metric {
	return []metric{
		byApplication("application_server_connections", "Server connections that it holds.", gauge,
			func(a *stats.Application) float64 { return float64(a.Active) }),
		byApplication("application_waiting_clients", "Its clients in the queue.", gauge,
			func(a *stats.Application) float64 { return float64(a.Waiting) }),
		byApplication("application_max_wait_seconds", "How long the oldest of them has waited.", gauge,
			func(a *stats.Application) float64 { return a.MaxWait.Seconds() }),
		byApplication("application_held_seconds_total", "Time that it held server connections. Its rate, over that of the pool's sum, is its share.",
			counter, func(a *stats.Application) float64 { return a.BackendTime }),
		byApplication("application_wait_seconds_total", "Time that its requests waited before they were served.", counter,
			func(a *stats.Application) float64 { return a.WaitTime }),
		byApplication("application_served_total", "Times that it was given a server connection.", counter,
			func(a *stats.Application) float64 { return float64(a.Served) }),
		byApplication("application_shed_total", "Its requests that were shed.", counter,
			func(a *stats.Application) float64 { return float64(a.Shed) }),
	}
}

func byApplication(name, help string, kind kind, value func(*stats.Application) float64) metric {
	return metric{name, help, kind, []string{"database", "user", "application"}, func(s *snapshot, out series) {
		for key, application := range s.applications {
			out.value(value(&application), key.database, key.user, key.name)
		}
	}}
}
