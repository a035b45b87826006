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

// effects is the set of things that a fault may do to clients. Any other error fails the test.
type effects int

const (
	cancelsTargeted effects = 1 << iota
	dropsTargeted
	dropsAnyone

	noEffects effects = 0
)

// fault is one kind of failure. Each call of inject causes it once, and returns when it is over.
type fault struct {
	name    string
	allowed effects
	count   int // how often a short run injects it
	inject  func(*workload)
}

// faults lists every fault but takeovers, which replace the process that the soak measures.
func faults() []fault {
	return []fault{
		{"killed backends", dropsAnyone, 8, (*workload).killBackend},
		{"vanishing clients", dropsTargeted, 12, (*workload).dropClient},
		{"cancel storms", cancelsTargeted, 2, (*workload).cancelStorm},
		{"server restarts", dropsAnyone, 1, (*workload).restartServer},
		{"stalls before the pooler", noEffects, 4, func(w *workload) { w.stall(w.front) }},
		{"stalls behind the pooler", noEffects, 4, func(w *workload) { w.stall(w.back) }},
		{"cuts before the pooler", dropsTargeted, 12, func(w *workload) { w.injectNetFault(w.front, &netFault{}) }},
		{"cuts behind the pooler", dropsAnyone, 8, func(w *workload) { w.injectNetFault(w.back, &netFault{}) }},
		{"reloads", noEffects, 3, (*workload).reload},
		{"pauses", noEffects, 4, (*workload).pause},
		{"no file descriptors", dropsAnyone, 1, (*workload).exhaustDescriptors},
		{"a full log disk", noEffects, 1, func(w *workload) { w.logTo("/dev/full") }},
		{"a log pipe that nobody reads", noEffects, 1, (*workload).logToUnreadPipe},
	}
}

// withOtherFaults adds a cancel storm, stalls and vanishing clients, none of which may affect an untargeted worker.
func withOtherFaults(f fault) fault {
	return fault{f.name + " with other faults", f.allowed | cancelsTargeted | dropsTargeted, 1, func(w *workload) {
		stall, cut := &netFault{stall: 20 * time.Millisecond}, &netFault{}
		w.arm(w.back, stall)
		w.arm(w.front, cut)
		seed := w.random.Uint64()
		var storm sync.WaitGroup
		defer storm.Wait()
		storm.Go(func() { w.cancelAtRandom(rand.New(rand.NewPCG(seed, 0))) })
		f.inject(w)
		w.await("the network's faults have fired", func() bool { return stall.fired.Load() && cut.fired.Load() })
	}}
}

// workerConn is the part of a worker's connection that other goroutines may use.
type workerConn struct {
	conn   net.Conn
	pid    uint32
	secret []byte
}

func (w *workload) targetedConn(random *rand.Rand) *workerConn {
	return w.workers[2*random.IntN(len(w.workers)/2)].current.Load()
}

func (w *workload) killBackend() {
	w.db.admin.exec(`SELECT pg_terminate_backend(pid) FROM (SELECT pid FROM pg_stat_activity
		WHERE datname = current_database() AND usename = 'app' ORDER BY state = 'idle', query_start DESC LIMIT 1) AS busiest`)
}

func (w *workload) dropClient() {
	conn := w.targetedConn(w.random).conn
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	conn.Close()
}

func (w *workload) cancelStorm() { w.cancelAtRandom(w.random) }

func (w *workload) cancelAtRandom(random *rand.Rand) {
	for range 100 {
		if err := w.targetedConn(random).cancel(w.poolerAddr, random.IntN(4) == 0); err != nil {
			w.t.Errorf("a cancel request: %v", err)
			return
		}
	}
}

