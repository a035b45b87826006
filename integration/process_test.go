package integration

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/user"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

const (
	iniFile = "pgbouncer.ini"
	pidFile = "pooler.pid"
	ownLog  = "pooler.log"
)

// iniPooler prepares a pooler with a pgbouncer.ini that names a pidfile and a logfile.
func iniPooler(t *testing.T, settings ...string) *pooler {
	t.Helper()
	t.Parallel()
	p := newPooler(newDatabase(t, sharedServer))
	p.env = []string{"NOTIFY_SOCKET="} // not the one that the tests run under
	p.writeProcessINI(settings...)
	return p
}

func (p *pooler) writeProcessINI(settings ...string) {
	p.t.Helper()
	p.write(iniFile, strings.Join(append([]string{
		"[databases]",
		fmt.Sprintf("app = host=%s port=%d dbname=%s", p.db.server.Host, p.db.server.Port, p.db.name),
		"[pgbouncer]",
		"listen_addr = " + loopback, "listen_port = " + strconv.Itoa(p.port), "unix_socket_dir = " + p.dir,
		"auth_type = trust", "auth_file = " + authFile, "admin_users = postgres",
		"pidfile = " + pidFile, "logfile = " + ownLog,
	}, settings...), "\n"))
}

// finish runs a command that ends by itself, and returns what it printed.
func (p *pooler) finish(status int, args ...string) (stdout, stderr string) {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.t.Context(), hangTimeout)
	defer cancel()
	var out, errs strings.Builder
	cmd := command(ctx, executable, args...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = p.dir, append(cmd.Env, p.env...), &out, &errs
	cmd.WaitDelay = hangTimeout // for a daemon that keeps our streams
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != status || status == 0 && err != nil {
		p.t.Fatalf("pooler %v: %v, want status %d\n%s", args, err, status, &errs)
	}
	return out.String(), errs.String()
}

// fileText is empty for a file that is not there.
func (p *pooler) fileText(name string) string {
	text, err := os.ReadFile(p.path(name))
	if !errors.Is(err, os.ErrNotExist) {
		must(p.t, err)
	}
	return string(text)
}

func (p *pooler) awaitLine(name, pattern string) {
	p.t.Helper()
	line := regexp.MustCompile("(?m)" + pattern)
	eventually(p.t, name+" matches "+pattern, true, func() bool { return line.MatchString(p.fileText(name)) })
}

func TestADaemonServesAsSoonAsItsCommandReturns(t *testing.T) {
	p := iniPooler(t)
	stdout, stderr := p.finish(0, "-d", iniFile)
	pid, err := strconv.Atoi(strings.TrimSpace(p.fileText(pidFile)))
	must(t, err)
	daemon, err := os.FindProcess(pid)
	must(t, err)
	t.Cleanup(func() { _ = daemon.Kill() }) // fails if it has ended
	equal(t, "the output", stdout+stderr, "")
	equal(t, "a query", p.connect().value("SELECT 1"), "1")
	group, err := syscall.Getpgid(pid)
	must(t, err)
	equal(t, "its process group", group, pid)
	p.awaitLine(ownLog, fmt.Sprintf(`\[%d\] LOG process up: PgBouncer `, pid))

	_, stderr = p.finish(1, "--daemon", iniFile)
	contains(t, stderr, fmt.Sprintf("names process %d, which is still running", pid))
	p.awaitLine(ownLog, "ERROR cannot start: pidfile: ")

	must(t, daemon.Signal(syscall.SIGQUIT))
	p.awaitLine(ownLog, "LOG stopped$")
	equal(t, "the pidfile", p.fileText(pidFile), "")
}

func TestWhatAKilledPoolerLeavesDoesNotStopTheNext(t *testing.T) {
	p := iniPooler(t)
	p.run(iniFile)
	p.awaitLog("process up")
	must(t, p.cmd.Process.Kill())
	p.awaitExit()
	equal(t, "the stale pidfile", p.fileText(pidFile), fmt.Sprintln(p.cmd.Process.Pid))
	p.run(iniFile)
	equal(t, "the pidfile", p.fileText(pidFile), fmt.Sprintln(p.cmd.Process.Pid))
	equal(t, "a query", p.connect().value("SELECT 1"), "1")
}

