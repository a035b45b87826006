//go:build linux

package integration

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"pooler/internal/testlab/pgtest"
)

var faultSeed = flag.Uint64("fault-seed", 1, "chooses the ledger's operations and faults")

const workloadPoolSize = 3

// inPool is true of the server connections that are not the pooler's own.
const inPool = "application_name NOT LIKE 'pooler %'"

// workload runs workers that write to the ledger through a pooler. Faulty networks lie on both sides of the pooler.
type workload struct {
	t           *testing.T
	db          *database
	ca          authority
	poolerAddr  string        // the pooler's address
	web         string        // the pooler's http_addr
	front, back *network      // only targeted workers connect through front
	interval    time.Duration // if set, each worker runs one operation per interval
	workerCount int
	standby     *database // if set, reads are routed to it

	// The test's goroutine owns these. allowed changes only while no worker runs.
	p        *pooler
	settings table
	random   *rand.Rand
	workers  []*worker
	allowed  effects
	// idleClients counts those that stay connected between phases.
	idleClients int

	ledger     ledger
	ids        atomic.Int64
	errorCount atomic.Int64 // errors that workers have met
}

// startWorkload needs its own server from startTLSServer, because some faults restart it.
func startWorkload(t *testing.T, server *pgtest.Server, ca authority, settings table) *workload {
	t.Helper()
	db := newDatabase(t, server)
	db.admin.exec(ledgerSchema)
	w := &workload{t: t, db: db, ca: ca, p: newPooler(db), workerCount: 16, random: rand.New(rand.NewPCG(*faultSeed, 0))}
	w.ledger.outcomes = map[int]outcome{}
	w.front, w.back = startNetwork(w.p.target), startNetwork(db.direct())
	w.poolerAddr, w.web = w.p.address(), target{host: loopback, port: freePort(t)}.address()
	w.settings = ca.clientTLS("allow", table{"http_addr": w.web, "default_pool_size": workloadPoolSize, "server_login_retry": 0.1})
	maps.Copy(w.settings, settings)
	w.p.start(w.config(nil)).console()
	return w
}

func (w *workload) config(changes table) config { return w.configWithPrimaryAt(w.back.port, changes) }

func (w *workload) configWithPrimaryAt(port int, changes table) config {
	settings := maps.Clone(w.settings)
	maps.Copy(settings, changes)
	cfg := config{"pooler": settings, "databases.app": {"port": port}}
	if w.standby != nil {
		cfg = withSessionAttrs("primary", settings, port, w.standby.server.Port)
		cfg["databases.app"]["read_routing"] = "auto"
	}
	cfg["applications.day"] = table{"weight": 3}
	cfg["applications.night"] = table{"weight": 1}
	cfg["applications.batch"] = table{"max_server_connections": 1}
	return cfg
}

// runPhase runs new workers while inject causes faults, and then checks the pool and the ledger.
// secure says which of them use TLS.
func (w *workload) runPhase(allowed effects, secure func(worker int) bool, inject func()) {
	w.t.Helper()
	w.allowed, w.workers = allowed, nil
	for i := range w.workerCount {
		w.workers = append(w.workers, w.newWorker(i, secure(i)))
	}
	w.whileWorkersRun(inject)
	w.assertPoolIsIntact()
	w.ledger.verify(w.db)
}

func (w *workload) newWorker(i int, secure bool) *worker {
	c := &worker{workload: w, targeted: i%2 == 0, staysLong: i%5 == 1, random: rand.New(rand.NewPCG(w.random.Uint64(), 0))}
	c.application = []string{"day", "day", "day", "day", "day", "night", "night", "batch"}[i*8/w.workerCount]
	via := w.p.target
	if c.targeted {
		via.port = w.front.port
	}
	if secure {
		via = via.using(w.ca.verifyFull())
	}
	c.url = via.url("")
	return c
}

func (w *workload) whileWorkersRun(inject func()) {
	var ending atomic.Bool
	var working sync.WaitGroup
	defer working.Wait()
	defer ending.Store(true)
	for _, c := range w.workers {
		working.Go(func() { c.work(&ending) })
	}
	w.awaitProgress(5)
	inject()
	w.awaitProgress(5)
}

// awaitProgress waits until every worker has finished some more operations.
func (w *workload) awaitProgress(operations int64) {
	w.t.Helper()
	var goals []int64
	for _, c := range w.workers {
		goals = append(goals, c.served.Load()+operations)
	}
	for i, c := range w.workers {
		w.await(fmt.Sprintf("worker %d is served", i), func() bool { return c.served.Load() >= goals[i] })
	}
}

// await gives up as soon as a worker has failed the test.
func (w *workload) await(what string, done func() bool) {
	w.t.Helper()
	eventually(w.t, what, true, func() bool { return w.t.Failed() || done() })
	if w.t.Failed() {
		w.t.FailNow()
	}
}

// assertPoolIsIntact checks that nothing is in use, every slot can serve, and the pooler has forgotten no backend.
func (w *workload) assertPoolIsIntact() {
	w.t.Helper()
	w.awaitIdle()
	var holders []*client
	for range workloadPoolSize {
		c := w.p.with("application_name", "checker").connect()
		equal(w.t, "a new client's settings", c.value("BEGIN; SELECT identity()"), "checker/")
		holders = append(holders, c)
	}
	w.db.awaitBackends(inPool, workloadPoolSize)
	for _, c := range holders {
		c.exec("COMMIT")
		c.vanish()
	}
	w.awaitIdle()
}

func (w *workload) awaitIdle() {
	w.t.Helper()
	w.p.awaitPools("cl_active", w.idleClients)
	for _, column := range []string{"cl_waiting", "cl_active_cancel_req", "cl_waiting_cancel_req", "sv_active", "sv_being_canceled", "sv_login"} {
		w.p.awaitPools(column, 0)
	}
	w.db.awaitBackends("state <> 'idle'", 0)
}

const pipelinedRequests = `pooler_pipelined_requests_total{database="app"}`

func (w *workload) metric(series string) int { return w.numberAfter(series, metricsPage(w.t, w.web)) }

func (w *workload) numberAfter(label, text string) int {
	w.t.Helper()
	contains(w.t, text, "\n"+label)
	n, err := strconv.ParseFloat(regexp.MustCompile(`\n` + regexp.QuoteMeta(label) + `\s+(\S+)`).FindStringSubmatch(text)[1], 64)
	must(w.t, err)
	return int(n)
}
