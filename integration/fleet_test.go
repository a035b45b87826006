package integration

import (
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"strconv"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"
)

func member(size int) config { return config{"pooler": {"fleet": "shop", "default_pool_size": size}} }

func (p *pooler) kill() {
	p.t.Helper()
	must(p.t, p.cmd.Process.Kill())
	p.awaitExit()
}

func TestAFleetGrowsUnderLoadAndLosesAMemberWithNoRefusal(t *testing.T) {
	t.Parallel()
	db := smallServer(t, 100)
	var members []*pooler
	var loads []*load
	for len(members) < 12 {
		for range 2 {
			p := newPooler(db).start(member(20))
			members, loads = append(members, p), append(loads, p.startLoad(20))
		}
		loads[len(loads)-1].awaitProgress(1)
		if len(members) == 8 {
			loads[0].expectErrors.Store(true)
			members[0].kill()
		}
	}
	for i, p := range members[1:] {
		p.awaitBudget("fleet_members", 11)
		// 100 - 3 reserved - 12 headroom - 1 other = 84
		eventually(t, "an eleventh of 84", true, func() bool { n := p.budget("ours"); return n == 7 || n == 8 })
		loads[1+i].awaitProgress(1)
	}
	equal(t, "refusals", db.refusals(), 0)
}

func TestTenMembersStartAtOnceAgainstAFullBudget(t *testing.T) {
	t.Parallel()
	db := smallServer(t, 60)
	first := newPooler(db).start(member(60))
	loads := []*load{first.startLoad(60)}
	first.awaitBudget("ours", 44)
	var newcomers []*pooler
	for range 10 {
		p := newPooler(db)
		p.configure(member(20))
		newcomers = append(newcomers, p)
	}
	for _, p := range newcomers {
		p.launch(configFile)
	}
	for _, p := range newcomers {
		p.awaitLog("listening")
		loads = append(loads, p.startLoad(5))
	}
	for _, c := range loads {
		c.awaitProgress(1)
	}
	first.awaitBudget("budget", 4)
	equal(t, "refusals", db.refusals(), 0)
}

func TestSharesFollowDemandWhateverDatabasesTheMembersPool(t *testing.T) {
	t.Parallel()
	db := smallServer(t, 26) // 26 - 3 reserved - 7 headroom - 1 other = 15
	db.admin.exec("CREATE DATABASE elsewhere")
	old := newPooler(db).start(member(20))
	busy := old.startLoad(20)
	old.awaitBudget("ours", 15)

	cfg := member(20)
	cfg["databases.app"] = table{"dbname": "elsewhere", "user": "other"}
	newcomer := newPooler(db).start(cfg)
	modest := newcomer.startLoad(3)
	newcomer.awaitBudget("budget", 4)
	old.awaitBudget("budget", 11)
	old.awaitBudget("fleet_leased", 4)
	old.awaitBudget("others", 1)
	modest.awaitProgress(1)

	busy.stop()
	newcomer.startLoad(20).awaitProgress(1)
	newcomer.awaitBudget("ours", 15)
	equal(t, "the idle member still serves", old.connect().value("SELECT 42"), "42")
	equal(t, "refusals", db.refusals(), 0)
}

func TestAMemberWithoutItsLeaseKeepsServingButDoesNotGrow(t *testing.T) {
	t.Parallel()
	db := smallServer(t, 40)
	p := newPooler(db).start(member(20))
	holder, waiter := p.connect(), p.connect()
	holder.hold()
	// The next monitor logs in, but cannot take its lock.
	lease := db.admin.value("SELECT min(classid)::int8::bit(32)::int4 FROM pg_locks WHERE locktype = 'advisory'")
	db.admin.exec("SELECT pg_advisory_lock(" + lease + ", 2)")
	db.admin.exec("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE " + budgetMonitor)
	p.awaitLog("lost the fleet's lease")
	p.awaitLog("exclusively")
	p.enqueue(waiter, "SELECT 42", 1)
	equal(t, "result", holder.value("SELECT 7"), "7")
	p.awaitBudget("fleet_members", 0)
	p.awaitBudget("budget", 1)
	p.awaitPools("cl_waiting", 1)
	db.admin.exec("SELECT pg_advisory_unlock_all()")
	waiter.succeeds()
}