func TestAFailedStartSaysWhyEvenWhenQuietAndLeavesNoPidfile(t *testing.T) {
	p := iniPooler(t)
	for setting, cause := range map[string]string{
		"logfile = missing/log":             "logfile: open ",
		"pidfile = missing/pid":             "pidfile: open ",
		"unix_socket_group = no-such-group": "unix_socket_group: ",
		"user = no-such-user":               `cannot run as "no-such-user"`,
	} {
		p.writeProcessINI(setting)
		for _, flag := range []string{"--quiet", "--daemon"} {
			_, stderr := p.finish(1, flag, iniFile)
			contains(t, stderr, "pooler: "+cause)
			equal(t, "the pidfile", p.fileText(pidFile), "")
		}
	}
}

func TestARotatedLogIsLetGoOnEveryReload(t *testing.T) {
	p := iniPooler(t)
	p.run(iniFile)
	console := p.console()
	rotate := func() { must(t, os.Rename(p.path(ownLog), p.path("rotated.log"))) }

	rotate()
	console.exec("RELOAD")
	p.awaitLine(ownLog, "configuration reloaded")
	rotate()
	must(t, p.cmd.Process.Signal(syscall.SIGHUP))
	p.awaitLine(ownLog, "configuration reloaded")

	p.writeProcessINI("pool_mode = wrong")
	rotate()
	must(t, p.cmd.Process.Signal(syscall.SIGHUP))
	p.awaitLine(ownLog, "ERROR .*pool_mode")

	p.writeProcessINI("logfile = missing/log")
	console.exec("RELOAD")
	p.awaitLine(ownLog, "ERROR the old logfile stays in use")
	p.writeProcessINI("logfile = other.log")
	console.exec("RELOAD")
	p.awaitLine("other.log", "configuration reloaded")
}

func TestAnINIGetsPgBouncersLinesAndQuietKeepsThemOffStandardError(t *testing.T) {
	p := iniPooler(t, "stats_period = 1")
	p.run("-q", iniFile)
	c := p.connect()
	c.exec("SELECT 1")
	c.vanish()
	const peer = `-0x[0-9a-f]+: app/app@\S+:\d+ `
	for _, line := range []string{
		"listening on " + p.address(),
		"C" + peer + "login attempt: db=app user=app tls=no replication=no",
		"S" + peer + `new connection to server \(from \S+\)`,
		"C" + peer + `closing because: .+ \(age=\d+s\)`,
		`stats: \d+ xacts/s, .*, wait \d+ us`,
	} {
		p.awaitLine(ownLog, `^\S+ \S+ \S+ \[\d+\] LOG `+line+"$")
	}
	equal(t, "standard error", p.log(), "")
}

func TestVerboseOutlastsAReload(t *testing.T) {
	p := iniPooler(t)
	p.run("-vv", iniFile)
	p.console().exec("RELOAD")
	equal(t, "verbose", p.showOne("CONFIG", "key", "verbose")["value"], "2")
	p.dial().vanish()
	p.awaitLog(" DEBUG ")
}

func TestRootBecomesTheUserBeforeMakingAnyFile(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can change user")
	}
	nobody, err := user.Lookup("nobody")
	must(t, err)
	p := iniPooler(t, "user = no-such-user")
	must(t, os.Chmod(p.dir, 0o777))
	p.run("-u", nobody.Username, iniFile)
	equal(t, "a query", p.connect().value("SELECT 1"), "1")
	for _, name := range []string{pidFile, ownLog, ".s.PGSQL." + strconv.Itoa(p.port)} {
		info, err := os.Stat(p.path(name))
		must(t, err)
		owner := info.Sys().(*syscall.Stat_t)
		equal(t, "the owner of "+name, fmt.Sprint(owner.Uid, ":", owner.Gid), nobody.Uid+":"+nobody.Gid)
	}
}

func TestCheckReadsEveryFileAndTouchesNothing(t *testing.T) {
	p := iniPooler(t)
	stdout, _ := p.finish(0, "check", iniFile)
	contains(t, stdout, "valid")
	equal(t, "the log and pidfile", p.fileText(ownLog)+p.fileText(pidFile), "")
	p.run(iniFile)
	p.finish(0, "check", iniFile)

	p.write("hba.conf", "host all all nonsense\n")
	for settings, cause := range map[string]string{
		"pool_mode = wrong":                         iniFile + ":12",
		"auth_type = hba\nauth_hba_file = hba.conf": "hba.conf:1",
	} {
		p.writeProcessINI(settings)
		_, stderr := p.finish(1, "check", iniFile)
		contains(t, stderr, cause)
	}
}