// cancel sends a CancelRequest. With wait, it waits for the pooler to close the connection, as most drivers do.
func (c *workerConn) cancel(address string, wait bool) error {
	conn, err := (&net.Dialer{Timeout: hangTimeout}).DialContext(context.Background(), "tcp", address)
	if err != nil {
		return err
	}
	defer conn.Close()
	conn.SetDeadline(time.Now().Add(hangTimeout))
	_, err = conn.Write(encode(&pgproto3.CancelRequest{ProcessID: c.pid, SecretKey: c.secret}))
	if err == nil && wait {
		_, err = io.Copy(io.Discard, conn)
	}
	return err
}

// takeOver returns when the old process has gone. It relays for its TLS clients until they leave.
func (w *workload) takeOver() {
	old := w.p
	w.p = old.takeOver(w.config(nil))
	w.awaitProgress(3)
	for _, c := range w.workers {
		c.reconnect.Store(true)
	}
	equal(w.t, "the old process's exit status", old.awaitExit(), 0)
}

func (w *workload) restartServer() { w.db.restart() }

func (db *database) restart() {
	must(db.t, db.server.Restart())
	db.admin.vanish()
	db.admin = db.direct().as("postgres").connect()
}

// stall can last longer than the interval at which the pooler checks timeouts.
func (w *workload) stall(n *network) {
	w.injectNetFault(n, &netFault{stall: time.Duration(1+w.random.IntN(150)) * time.Millisecond})
}

func (w *workload) injectNetFault(n *network, f *netFault) {
	w.arm(n, f)
	w.await("the network's fault has fired", f.fired.Load)
}

func (w *workload) arm(n *network, f *netFault) {
	direction := &n.requests
	if w.random.IntN(2) == 0 {
		direction = &n.replies
	}
	f.reset = w.random.IntN(2) == 0
	f.ahead.Store(w.random.Int64N(4096))
	direction.Store(f)
}

// reload resizes the pool and the statement caches, and has every backend replaced.
func (w *workload) reload() {
	changes := table{"default_pool_size": 1 + w.random.IntN(2*workloadPoolSize), "max_prepared_statements": 1 + w.random.IntN(4)}
	w.p.reload(w.configWithPrimaryAt(w.db.server.Port, changes))
	w.awaitProgress(2)
	w.p.reload(w.config(nil))
}

func (w *workload) pause() {
	w.p.console().exec("PAUSE")
	w.db.awaitBackends(inPool, 0)
	w.p.console().exec("RESUME")
}

// exhaustDescriptors leaves the pooler unable to accept a client, or to replace a backend.
func (w *workload) exhaustDescriptors() {
	const errorText = "too many open files"
	var usual unix.Rlimit
	pid := w.p.cmd.Process.Pid
	must(w.t, unix.Prlimit(pid, unix.RLIMIT_NOFILE, nil, &usual))
	logged := w.p.logSize()
	must(w.t, unix.Prlimit(pid, unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: 3, Max: usual.Max}, nil))
	defer func() { must(w.t, unix.Prlimit(pid, unix.RLIMIT_NOFILE, &usual, nil)) }()
	w.killBackend()
	w.dropClient()
	w.await("the log says "+errorText, func() bool { return w.p.hasLoggedSince(logged, errorText) })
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

// logTo checks that queries and logins still succeed while writes to the logfile fail or block.
func (w *workload) logTo(path string) {
	w.p.reload(w.config(table{"logfile": path, "verbose": 1}))
	for range 3 {
		w.p.connect().vanish()
		w.awaitProgress(3)
	}
	w.p.reload(w.config(nil))
}

func (w *workload) logToUnreadPipe() {
	path := w.p.path("log.pipe")
	must(w.t, syscall.Mkfifo(path, 0o600))
	defer os.Remove(path)
	pipe, err := os.OpenFile(path, os.O_RDWR, 0)
	must(w.t, err)
	defer pipe.Close()
	capacity, err := unix.FcntlInt(pipe.Fd(), unix.F_GETPIPE_SZ, 0)
	must(w.t, err)
	_, err = pipe.Write(make([]byte, capacity))
	must(w.t, err)
	w.logTo(path)
}
