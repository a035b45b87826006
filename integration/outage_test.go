package integration

import (
	"io"
	"net"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"
)

// terminateBackends returns once the pooler's backends are gone.
const terminateBackends = `SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity
	WHERE datname = current_database() AND usename <> 'postgres'`

func startBehindGateway(t *testing.T, settings table, admit func(int, net.Conn) bool) *pooler {
	t.Helper()
	port := freePort(t)
	startGateway(t, port, admit)
	return startPooler(t, config{"pooler": settings, "databases.app": {"host": loopback, "port": port}})
}

// refuseLogin answers a startup packet with an error, and returns the protocol version asked for.
func refuseLogin(conn net.Conn, code string) uint32 {
	wire := pgproto3.NewBackend(conn, conn)
	for {
		first, err := wire.ReceiveStartupMessage()
		if err != nil {
			return 0
		}
		if startup, ok := first.(*pgproto3.StartupMessage); ok {
			_, _ = conn.Write(encode(&pgproto3.ErrorResponse{Severity: "FATAL", Code: code, Message: "staged refusal"}))
			return startup.ProtocolVersion
		}
		_, _ = conn.Write([]byte("N")) // a failed write shows in the next read
	}
}

func TestATemporaryLoginFailureIsRetriedUnseen(t *testing.T) {
	each(t, map[string]string{"starting up": "57P03", "too many connections": "53300"}, func(t *testing.T, code string) {
		p := startBehindGateway(t, nil, func(n int, conn net.Conn) bool {
			if n <= 2 {
				refuseLogin(conn, code)
			}
			return n > 2
		})
		equal(t, "result", p.connect().value("SELECT 42"), "42")
	})
}

func TestAPermanentLoginFailureReachesTheClient(t *testing.T) {
	type failure struct {
		database      table
		code, mention string
	}
	each(t, map[string]failure{
		"no such database": {table{"dbname": "dropped"}, "3D000", "dropped"},
		"wrong password":   {table{"user": "scram_user", "password": "outdated"}, "28P01", "scram_user"},
	}, func(t *testing.T, f failure) {
		p := startPooler(t, config{"databases.app": f.database})
		for range 2 {
			p.beginLogin().dies(f.code, f.mention)
		}
	})
}

func TestServerConnectTimeoutGivesUpOnASilentServer(t *testing.T) {
	t.Parallel()
	var abandoned atomic.Bool
	p := startBehindGateway(t, table{"server_connect_timeout": shortTimeout.Seconds(), "default_pool_size": 1}, func(n int, conn net.Conn) bool {
		if n == 1 {
			_, _ = io.Copy(io.Discard, conn) // until the pooler hangs up
			abandoned.Store(true)
		}
		return n > 1
	})
	notEarly(t, func() { p.connect().exec("SELECT 1") })
	eventually(t, "the silent connection was closed", true, abandoned.Load)
}

func TestBackendsAreDialledInParallel(t *testing.T) {
	t.Parallel()
	third := make(chan struct{})
	p := startBehindGateway(t, table{"server_connect_timeout": 3600}, func(n int, _ net.Conn) bool {
		switch n {
		case 2: // gets no answer until another dial has begun
			select {
			case <-third:
			case <-t.Context().Done():
			}
		case 3:
			close(third)
		}
		return true
	})
	p.connect().hold()
	a, b := p.connect(), p.connect()
	a.send(query("BEGIN; SELECT 1"))
	b.send(query("BEGIN; SELECT 1"))
	a.succeeds()
	b.succeeds()
}

func TestADeadBackendEndsOnlyTheClientThatHeldIt(t *testing.T) {
	t.Parallel()
	p := startPooler(t, nil)
	holder, idle := p.connect(), p.connect()
	holder.hold()
	idle.exec("SELECT 1")
	p.db.admin.exec(terminateBackends)
	holder.dies("57P01", "terminating connection")
	p.awaitPools("sv_idle", 0)
	idle.exec("SELECT 1")
}

func TestIdleClientsOutliveAServerRestart(t *testing.T) {
	t.Parallel()
	server, err := startServer()
	must(t, err)
	t.Cleanup(server.Stop)
	p := newPooler(newDatabase(t, server)).start(nil)
	idle, eager := p.with("application_name", "patient").connect(), p.connect()
	idle.batch(parse("s", "SELECT current_setting('application_name')"))

	must(t, server.Halt())
	p.awaitPools("sv_idle", 0)
	p.enqueue(eager, "SELECT 42", 1)
	p.awaitLog("refused")
	must(t, server.Resume())

	equal(t, "the query sent during the outage", eager.succeeds().value(), "42")
	equal(t, "the statement prepared before it", idle.batch(run("s")).value(), "patient")
}
