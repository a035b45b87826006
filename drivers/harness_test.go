package drivers

import (
	"context"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"pooler/internal/testlab/pgtest"
)

const (
	backends    = 4
	clients     = 3 * backends
	hangTimeout = 2 * time.Minute // A test that waits this long has hung.
)

// fixture is what every driver finds in its database.
const fixture = `SET ROLE app;
	CREATE TABLE items (id int PRIMARY KEY, name text NOT NULL);
	INSERT INTO items SELECT n, 'item ' || n FROM generate_series(1, 1000) n`

// route is the address of a test's database, either direct or through the pooler.
type route struct {
	url    *url.URL
	server *pgtest.Server
}

// bothWays runs work directly, then through the pooler.
func bothWays(t *testing.T, work func(*testing.T, route)) {
	t.Parallel()
	// The method md5 means SCRAM wherever the server stores passwords that way.
	server, err := pgtest.Start(pgtest.Options{HBA: "host all all all md5"})
	must(t, err)
	t.Cleanup(server.Stop)
	must(t, server.Exec("postgres", "CREATE ROLE app LOGIN CREATEDB PASSWORD 'secret'"))
	for _, way := range []string{"direct", "pooled"} {
		t.Run(way, func(t *testing.T) {
			must(t, server.Exec("postgres", "CREATE DATABASE "+way+" OWNER app"))
			must(t, server.Exec(way, fixture))
			port := server.Port
			if way == "pooled" {
				port = startPooler(t, server)
			}
			work(t, route{server: server, url: &url.URL{
				Scheme: "postgres", User: url.UserPassword("app", "secret"), Path: "/" + way,
				Host: net.JoinHostPort(server.Host, strconv.Itoa(port)), RawQuery: "sslmode=disable",
			}})
			eventually(t, func() error { return server.Exec(way, nothingIsLeft) })
		})
	}
}

// nothingIsLeft fails while a client that has gone still has a query, a transaction or a lock.
const nothingIsLeft = `DO $$BEGIN
	ASSERT NOT EXISTS (SELECT FROM pg_stat_activity WHERE usename = 'app' AND state <> 'idle'), 'a backend is still busy';
	ASSERT NOT EXISTS (SELECT FROM pg_locks WHERE locktype = 'advisory'), 'a lock is still held';
END$$`

const configFormat = `[pooler]
listen_port = %d
unix_socket_dir = ""
auth_file = "userlist.txt"
auth_type = %q
default_pool_size = %d

[databases."*"]
%s
`

// hostsOf returns a database's settings. With READ_ROUTING=1, they route reads to a new standby.
func hostsOf(t *testing.T, server *pgtest.Server) string {
	if os.Getenv("READ_ROUTING") != "1" {
		return fmt.Sprintf("host = %q\nport = %d", server.Host, server.Port)
	}
	standby, err := server.Standby()
	must(t, err)
	t.Cleanup(standby.Stop)
	const routing = `host = [%q, %q]
port = [%d, %d]
target_session_attrs = "primary"
read_routing = "auto"
replica_wait = 1`
	return fmt.Sprintf(routing, server.Host, standby.Host, server.Port, standby.Port)
}

// startPooler returns the port of a pooler that has its defaults, but for the size of its pools.
func startPooler(t *testing.T, server *pgtest.Server) int {
	port, err := pgtest.FreePort()
	must(t, err)
	dir, method := t.TempDir(), "scram-sha-256"
	if server.Major < 10 {
		method = "md5" // its pg_dump knows no SCRAM
	}
	must(t, os.WriteFile(filepath.Join(dir, "userlist.txt"), []byte(`"app" "secret"`), 0o600))
	must(t, os.WriteFile(filepath.Join(dir, "pooler.toml"), fmt.Appendf(nil, configFormat, port, method, backends, hostsOf(t, server)), 0o600))
	var log strings.Builder
	cmd := command(t.Context(), executable, "pooler.toml")
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, &log, &log
	must(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Wait() // the end of the test's context has killed it
		if t.Failed() || cmd.ProcessState.Exited() || strings.Contains(log.String(), "panic") {
			t.Errorf("the pooler (%v) logged:\n%s", cmd.ProcessState, log.String()[max(0, log.Len()-3000):])
		}
	})
	eventually(t, func() error {
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", net.JoinHostPort(server.Host, strconv.Itoa(port)))
		if err != nil {
			return err
		}
		return conn.Close()
	})
	return port
}

// command prepares a program that the caller's own PG* and POOLER_* variables cannot redirect.
func command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "PG") || strings.HasPrefix(v, "POOLER_") })
	cmd.WaitDelay = time.Second
	return cmd
}

// run gives a program the route, as a URL and as libpq's variables, and returns its output.
func (r route) run(ctx context.Context, program string, args ...string) (string, error) {
	cmd := command(ctx, program, args...)
	cmd.Env = append(cmd.Env, "DATABASE_URL="+r.url.String(), "CLIENTS="+strconv.Itoa(clients),
		"PGHOST="+r.url.Hostname(), "PGPORT="+r.url.Port(), "PGDATABASE="+r.url.Path[1:], "PGUSER=app", "PGPASSWORD=secret")
	out, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd, err, out)
	}
	return string(out), nil
}

func (r route) connect(t *testing.T) *pgx.Conn {
	t.Helper()
	conn, err := pgx.Connect(deadline(t), r.url.String())
	must(t, err)
	t.Cleanup(func() { conn.Close(context.Background()) })
	return conn
}
