package integration

import (
	"strconv"
	"testing"
)

var budgetsForOneWatcher = map[string]table{
	"with a free place": {"server_budget": 3, "worker_threads": 4},
	"with the headroom": {"server_budget_headroom": 194, "worker_threads": 4}, // Two are left.
}

// startUnwatched returns a client of "reports", which has the only watcher on the standby, and then one of "app".
func startUnwatched(r replicas, tp *tap, settings table) (p *pooler, reader, writer *client) {
	r.on(r.standby) // The test's own connection counts from the start.
	ports := []int{tp.before(r.primary), tp.before(r.standby)}
	cfg := withSessionAttrs("primary", settings, ports...)
	cfg["databases.reports"] = withSessionAttrs("prefer-standby", nil, ports...)["databases.app"]
	p = r.startPooler(cfg)
	reader = p.in("reports").connect()
	writer = p.connect()
	p.awaitLog("cannot spare a connection for every watcher")
	return p, reader, writer
}

func TestADatabaseWithoutWatchersLeavesAReplacedPrimary(t *testing.T) {
	each(t, budgetsForOneWatcher, func(t *testing.T, settings table) {
		r := startReplicas(t)
		_, _, writer := startUnwatched(r, &tap{t: t}, settings)
		writer.exec("BEGIN; INSERT INTO events VALUES (1)")
		must(t, r.standby.Promote())
		r.on(r.primary).awaitBackends("state = 'idle in transaction'", 0)
	})
}

// The watcher that has the place is at rest, so it sees nothing.
func TestADatabaseWithoutWatchersSeesAFailoverThatCameDuringARest(t *testing.T) {
	each(t, budgetsForOneWatcher, func(t *testing.T, settings table) {
		r, tp := startReplicas(t), &tap{t: t}
		p, reader, writer := startUnwatched(r, tp, settings)
		reader.vanish()
		writer.vanish()
		tp.awaitSilence()
		must(t, r.standby.Promote())
		written := p.connect().value("INSERT INTO events VALUES (1) RETURNING inet_server_port()")
		equal(t, "the server of the write", written, strconv.Itoa(r.standby.Port))
	})
}
