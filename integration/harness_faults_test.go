//go:build linux

package integration

import (
	"bytes"
	"context"
	"crypto/tls"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
	"golang.org/x/sys/unix"
)

// harm is what a fault may do to clients. Any other error fails the test.
type harm int

const (
	cancelsExposed harm = 1 << iota
	dropsExposed
	dropsAnyone

	harmless harm = 0
)

// fault strikes once, and is over when it returns.
type fault struct {
	name    string
	harm    harm
	strikes int // in a short run
	strike  func(*bank)
}

// faults is those that leave the same process running.
func faults() []fault {
	return []fault{
		{"killed backends", dropsAnyone, 8, (*bank).killBackend},
		{"vanishing clients", dropsExposed, 12, (*bank).dropClient},
		{"cancel storms", cancelsExposed, 2, (*bank).cancelStorm},
		{"server restarts", dropsAnyone, 1, (*bank).restartServer},
		{"stalls before the pooler", harmless, 4, func(b *bank) { b.stall(b.front) }},
		{"stalls behind the pooler", harmless, 4, func(b *bank) { b.stall(b.back) }},
		{"cuts before the pooler", dropsExposed, 12, func(b *bank) { b.spring(b.front, &trap{}) }},
		{"cuts behind the pooler", dropsAnyone, 8, func(b *bank) { b.spring(b.back, &trap{}) }},
		{"reloads", harmless, 3, (*bank).reload},
		{"pauses", harmless, 4, (*bank).pause},
		{"no file descriptors", dropsAnyone, 1, (*bank).exhaustDescriptors},
		{"a full log disk", harmless, 1, func(b *bank) { b.logTo("/dev/full") }},
		{"a log pipe that nobody reads", harmless, 1, (*bank).logToUnreadPipe},
	}
}

// amidTrouble adds a cancel storm, stalls and vanishing clients, none of which may touch a sheltered teller.
func amidTrouble(f fault) fault {
	return fault{f.name + " amid trouble", f.harm | cancelsExposed | dropsExposed, 1, func(b *bank) {
		stall, cut := &trap{stall: 20 * time.Millisecond}, &trap{}
		b.arm(b.back, stall)
		b.arm(b.front, cut)
		seed := b.random.Uint64()
		var storm sync.WaitGroup
		defer storm.Wait()
		storm.Go(func() { b.cancelAtRandom(rand.New(rand.NewPCG(seed, 0))) })
		f.strike(b)
		b.await("the network's faults have struck", func() bool { return stall.sprung.Load() && cut.sprung.Load() })
	}}
}

// line is a teller's connection, as far as others may touch it.
type line struct {
	conn   net.Conn
	pid    uint32
	secret []byte
}

func (b *bank) exposedLine(random *rand.Rand) *line {
	return b.tellers[2*random.IntN(bankTellers/2)].current.Load()
}

func (b *bank) killBackend() {
	b.db.admin.exec(`SELECT pg_terminate_backend(pid) FROM (SELECT pid FROM pg_stat_activity
		WHERE datname = current_database() AND usename = 'app' ORDER BY state = 'idle', query_start DESC LIMIT 1) AS busiest`)
}

func (b *bank) dropClient() {
	conn := b.exposedLine(b.random).conn
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	conn.Close()
}

func (b *bank) cancelStorm() { b.cancelAtRandom(b.random) }

func (b *bank) cancelAtRandom(random *rand.Rand) {
	for range 100 {
		if err := b.exposedLine(random).cancel(b.door, random.IntN(4) == 0); err != nil {
			b.t.Errorf("a cancel request: %v", err)
			return
		}
	}
}

// cancel may wait for the close, as most drivers do.
func (l *line) cancel(address string, wait bool) error {
	conn, err := (&net.Dialer{Timeout: patience}).DialContext(context.Background(), "tcp", address)
	if err != nil {
		return err
	}
	defer conn.Close()
	conn.SetDeadline(time.Now().Add(patience))
	_, err = conn.Write(encode(&pgproto3.CancelRequest{ProcessID: l.pid, SecretKey: l.secret}))
	if err == nil && wait {
		_, err = io.Copy(io.Discard, conn)
	}
	return err
}

