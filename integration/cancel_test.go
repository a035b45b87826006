package integration

import (
	"fmt"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"
)

// startGated returns a pooler on whose database throughGate blocks.
func startGated(t *testing.T, poolSize int) *pooler {
	t.Helper()
	p := startPooler(t, config{"pooler": {"default_pool_size": poolSize}})
	p.db.closeGate()
	return p
}

func TestACancelHitsOnlyItsOwnQuery(t *testing.T) {
	each(t, map[string]uint32{"protocol 3.0": 0, "protocol 3.2": 2}, func(t *testing.T, minor uint32) {
		p := startGated(t, 2)
		victim, bystander := p.speaking(minor).connect(), p.speaking(minor).connect()
		victim.send(query(throughGate))
		bystander.send(query(throughGate))
		p.db.awaitAtGate(2)
		victim.cancel()
		equal(t, "error", victim.ready(1).failure().Code, "57014")
		p.db.openGate()
		bystander.succeeds()
		victim.exec("SELECT 1")
	})
}

func TestAWrongOrLateCancelDoesNothing(t *testing.T) {
	t.Parallel()
	p := startGated(t, 1)
	previous, c := p.connect(), p.connect()
	previous.exec("SELECT 1")
	c.send(query(throughGate))
	p.db.awaitAtGate(1)

	previous.cancel()
	wrong := slices.Clone(c.key.SecretKey)
	wrong[0] ^= 1
	for _, secret := range [][]byte{wrong, previous.key.SecretKey, slices.Concat(c.key.SecretKey, wrong)} {
		p.cancel(pgproto3.BackendKeyData{ProcessID: c.key.ProcessID, SecretKey: secret})
	}
	p.db.openGate()
	c.succeeds()
	previous.exec("SELECT 1")
}

func TestCancelKeysAreNotTheBackends(t *testing.T) {
	t.Parallel()
	p := startGated(t, 1)
	a, b := p.connect(), p.connect()
	equal(t, "two clients share a secret", slices.Equal(a.key.SecretKey, b.key.SecretKey), false)
	a.send(query(throughGate))
	p.db.awaitAtGate(1)
	p.db.direct().cancel(a.key)
	p.db.openGate()
	a.succeeds()
}

func TestACancelRacingTheEndOfAQueryNeverHitsTheNextClient(t *testing.T) {
	t.Parallel()
	p := startGated(t, 1)
	hasty, next := p.connect(), p.connect()
	for range 50 {
		hasty.send(query("SELECT 1"))
		next.send(query("SELECT pg_sleep(0.005)"))
		hasty.cancel()
		hasty.ready(1)
		next.succeeds()
	}
}

func TestACancelledWaiterGets57014AndNeverRuns(t *testing.T) {
	each(t, map[string][]message{
		"simple":   {query(countedRun)},
		"extended": {parse("s", countedRun), run("s"), oneShot(countedRun), syncMessage()},
	}, func(t *testing.T, request []message) {
		p := startGated(t, 1)
		holder, c := p.connect(), p.connect()
		holder.hold()
		c.send(request...)
		p.awaitPools("cl_waiting", 1)
		c.cancel()
		failure := c.ready(1).failure()
		equal(t, "error", failure.Severity+" "+failure.Code, "ERROR 57014")
		holder.exec("COMMIT")
		equal(t, "the next batch", c.batch(parse("s", "SELECT 42"), run("s")).value(), "42")
		p.db.assertNothingRan()
	})
}

func TestAVanishedClientsQueryIsCancelled(t *testing.T) {
	t.Parallel()
	p := startGated(t, 1)
	c := p.connect()
	c.send(query(throughGate))
	p.db.awaitAtGate(1)
	c.vanish()
	p.db.awaitAtGate(0)
	p.connect().exec("SELECT 1")
}

// The gateway keeps cancel requests from the query. An exception handler could not outlast them: the pooler repeats its
// request, and PostgreSQL turns each into two signals, one for the backend and one for its process group.
func TestAVanishedClientsBackendCountsUntilItIsDone(t *testing.T) {
	t.Parallel()
	port, cancels := dropCancelRequests(t)
	p := startPooler(t, config{"pooler": {"default_pool_size": 1, "server_tls_sslmode": "disable"}, "databases.app": {"port": port}})
	p.db.closeGate()
	c, next := p.connect(), p.connect()
	c.send(query(throughGate))
	p.db.awaitAtGate(1)
	p.enqueue(next, "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'", 1)
	c.vanish()
	eventually(t, "the pooler has repeated its cancel request", true, func() bool { return cancels.Load() >= 2 })
	p.db.awaitAtGate(1)
	// A client also waits while a backend logs in for it, so rule that out before counting.
	hasValues(t, p.showOne("POOLS", "database", "app"), row{"cl_waiting": "1", "sv_login": "0"})
	equal(t, "backends", p.db.backends("true"), 1)
	p.db.openGate()
	equal(t, "queries still running beside the next one", next.succeeds().value(), "0")
}

