package inspect

import (
	"cmp"
	"slices"
	"time"

	"pooler/internal/observe/stats"
	"pooler/internal/pool/queue"
	"pooler/internal/server/registry"
)

// Applications returns a row for each application in each pool, the heaviest of a pool first.
func (v *Views) Applications() (rows []stats.Application) {
	for _, p := range v.sortedPools() {
		rows = append(rows, applicationRows(p)...)
	}
	return rows
}

func applicationRows(p *registry.Pool) (rows []stats.Application) {
	applications := p.Backends.Applications()
	for _, standby := range p.Standbys() {
		applications = queue.Merge(applications, standby.Backends.Applications())
	}
	var backendTime float64
	for _, a := range applications {
		backendTime += a.Recent.BackendTime
	}
	for _, a := range applications {
		mean := func(seconds float64) time.Duration {
			return time.Duration(seconds / float64(max(a.Recent.Served, 1)) * float64(time.Second))
		}
		rows = append(rows, stats.Application{
			Database: p.Database, User: p.User, Name: a.Name, HasSection: a.Rule.Pattern != "",
			Weight: a.Rule.Weight, Max: a.Rule.Max, Reserved: a.Rule.Reserved, DelayTarget: a.Rule.DelayTarget,
			Active: a.Running, Waiting: a.Waiting, MaxWait: a.OldestWait, Shedding: a.Shedding,
			Share: a.Recent.BackendTime / cmp.Or(backendTime, 1), MeanWait: mean(a.Recent.WaitTime), MeanHold: mean(a.Recent.BackendTime),
			ApplicationTotals: stats.ApplicationTotals(a.Total),
		})
	}
	slices.SortFunc(rows, func(a, b stats.Application) int {
		return cmp.Or(cmp.Compare(b.Share, a.Share), cmp.Compare(a.Name, b.Name))
	})
	return rows
}
