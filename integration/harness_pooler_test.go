package integration

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

const (
	loopback     = "127.0.0.1"
	configFile   = "pooler.toml"
	authFile     = "userlist.txt"
	logFile      = "output.log"
	defaultUsers = `"app" ""` + "\n" + `"other" ""` + "\n" + `"postgres" ""` + "\n"
)

type (
	// table is the keys of one TOML table.
	table map[string]any
	// config is a TOML file by table header, such as "pooler" or "users.app". It is laid over a base that
	// trusts defaultUsers and offers the test's database as "app". Other databases lead there by default.
	config map[string]table
)

// pooler is one process. Its target is the database "app" as the user app.
type pooler struct {
	// executable is empty for the one under test.
	executable string
	target
	db  *database
	dir string   // the working directory, with the files named above
	env []string // added to the environment
	// wrapper is a command that runs its further arguments in its own place.
	wrapper []string

	cmd     *exec.Cmd
	exited  chan struct{}
	mayExit bool
	admin   *client
	config  config // as last written
}

// startPooler runs a pooler in front of a new database on the shared server.
func startPooler(t *testing.T, cfg config) *pooler {
	t.Helper()
	return newPooler(newDatabase(t, sharedServer)).start(cfg)
}

// newPooler prepares a pooler, for tests that write files or set variables before it starts.
func newPooler(db *database) *pooler {
	t := db.t
	t.Helper()
	dir, err := os.MkdirTemp("/tmp", "pooler-") // t.TempDir is too long for a socket's path
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(dir)) })
	p := &pooler{db: db, dir: dir}
	p.target = target{t: t, host: loopback, port: freePort(t), user: "app", database: "app"}
	p.write(authFile, defaultUsers)
	return p
}

func (p *pooler) path(name string) string { return filepath.Join(p.dir, name) }

func (p *pooler) write(name, text string) {
	p.t.Helper()
	must(p.t, os.WriteFile(p.path(name), []byte(text), 0o600))
}

// configure writes the file, and tells a running pooler nothing.
func (p *pooler) configure(cfg config) {
	p.t.Helper()
	p.config = cfg
	var text strings.Builder
	headers := config{"pooler": nil, "databases.app": nil}
	maps.Copy(headers, cfg)
	for _, header := range slices.Sorted(maps.Keys(headers)) {
		keys := p.baseTable(header)
		maps.Copy(keys, cfg[header])
		fmt.Fprintf(&text, "[%s]\n", header)
		for _, key := range slices.Sorted(maps.Keys(keys)) {
			value, err := json.Marshal(keys[key]) // scalars and lists are spelled as in TOML
			must(p.t, err)
			fmt.Fprintf(&text, "%s = %s\n", key, value)
		}
	}
	p.write(configFile, text.String())
}

func (p *pooler) baseTable(header string) table {
	switch {
	case header == "pooler":
		base := table{
			"listen_addr": loopback, "listen_port": p.port, "unix_socket_dir": "",
			"auth_type": "trust", "auth_file": p.path(authFile), "admin_users": "postgres",
			"worker_threads": 4, // a small machine's default is one thread, which hides races
		}
		// An earlier release does not know the setting.
		if p.executable == "" {
			base["io_uring"] = cmp.Or(os.Getenv("IO_URING"), "auto")
		}
		return base
	case header == `databases."*"`:
		return table{"host": p.db.server.Host, "port": p.db.server.Port}
	case strings.HasPrefix(header, "databases."):
		return table{"host": p.db.server.Host, "port": p.db.server.Port, "dbname": p.db.name}
	}
	return table{}
}

func (p *pooler) start(cfg config) *pooler {
	p.t.Helper()
	p.configure(cfg)
	p.run(configFile)
	return p
}

