package integration

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
)

// The pooler sees every call of step as the same statement, and learns from the quick ones that it is quick.
const (
	quickStep = iota
	gatedStep
	failingStep
	zoneStep
	hugeStep
	sleepyStep
	endlessStep
	wideStep

	// unseenQuery is a C function that runs a query. An effect that the catalog shows would rule out batches.
	unseenQuery = "CREATE FUNCTION unseen_query(text, OUT text, OUT int, OUT int) RETURNS SETOF record LANGUAGE internal AS 'ts_stat1'"

	stepFunction = `CREATE FUNCTION step(kind int, n int) RETURNS SETOF text LANGUAGE plpgsql AS $$ BEGIN
		INSERT INTO events VALUES (n);
		CASE kind WHEN 1 THEN PERFORM pg_advisory_xact_lock_shared(1);
			WHEN 2 THEN RAISE 'failure %', n;
			WHEN 3 THEN PERFORM unseen_query('SELECT to_tsvector(set_config(''TimeZone'', ''Asia/Tokyo'', false))');
			WHEN 4 THEN RETURN QUERY SELECT repeat('x', 100000) FROM generate_series(1, 400);
			WHEN 5 THEN PERFORM pg_sleep(0.002);
			WHEN 6 THEN PERFORM pg_sleep(600);
			WHEN 7 THEN RETURN NEXT repeat('x', 7000);
			ELSE END CASE;
		RETURN NEXT n::text;
	END $$`
)

func step(kind, n int) message { return query(fmt.Sprintf("SELECT step(%d, %d)", kind, n)) }

// batchPool is a pooler with one backend, so that its clients' queued requests are sent in one batch.
type batchPool struct {
	*pooler
	holder  *client
	clients []*client
}

func startBatchPool(t *testing.T, clients int) *batchPool {
	t.Parallel()
	p := &batchPool{pooler: startPooler(t, config{"pooler": {"default_pool_size": 1, "pipeline_depth": 16}})}
	p.db.admin.exec(unseenQuery)
	p.holder = p.connect()
	p.holder.exec(stepFunction)
	for range clients {
		p.clients = append(p.clients, p.connect())
	}
	return p
}

// queue makes each client wait with a request, in order, and then frees the backend.
func (p *batchPool) queue(request func(i int) message) {
	p.holder.hold()
	for i, c := range p.clients {
		c.send(request(i))
		p.awaitPools("cl_waiting", i+1)
	}
	p.holder.exec("COMMIT")
}

// sendBatch returns once every client's request is on the backend. The first blocks at the gate, and kinds gives the rest.
func (p *batchPool) sendBatch(request func(kind, n int) message, kinds ...int) {
	p.t.Helper()
	eventually(p.t, "the clients share a backend", true, func() bool {
		for range 24 / len(p.clients) {
			p.queue(func(int) message { return request(quickStep, 0) })
			p.readAll()
		}
		p.db.admin.exec("TRUNCATE events")
		p.db.closeGate()
		p.queue(func(i int) message { return request(append([]int{gatedStep}, kinds...)[i], i+1) })
		p.db.awaitAtGate(1)
		if len(p.show("CLIENTS", "state", "waiting")) == 0 {
			return true
		}
		p.db.openGate() // a busy machine has made the statement look slow
		p.readAll()
		return false
	})
}

func (p *batchPool) readAll() {
	for _, c := range p.clients {
		c.ready(1)
	}
}

func (p *batchPool) committed() string {
	return p.db.admin.value("SELECT coalesce(string_agg(n::text, ' ' ORDER BY n), '') FROM events")
}

