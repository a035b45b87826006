package budget

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"pooler/internal/server/backend"
	"pooler/internal/testlab/pgtest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func connect(t *testing.T, server *pgtest.Server, user, replication string) *backend.Conn {
	t.Helper()
	target := backend.Target{Host: server.Host, Port: server.Port, Database: "postgres", User: user, Replication: replication}
	conn, err := backend.Dial(t.Context(), target)
	must(t, err)
	t.Cleanup(func() { conn.Close(time.Minute) })
	return conn
}

func everythingOn(conn *backend.Conn) query {
	return query{majorVersion: conn.MajorVersion(), sections: measurement | locksSection, fleet: fleetNamed("shop")}
}

// leaseAndCancel has a lock of each width.
func leaseAndCancel() map[lock]bool {
	return map[lock]bool{fleetNamed("shop").lock(leaseTopic, 3): true, cancelLock([]byte("key"), 1, 1): true}
}

func TestTheQueriesOnEachVersion(t *testing.T) {
	options := pgtest.Options{Settings: map[string]string{
		"max_connections": "30", "autovacuum": "off", "max_wal_senders": "4", "wal_level": "replica",
		"rds.rds_reserved_connections": "4", "rds.rds_superuser_reserved_connections": "2",
	}}
	pgtest.OnEachVersion(t, options, func(t *testing.T, server *pgtest.Server) {
		must(t, server.Exec("postgres", `CREATE ROLE plain LOGIN CONNECTION LIMIT 7; CREATE ROLE strict LOGIN;
			ALTER DATABASE postgres CONNECTION LIMIT 20`))
		for name, test := range map[string]func(*testing.T, *pgtest.Server){
			"count what takes a connection slot": testCounts, "ignore a role's defaults": testDefaults,
			"use no object of the search_path": testSearchPath, "do without what is revoked": testRevoked,
		} {
			t.Run(name, func(t *testing.T) { test(t, server) })
		}
	})
}

func testCounts(t *testing.T, server *pgtest.Server) {
	conn, other := connect(t, server, "plain", ""), connect(t, server, "postgres", "")
	physical, logical := connect(t, server, "postgres", "true"), connect(t, server, "postgres", "database")
	r, err := Measure(t.Context(), conn)
	must(t, err)
	counted := map[uint32]bool{}
	for _, b := range r.Backends {
		counted[b.PID] = true
	}
	equal(t, "clients count", counted[conn.PID] && counted[other.PID], true)
	equal(t, "a physical WAL sender counts", counted[physical.PID], server.Major < 12)
	equal(t, "a logical WAL sender counts", counted[logical.PID], server.Major < 12)
	equal(t, "max_connections", r.Ceiling, 30)
	equal(t, "reserved, by RDS too", r.Reserved, 3+4+2)
	equal(t, "the role's limit", r.RoleLimits[r.Self.Role], 7)
	equal(t, "the database's limit", r.DatabaseLimits[r.Self.Database], 20)
}

func testDefaults(t *testing.T, server *pgtest.Server) {
	for _, setting := range []string{
		"default_transaction_isolation = serializable", "default_transaction_read_only = on", "default_transaction_deferrable = on",
		"extra_float_digits = -15", "statement_timeout = '100ms'", "exit_on_error = on", "client_min_messages = debug5",
	} {
		must(t, server.Exec("postgres", "ALTER ROLE strict SET "+setting))
	}
	// A deferrable transaction would wait for this one.
	writer := connect(t, server, "postgres", "")
	_, err := writer.Query(t.Context(), "BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT 1")
	must(t, err)
	plain, err := Measure(t.Context(), connect(t, server, "plain", ""))
	must(t, err)
	conn := connect(t, server, "strict", "")
	strict, err := Measure(t.Context(), conn)
	must(t, err)
	equal(t, "the server's identity", strict.Server, plain.Server)
	_, err = conn.QueryWithoutDefaults(t.Context(), "SELECT pg_catalog.pg_sleep(0.2)")
	must(t, err)
	_, err = conn.QueryWithoutDefaults(t.Context(), "SELECT no_such_function()")
	equal(t, "an error leaves the connection open", backend.IsLastingRefusal(err), true)
	rows, err := conn.Query(t.Context(), "SHOW statement_timeout; SHOW transaction_isolation")
	must(t, err)
	equal(t, "what a client finds afterwards", *rows[0][0]+" "+*rows[1][0], "100ms serializable")

	must(t, conn.OverrideDefaults(t.Context(), monitorSilenceTimeout))
	must(t, runLockChanges(t.Context(), conn, joinQuery+changeLocks(nil, leaseAndCancel())))
}

func testSearchPath(t *testing.T, server *pgtest.Server) {
	must(t, server.Exec("postgres", pgtest.ShadowCatalog))
	conn := connect(t, server, "postgres", "")
	_, err := conn.Query(t.Context(), "SET search_path = "+pgtest.ShadowPath)
	must(t, err)
	for _, sql := range []string{"SELECT 1 IN (1, 2)", "SELECT now()", "SELECT '1'::int8", "SELECT rolname FROM pg_roles"} {
		_, err = conn.Query(t.Context(), sql)
		equal(t, sql+" meets a shadow", err != nil, true)
	}
	must(t, runLockChanges(t.Context(), conn, joinQuery+changeLocks(nil, leaseAndCancel())))
	q := everythingOn(conn)
	rows, err := conn.Query(t.Context(), q.String()) // The query runs without the search_path that is usually set for it.
	must(t, err)
	r, err := parseReading(rows, q.sections)
	must(t, err)
	equal(t, "locks", len(r.locks), 2)
	must(t, runLockChanges(t.Context(), conn, changeLocks(leaseAndCancel(), nil)))
}

func testRevoked(t *testing.T, server *pgtest.Server) {
	for object, want := range map[string]sections{
		"pg_stat_activity, pg_locks, pg_settings":  0,
		"FUNCTION set_config(text, text, boolean)": 0,
		"pg_roles":                            rolesSection,
		"pg_database":                         databasesSection,
		"FUNCTION pg_stat_get_activity(int)":  backendsSection,
		"FUNCTION pg_lock_status()":           locksSection,
		"FUNCTION pg_postmaster_start_time()": serverSection,
	} {
		t.Run(object, func(t *testing.T) {
			must(t, server.Exec("postgres", "REVOKE ALL ON "+object+" FROM PUBLIC"))
			defer func() { must(t, server.Exec("postgres", "GRANT ALL ON "+object+" TO PUBLIC")) }()
			conn := connect(t, server, "plain", "")
			r, refused, err := everythingOn(conn).runWhatIsAllowed(t.Context(), conn)
			if want == 0 {
				equal(t, "refused sections", len(refused), 0)
			} else {
				equal(t, "refused sections", len(refused), 1)
				equal(t, "the server's error is kept", strings.Contains(fmt.Sprint(refused[want]), "permission denied"), true)
			}
			equal(t, "failed", err != nil, want == serverSection)
			equal(t, "the connection is closed", conn.Closed(), false)
			if err == nil {
				equal(t, "max_connections", r.Ceiling, 30)
				equal(t, "the role's limit is known", r.RoleLimits[r.Self.Role] == 7, want != rolesSection)
			}
		})
	}
}
