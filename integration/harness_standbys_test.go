package integration

import (
	"fmt"
	"maps"
	"strconv"
	"testing"

	"pooler/internal/testlab/pgtest"
)

// cluster is a primary and two streaming standbys, with the database "postgres" set up as each test's is.
type cluster struct {
	replicas
	second *pgtest.Server
	// db is the superuser's view of the primary.
	db *database
}

// whereAmI is stable and names no built-in function that describes the server, so the pooler sees a plain read.
const (
	whereAmI      = "SELECT port()"
	clusterSchema = `
		CREATE FUNCTION port() RETURNS int STABLE LANGUAGE sql AS $$SELECT current_setting('port')::int$$;
		CREATE TABLE counters (id int PRIMARY KEY, n int NOT NULL);
		INSERT INTO counters SELECT id, 0 FROM generate_series(0, 9) id;`
)

func startCluster(t *testing.T, ddl string) cluster {
	t.Helper()
	c := cluster{replicas: startReplicas(t)}
	c.db = c.on(c.primary)
	c.db.define(clusterSchema + ddl)
	var err error
	c.second, err = c.primary.Standby()
	must(t, err)
	t.Cleanup(c.second.Stop)
	return c
}

// routing configures the database "app" for all three servers. A test's machine is slow, so reads wait long by default.
func (c cluster) routing(settings, database table) config {
	cfg := withSessionAttrs("primary", settings, c.primary.Port, c.standby.Port, c.second.Port)
	maps.Copy(cfg["databases.app"], table{"read_routing": "auto", "replica_wait": 5})
	maps.Copy(cfg["databases.app"], database)
	return cfg
}

// startRouting returns once both standbys take reads.
func (c cluster) startRouting(settings, database table) *pooler {
	c.t.Helper()
	p := newPooler(c.db).start(c.routing(settings, database))
	p.awaitReadsAt(c.standby, c.second)
	return p
}

func (p *pooler) awaitReadsAt(servers ...*pgtest.Server) {
	p.t.Helper()
	reader := p.with("pooler.read_routing", "auto").with("pooler.read_consistency", "strong").connect()
	defer reader.vanish()
	for _, server := range servers {
		eventually(p.t, "the port of a read", strconv.Itoa(server.Port), func() string { return reader.value(whereAmI) })
	}
}

// place names the server whose port a read has returned.
func (c cluster) place(port string) string {
	switch port {
	case strconv.Itoa(c.primary.Port):
		return "primary"
	case strconv.Itoa(c.standby.Port), strconv.Itoa(c.second.Port):
		return "standby"
	}
	return port
}

func (c cluster) onStandbys(sql string) {
	c.t.Helper()
	must(c.t, c.standby.Exec("postgres", sql))
	must(c.t, c.second.Exec("postgres", sql))
}

func (c cluster) pauseReplay()  { c.onStandbys("SELECT pg_wal_replay_pause()") }
func (c cluster) resumeReplay() { c.onStandbys("SELECT pg_wal_replay_resume()") }

// stayed returns how many reads have run on the primary for a reason.
func (p *pooler) stayed(reason string) int {
	p.t.Helper()
	return int(figure(p.t, p.showOne("READS", "reason", reason), "reads"))
}

func (p *pooler) hostRow(server *pgtest.Server) row {
	p.t.Helper()
	return p.showOne("HOSTS", "port", strconv.Itoa(server.Port))
}

// follow points a standby at a new primary.
func (c cluster) follow(standby, primary *pgtest.Server) {
	c.t.Helper()
	must(c.t, standby.Exec("postgres", fmt.Sprintf("ALTER SYSTEM SET primary_conninfo = 'host=%s port=%d user=postgres'", primary.Host, primary.Port)))
	must(c.t, standby.Exec("postgres", "SELECT pg_reload_conf()"))
}

// routeToSharedStandby turns routing on, if the suite has a standby and the pooler's settings allow that.
func (p *pooler) routeToSharedStandby() {
	p.t.Helper()
	_, mode := p.config["pooler"]["pool_mode"]
	_, tracking := p.config["pooler"]["track_session_state"]
	if sharedStandby == nil || p.db.server != sharedServer || p.config == nil || mode || tracking {
		return
	}
	cfg := maps.Clone(p.config)
	cfg["databases.app"] = withSessionAttrs("primary", nil, sharedServer.Port, sharedStandby.Port)["databases.app"]
	maps.Copy(cfg["databases.app"], table{"read_routing": "auto", "replica_wait": 5})
	maps.Copy(cfg["databases.app"], p.config["databases.app"])
	p.configure(cfg)
	p.console().exec("RELOAD")
	reader := p.connect()
	defer reader.vanish()
	eventually(p.t, "the standby has had a read", true, func() bool {
		reader.exec("SELECT 1")
		return p.hostRow(sharedStandby)["standby_reads"] != "0"
	})
}