func TestEachBatchedRequestKeepsItsOwnResultAndTransaction(t *testing.T) {
	const sql = "SELECT step($1, $2)"
	for name, request := range map[string]func(kind, n int) message{
		"simple": step,
		"unnamed": func(kind, n int) message {
			return slices.Concat(parse("", sql), bind("", "", strconv.Itoa(kind), strconv.Itoa(n)), describePortal(""), execute("", 0), syncMessage())
		},
		"named": func(kind, n int) message {
			return slices.Concat(run("s", strconv.Itoa(kind), strconv.Itoa(n)), syncMessage())
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := startBatchPool(t, 3)
			for _, c := range p.clients {
				c.batch(parse("s", sql))
			}
			p.sendBatch(request, failingStep, quickStep)
			p.db.openGate()
			equal(t, "the first", p.clients[0].succeeds().value(), "1")
			equal(t, "the second", p.clients[1].ready(1).failure().Message, "failure 2")
			equal(t, "the third", p.clients[2].succeeds().value(), "3")
			equal(t, "committed", p.committed(), "1 3")
			if name == "unnamed" {
				equal(t, "the unnamed statement afterwards", p.clients[0].batch(run("", "0", "9")).value(), "9")
			}
		})
	}
}

func TestACancelHitsOnlyItsOwnBatchedRequest(t *testing.T) {
	p := startBatchPool(t, 4)
	p.sendBatch(step, quickStep, gatedStep, quickStep)
	p.clients[2].cancel() // its request has not started yet
	p.clients[0].cancel()
	equal(t, "the first", p.clients[0].ready(1).failure().Code, "57014")
	equal(t, "the second", p.clients[1].succeeds().value(), "2")
	equal(t, "the third", p.clients[2].ready(1).failure().Code, "57014")
	equal(t, "the fourth", p.clients[3].succeeds().value(), "4")
	equal(t, "committed", p.committed(), "2 4")
}

func TestABatchedClientCanCancelAfterANeighbourHas(t *testing.T) {
	p := startBatchPool(t, 3)
	p.sendBatch(step, endlessStep, quickStep)
	p.clients[0].cancel()
	equal(t, "the first", p.clients[0].ready(1).failure().Code, "57014")
	p.db.awaitBackends("wait_event = 'PgSleep'", 1)
	p.clients[1].cancel()
	equal(t, "the second", p.clients[1].ready(1).failure().Code, "57014")
	equal(t, "the third", p.clients[2].succeeds().value(), "3")
	equal(t, "the second's next query", p.clients[1].value("SELECT 7"), "7")
}

func TestLateCancelsNeverReachANeighbour(t *testing.T) {
	p := startBatchPool(t, 6)
	p.sendBatch(step, quickStep, quickStep, quickStep, quickStep, quickStep)
	p.db.openGate()
	p.readAll()
	p.db.admin.exec("TRUNCATE events")
	const rounds = 40
	for range rounds {
		p.queue(func(i int) message { return step(sleepyStep, min(i, 1)) })
		p.clients[0].cancel() // it takes about as long to land as the query takes to end
		p.clients[0].ready(1)
		for _, c := range p.clients[1:] {
			c.succeeds()
		}
	}
	equal(t, "the neighbours' runs", p.db.admin.value("SELECT sum(n) FROM events"), strconv.Itoa(rounds*5))
}

func TestABatchedClientThatVanishesIsCancelledAndHoldsUpNobody(t *testing.T) {
	p := startBatchPool(t, 2)
	p.sendBatch(step, quickStep)
	p.clients[0].vanish()
	equal(t, "the second", p.clients[1].succeeds().value(), "2")
	equal(t, "committed", p.committed(), "2")
}

func TestWhenTheBackendDiesEveryBatchedRequestGetsAnErrorAndNoneRunsAgain(t *testing.T) {
	p := startBatchPool(t, 3)
	p.sendBatch(step, quickStep, quickStep)
	p.db.admin.exec("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE wait_event = 'advisory' AND datname = current_database()")
	p.clients[0].dies("57P01", "administrator")
	p.clients[1].dies("08006", "pipelined")
	p.clients[2].dies("08006", "pipelined")
	equal(t, "the pool afterwards", p.holder.value("SELECT count(*) FROM events"), "0")
}

func TestABatchedClientThatDoesNotReadHoldsUpNobody(t *testing.T) {
	p := startBatchPool(t, 3)
	p.sendBatch(step, hugeStep, quickStep)
	p.db.openGate()
	equal(t, "the third", p.clients[2].succeeds().value(), "3")
}

