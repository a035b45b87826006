package proxy

import (
	"time"

	"pooler/internal/client/relay"
	"pooler/internal/observe/stats"
	"pooler/internal/pool"
	"pooler/internal/process/logging"
	"pooler/internal/process/panics"
)

// ticksPerSecond is also how many ticks lie between two checks of every client.
const ticksPerSecond = int(time.Second / relay.CheckInterval)

// janitor runs the timeouts and the statistics, and ends the pooler.
type janitor struct {
	proxy       *Proxy
	periodStart time.Time
	// stride is the number of ticks between two checks of the backends.
	stride int
	// forgetAt is when unused pools and databases are next looked for.
	forgetAt pool.Instant
}

func (j *janitor) run() {
	p := j.proxy
	j.periodStart, j.stride = time.Now(), 1
	ticker := time.NewTicker(relay.CheckInterval)
	defer ticker.Stop()
	for tick := 0; ; tick++ {
		select {
		case <-p.pooler.Context.Done():
			p.closeEverything()
			return
		case now := <-ticker.C:
			// One connection's state may cause a panic here, and the next tick must still come for all the others.
			_ = panics.Catch(p.pooler.Log, func() { j.checkTimeouts(tick) })
			j.endStatsPeriod(now)
			p.checkShutdown()
		}
	}
}

func (j *janitor) checkTimeouts(tick int) {
	p, now, eachSecond := j.proxy, pool.Now(), tick%ticksPerSecond == 0
	// In a suspension, a client whose request is held would look idle.
	if !eachSecond && tick%j.stride != 0 || p.registry.Suspension() != nil {
		return
	}
	// A client whose BEGIN is deferred is in a transaction, and has no backend.
	cfg := p.pooler.Config()
	if eachSecond || cfg.ClientIdleTimeout > 0 || cfg.DeferBegin && cfg.TimesOutTransactions() {
		p.relay.CheckClients(now)
	}
	j.forgetUnused(now)
	if eachSecond {
		p.Sample(now)
		// With hundreds of pools their backends are checked less often, so that the cost stays flat.
		j.stride = min(1+p.registry.PoolCount()/100, ticksPerSecond/2)
	}
	p.relay.CheckHosts()
	p.registry.CheckListenerHosts()
	p.relay.CheckBackends(now)
}

// forgetUnused goes through every pool, so with thousands of them it comes less often and its cost stays flat.
func (j *janitor) forgetUnused(now pool.Instant) {
	const pausePerPool = 4 * time.Millisecond
	if now < j.forgetAt {
		return
	}
	registry := j.proxy.registry
	registry.ForgetUnused(now)
	j.forgetAt = now + max(time.Second, time.Duration(registry.PoolCount())*pausePerPool)
}

func (j *janitor) endStatsPeriod(now time.Time) {
	p, cfg := j.proxy, j.proxy.pooler.Config()
	if cfg.StatsPeriod == 0 || now.Sub(j.periodStart) < cfg.StatsPeriod {
		return
	}
	j.periodStart = now
	p.registry.EndStatsPeriod(now)
	if cfg.LogStats {
		p.pooler.Log.Info("stats", logging.Stats(stats.Sum(p.Traffic()).Averages)...)
	}
}
