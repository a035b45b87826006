package integration

import (
	"maps"
	"strconv"
	"testing"
)

// everyKindOfPool has the settings that change how a login finds its greeting.
func everyKindOfPool() map[string]table {
	return map[string]table{
		"session":               {"pool_mode": "session"},
		"transaction":           {"pool_mode": "transaction"},
		"statement":             {"pool_mode": "statement"},
		"session untracked":     {"pool_mode": "session", "track_session_state": false},
		"transaction untracked": {"pool_mode": "transaction", "track_session_state": false},
	}
}

// startEveryKindOfPool starts poolers in front of one database, each with a backend that has been used.
func startEveryKindOfPool(db *database) map[string]*pooler {
	poolers := map[string]*pooler{}
	for kind, settings := range everyKindOfPool() {
		poolers[kind] = newPooler(db).start(config{"pooler": settings})
	}
	assertGreetingsAreTrue(poolers, db)
	return poolers
}

// assertGreetingsAreTrue compares one login of each sort with a direct one. It does not try again.
func assertGreetingsAreTrue(poolers map[string]*pooler, db *database) {
	db.t.Helper()
	for kind, p := range poolers {
		for parameter, value := range map[string]string{"application_name": "greeted", "client_encoding": "LATIN1"} {
			direct, c := db.direct().with(parameter, value).connect(), p.with(parameter, value).connect()
			if !maps.Equal(c.reported, direct.reported) {
				db.t.Fatalf("%s, with %s: told %v, want %v", kind, parameter, c.reported, direct.reported)
			}
			equal(db.t, kind+": the TimeZone of its queries", c.value("SHOW TimeZone"), direct.reported["TimeZone"])
			direct.vanish()
			c.vanish()
			p.awaitPools("sv_active", 0)
		}
	}
}

// alterSystem returns once new connections have the setting.
func (db *database) alterSystem(name, value string) {
	db.t.Helper()
	db.admin.exec("ALTER SYSTEM SET " + name + " = '" + value + "'")
	db.admin.exec("SELECT pg_reload_conf()")
	eventually(db.t, name, value, func() string { return db.admin.value("SHOW " + name) })
}

func TestALoginIsToldOfAPromotionAndOfNewDefaults(t *testing.T) {
	t.Parallel()
	r := startReplicas(t)
	db := r.on(r.standby)
	poolers := startEveryKindOfPool(db)
	writable := func(p *pooler) bool {
		_, err := driverValue(p.using("sslmode=disable&target_session_attrs=read-write"), "", "SELECT 1")
		return err == nil
	}
	for kind, p := range poolers {
		equal(t, kind+": a standby passes for read-write", writable(p), false)
	}

	must(t, r.standby.Promote())
	db.alterSystem("TimeZone", "Asia/Tokyo")
	waitOutWindow()
	assertGreetingsAreTrue(poolers, db)
	for kind, p := range poolers {
		equal(t, kind+": the promoted server passes for read-write", writable(p), true)
	}

	db.alterSystem("default_transaction_read_only", "on")
	db.alterSystem("TimeZone", "America/Lima")
	waitOutWindow()
	assertGreetingsAreTrue(poolers, db)
}

func TestALoginIsToldOfANewServerAtOnce(t *testing.T) {
	t.Parallel()
	r := startReplicas(t)
	standby, primary := r.on(r.standby), r.on(r.primary)
	poolers := startEveryKindOfPool(standby)

	t.Log("a reload with another host")
	for kind, p := range poolers {
		p.reload(config{"pooler": everyKindOfPool()[kind], "databases.app": {"port": r.primary.Port}})
	}
	assertGreetingsAreTrue(poolers, primary)

	t.Log("RECONNECT")
	primary.admin.exec("ALTER ROLE app SET TimeZone = 'Asia/Tokyo'")
	for _, p := range poolers {
		p.console().exec("RECONNECT")
	}
	assertGreetingsAreTrue(poolers, primary)

	t.Log("a restart")
	primary.admin.exec("ALTER SYSTEM SET IntervalStyle = iso_8601")
	must(t, r.primary.Restart())
	for _, p := range poolers {
		p.awaitPools("sv_idle", 0)
	}
	assertGreetingsAreTrue(poolers, primary)
}

func TestALoginIsToldTheTruthByAPoolWithNoBackend(t *testing.T) {
	t.Parallel()
	db := newDatabase(t, sharedServer)
	p := newPooler(db).start(config{"pooler": {"track_session_state": false, "server_idle_timeout": 0.05}})
	p.connect().exec("SELECT 1")
	db.awaitBackends("true", 0)
	db.admin.exec("ALTER DATABASE " + db.name + " SET TimeZone = 'Asia/Tokyo'")
	equal(t, "TimeZone", p.connect().reported["TimeZone"], "Asia/Tokyo")
}

func TestAPoolWithNoBackendToSpareLearnsOfAPromotion(t *testing.T) {
	t.Parallel()
	r := startReplicas(t)
	if r.standby.Major < 14 {
		t.Skip("in_hot_standby needs PostgreSQL 14")
	}
	p := newPooler(r.on(r.standby)).start(config{"pooler": {"pool_mode": "session", "default_pool_size": 1}})
	holder := p.connect()
	equal(t, "the port", holder.value("SELECT inet_server_port()"), strconv.Itoa(r.standby.Port))
	must(t, r.standby.Promote())
	holder.exec("SELECT 1")
	equal(t, "in_hot_standby", p.connect().reported["in_hot_standby"], "off")
}

func TestALoginIsToldTheTruthByAPoolThatAlwaysHasAQueue(t *testing.T) {
	t.Parallel()
	db := smallServer(t, 50)
	p := newPooler(db).start(config{"pooler": {"default_pool_size": 1, "track_session_state": false}})
	busy := p.startLoad(4)
	busy.awaitProgress(3)
	db.alterSystem("TimeZone", "Asia/Tokyo")
	eventually(t, "TimeZone", "Asia/Tokyo", func() string {
		c := p.connect()
		defer c.vanish()
		return c.reported["TimeZone"]
	})
	busy.stop()
}