func TestAConvertedFileShowsTheSameSettings(t *testing.T) {
	p := iniPooler(t, "default_pool_size = 7", "query_timeout = 2.5")
	converted, _ := p.finish(0, "convert", iniFile)
	p.write(configFile, converted)
	settings := func(file string) map[string]string {
		p.run(file)
		equal(t, "a query", p.connect().value("SELECT 1"), "1")
		values := map[string]string{}
		for _, r := range p.as("postgres").in("pgbouncer").connect().exec("SHOW CONFIG").rows() {
			values[r["key"]] = strings.TrimPrefix(r["value"], p.dir+"/")
		}
		delete(values, "conffile")
		must(t, p.cmd.Process.Signal(syscall.SIGQUIT))
		equal(t, "the exit status", p.awaitExit(), 0)
		return values
	}
	original, result := settings(iniFile), settings(configFile)
	equal(t, "default_pool_size", result["default_pool_size"], "7")
	for key, want := range original {
		equal(t, key, result[key], want)
	}
}

func TestSystemdHearsOfEachStageAndItsWatchdogIsFed(t *testing.T) {
	p := iniPooler(t)
	socket, err := net.ListenPacket("unixgram", p.path("notify"))
	must(t, err)
	defer socket.Close()
	must(t, socket.SetDeadline(time.Now().Add(hangTimeout)))
	hears := func(pattern string) {
		t.Helper()
		wanted := regexp.MustCompile(pattern)
		for packet := make([]byte, 1024); ; {
			n, _, err := socket.ReadFrom(packet)
			if err != nil {
				t.Fatalf("waiting for %q: %v", pattern, err)
			}
			if wanted.Match(packet[:n]) {
				return
			}
		}
	}
	p.env = []string{"NOTIFY_SOCKET=" + p.path("notify"), "WATCHDOG_USEC=100000", "WATCHDOG_PID="}
	p.launch(iniFile)
	hears("^READY=1$")
	c := p.connect()
	hears(`^STATUS=clients: 1, servers: \d\nWATCHDOG=1$`)
	for _, mode := range []string{"transaction", "wrong"} {
		p.writeProcessINI("pool_mode = " + mode)
		must(t, p.cmd.Process.Signal(syscall.SIGHUP))
		hears(`^RELOADING=1\nMONOTONIC_USEC=\d+`)
		hears("^READY=1$")
	}
	must(t, p.cmd.Process.Signal(syscall.SIGTERM))
	hears("^STOPPING=1$")
	hears("WATCHDOG=1")
	c.vanish()
	equal(t, "the exit status", p.awaitExit(), 0)
}

func TestSocketsPassedBySystemdReplaceTheConfiguredOnesAndOutliveThePooler(t *testing.T) {
	p := iniPooler(t)
	overTCP, overUnix := p.target, p.target
	overTCP.port = freePort(t)
	overUnix.host, overUnix.port = p.dir, 1
	// Only a shell knows the process's ID before the program starts.
	cmd := command(t.Context(), "sh", "-c", `LISTEN_PID=$$ LISTEN_FDS=2 exec "$0" "$1"`, executable, iniFile)
	cmd.Dir, cmd.Env = p.dir, append(cmd.Env, p.env...)
	for network, address := range map[string]string{"tcp": overTCP.address(), "unix": p.path(".s.PGSQL.1")} {
		listener, err := net.Listen(network, address)
		must(t, err)
		defer listener.Close()
		file, err := listener.(interface{ File() (*os.File, error) }).File()
		must(t, err)
		defer file.Close()
		cmd.ExtraFiles = append(cmd.ExtraFiles, file)
	}
	early := overTCP.beginLogin()
	must(t, cmd.Start())
	early.succeeds()
	equal(t, "a query", overUnix.connect().value("SELECT 1"), "1")
	equal(t, "listens on listen_port", strings.Contains(p.fileText(ownLog), "listening on "+p.address()), false)

	must(t, cmd.Process.Signal(syscall.SIGQUIT))
	must(t, cmd.Wait())
	overUnix.dial()
}

func TestTwoPoolersShareAPortSoThatOneCanLeave(t *testing.T) {
	old := iniPooler(t, "so_reuseport = 1")
	old.run(iniFile)
	staying := old.connect()
	next := newPooler(old.db)
	next.port, next.env = old.port, old.env
	next.writeProcessINI()
	_, stderr := next.finish(1, iniFile)
	contains(t, stderr, "address already in use")

	next.writeProcessINI("so_reuseport = 1")
	next.launch(iniFile)
	next.awaitLog("process up")
	must(t, old.cmd.Process.Signal(syscall.SIGTERM))
	old.awaitLog("got SIGTERM")
	equal(t, "a query through the old one", staying.value("SELECT 1"), "1")
	staying.vanish()
	equal(t, "the exit status", old.awaitExit(), 0)
	equal(t, "a query through the new one", next.connect().value("SELECT 1"), "1")
}