func TestABatchedClientThatWritesAheadAndNeverReadsIsHeldBack(t *testing.T) {
	p := startBatchPool(t, 2)
	p.sendBatch(step, quickStep)
	p.clients[1].flood(bytes.Repeat(step(wideStep, 0), 8000))
	p.db.openGate()
	p.db.awaitBackends("wait_event = 'ClientWrite'", 1)
}

func TestTheQueriesOfBatchedClientsThatAreCutOffAreCancelled(t *testing.T) {
	p := startBatchPool(t, 3)
	p.sendBatch(step, zoneStep, endlessStep)
	pid := p.db.admin.value("SELECT pid FROM pg_stat_activity WHERE wait_event = 'advisory' AND datname = current_database()")
	p.db.openGate()
	p.clients[2].dies("08006", "changed a setting")
	p.db.awaitBackends("pid = "+pid, 0)
}

func TestTransactionTimeoutEndsABatchedRequest(t *testing.T) {
	p := startBatchPool(t, 2)
	p.sendBatch(step, quickStep)
	p.db.openGate()
	p.readAll()
	p.holder.hold()
	p.clients[0].send(step(endlessStep, 0))
	p.awaitPools("cl_waiting", 1)
	p.holder.exec("COMMIT")
	p.console().exec("SET transaction_timeout = 0.1")
	p.clients[0].dies("25P04", "transaction")
}

func TestNobodyGetsAResultUnderASettingThatANeighboursFunctionChanged(t *testing.T) {
	p := startBatchPool(t, 3)
	p.sendBatch(step, zoneStep, quickStep)
	p.db.openGate()
	p.clients[0].succeeds()
	p.clients[1].succeeds()
	p.clients[2].dies("08006", "changed a setting")
	equal(t, "its own zone", p.clients[1].value("SHOW TimeZone"), "Asia/Tokyo")
	equal(t, "another's zone", p.clients[0].value("SHOW TimeZone"), p.db.admin.value("SHOW TimeZone"))
}

// Clients with different settings send at once, so that they queue, and each must read what it would read directly.
func TestRandomQueuedRequestsMatchADirectConnection(t *testing.T) {
	const clients, rounds = 12, 60
	requests := func(n int) []message {
		text := strconv.Itoa(n)
		return []message{
			query("SELECT 100 / " + text + ", current_setting('app.tenant')"),
			slices.Concat(oneShot("SELECT 100 / $1::int, current_setting('app.tenant')", text), syncMessage()),
			slices.Concat(run("a", text), syncMessage()),
			slices.Concat(run("", text), syncMessage()),
			slices.Concat(oneShot("SELECT name FROM fruit WHERE id = "+text+" ORDER BY "+text), syncMessage()),
			query("SET app.tenant = 't" + strconv.Itoa(n%2) + "'"),
			query("BEGIN; SELECT " + text + "; COMMIT"),
		}
	}
	each(t, seeds(t), func(t *testing.T, seed uint64) {
		compare(startPooler(t, config{"pooler": {"default_pool_size": 3, "pipeline_depth": 16}}), func(s *scriptRun) {
			random := rand.New(rand.NewPCG(seed, 0))
			for range clients {
				// A shared statement would turn to a generic plan sooner, and then fail at Execute and not at Bind.
				s.client("app.tenant", "t0", "plan_cache_mode", "force_custom_plan").batch(parse("a", "SELECT 7 % $1::int, current_setting('app.tenant')"))
			}
			for range rounds {
				counts := make([]int, clients)
				for i, c := range s.clients {
					for counts[i] = 0; counts[i] == 0 || random.IntN(4) == 0; counts[i]++ {
						c.send(requests(random.IntN(4))[[]int{0, 0, 0, 1, 1, 1, 2, 2, 2, 3, 4, 4, 5, 6}[random.IntN(14)]])
					}
				}
				for i, c := range s.clients {
					c.ready(counts[i])
				}
			}
		})
	})
}
