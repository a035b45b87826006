package pgtest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

const hangTimeout = 2 * time.Minute

// local runs a server from the programs in bin. Its mutable fields belong to the caller of Server's methods.
type local struct {
	*scratch // holds the socket, the log and the data directory

	bin   string
	port  int
	owner *syscall.Credential // nil unless we are root

	postmaster *os.Process // nil while halted
	exited     <-chan struct{}
}

func (s *Server) createLocal(bin string, opts Options, primary *Server) error {
	l := &local{bin: bin, port: s.Port}
	var err error
	l.owner, err = unprivileged()
	if err != nil {
		return err
	}
	l.scratch, err = newScratch()
	if err != nil {
		return err
	}
	s.engine, s.SocketDir = l, l.dir
	s.Major, err = l.createData(primary, opts.dataFiles(map[string]string{
		"listen_addresses":        loopback,
		"port":                    strconv.Itoa(s.Port),
		"unix_socket_directories": l.dir,
	}))
	return err
}

// unprivileged returns the account for PostgreSQL, which refuses to run as root.
func unprivileged() (*syscall.Credential, error) {
	if os.Geteuid() != 0 {
		return nil, nil
	}
	nobody, err := user.Lookup("nobody")
	if err != nil {
		return nil, err
	}
	uid, uidErr := strconv.Atoi(nobody.Uid)
	gid, gidErr := strconv.Atoi(nobody.Gid)
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}, errors.Join(uidErr, gidErr)
}

// command gets its own process group, so that Ctrl-C reaches us alone and we choose when the server ends.
func (l *local) command(program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(context.Background(), program, args...)
	cmd.Dir = "/"
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "PG") })
	cmd.Env = append(cmd.Env, "LC_ALL=C")
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Credential: l.owner}
	return cmd
}

func (l *local) data() string    { return filepath.Join(l.dir, "data") }
func (l *local) logPath() string { return filepath.Join(l.dir, "log") }

func (l *local) resume() error {
	if l.postmaster != nil {
		return nil
	}
	log, err := os.OpenFile(l.logPath(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := l.command(filepath.Join(l.bin, "postgres"), "-D", l.data())
	cmd.Stdout, cmd.Stderr = log, log
	logged := len(l.log())
	l.exited, err = launch(cmd)
	if err != nil {
		return err
	}
	l.postmaster = cmd.Process
	deadline := time.After(hangTimeout)
	for !l.ready(logged) {
		select {
		case <-l.exited:
			l.postmaster = nil
			return fmt.Errorf("postgres exited:\n%s", l.log())
		case <-deadline:
			return fmt.Errorf("postgres is not ready after %v:\n%s", hangTimeout, l.log())
		case <-time.After(5 * time.Millisecond):
		}
	}
	return nil
}

// ready reads the pid file's status line, as pg_ctl does: trial connections would show up in the log.
// Before PostgreSQL 10 there is no such line, and the sign is in the log, past what earlier runs have logged.
func (l *local) ready(logged int) bool {
	text, err := os.ReadFile(filepath.Join(l.data(), "postmaster.pid"))
	return err == nil && strings.Contains(string(text), "\nready") || strings.Contains(l.log()[logged:], "is ready to accept")
}

func (l *local) halt() error {
	if l.postmaster == nil {
		return nil
	}
	if err := l.postmaster.Signal(syscall.SIGINT); err != nil {
		return err
	}
	select {
	case <-l.exited:
		l.postmaster = nil
		return nil
	case <-time.After(hangTimeout):
		return fmt.Errorf("postgres still runs after %v:\n%s", hangTimeout, l.log())
	}
}

func (l *local) exec(database, sql string) error {
	config, err := pgconn.ParseConfig(fmt.Sprintf("host=%s port=%d user=%s sslmode=disable", l.dir, l.port, superuser))
	if err != nil {
		return err
	}
	config.Database = database
	ctx, cancel := context.WithTimeout(context.Background(), hangTimeout)
	defer cancel()
	conn, err := pgconn.ConnectConfig(ctx, config)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	return conn.Exec(ctx, sql).Close()
}

func (l *local) log() string {
	text, err := os.ReadFile(l.logPath())
	if err != nil {
		return err.Error()
	}
	return string(text)
}