// takeOver returns when the old process has gone. TLS clients cannot move, so it serves them until they leave.
func (b *bank) takeOver() {
	old := b.p
	b.p = old.takeOver(b.config(nil))
	b.awaitService(3)
	for _, c := range b.tellers {
		c.recalled.Store(true)
	}
	equal(b.t, "the old process's exit status", old.awaitExit(), 0)
}

func (b *bank) restartServer() {
	must(b.t, b.db.server.Restart())
	b.db.admin.vanish()
	b.db.admin = b.db.direct().as("postgres").connect()
}

// stall may outlast a round of the pooler's patrol.
func (b *bank) stall(n *network) {
	b.spring(n, &trap{stall: time.Duration(1+b.random.IntN(150)) * time.Millisecond})
}

func (b *bank) spring(n *network, trap *trap) {
	b.arm(n, trap)
	b.await("the network's fault has struck", trap.sprung.Load)
}

func (b *bank) arm(n *network, trap *trap) {
	direction := &n.requests
	if b.random.IntN(2) == 0 {
		direction = &n.replies
	}
	trap.reset = b.random.IntN(2) == 0
	trap.ahead.Store(b.random.Int64N(4096))
	direction.Store(trap)
}

// reload resizes the pool and the statement caches, and has every backend replaced.
func (b *bank) reload() {
	changed := b.config(table{"default_pool_size": 1 + b.random.IntN(2*bankPoolSize), "max_prepared_statements": 1 + b.random.IntN(4)})
	changed["databases.app"]["port"] = b.db.server.Port
	b.p.reload(changed)
	b.awaitService(2)
	b.p.reload(b.config(nil))
}

func (b *bank) pause() {
	b.p.console().exec("PAUSE")
	b.db.awaitBackends("NOT "+budgetMonitor, 0)
	b.p.console().exec("RESUME")
}

// exhaustDescriptors leaves the pooler unable to accept a client, or to replace a backend.
func (b *bank) exhaustDescriptors() {
	const complaint = "too many open files"
	var usual unix.Rlimit
	pid := b.p.cmd.Process.Pid
	must(b.t, unix.Prlimit(pid, unix.RLIMIT_NOFILE, nil, &usual))
	logged := b.p.logSize()
	must(b.t, unix.Prlimit(pid, unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: 3, Max: usual.Max}, nil))
	defer func() { must(b.t, unix.Prlimit(pid, unix.RLIMIT_NOFILE, &usual, nil)) }()
	b.killBackend()
	b.dropClient()
	b.await("the log says "+complaint, func() bool { return b.p.hasLoggedSince(logged, complaint) })
}

func (p *pooler) logSize() int64 {
	info, err := os.Stat(p.path(logFile))
	must(p.t, err)
	return info.Size()
}

func (p *pooler) hasLoggedSince(offset int64, part string) bool {
	file, err := os.Open(p.path(logFile))
	must(p.t, err)
	defer file.Close()
	text, err := io.ReadAll(io.NewSectionReader(file, offset, 1<<30))
	must(p.t, err)
	return bytes.Contains(text, []byte(part))
}

// logTo wants clients served, and logins let in, while the logfile takes nothing.
func (b *bank) logTo(path string) {
	b.p.reload(b.config(table{"logfile": path, "verbose": 1}))
	for range 3 {
		b.p.connect().vanish()
		b.awaitService(3)
	}
	b.p.reload(b.config(nil))
}

func (b *bank) logToUnreadPipe() {
	path := b.p.path("log.pipe")
	must(b.t, syscall.Mkfifo(path, 0o600))
	defer os.Remove(path)
	pipe, err := os.OpenFile(path, os.O_RDWR, 0)
	must(b.t, err)
	defer pipe.Close()
	capacity, err := unix.FcntlInt(pipe.Fd(), unix.F_GETPIPE_SZ, 0)
	must(b.t, err)
	_, err = pipe.Write(make([]byte, capacity))
	must(b.t, err)
	b.logTo(path)
}
