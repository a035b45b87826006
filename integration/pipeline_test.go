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

	stepFunction = `CREATE FUNCTION step(kind int, n int) RETURNS SETOF text LANGUAGE plpgsql AS $$ BEGIN
		INSERT INTO events VALUES (n);
		CASE kind WHEN 1 THEN PERFORM pg_advisory_xact_lock_shared(1);
			WHEN 2 THEN RAISE 'failure %', n;
			WHEN 3 THEN SET TIME ZONE 'Asia/Tokyo';
			WHEN 4 THEN RETURN QUERY SELECT repeat('x', 100000) FROM generate_series(1, 400);
			WHEN 5 THEN PERFORM pg_sleep(0.002);
			WHEN 6 THEN PERFORM pg_sleep(600);
			WHEN 7 THEN RETURN NEXT repeat('x', 7000);
			ELSE END CASE;
		RETURN NEXT n::text;
	END $$`
)

func step(kind, n int) message { return query(fmt.Sprintf("SELECT step(%d, %d)", kind, n)) }

// convoy is a pool of one backend, which its riders reach together.
type convoy struct {
	*pooler
	holder *client
	riders []*client
}

func newConvoy(t *testing.T, riders int) *convoy {
	t.Parallel()
	v := &convoy{pooler: startPooler(t, config{"pooler": {"default_pool_size": 1, "pipeline_depth": 16}})}
	v.holder = v.connect()
	v.holder.exec(stepFunction)
	for range riders {
		v.riders = append(v.riders, v.connect())
	}
	return v
}

// queue has each rider wait with a request, in order, and then frees the backend.
func (v *convoy) queue(request func(i int) message) {
	v.holder.hold()
	for i, c := range v.riders {
		c.send(request(i))
		v.awaitPools("cl_waiting", i+1)
	}
	v.holder.exec("COMMIT")
}

// form leaves all the riders' requests on the backend, behind the first's, which waits at the gate.
func (v *convoy) form(request func(kind, n int) message, kinds ...int) {
	v.t.Helper()
	eventually(v.t, "the riders share a backend", true, func() bool {
		for range 24 / len(v.riders) {
			v.queue(func(int) message { return request(quickStep, 0) })
			v.readAll()
		}
		v.db.admin.exec("TRUNCATE events")
		v.db.closeGate()
		v.queue(func(i int) message { return request(append([]int{gatedStep}, kinds...)[i], i+1) })
		v.db.awaitAtGate(1)
		if len(v.show("CLIENTS", "state", "waiting")) == 0 {
			return true
		}
		v.db.openGate() // a busy machine has made the statement look slow
		v.readAll()
		return false
	})
}

func (v *convoy) readAll() {
	for _, c := range v.riders {
		c.ready(1)
	}
}

func (v *convoy) committed() string {
	return v.db.admin.value("SELECT coalesce(string_agg(n::text, ' ' ORDER BY n), '') FROM events")
}

func TestEachRiderKeepsItsOwnResultAndTransaction(t *testing.T) {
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
			v := newConvoy(t, 3)
			for _, c := range v.riders {
				c.batch(parse("s", sql))
			}
			v.form(request, failingStep, quickStep)
			v.db.openGate()
			equal(t, "the first", v.riders[0].succeeds().value(), "1")
			equal(t, "the second", v.riders[1].ready(1).failure().Message, "failure 2")
			equal(t, "the third", v.riders[2].succeeds().value(), "3")
			equal(t, "committed", v.committed(), "1 3")
			if name == "unnamed" {
				equal(t, "the unnamed statement afterwards", v.riders[0].batch(run("", "0", "9")).value(), "9")
			}
		})
	}
}

func TestACancelHitsOnlyItsOwnRider(t *testing.T) {
	v := newConvoy(t, 4)
	v.form(step, quickStep, gatedStep, quickStep)
	v.riders[2].cancel() // before its turn
	v.riders[0].cancel()
	equal(t, "the first", v.riders[0].ready(1).failure().Code, "57014")
	equal(t, "the second", v.riders[1].succeeds().value(), "2")
	equal(t, "the third", v.riders[2].ready(1).failure().Code, "57014")
	equal(t, "the fourth", v.riders[3].succeeds().value(), "4")
	equal(t, "committed", v.committed(), "2 4")
}

func TestARiderCanCancelAfterANeighbourHas(t *testing.T) {
	v := newConvoy(t, 3)
	v.form(step, endlessStep, quickStep)
	v.riders[0].cancel()
	equal(t, "the first", v.riders[0].ready(1).failure().Code, "57014")
	v.db.awaitBackends("wait_event = 'PgSleep'", 1)
	v.riders[1].cancel()
	equal(t, "the second", v.riders[1].ready(1).failure().Code, "57014")
	equal(t, "the third", v.riders[2].succeeds().value(), "3")
	equal(t, "the second's next query", v.riders[1].value("SELECT 7"), "7")
}

