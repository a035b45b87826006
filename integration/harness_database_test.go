package integration

import (
	"crypto/rand"
	"strconv"
	"strings"
	"testing"

	"pooler/internal/testlab/pgtest"
)

// The server trusts every role but those of newRole, and scram_user and md5_user, which have these passwords.
const (
	scramPassword = "scram-s3cret"
	md5Password   = "md5-s3cret"
)

// schema is what each test's database starts with. The sequence shows what ran, even if it was rolled back.
const schema = `
	DROP SCHEMA IF EXISTS public, north, south CASCADE;
	SET ROLE app;
	CREATE SCHEMA public; CREATE SCHEMA north; CREATE SCHEMA south;
	CREATE TABLE fruit (id int PRIMARY KEY, name text);
	INSERT INTO fruit VALUES (1, 'apple'), (2, 'banana'), (3, 'cherry');
	CREATE TABLE events (n int);
	CREATE SEQUENCE runs;
	CREATE TABLE north.depot AS SELECT 7 AS crates;
	CREATE TABLE south.depot AS SELECT 'quay' AS place, true AS open;
	RESET ROLE`

func startServer() (*pgtest.Server, error) {
	server, err := pgtest.Start(pgtest.Options{
		Settings: map[string]string{"autovacuum": "off"},
		HBA: `host all scram_user all scram-sha-256
			host all md5_user all md5
			host all +by_password all password
			host all +by_md5 all md5
			host all +by_scram all scram-sha-256
			host all all all trust
			local all all trust`,
	})
	if err != nil {
		return nil, err
	}
	err = server.Exec("postgres", `
		CREATE ROLE app LOGIN;
		CREATE ROLE by_trust; CREATE ROLE by_password; CREATE ROLE by_md5; CREATE ROLE by_scram;
		CREATE ROLE other LOGIN IN ROLE app;
		CREATE ROLE scram_user LOGIN IN ROLE app PASSWORD '`+scramPassword+`';
		SET password_encryption = md5;
		CREATE ROLE md5_user LOGIN IN ROLE app PASSWORD '`+md5Password+`'`)
	if err != nil {
		server.Stop()
		return nil, err
	}
	return server, nil
}

// database belongs to one test, which watches it through a direct connection of the superuser.
type database struct {
	t      *testing.T
	server *pgtest.Server
	name   string
	admin  *client
	// additions is what define has added to the schema.
	additions string
}

func newDatabase(t *testing.T, server *pgtest.Server) *database {
	t.Helper()
	db := &database{t: t, server: server, name: "test_" + strings.ToLower(rand.Text()[:8])}
	must(t, server.Exec("postgres", "CREATE DATABASE "+db.name+" OWNER app"))
	t.Cleanup(func() { must(t, server.Exec("postgres", "DROP DATABASE "+db.name+" WITH (FORCE)")) })
	db.admin = db.direct().as("postgres").connect()
	db.admin.exec(schema)
	return db
}

// define adds objects that app owns to the schema. A comparison makes them again for its second run.
func (db *database) define(ddl string) {
	db.t.Helper()
	ddl = "SET ROLE app;" + ddl + "; RESET ROLE;"
	db.admin.exec(ddl)
	db.additions += ddl
}

// direct is the target that bypasses the pooler.
func (db *database) direct() target {
	return target{t: db.t, host: db.server.Host, port: db.server.Port, user: "app", database: db.name}
}

// backends counts the database's connections that meet an SQL condition, the superuser's aside.
func (db *database) backends(condition string) int {
	db.t.Helper()
	n, err := strconv.Atoi(db.admin.value(`SELECT count(*) FROM pg_stat_activity
		WHERE datname = current_database() AND usename <> 'postgres' AND ` + condition))
	must(db.t, err)
	return n
}

func (db *database) awaitBackends(condition string, want int) {
	db.t.Helper()
	eventually(db.t, "backends where "+condition, want, func() int { return db.backends(condition) })
}

// throughGate is a query that blocks on an advisory lock, called the gate, for as long as the test keeps it closed.
const throughGate = "SELECT pg_advisory_xact_lock_shared(1)"

func (db *database) closeGate() { db.admin.exec("SELECT pg_advisory_lock(1)") }
func (db *database) openGate()  { db.admin.exec("SELECT pg_advisory_unlock(1)") }

func (db *database) awaitAtGate(queries int) {
	db.t.Helper()
	db.awaitBackends("wait_event = 'advisory'", queries)
}

// countedRun is a query that leaves a trace for assertNothingRan.
const countedRun = "SELECT nextval('runs')"

func (db *database) assertNothingRan() {
	db.t.Helper()
	equal(db.t, "the query ran", db.admin.value("SELECT is_called FROM runs"), "f")
}

// sharedWith shares the database with a subtest. The copy has no admin connection.
func (db *database) sharedWith(t *testing.T) *database {
	return &database{t: t, server: db.server, name: db.name}
}
