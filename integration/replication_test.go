package integration

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"pooler/internal/testlab/pgtest"
)

// replicationTool is tool for the programs that take their connection as an option.
func (g target) replicationTool(name string, args ...string) string {
	g.t.Helper()
	return g.tool(name, append(args, "--dbname")...)
}

func TestPostgreSQLsReplicationToolsWork(t *testing.T) {
	t.Parallel()
	if _, err := pgtest.BinDir(); err != nil {
		t.Skip("the tools must write to this machine's files: ", err)
	}
	server, err := pgtest.Start(pgtest.Options{Settings: map[string]string{"wal_level": "logical"}})
	must(t, err)
	t.Cleanup(server.Stop)
	must(t, server.Exec("postgres", "CREATE ROLE app LOGIN REPLICATION"))
	// Physical replication asks for the database "replication" unless it is told another.
	p := newPooler(newDatabase(t, server)).start(config{"databases.replication": nil})

	p.replicationTool("pg_recvlogical", "--slot=changes", "--create-slot", "--plugin=test_decoding")
	p.connect().exec("INSERT INTO events VALUES (42)")
	end := p.db.admin.value("SELECT pg_current_wal_lsn()")
	changes := p.replicationTool("pg_recvlogical", "--slot=changes", "--start", "--no-loop", "--file=-", "--endpos="+end)
	contains(t, changes, "table public.events: INSERT: n[integer]:42")

	backup := p.path("backup")
	p.in("replication").replicationTool("pg_basebackup", "--pgdata="+backup, "--checkpoint=fast", "--no-sync")
	_, err = os.Stat(filepath.Join(backup, "backup_label"))
	must(t, err)
	verifier, err := pgtest.Tool("pg_verifybackup")
	must(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), 3*hangTimeout)
	defer cancel()
	report, _ := command(ctx, verifier, backup).CombinedOutput() // a failure shows in the report
	contains(t, string(report), "backup successfully verified")
	eventually(t, "streams", 0, func() int { return len(p.show("SERVERS", "replication", "physical")) })
}

func (p *pooler) replicating() target { return p.as("postgres").with("replication", "database") }

func TestAReplicationConnectionIsListedCancelledAndNeverReused(t *testing.T) {
	t.Parallel()
	p := startPooler(t, config{"databases.app": {"connect_query": "SET lock_timeout = '1h'"}})
	p.db.closeGate()
	c := p.replicating().with("application_name", "replica").connect()
	c.exec("IDENTIFY_SYSTEM")
	equal(t, "what connect_query set", c.value("SHOW lock_timeout"), "1h")
	backend := c.backendPID()
	listed := p.showOne("CLIENTS", "replication", "logical")
	hasValues(t, p.showOne("SERVERS", "remote_pid", backend), row{"replication": "logical", "application_name": "replica", "link": listed["ptr"]})
	onServer := func(condition string) func() string {
		return func() string {
			return p.db.admin.value("SELECT count(*) FROM pg_stat_activity WHERE pid = " + backend + " AND " + condition)
		}
	}
	c.send(query(throughGate))
	eventually(t, "at the gate", "1", onServer("wait_event = 'advisory'"))
	c.cancel()
	equal(t, "error", c.ready(1).failure().Code, "57014")
	c.vanish()
	eventually(t, "its backend", "0", onServer("true"))
}

func TestAReplicationConnectionEndsWhenItsServerIsNoLongerWanted(t *testing.T) {
	each(t, map[string]func(*pooler){
		"KILL":         func(p *pooler) { p.console().exec("KILL app") },
		"RECONNECT":    func(p *pooler) { p.console().exec("RECONNECT") },
		"another host": func(p *pooler) { p.reload(config{"databases.app": {"port": freePort(p.t)}}) },
		"another name": func(p *pooler) { p.reload(config{"databases.app": {"dbname": "postgres"}}) },
	}, func(t *testing.T, change func(*pooler)) {
		p := startPooler(t, nil)
		c := p.replicating().connect()
		p.reload(nil)
		c.exec("SELECT pg_sleep(0.2)")
		change(p)
		c.untilClosed()
		p.awaitPools("cl_active", 0)
	})
}

func TestReplicationConnectionsObeyThePoolSizeAndPause(t *testing.T) {
	t.Parallel()
	p := startPooler(t, config{"pooler": {"default_pool_size": 1}})
	first := p.replicating().connect()
	second := p.replicating().beginLogin()
	eventually(t, "waiting clients", 1, func() int { return len(p.show("CLIENTS", "state", "waiting")) })
	operator := p.operator()
	operator.send(query("PAUSE; SHOW SERVERS"))
	p.awaitState("paused")
	first.exec("IDENTIFY_SYSTEM")
	first.vanish()
	equal(t, "backends after the pause", len(operator.succeeds().rows()), 0)
	operator.exec("RESUME")
	second.succeeds()
	second.exec("IDENTIFY_SYSTEM")
}
