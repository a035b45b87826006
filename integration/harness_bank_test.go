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

var faultSeed = flag.Uint64("fault-seed", 1, "chooses the ledger's errands and faults")

const (
	bankTellers  = 16
	bankPoolSize = 3
)

// bank is the ledger workload: tellers, a pooler and a server, with a network before the pooler and one behind it.
type bank struct {
	t           *testing.T
	db          *database
	ca          authority
	door        string        // the pooler's address
	web         string        // the pooler's http_addr
	front, back *network      // only exposed tellers come through the front
	beat        time.Duration // if set, a teller runs one errand in each

	// The test's goroutine owns these. harm changes only while no teller works.
	p        *pooler
	settings table
	random   *rand.Rand
	tellers  []*teller
	harm     harm

	ledger  ledger
	ids     atomic.Int64
	mishaps atomic.Int64 // errors that tellers have met
}

// openBank needs a server of startTLSServer that nobody else is using.
func openBank(t *testing.T, server *pgtest.Server, ca authority, settings table) *bank {
	t.Helper()
	db := newDatabase(t, server)
	db.admin.exec(ledgerSchema)
	b := &bank{t: t, db: db, ca: ca, p: newPooler(db), random: rand.New(rand.NewPCG(*faultSeed, 0))}
	b.ledger.fates = map[int]fate{}
	b.front, b.back = startNetwork(b.p.target), startNetwork(db.direct())
	b.door, b.web = b.p.address(), target{host: loopback, port: freePort(t)}.address()
	b.settings = ca.clientTLS("allow", table{"http_addr": b.web, "default_pool_size": bankPoolSize, "server_login_retry": 0.1})
	maps.Copy(b.settings, settings)
	b.p.start(b.config(nil)).console()
	return b
}

func (b *bank) config(changes table) config {
	settings := maps.Clone(b.settings)
	maps.Copy(settings, changes)
	return config{"pooler": settings, "databases.app": {"port": b.back.port}}
}

// shift has new tellers work while strikes runs, and then checks the pool and the books.
// secure says which of them use TLS.
func (b *bank) shift(harm harm, secure func(teller int) bool, strikes func()) {
	b.t.Helper()
	b.harm, b.tellers = harm, nil
	for i := range bankTellers {
		b.tellers = append(b.tellers, b.hire(i, secure(i)))
	}
	b.whileTellersWork(strikes)
	b.assertPoolIsWhole()
	b.ledger.audit(b.db)
}

func (b *bank) hire(i int, secure bool) *teller {
	c := &teller{bank: b, team: "day", exposed: i%2 == 0, roams: i < 3, random: rand.New(rand.NewPCG(b.random.Uint64(), 0))}
	if i >= bankTellers*3/4 {
		c.team = "night"
	}
	way := b.p.target
	if c.exposed {
		way.port = b.front.port
	}
	if secure {
		way = way.using(b.ca.verifyFull())
	}
	c.url = way.url("")
	return c
}

func (b *bank) whileTellersWork(strikes func()) {
	var ending atomic.Bool
	var working sync.WaitGroup
	defer working.Wait()
	defer ending.Store(true)
	for _, c := range b.tellers {
		working.Go(func() { c.work(&ending) })
	}
	b.awaitService(5)
	strikes()
	b.awaitService(5)
}

// awaitService waits until every teller has finished some more errands.
func (b *bank) awaitService(errands int64) {
	b.t.Helper()
	var goals []int64
	for _, c := range b.tellers {
		goals = append(goals, c.served.Load()+errands)
	}
	for i, c := range b.tellers {
		b.await(fmt.Sprintf("teller %d is served", i), func() bool { return c.served.Load() >= goals[i] })
	}
}

// await gives up as soon as a teller has failed the test.
func (b *bank) await(what string, done func() bool) {
	b.t.Helper()
	eventually(b.t, what, true, func() bool { return b.t.Failed() || done() })
	if b.t.Failed() {
		b.t.FailNow()
	}
}

// assertPoolIsWhole wants nothing left in use, every slot able to serve, and no backend that the pooler has forgotten.
func (b *bank) assertPoolIsWhole() {
	b.t.Helper()
	b.awaitRest()
	var holders []*client
	for range bankPoolSize {
		c := b.p.with("application_name", "auditor").connect()
		equal(b.t, "a new client's settings", c.value("BEGIN; SELECT identity()"), "auditor/")
		holders = append(holders, c)
	}
	b.db.awaitBackends("NOT "+budgetMonitor, bankPoolSize)
	for _, c := range holders {
		c.exec("COMMIT")
		c.vanish()
	}
	b.awaitRest()
}

func (b *bank) awaitRest() {
	b.t.Helper()
	for _, column := range []string{"cl_active", "cl_waiting", "cl_active_cancel_req", "cl_waiting_cancel_req", "sv_active", "sv_being_canceled", "sv_login"} {
		b.p.awaitPools(column, 0)
	}
	b.db.awaitBackends("state <> 'idle'", 0)
}

const pipelinedRequests = `pooler_pipelined_requests_total{database="app"}`

func (b *bank) metric(series string) int { return b.numberAfter(series, metricsPage(b.t, b.web)) }

func (b *bank) numberAfter(label, text string) int {
	b.t.Helper()
	contains(b.t, text, "\n"+label)
	n, err := strconv.ParseFloat(regexp.MustCompile(`\n` + regexp.QuoteMeta(label) + `\s+(\S+)`).FindStringSubmatch(text)[1], 64)
	must(b.t, err)
	return int(n)
}
