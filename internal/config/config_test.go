package config

import (
	"net"
	"path/filepath"
	"reflect"
	"testing"
	"time"
)

const layered = `
[pooler]
min_pool_size = 1
reserve_pool_size = 2
max_db_connections = 50
query_timeout = 9
client_idle_timeout = 8

[databases.app]
pool_mode = "session"
pool_size = 10
min_pool_size = 0
max_db_connections = 0
query_wait_timeout = 30
server_lifetime = 60

[databases.forced]
user = "reports"
pool_size = -1

[databases."*"]
host = "db"

[users.reports]
pool_mode = "statement"
pool_size = 5
reserve_pool_size = 0
max_user_connections = 6
query_wait_timeout = 0
query_timeout = 1
`

func TestAUserOverridesADatabaseWhichOverridesTheGlobals(t *testing.T) {
	c := mustLoad(t, Source{File: fileWith(t, layered)})
	app, forced := c.Databases["app"], c.Databases["forced"]
	equal(t, c.Pool(app, "web"), Pool{
		Database: app, User: "web", Mode: SessionMode, Size: 10, MaxPinned: -1, ReserveSize: 2, MaxDBConnections: 50,
		ReserveTimeout: 5 * time.Second, QueryWaitTimeout: 30 * time.Second, ServerLifetime: time.Minute,
		TrackSessionState: true, SessionStateCheck: CheckSuspect,
	})
	equal(t, c.Pool(app, "reports"), Pool{
		Database: app, User: "reports", Mode: StatementMode, Size: 5, MaxPinned: -1, MaxDBConnections: 50, MaxUserConnections: 6,
		ReserveTimeout: 5 * time.Second, ServerLifetime: time.Minute,
		TrackSessionState: true, SessionStateCheck: CheckSuspect,
	})
	equal(t, c.Pool(forced, "web"), Pool{
		Database: forced, User: "reports", Mode: StatementMode, Size: 5, MaxPinned: -1, MinSize: 1, MaxDBConnections: 50, MaxUserConnections: 6,
		ReserveTimeout: 5 * time.Second, QueryWaitTimeout: 2 * time.Minute, ServerLifetime: time.Hour,
		TrackSessionState: true, SessionStateCheck: CheckSuspect,
	})
	equal(t, c.Client("reports"), Client{ClientIdleTimeout: 8 * time.Second, QueryTimeout: time.Second})
	equal(t, c.Client("web"), Client{ClientIdleTimeout: 8 * time.Second, QueryTimeout: 9 * time.Second})
}

func TestADatabasesPinLimitOverridesTheGlobalOne(t *testing.T) {
	for _, e := range []struct {
		global, database string
		want             int
	}{
		{"", "", -1},
		{"max_pinned_connections = 0", "", 0},
		{"max_pinned_connections = 3", "pool_size = 0", 3},
		{"max_pinned_connections = 3", "max_pinned_connections = 0", 0},
		{"max_pinned_connections = 3", "max_pinned_connections = -1", 3},
	} {
		c := mustLoad(t, Source{File: fileWith(t, "[pooler]\n"+e.global+"\n[databases.app]\n"+e.database)})
		if got := c.Pool(c.Databases["app"], "web").MaxPinned; got != e.want {
			t.Errorf("%+v: got %d", e, got)
		}
	}
}

func TestTheFallbackServesEveryOtherNameButTheConsoles(t *testing.T) {
	c := mustLoad(t, Source{File: fileWith(t, layered)})
	for _, name := range []string{"one", "two"} {
		db, _ := c.Database(name)
		equal(t, db, &Database{Name: name, DBName: name, Hosts: []Host{{"db", 5432}}, Host: "db", Port: 5432, ports: []int{5432}, Reads: noRouting, Auto: true})
	}
	app, _ := c.Database("app")
	equal(t, []any{app.DBName, app.Auto}, []any{"app", false})
	for _, name := range []string{"pgbouncer", "pooler", "*", ""} {
		if _, found := c.Database(name); found {
			t.Errorf("%q was found", name)
		}
	}
	_, found := mustLoad(t, Source{File: fileWith(t, oneDatabase)}).Database("one")
	equal(t, found, false)
}

func TestRowsShowEachSettingInItsDefaultsSpelling(t *testing.T) {
	rows := mustLoad(t, Source{File: fileWith(t, oneDatabase)}).Rows()
	const tlsSettings = 9 + 11 // in two fields
	equal(t, len(rows), reflect.TypeFor[Settings]().NumField()-2+tlsSettings)
	for _, row := range rows {
		switch row.Key {
		case "conffile":
			equal(t, filepath.Base(row.Value), "pooler.toml")
		case "unix_socket_mode":
			equal(t, []string{row.Value, row.Default}, []string{"511", "0777"})
		default:
			equal(t, row.Value, row.Default)
		}
	}
	equal(t, rows[0], Row{Key: "admin_users", Changeable: true})
}

func TestUnsetKeepaliveValuesAreLeftToTheSystem(t *testing.T) {
	c := mustLoad(t, Source{File: fileWith(t, oneDatabase+"[pooler]\ntcp_keepidle = 30")})
	equal(t, c.KeepAlive(), net.KeepAliveConfig{Enable: true, Idle: 30 * time.Second, Interval: -1, Count: -1})
}