func TestAVanishedWaiterLeavesTheQueue(t *testing.T) {
	t.Parallel()
	p := startGated(t, 1)
	holder, c := p.connect(), p.connect()
	holder.hold()
	p.enqueue(c, countedRun, 1)
	c.vanish()
	p.awaitPools("cl_waiting", 0)
	holder.query("COMMIT", "SELECT 1")
	p.db.assertNothingRan()
}

func TestUnfinishedWorkOfALeavingClientIsNeverCommitted(t *testing.T) {
	const insert = "INSERT INTO events VALUES (1)"
	type departure struct {
		work  []message
		await byte
		last  message
	}
	each(t, map[string]departure{
		"in a transaction":          {[]message{query("BEGIN; " + insert)}, 'Z', nil},
		"in a transaction politely": {[]message{query("BEGIN; " + insert)}, 'Z', terminate()},
		"before Sync":               {[]message{oneShot(insert), flush()}, 'C', nil},
		"before Sync politely":      {[]message{oneShot(insert), flush()}, 'C', terminate()},
		"inside a message":          {[]message{oneShot(insert), flush()}, 'C', query("COMMIT")[:8]},
		"inside a COPY":             {[]message{query(copyIn)}, 'G', copyData("1\n")},
	}, func(t *testing.T, d departure) {
		p := startGated(t, 1)
		c, next := p.connect(), p.connect()
		backend := c.backendPID()
		c.send(d.work...)
		c.until(d.await)
		c.send(d.last)
		c.vanish()
		equal(t, "rows stored", next.value(countEvents), "0")
		p.db.awaitBackends("pid = "+backend, 0)
	})
}

func TestARequestFollowedByTerminateStillRuns(t *testing.T) {
	each(t, map[string]bool{"at once": false, "after waiting": true}, func(t *testing.T, waits bool) {
		p := startGated(t, 1)
		holder, c := p.connect(), p.connect()
		if waits {
			holder.hold()
		}
		c.send(query(throughGate+"; INSERT INTO events VALUES (1)"), terminate())
		c.vanish()
		if waits {
			p.awaitPools("cl_waiting", 1)
			holder.exec("COMMIT")
		}
		p.db.awaitAtGate(1)
		p.db.openGate()
		eventually(t, "rows stored", "1", func() string { return p.db.admin.value(countEvents) })
		holder.exec("SELECT 1")
	})
}

func TestACancelThatOvertakesAQueryFromTheQueueIsRepeated(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("it reads a process's pending signals from /proc")
	}
	t.Parallel()
	limited := func(most int) config {
		return config{"pooler": {"default_pool_size": 2}, `applications."shop"`: {"max_server_connections": most}}
	}
	p := startPooler(t, limited(1))
	holder, waiter, other := p.connectAs("shop"), p.connectAs("shop"), p.connectAs("other")
	holder.hold()
	other.exec("SET application_name = shop") // The backend then needs no request of the pooler's first.
	pid, err := strconv.Atoi(other.backendPID())
	must(t, err)
	p.enqueue(waiter, "SELECT pg_sleep(60)", 1)
	waiter.cancelsStopped(pid, func() {
		p.configure(limited(2))
		p.console().exec("RELOAD")
		p.awaitPools("cl_waiting", 0)
	})
	equal(t, "the outcome", outcomes(waiter.ready(1)), "57014 I")
}

// pendingInterrupt matches a mask of signals that has SIGINT.
var pendingInterrupt = regexp.MustCompile(`ShdPnd:\t\w*[2367abef]\n`)

// cancelsStopped lets the client's query be sent to a stopped process, which gets the cancel before it reads that.
func (c *client) cancelsStopped(pid int, send func()) {
	c.t.Helper()
	must(c.t, syscall.Kill(pid, syscall.SIGSTOP))
	resume := func() { _ = syscall.Kill(pid, syscall.SIGCONT) }
	defer resume()
	send()
	go func() {
		for c.t.Context().Err() == nil {
			status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
			if pendingInterrupt.Match(status) {
				resume()
				return
			}
		}
	}()
	c.cancel()
}