func TestBackendsThatOutliveTheirMemberStillCount(t *testing.T) {
	type mode struct {
		budget any
		whole  int
	}
	each(t, map[string]mode{"auto": {"auto", 14}, "fixed": {20, 16}}, func(t *testing.T, c mode) {
		db := smallServer(t, 26)
		cfg := member(20)
		cfg["pooler"]["server_budget"] = c.budget
		doomed, survivor := newPooler(db).start(cfg), newPooler(db).start(cfg)
		survivor.connect()
		db.closeGate()
		for range 5 {
			doomed.dial().send(doomed.startupMessage(), query(throughGate))
		}
		db.awaitAtGate(5)
		eventually(t, "locks: a lease and a want each, and 6 backends", "10", func() string {
			return db.admin.value("SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND objsubid = 2")
		})
		// A reading from before those locks may count the backends as others', but not this many.
		others := db.occupy(9)
		survivor.awaitBudget("others", 10)
		for _, other := range others[1:] {
			other.vanish()
		}
		survivor.awaitBudget("others", 2)
		doomed.kill()
		survivor.awaitBudget("fleet_members", 1)
		survivor.awaitBudget("budget", c.whole-5)
		db.openGate()
		survivor.awaitBudget("budget", c.whole)
	})
}

func TestAFleetSharesARolesConnectionLimit(t *testing.T) {
	t.Parallel()
	db := smallServer(t, 100)
	db.admin.exec("ALTER ROLE app CONNECTION LIMIT 15")
	first := newPooler(db).start(member(20))
	first.startLoad(15)
	first.awaitBudget("ours", 12)
	second := newPooler(db).start(member(20))
	second.startLoad(15)
	first.awaitBudget("ours", 6)
	second.awaitBudget("ours", 6)
	equal(t, "refusals", db.refusals(), 0)
}

func TestAFleetComesBackAfterItsServerRestarts(t *testing.T) {
	t.Parallel()
	db := smallServer(t, 30)
	a, b := newPooler(db).start(member(20)), newPooler(db).start(member(20))
	c, other := a.connect(), b.connect()
	c.exec("SELECT 1")
	must(t, db.server.Halt())
	a.awaitPools("sv_idle", 0)
	b.awaitPools("sv_idle", 0)
	must(t, db.server.Resume())
	other.exec("SELECT 1")
	equal(t, "result", c.value("SELECT 42"), "42")
	a.awaitBudget("fleet_members", 2)
	b.awaitBudget("fleet_members", 2)
}

func startPair(db *database) (owner, wrong *pooler) {
	db.t.Helper()
	owner, wrong = newPooler(db).start(member(5)), newPooler(db).start(member(5))
	owner.connect()
	wrong.connect()
	wrong.awaitBudget("fleet_members", 2)
	return owner, wrong
}

func TestACancelSentToTheWrongMemberReachesItsQuery(t *testing.T) {
	t.Parallel()
	db := smallServer(t, 30)
	owner, wrong := startPair(db)
	db.closeGate()
	bystander := owner.connect()
	bystander.send(query(throughGate))
	for _, c := range []*client{owner.connect(), owner.speaking(2).connect()} {
		for range 2 {
			c.send(query(throughGate))
			db.awaitAtGate(2)
			wrong.cancel(c.key)
			contains(t, fmt.Sprint(c.ready(1)), "57014")
		}
	}
	db.openGate()
	bystander.succeeds()
}

func TestAFleetWorksOnAStandby(t *testing.T) {
	t.Parallel()
	r := startReplicas(t)
	db := r.on(r.standby)
	owner, wrong := startPair(db)
	c := owner.connect()
	c.send(query("SELECT pg_sleep(60)"))
	db.awaitBackends("wait_event = 'PgSleep'", 1)
	wrong.cancel(c.key)
	contains(t, fmt.Sprint(c.ready(1)), "57014")
}

func TestAFloodOfUnknownCancelKeysIsBoundedAndShowsNoKey(t *testing.T) {
	t.Parallel()
	db := smallServer(t, 30)
	_, wrong := startPair(db)
	key := pgproto3.CancelRequest{SecretKey: make([]byte, 4)}
	rand.Read(key.SecretKey)
	var requests []*client
	for pid := range uint32(200) {
		key.ProcessID = pid + 1
		requests = append(requests, wrong.dial())
		requests[pid].send(encode(&key))
	}
	const announced = "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND objsubid = 1"
	eventually(t, "some are announced, and at most 32", true, func() bool {
		n, err := strconv.Atoi(db.admin.value(announced))
		must(t, err)
		equal(t, "at most 32, and those that they replace", n <= 64, true)
		return n > 0
	})
	secret := "x'" + hex.EncodeToString(key.SecretKey) + "'::int8"
	equal(t, "locks that show the key", db.admin.value(announced+" AND "+secret+" IN (classid::int8, objid::int8)"), "0")
	for _, request := range requests {
		request.untilClosed()
	}
	eventually(t, "announcements left", "0", func() string { return db.admin.value(announced) })
}
