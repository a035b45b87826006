package pgtest_test

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"pooler/internal/testlab/pgtest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func start(t *testing.T, opts pgtest.Options) *pgtest.Server {
	t.Helper()
	s, err := pgtest.Start(opts)
	must(t, err)
	t.Cleanup(s.Stop)
	return s
}

func expect(t *testing.T, url, sql, want string) {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), url)
	must(t, err)
	defer conn.Close(t.Context())
	var got string
	must(t, conn.QueryRow(t.Context(), sql).Scan(&got))
	if got != want {
		t.Errorf("%s = %q, want %q", sql, got, want)
	}
}

func TestOptionsReachTheServer(t *testing.T) {
	const awkward = `it's a \ # value`
	s := start(t, pgtest.Options{
		Settings: map[string]string{"app.note": awkward},
		HBA:      "host all all all scram-sha-256",
		Files:    map[string][]byte{"note.txt": []byte("hello")},
	})
	if _, err := pgx.Connect(t.Context(), s.URL("postgres", "postgres")); err == nil {
		t.Fatal("logged in without a password")
	}
	must(t, s.Exec("postgres", "ALTER ROLE postgres PASSWORD 'secret'"))
	url := s.URL("postgres", "postgres") + "&password=secret"
	expect(t, url, "SHOW app.note", awkward)
	expect(t, url, "SELECT pg_read_file('note.txt')", "hello")
	expect(t, url, "SHOW server_encoding", "UTF8")
	expect(t, url, "SELECT (current_setting('server_version_num')::int / 10000)::text", strconv.Itoa(s.Major))
}

func TestDataAndLogOutliveARestart(t *testing.T) {
	s := start(t, pgtest.Options{})
	must(t, s.Exec("postgres", "CREATE TABLE t AS SELECT 'kept' AS v"))
	if err := s.Exec("postgres", "SELECT no_such_column"); err == nil {
		t.Error("Exec hid an error")
	}
	must(t, s.Halt())
	if err := s.Exec("postgres", "SELECT 1"); err == nil {
		t.Error("a halted server answered")
	}
	must(t, s.Resume())
	must(t, s.Restart())
	expect(t, s.URL("postgres", "postgres"), "SELECT v FROM t", "kept")
	if !strings.Contains(s.Log(), "no_such_column") {
		t.Errorf("the log lost an error:\n%s", s.Log())
	}
}

func TestABadSettingIsNamed(t *testing.T) {
	_, err := pgtest.Start(pgtest.Options{Settings: map[string]string{"no_such_setting": "1"}})
	if err == nil || !strings.Contains(err.Error(), "no_such_setting") {
		t.Fatalf("got %v", err)
	}
}

func TestAWrongBinDirIsAnErrorNotAFallback(t *testing.T) {
	t.Setenv("PG_BINDIR", t.TempDir())
	if _, err := pgtest.Start(pgtest.Options{}); err == nil || !strings.Contains(err.Error(), "PG_BINDIR holds no") {
		t.Fatalf("got %v", err)
	}
}

func TestToolsRun(t *testing.T) {
	for _, name := range []string{"psql", "pgbench", "pg_dump"} {
		path, err := pgtest.Tool(name)
		must(t, err)
		out, err := exec.CommandContext(t.Context(), path, "--version").Output()
		if err != nil || !strings.HasPrefix(string(out), name+" (PostgreSQL)") {
			t.Errorf("%s --version: %q, %v", name, out, err)
		}
	}
}

func TestAServerEndsWithItsKilledOwner(t *testing.T) {
	if os.Getenv("PGTEST_OWNER") != "" {
		s := start(t, pgtest.Options{})
		fmt.Println(s.Port, s.SocketDir)
		_, err := io.Copy(io.Discard, os.Stdin)
		must(t, err)
		return
	}
	owner := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	owner.Env = append(os.Environ(), "PGTEST_OWNER=1")
	_, err := owner.StdinPipe()
	must(t, err)
	out, err := owner.StdoutPipe()
	must(t, err)
	must(t, owner.Start())
	var port, dir string
	_, err = fmt.Fscan(bufio.NewReader(out), &port, &dir)
	must(t, err)
	must(t, owner.Process.Kill())
	_ = owner.Wait() // reports the kill

	gone := func() bool {
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", "127.0.0.1:"+port)
		if err == nil {
			conn.Close()
			return false
		}
		_, err = os.Stat(dir)
		return errors.Is(err, fs.ErrNotExist)
	}
	for deadline := time.After(time.Minute); !gone(); {
		select {
		case <-deadline:
			t.Fatalf("port %s or %s is still there", port, dir)
		case <-time.After(10 * time.Millisecond):
		}
	}
}

// Without a reservation, 600 draws from the range would almost surely repeat a port.
func TestFreePortNeverRepeats(t *testing.T) {
	seen := map[int]bool{}
	for range 600 {
		port, err := pgtest.FreePort()
		if err != nil || seen[port] {
			t.Fatalf("port %d: given before: %v, error: %v", port, seen[port], err)
		}
		seen[port] = true
	}
}
