package integration

import (
	"net"
	"strconv"
	"syscall"
	"testing"
	"time"
)

func TestEachLimitCapsBackendsAndQueuesTheRest(t *testing.T) {
	type capped struct {
		cfg            config
		user, database string // of the second and third client
	}
	each(t, map[string]capped{
		"default_pool_size":                {config{"pooler": {"default_pool_size": 2}}, "app", "app"},
		"pool_size of a database":          {config{"pooler": {"default_pool_size": 1}, "databases.app": {"pool_size": 2}}, "app", "app"},
		"pool_size of a user":              {config{"databases.app": {"pool_size": 9}, "users.app": {"pool_size": 2}}, "app", "app"},
		"max_db_connections":               {config{"pooler": {"max_db_connections": 2}}, "other", "app"},
		"max_db_connections of a database": {config{"databases.app": {"max_db_connections": 2}}, "other", "app"},
		"max_user_connections":             {config{"pooler": {"max_user_connections": 2}, "databases.twin": nil}, "app", "twin"},
		"max_user_connections of a user":   {config{"users.app": {"max_user_connections": 2}, "databases.twin": nil}, "app", "twin"},
	}, func(t *testing.T, l capped) {
		p := startPooler(t, l.cfg)
		others := p.as(l.user).in(l.database)
		first, second, third := p.connect(), others.connect(), others.connect()
		first.hold()
		second.hold()
		p.enqueue(third, "SELECT current_user", 1)
		equal(t, "backends", p.db.backends("true"), 2)
		first.exec("COMMIT")
		equal(t, "the third client's user", third.succeeds().value(), l.user)
		p.db.awaitBackends("true", 2)
	})
}

func TestEachUserAndDatabaseHasItsOwnPool(t *testing.T) {
	t.Parallel()
	p := startPooler(t, config{"pooler": {"default_pool_size": 1}, "databases.twin": nil})
	for _, g := range []target{p.target, p.as("other"), p.in("twin")} {
		equal(t, "user", g.connect().value("BEGIN; SELECT session_user"), g.user)
	}
	equal(t, "backends", p.db.backends("true"), 3)
}

func TestMinPoolSizeKeepsBackendsOpen(t *testing.T) {
	t.Parallel()
	p := startPooler(t, config{"pooler": {"min_pool_size": 3}})
	p.connect()
	p.db.awaitBackends("true", 3)
	p.db.admin.exec(terminateBackends)
	p.db.awaitBackends("true", 3)
}

func TestTheReserveOpensOnlyAfterItsTimeout(t *testing.T) {
	t.Parallel()
	p := startPooler(t, config{"pooler": {"default_pool_size": 1, "reserve_pool_size": 1, "reserve_pool_timeout": shortTimeout.Seconds()}})
	p.connect().hold()
	second, third := p.connect(), p.connect()
	notEarly(t, func() { second.hold() })
	p.enqueue(third, "SELECT 1", 1)
	eventually(t, "the third client waited past the timeout", true, func() bool {
		return p.showOne("POOLS", "database", "app")["maxwait"] != "0"
	})
	equal(t, "backends", p.db.backends("true"), 2)
}

func TestWaitersAreServedInOrder(t *testing.T) {
	t.Parallel()
	p := startPooler(t, config{"pooler": {"default_pool_size": 1}})
	holder := p.connect()
	holder.hold()
	waiters := make([]*client, 8)
	for i := range waiters {
		waiters[len(waiters)-1-i] = p.connect() // the order of logins must not matter
	}
	for i, c := range waiters {
		p.enqueue(c, countedRun, i+1)
	}
	holder.exec("COMMIT")
	for i, c := range waiters {
		equal(t, "turn", c.succeeds().value(), strconv.Itoa(i+1))
	}
}

func TestALoginNeedsNoFreeBackend(t *testing.T) {
	t.Parallel()
	p := startPooler(t, config{"pooler": {"default_pool_size": 1}})
	p.connect().hold()
	c := p.with("application_name", "latecomer").connect()
	equal(t, "server_version", c.reported["server_version"], p.db.admin.reported["server_version"])
	equal(t, "application_name", c.reported["application_name"], "latecomer")
}

func TestMaxClientConnRefusesUntilAClientLeaves(t *testing.T) {
	t.Parallel()
	p := startPooler(t, config{"pooler": {"max_client_conn": 2}})
	admit := func() (c *client) { // the pooler notices a departure a moment later
		eventually(t, "a login is accepted", true, func() bool {
			c = p.beginLogin()
			r, err := c.read()
			return err == nil && r.kind == 'R'
		})
		c.succeeds()
		return c
	}
	first, second := admit(), admit()
	p.beginLogin().dies("53300", "max_client_conn")
	first.send(terminate())
	admit().exec("SELECT 1")
	second.exec("SELECT 1")
}

func TestListenBacklogBoundsTheKernelsQueue(t *testing.T) {
	t.Parallel()
	const backlog, attempts = 4, 20
	p := startPooler(t, config{"pooler": {"listen_backlog": backlog}})
	p.connect()
	must(t, p.cmd.Process.Signal(syscall.SIGSTOP))
	eventually(t, "the process state", "T", func() string { return p.status("State") })
	queued := 0
	for ; queued < attempts; queued++ {
		conn, err := (&net.Dialer{Timeout: 500 * time.Millisecond}).DialContext(t.Context(), "tcp", p.address())
		if err != nil {
			break
		}
		defer conn.Close()
	}
	if queued < backlog || queued == attempts {
		t.Errorf("the kernel queued %d connections, want about %d", queued, backlog)
	}
}