func TestLateCancelsNeverReachANeighbour(t *testing.T) {
	v := newConvoy(t, 6)
	v.form(step, quickStep, quickStep, quickStep, quickStep, quickStep)
	v.db.openGate()
	v.readAll()
	v.db.admin.exec("TRUNCATE events")
	const rounds = 40
	for range rounds {
		v.queue(func(i int) message { return step(sleepyStep, min(i, 1)) })
		v.riders[0].cancel() // it takes about as long to land as the query takes to end
		v.riders[0].ready(1)
		for _, c := range v.riders[1:] {
			c.succeeds()
		}
	}
	equal(t, "the neighbours' runs", v.db.admin.value("SELECT sum(n) FROM events"), strconv.Itoa(rounds*5))
}

func TestARiderThatVanishesIsCancelledAndHoldsUpNobody(t *testing.T) {
	v := newConvoy(t, 2)
	v.form(step, quickStep)
	v.riders[0].vanish()
	equal(t, "the second", v.riders[1].succeeds().value(), "2")
	equal(t, "committed", v.committed(), "2")
}

func TestWhenTheBackendDiesEveryRiderGetsAnErrorAndNoneRunsAgain(t *testing.T) {
	v := newConvoy(t, 3)
	v.form(step, quickStep, quickStep)
	v.db.admin.exec("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE wait_event = 'advisory' AND datname = current_database()")
	v.riders[0].dies("57P01", "administrator")
	v.riders[1].dies("08006", "pipelined")
	v.riders[2].dies("08006", "pipelined")
	equal(t, "the pool afterwards", v.holder.value("SELECT count(*) FROM events"), "0")
}

func TestARiderThatDoesNotReadHoldsUpNobody(t *testing.T) {
	v := newConvoy(t, 3)
	v.form(step, hugeStep, quickStep)
	v.db.openGate()
	equal(t, "the third", v.riders[2].succeeds().value(), "3")
}

func TestARiderThatWritesAheadAndNeverReadsIsHeldBack(t *testing.T) {
	v := newConvoy(t, 2)
	v.form(step, quickStep)
	v.riders[1].flood(bytes.Repeat(step(wideStep, 0), 8000))
	v.db.openGate()
	v.db.awaitBackends("wait_event = 'ClientWrite'", 1)
}

func TestTheQueriesOfRidersThatAreCutOffAreCancelled(t *testing.T) {
	v := newConvoy(t, 3)
	v.form(step, zoneStep, endlessStep)
	pid := v.db.admin.value("SELECT pid FROM pg_stat_activity WHERE wait_event = 'advisory' AND datname = current_database()")
	v.db.openGate()
	v.riders[2].dies("08006", "changed a setting")
	v.db.awaitBackends("pid = "+pid, 0)
}

func TestTransactionTimeoutEndsARide(t *testing.T) {
	v := newConvoy(t, 2)
	v.form(step, quickStep)
	v.db.openGate()
	v.readAll()
	v.holder.hold()
	v.riders[0].send(step(endlessStep, 0))
	v.awaitPools("cl_waiting", 1)
	v.holder.exec("COMMIT")
	v.console().exec("SET transaction_timeout = 0.1")
	v.riders[0].dies("25P04", "transaction")
}

func TestNobodyGetsAResultUnderASettingThatANeighboursFunctionChanged(t *testing.T) {
	v := newConvoy(t, 3)
	v.form(step, zoneStep, quickStep)
	v.db.openGate()
	v.riders[0].succeeds()
	v.riders[1].succeeds()
	v.riders[2].dies("08006", "changed a setting")
	equal(t, "its own zone", v.riders[1].value("SHOW TimeZone"), "Asia/Tokyo")
	equal(t, "another's zone", v.riders[0].value("SHOW TimeZone"), v.db.admin.value("SHOW TimeZone"))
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
		compare(startPooler(t, config{"pooler": {"default_pool_size": 3, "pipeline_depth": 16}}), func(s *scene) {
			dice := rand.New(rand.NewPCG(seed, 0))
			for range clients {
				// A shared statement would turn to a generic plan sooner, and then fail at Execute and not at Bind.
				s.client("app.tenant", "t0", "plan_cache_mode", "force_custom_plan").batch(parse("a", "SELECT 7 % $1::int, current_setting('app.tenant')"))
			}
			for range rounds {
				counts := make([]int, clients)
				for i, c := range s.clients {
					for counts[i] = 0; counts[i] == 0 || dice.IntN(4) == 0; counts[i]++ {
						c.send(requests(dice.IntN(4))[[]int{0, 0, 0, 1, 1, 1, 2, 2, 2, 3, 4, 4, 5, 6}[dice.IntN(14)]])
					}
				}
				for i, c := range s.clients {
					c.ready(counts[i])
				}
			}
		})
	})
}
