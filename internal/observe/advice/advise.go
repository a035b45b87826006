package advice

import (
	"math"
	"time"

	"pooler/internal/observe/stats"
)

const (
	headroom        = 1.5
	minTransactions = 50
)

// Pool is what advice is given about.
type Pool struct {
	Database, User string
	Server         string // Server is equal for pools that load the same server.
	Cores          int    // Cores is the server's number of cores, or 0 if unknown.
	Size           int    // Size is 0 for no limit.
	SessionMode    bool
	Limits         []Limit
	Past           Past
	Present        Present
	// FIFO is set unless the queue is fair.
	FIFO         bool
	Applications []stats.Application
}

// Limit is the most backends that a setting other than the pool's size leaves it.
type Limit struct {
	Setting string
	Max     int
}

// sizeFor adds the headroom to the backends in use, which by Little's law are the rate times the hold time.
func sizeFor(backends float64) int {
	const noise = 0.1 // Without it, 10.01 backends in use would ask for 16.
	return max(int(math.Ceil(backends*headroom-noise)), 1)
}

// busyLimit is how many queries at once a server runs well.
func busyLimit(cores int) int { return cores*2 + 1 }

// PoolKey identifies a pool.
type PoolKey struct{ Database, User string }

// BudgetLimits has the part of the servers' budgets that each pool can count on: what the other pools leave, and at least
// an even share. It lacks the pools that no budget covers.
func BudgetLimits(budgets []stats.Budget) map[PoolKey]Limit {
	limits := map[PoolKey]Limit{}
	for _, b := range budgets {
		room, demand := max(b.Allowed-b.Helpers, 0), 0
		for _, p := range b.Pools {
			demand += p.Demand
		}
		for _, p := range b.Pools {
			key, others := PoolKey{p.Database, p.User}, demand-p.Demand
			limits[key] = Limit{budgetSetting, limits[key].Max + max(room-others, room/len(b.Pools))}
		}
	}
	return limits
}

// Advise returns a row for each pool. Every Past must end at the same moment.
func Advise(pools []Pool) []stats.Advice {
	// servers holds the active backends of each server, indexed by seconds before that moment.
	servers := map[string]*[stats.HistoryLength]float64{}
	for _, p := range pools {
		if servers[p.Server] == nil {
			servers[p.Server] = new([stats.HistoryLength]float64)
		}
		for i, s := range p.Past.samples {
			if s.Fault {
				continue
			}
			servers[p.Server][len(p.Past.samples)-1-i] += float64(s.Backends - s.Idle - s.Pinned)
		}
	}
	rows := make([]stats.Advice, len(pools))
	for i, p := range pools {
		peak, ago := p.Past.peak()
		a := analysis{Pool: p, peak: peak, row: stats.Advice{Database: p.Database, User: p.User, Size: p.Size}}
		for _, active := range servers[p.Server][ago : ago+window] {
			a.serverActive += active / window
		}
		a.row.Waiting, a.row.MaxWait = p.Present.Waiting, p.Present.OldestWait
		if !a.findFault() {
			a.analyze()
			a.considerCrowding()
			a.explainQueue()
		}
		rows[i] = a.row
	}
	return rows
}

// perTransaction turns a mean number of backends or waiters into the time that each transaction spent as one.
func (l load) perTransaction(count float64) time.Duration {
	if l.rate == 0 {
		return 0
	}
	return time.Duration(count / l.rate * float64(time.Second))
}
