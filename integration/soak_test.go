//go:build linux

package integration

import (
	"flag"
	"slices"
	"testing"
	"time"
)

var soakTime = flag.Duration("soak", 0, "how long the soak runs")

// soak is the ledger's workload with every feature on. Its first half has takeovers, and its second half one process.
type soak struct {
	*workload
	start    time.Time
	phases   int
	injected int
	used     featureCounts
	// replaced has the old processes that may still run.
	replaced []*pooler
	// residents has, by the process that accepted it, a TLS client that stays through all later takeovers.
	residents map[*pooler]*client
}

func TestSoakLosesNothingAndComesToRest(t *testing.T) {
	if *soakTime == 0 {
		t.Skip("run by `make soak`")
	}
	takeoverPhases, steadyPhases := 6, 20
	if *soakTime < 10*time.Minute { // Each phase takes some seconds to begin and to check.
		takeoverPhases, steadyPhases = 2, 5
	}
	s := startSoak(t)
	_, first := s.runFaults(harmless(s.faults()), 0)
	for phase := range takeoverPhases {
		s.runTakeovers(phase%2 == 0, *soakTime/2*time.Duration(phase+1)/time.Duration(takeoverPhases))
	}
	s.dismissResidents()

	var busy, resting []footprint
	steadyFrom := time.Since(s.start)
	for phase := range steadyPhases {
		underLoad, atRest := s.runFaults(s.faults(), steadyFrom+*soakTime/2*time.Duration(phase+1)/time.Duration(steadyPhases))
		busy, resting = append(busy, underLoad), append(resting, atRest)
	}
	s.countFeatures()
	t.Logf("%d faults, %d operations, %d errors met; %v", s.injected, s.ids.Load(), s.errorCount.Load(), &s.ledger)
	s.used.assertAllUsed(t)
	assertInheritsNothing(t, first, medianFootprint(resting))
	assertFlat(t, "under load", busy)
	assertFlat(t, "at rest", resting)
}

func startSoak(t *testing.T) *soak {
	ca := newAuthority(t)
	w := startWorkload(t, startTLSServer(t, ca), ca, table{
		"worker_threads": 8, "pipeline_depth": 32, "max_client_conn": 1000, "defer_begin": true, "queue_policy": "fair", "takeover_timeout": 10,
	})
	// Each thread batches its own connections' writes, so it needs several of them.
	w.workerCount, w.interval = 96, 60*time.Millisecond
	// Two restarts can come before the standby has connected again, and the second would remove WAL that it lacks.
	w.db.admin.exec("ALTER SYSTEM SET wal_keep_size = '256MB'")
	w.db.admin.exec("SELECT pg_reload_conf()")
	standby, err := w.db.server.Standby()
	must(t, err)
	t.Cleanup(func() {
		if log := standby.Log(); t.Failed() {
			t.Logf("the standby's log ends:\n%s", log[max(0, len(log)-3000):])
		}
		standby.Stop()
	})
	w.standby = &database{t: t, server: standby, name: w.db.name}
	w.standby.admin = w.standby.direct().as("postgres").connect()
	return &soak{workload: w, start: time.Now(), used: featureCounts{}, residents: map[*pooler]*client{}}
}

// faults adds those of the standby. A read that loses its standby runs again on the primary.
func (s *soak) faults() []fault {
	return append(faults(),
		fault{name: "standby restarts", inject: func(w *workload) { w.standby.restart() }},
		fault{name: "paused replay", inject: (*workload).pauseReplay})
}

// harmless keeps the faults that disconnect nobody. Among the others, a client that a takeover drops would go unnoticed.
func harmless(all []fault) []fault {
	return slices.DeleteFunc(all, func(f fault) bool { return f.allowed&^cancelsTargeted != 0 })
}

// runFaults is one phase. It injects at least one fault, and goes on until the soak has run for so long.
func (s *soak) runFaults(mix []fault, until time.Duration, opening ...fault) (underLoad, atRest footprint) {
	s.settings["server_tls_sslmode"] = []string{"require", "disable"}[s.phases%2]
	s.phases++
	s.p.reload(s.config(nil))
	allowed := noEffects
	for _, f := range mix {
		allowed |= f.allowed
	}
	var samples []footprint
	s.runPhase(allowed, func(worker int) bool { return worker/2%2 == 0 }, func() {
		for _, f := range opening {
			s.inject(f)
		}
		for len(samples) == 0 || time.Since(s.start) < until {
			s.inject(mix[s.random.IntN(len(mix))])
			samples = append(samples, s.footprint())
		}
	})
	s.assertStandbyPoolIsIntact()
	underLoad, atRest = medianFootprint(samples), s.restingFootprint()
	s.t.Logf("%6v  process %s  under load %v  at rest %v", time.Since(s.start).Round(time.Second), s.p.pid(), underLoad, atRest)
	return underLoad, atRest
}

func (s *soak) inject(f fault) {
	defer func() {
		if s.t.Failed() {
			s.t.Logf("the latest fault, at %s: %s", time.Now().Format(time.TimeOnly), f.name)
		}
	}()
	s.injected++
	f.inject(s.workload)
	s.awaitProgress(2)
}

// pauseReplay makes the standby stale, so that a read which wrongly runs there is found out.
func (w *workload) pauseReplay() {
	w.standby.admin.exec("SELECT pg_wal_replay_pause()")
	w.awaitProgress(5)
	w.standby.admin.exec("SELECT pg_wal_replay_resume()")
}

// assertStandbyPoolIsIntact checks that every slot can serve, and that the pooler has forgotten no backend there.
func (w *workload) assertStandbyPoolIsIntact() {
	w.t.Helper()
	var holders []*client
	for held := range workloadPoolSize {
		c := w.p.with("application_name", "checker").connect()
		eventually(w.t, "transactions on the standby", held+1, func() int {
			c.exec("ROLLBACK")
			c.exec("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
			equal(w.t, "a new client's branch", c.value("SELECT '/' || branch()"), "/")
			return w.standby.backends(inPool + " AND state = 'idle in transaction'")
		})
		holders = append(holders, c)
	}
	w.standby.awaitBackends(inPool, workloadPoolSize)
	for _, c := range holders {
		c.exec("COMMIT")
		c.vanish()
	}
	w.awaitIdle()
}
