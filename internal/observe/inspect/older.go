package inspect

import (
	"pooler/internal/observe/advice"
	"pooler/internal/observe/stats"
)

// olderRows returns one kind of row of the clients that have stayed with older processes.
func olderRows[Row any](v *Views, rowOf func(*stats.Staying) *Row) (rows []Row) {
	older := v.of.Older.Rows()
	for i := range older {
		if row := rowOf(&older[i]); row != nil {
			rows = append(rows, *row)
		}
	}
	return rows
}

// olderCounts has the clients and backends of older processes, as the views count them.
type olderCounts struct {
	pools            map[advice.PoolKey]stats.Pool
	databases, users map[string]connections
}

type connections struct{ clients, backends int }

func (v *Views) countOlder() olderCounts {
	counts := olderCounts{map[advice.PoolKey]stats.Pool{}, map[string]connections{}, map[string]connections{}}
	add := func(to map[string]connections, name string, clients, backends int) {
		to[name] = connections{to[name].clients + clients, to[name].backends + backends}
	}
	for _, row := range v.of.Older.Rows() {
		add(counts.databases, row.Client.Database, 1, 0)
		add(counts.users, row.Client.User, 1, 0)
		key := advice.PoolKey{Database: row.Client.Database, User: row.PoolUser}
		p := counts.pools[key]
		if row.Client.State == stats.StateWaiting {
			p.ClientsWaiting++
			p.MaxWait = max(p.MaxWait, row.Client.Wait)
		} else {
			p.ClientsActive++
		}
		if row.Backend != nil {
			p.ServersActive++
			add(counts.databases, row.Client.Database, 0, 1)
			add(counts.users, row.Backend.User, 0, 1)
		}
		if row.PoolUser != "" {
			counts.pools[key] = p
		}
	}
	return counts
}

// addOlderPools adds to the rows, and makes one for each pool that only an older process has.
func (v *Views) addOlderPools(rows []stats.Pool) []stats.Pool {
	older := v.countOlder().pools
	for i := range rows {
		row := &rows[i]
		key := advice.PoolKey{Database: row.Database, User: row.User}
		row.ClientsActive += older[key].ClientsActive
		row.ClientsWaiting += older[key].ClientsWaiting
		row.ServersActive += older[key].ServersActive
		row.MaxWait = max(row.MaxWait, older[key].MaxWait)
		delete(older, key)
	}
	cfg := v.of.Pooler.Config()
	for key, row := range older {
		row.Database, row.User, row.Mode = key.Database, key.User, cfg.PoolMode.String()
		if entry, configured := cfg.Database(key.Database); configured {
			settings := cfg.Pool(entry, key.User)
			row.Mode, row.Size = settings.Mode.String(), settings.Size
		}
		rows = append(rows, row)
	}
	return rows
}