// run starts the process and waits until it has accepted a connection and closed it again. A dial alone succeeds as
// soon as the first socket is bound, before the Unix socket and the takeover socket exist.
func (p *pooler) run(args ...string) {
	p.t.Helper()
	p.launch(args...)
	eventually(p.t, "the pooler accepts", true, func() bool {
		if p.hasExited() {
			p.t.Fatal("the pooler did not start")
		}
		conn, err := new(net.Dialer).DialContext(p.t.Context(), "tcp", p.address())
		if err != nil {
			return false
		}
		defer conn.Close()
		conn.SetDeadline(time.Now().Add(hangTimeout))
		_ = conn.(*net.TCPConn).CloseWrite() // a failure shows in the read
		_, err = io.Copy(io.Discard, conn)
		return err == nil
	})
}

func (p *pooler) launch(args ...string) {
	p.t.Helper()
	output, err := os.Create(p.path(logFile))
	must(p.t, err)
	defer output.Close()
	words := slices.Concat(p.wrapper, []string{cmp.Or(p.executable, executable)}, args)
	p.cmd = command(context.Background(), words[0], words[1:]...)
	p.cmd.Dir, p.cmd.Stdout, p.cmd.Stderr = p.dir, output, output
	p.cmd.Env = append(p.cmd.Env, p.env...)
	must(p.t, p.cmd.Start())
	p.exited = make(chan struct{})
	go func() {
		_ = p.cmd.Wait() // awaitExit reads the status
		close(p.exited)
	}()
	p.t.Cleanup(p.stop)
}

func (p *pooler) hasExited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// awaitExit returns the exit status of a pooler that is meant to end.
func (p *pooler) awaitExit() int {
	p.t.Helper()
	p.mayExit = true
	eventually(p.t, "the pooler has exited", true, p.hasExited)
	return p.cmd.ProcessState.ExitCode()
}

func (p *pooler) stop() {
	if p.hasExited() && !p.mayExit {
		p.t.Errorf("the pooler ended by itself: %v", p.cmd.ProcessState)
	}
	_ = p.cmd.Process.Kill() // fails if it has ended already
	<-p.exited
	text := p.log()
	if at := regexp.MustCompile(`(?i)DATA RACE|panic|fatal error:`).FindStringIndex(text); at != nil {
		p.t.Errorf("the pooler's log reports a bug:\n%.8000s", text[max(0, at[0]-200):])
	} else if p.t.Failed() && text != "" {
		p.t.Logf("the pooler's log ends:\n%s", text[max(0, len(text)-3000):])
	}
}

func (p *pooler) log() string {
	text, err := os.ReadFile(p.path(logFile))
	must(p.t, err)
	return string(text)
}

func (p *pooler) hasLogged(part string) bool { return strings.Contains(p.log(), part) }

func (p *pooler) awaitLog(part string) {
	p.t.Helper()
	eventually(p.t, "the log says "+part, true, func() bool { return p.hasLogged(part) })
}

// console returns the test's standing connection to the console.
func (p *pooler) console() *client {
	p.t.Helper()
	if p.admin == nil {
		p.admin = p.as("postgres").in("pgbouncer").connect()
	}
	return p.admin
}

// show returns the rows of SHOW what that have value in column.
func (p *pooler) show(what, column, value string) []row {
	p.t.Helper()
	rows := p.console().exec("SHOW " + what).rows()
	return slices.DeleteFunc(rows, func(r row) bool { return r[column] != value })
}

// showOne is show for exactly one row.
func (p *pooler) showOne(what, column, value string) row {
	p.t.Helper()
	rows := p.show(what, column, value)
	equal(p.t, fmt.Sprintf("rows of SHOW %s with %s %s", what, column, value), len(rows), 1)
	return rows[0]
}

// awaitPools waits until a column of SHOW POOLS adds up to want, the console's own pool aside.
func (p *pooler) awaitPools(column string, want int) {
	p.t.Helper()
	eventually(p.t, column, want, func() (sum int) {
		for _, pool := range p.console().exec("SHOW POOLS").rows() {
			n, err := strconv.Atoi(pool[column])
			must(p.t, err)
			if pool["database"] != "pgbouncer" {
				sum += n
			}
		}
		return sum
	})
}

// enqueue sends a query that must find no backend, and returns once it is the waiter in that place.
func (p *pooler) enqueue(c *client, sql string, place int) {
	p.t.Helper()
	c.send(query(sql))
	p.awaitPools("cl_waiting", place)
}
