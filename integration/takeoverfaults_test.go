package integration

import (
	"maps"
	"net"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"pooler/internal/netio"
	"pooler/internal/process/takeover"
)

// startWithEndpoints starts a pooler that has a pidfile, a Unix socket and an HTTP port.
func startWithEndpoints(t *testing.T) (*pooler, config) {
	t.Helper()
	t.Parallel()
	p := newPooler(newDatabase(t, sharedServer))
	cfg := config{"pooler": {
		"pidfile": p.path(pidFile), "unix_socket_dir": p.dir, "http_addr": target{host: loopback, port: freePort(t)}.address(),
	}}
	return p.start(cfg), cfg
}

// assertOwnsEndpoints checks that the pidfile, Unix socket and HTTP port that first created now belong to p.
func (p *pooler) assertOwnsEndpoints(first *pooler, cfg config) {
	p.t.Helper()
	eventually(p.t, "the pidfile", p.pid(), func() string { return strings.TrimSpace(first.fileText(pidFile)) })
	local := p.target
	local.host = first.dir
	local.as("other").connect().exec("SELECT 1")
	p.awaitLog(`"user": "other"`)
	contains(p.t, metricsPage(p.t, cfg["pooler"]["http_addr"].(string)), `user="other"`)
}

func TestThePidfileUnixSocketAndHTTPPortPassToTheNewProcess(t *testing.T) {
	first, cfg := startWithEndpoints(t)
	last := first.replace(cfg).replace(cfg)
	last.assertOwnsEndpoints(first, cfg)
	last.signal(syscall.SIGQUIT)
	last.awaitExit()
	left, err := filepath.Glob(first.path(".s.PGSQL.*"))
	must(t, err)
	equal(t, "sockets left", len(left), 0)
	equal(t, "the pidfile", first.fileText(pidFile), "")
}

func TestRebootWithNothingRunningIsAnOrdinaryStart(t *testing.T) {
	t.Parallel()
	p := newPooler(newDatabase(t, sharedServer))
	p.configure(nil)
	p.run("-R", configFile)
	c := p.connect()
	p.replace(nil)
	c.exec("SELECT 1")
}

func TestANewProcessThatCannotStartChangesNothing(t *testing.T) {
	old, cfg := startWithEndpoints(t)
	c := old.connect()
	taken, err := new(net.ListenConfig).Listen(t.Context(), "tcp", loopback+":0")
	must(t, err)
	defer taken.Close()
	for setting, value := range map[string]string{"default_pool_size": "many", "auth_file": "missing", "http_addr": taken.Addr().String()} {
		settings := maps.Clone(cfg["pooler"])
		settings[setting] = value
		_, complaint := old.successor(config{"pooler": settings}).finish(1, "-R", configFile)
		contains(t, complaint, setting)
	}
	old.awaitLog(carriesOn)
	old.assertOwnsEndpoints(old, cfg)
	old.replace(cfg)
	c.exec("SELECT 1")
}

func TestTheOldProcessKeepsEveryClientThatTheNewOneNeverStarted(t *testing.T) {
	each(t, map[string]bool{"before it accepts": false, "with the clients' sockets in hand": true}, func(t *testing.T, ready bool) {
		old := startPooler(t, config{"pooler": {"default_pool_size": 1}})
		listener, holder, queued := old.connect(), old.connect(), old.connect()
		listener.exec("LISTEN news")
		holder.hold()
		old.enqueue(queued, countedRun, 1)
		link := old.askToTakeOver().Link
		if ready {
			must(t, link.Send(takeover.Ready{}))
			sockets, err := link.Receive(new(takeover.Round))
			must(t, err)
			equal(t, "sockets", len(sockets), 2)
			takeover.CloseFiles(sockets)
		}
		old.db.admin.exec("NOTIFY news, 'meanwhile'")
		link.Close()
		old.awaitLog(carriesOn)
		holder.exec("COMMIT")
		equal(t, "the queued request", queued.succeeds().value(), "1")
		equal(t, "the notification", listener.nextNotification().Payload, "meanwhile")
		old.connect().exec("SELECT 1")
	})
}

func TestTheOldProcessCarriesOnWhenTheNewOneIsKilledHalfway(t *testing.T) {
	old, cfg := startWithEndpoints(t)
	busy := old.connect()
	busy.hold()
	old.connect()
	next := old.takeOver(cfg)
	old.awaitLog("handed over")
	next.signal(syscall.SIGKILL)
	next.awaitExit()
	old.awaitLog(carriesOn)
	busy.exec("COMMIT")
	old.holdBackends(5)
	old.assertOwnsEndpoints(old, cfg)
}

func TestTheNewProcessCarriesOnWhenTheOldOneIsKilledHalfway(t *testing.T) {
	t.Parallel()
	cfg := config{"pooler": {"default_pool_size": 2}}
	old := startPooler(t, cfg)
	old.holdBackends(2)
	next := old.takeOver(cfg)
	old.signal(syscall.SIGKILL)
	next.holdBackends(2)
}

func TestAFailedSuccessorIsToldThatTheOldProcessCarriesOn(t *testing.T) {
	t.Parallel()
	link := startPooler(t, nil).askToTakeOver().Link
	defer link.Close()
	must(t, link.Send("not the message that is due"))
	var round takeover.Round
	_, err := link.Receive(&round)
	must(t, err)
	equal(t, "abandoned", round.Abandoned, true)
}

func TestANewProcessThatHasBeenGivenUpOnGoesAway(t *testing.T) {
	t.Parallel()
	next := newPooler(newDatabase(t, sharedServer))
	next.configure(nil)
	// The test stands in for an old process, which would wait 20 s for a successor that hangs.
	listener, err := takeover.Listen(next.settings())
	must(t, err)
	defer listener.Close()
	must(t, listener.SetDeadline(time.Now().Add(hangTimeout)))
	next.launch("-R", configFile)
	conn, err := listener.AcceptUnix()
	must(t, err)
	link, _, err := takeover.Greet(conn)
	must(t, err)
	must(t, link.Send(takeover.Offer{Version: takeover.Version}, netio.Descriptor(listener)))
	must(t, link.Send(takeover.Round{Abandoned: true}))
	link.Close()
	next.awaitExit()
	contains(t, next.log(), "given up waiting")
}

func TestStoppingTheNewProcessStopsTheOldOneToo(t *testing.T) {
	t.Parallel()
	old := startPooler(t, nil)
	pinned := old.connect()
	pinned.exec("SELECT pg_advisory_lock(7)")
	next := old.takeOver(nil)
	next.signal(syscall.SIGQUIT)
	next.awaitExit()
	pinned.dies("57P01", "shutting down")
	equal(t, "exit status", old.awaitExit(), 0)
}

func TestAPoolerStartedBesideOneThatIsShuttingDownCanBeTakenOver(t *testing.T) {
	t.Parallel()
	leaving := startPooler(t, nil)
	leaving.holdBackends(1)
	leaving.console().exec("SHUTDOWN DRAIN")
	next := leaving.successor(nil)
	next.run(configFile)
	next.replace(nil)
}
