package integration

import (
	"syscall"
	"testing"
)

func TestShutdownDrainClosesEachClientAtItsNextBoundary(t *testing.T) {
	each(t, map[string]string{"transaction": "transaction", "session": "session"}, func(t *testing.T, mode string) {
		p := newPooler(newDatabase(t, sharedServer))
		local := p.target
		local.host = p.dir
		p.start(config{"pooler": {"pool_mode": mode, "default_pool_size": 2, "unix_socket_dir": p.dir}})
		idle, writer, running, queued := p.connect(), p.connect(), p.connect(), p.connect()
		writer.exec("BEGIN; INSERT INTO events VALUES (1)")
		p.db.closeGate()
		running.send(query(throughGate))
		p.db.awaitAtGate(1)
		p.enqueue(queued, countedRun, 1)

		p.console().exec("SHUTDOWN DRAIN")
		idle.dies("57P01", "shutting down")
		p.assertOnlyTheConsoleIsOpen(local)
		writer.exec("INSERT INTO events VALUES (2)")
		writer.exec("COMMIT")
		equal(t, "the queued request", queued.succeeds().value(), "1")
		p.db.openGate()
		running.succeeds()
		for _, c := range []*client{writer, queued, running} {
			c.dies("57P01", "shutting down")
		}
		equal(t, "exit status", p.awaitExit(), 0)
		equal(t, "rows stored", p.db.admin.value(countEvents), "2")
	})
}

func TestShutdownDrainWaitsForTheSyncOfAPipeline(t *testing.T) {
	t.Parallel()
	p := startPooler(t, nil)
	c := p.connect()
	c.send(oneShot("INSERT INTO events VALUES (1)"), flush())
	c.until('C')
	p.console().exec("SHUTDOWN DRAIN")
	c.send(syncMessage())
	c.succeeds()
	c.dies("57P01", "shutting down")
	p.awaitExit()
	equal(t, "rows stored", p.db.admin.value(countEvents), "1")
}

func TestDrainTimeoutCutsTheTransactionsThatRemain(t *testing.T) {
	t.Parallel()
	p := startPooler(t, config{"pooler": {"drain_timeout": shortTimeout.Seconds()}})
	writer, running := p.connect(), p.connect()
	writer.exec("BEGIN; INSERT INTO events VALUES (1)")
	p.db.closeGate()
	running.send(query(throughGate))
	p.db.awaitAtGate(1)
	notEarly(t, func() {
		p.console().exec("SHUTDOWN DRAIN")
		writer.dies("57P01", "shutting down")
	})
	running.dies("57P01", "shutting down")
	equal(t, "exit status", p.awaitExit(), 0)
	p.db.awaitBackends("true", 0)
	equal(t, "rows stored", p.db.admin.value(countEvents), "0")
}

func TestDrainOnSigtermEndsThoughClientsStayConnected(t *testing.T) {
	t.Parallel()
	p := startPooler(t, config{"pooler": {"drain_on_sigterm": true}})
	idle, writer := p.connect(), p.connect()
	writer.hold()
	p.signal(syscall.SIGTERM)
	idle.dies("57P01", "shutting down")
	writer.exec("COMMIT")
	equal(t, "exit status", p.awaitExit(), 0)
}
