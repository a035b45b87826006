//go:build linux

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"pooler/internal/testlab/pgtest"
)

// endpoint is a started target.
type endpoint struct {
	url  string
	pid  int // pid is 0 for a direct connection.
	stop func()
}

// start runs a fresh process for t and returns once it listens.
func (h *harness) start(ctx context.Context, t target, w workload) (*endpoint, error) {
	if t.kind == direct {
		return &endpoint{url: h.server.URL(user, w.schema.database()), stop: func() {}}, nil
	}
	port, err := pgtest.FreePort()
	if err != nil {
		return nil, err
	}
	authFile := filepath.Join(h.dir, "userlist.txt")
	name, text, err := t.config(w, h.server, port, authFile, h.standbys...)
	if err != nil {
		return nil, err
	}
	config := filepath.Join(h.dir, name)
	if err := errors.Join(os.WriteFile(config, text, 0o644), os.WriteFile(authFile, []byte(`"`+user+`" "`+password+`"`+"\n"), 0o644)); err != nil {
		return nil, err
	}
	// A file, because reading a pipe would cost us CPU during the run.
	log, err := os.Create(filepath.Join(h.dir, "pooler.log"))
	if err != nil {
		return nil, err
	}
	defer log.Close()

	running, kill := context.WithCancel(ctx)
	cmd := exec.CommandContext(running, t.binary, config)
	if t.kind == pgbouncer && os.Geteuid() == 0 {
		cmd.Args = []string{t.binary, "-u", "nobody", config}
	}
	cmd.Dir = h.dir
	cmd.Stdout = log
	cmd.Stderr = log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		kill()
		return nil, err
	}
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait() // its log says more than its exit status
		close(exited)
	}()
	address := net.JoinHostPort(h.server.Host, strconv.Itoa(port))
	e := &endpoint{
		url:  fmt.Sprintf("postgres://%s:%s@%s/%s?sslmode=%s", user, password, address, database, cmp.Or(w.shared["client_tls_sslmode"], "disable")),
		pid:  cmd.Process.Pid,
		stop: func() { kill(); <-exited },
	}
	for {
		if conn, err := new(net.Dialer).DialContext(ctx, "tcp", address); err == nil {
			conn.Close()
			return e, nil
		}
		select {
		case <-exited: // The end of ctx kills the process, and so arrives here too.
			kill()
			output, err := os.ReadFile(log.Name())
			return nil, errors.Join(fmt.Errorf("%s ended before it listened:\n%s", t.binary, output), err)
		case <-time.After(10 * time.Millisecond):
		}
	}
}

// cpu is the user and system time of all the process's threads, from the scheduler's nanosecond counters.
func (e *endpoint) cpu() (time.Duration, error) {
	if e.pid == 0 {
		return 0, nil
	}
	const schedulerClock = 2
	var now unix.Timespec
	err := unix.ClockGettime(int32(^e.pid<<3|schedulerClock), &now) // This is the ID that clock_getcpuclockid would return.
	return time.Duration(now.Nano()), err
}

// resident is the process's RSS in bytes.
func (e *endpoint) resident() (int, error) {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/statm", e.pid))
	if err != nil {
		return 0, err
	}
	var size, pages int
	_, err = fmt.Sscan(string(text), &size, &pages)
	return pages * os.Getpagesize(), err
}

// resetPeak makes peakResident start again from the present RSS.
func (e *endpoint) resetPeak() error {
	return os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", e.pid), []byte("5"), 0)
}

// peakResident is the process's highest RSS in bytes.
func (e *endpoint) peakResident() (int, error) {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", e.pid))
	if err != nil {
		return 0, err
	}
	var kilobytes int
	_, rest, _ := strings.Cut(string(text), "VmHWM:")
	_, err = fmt.Sscan(rest, &kilobytes)
	return kilobytes << 10, err
}
