package pgtest

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

const (
	loopback  = "127.0.0.1"
	superuser = "postgres"
)

// Options adjusts a server. The zero value trusts every login.
type Options struct {
	// Settings are added to postgresql.conf. Values are plain text, without quotes.
	Settings map[string]string
	// HBA replaces pg_hba.conf, after the lines that trust postgres on the Unix socket for Exec and Standby.
	HBA string
	// Files are written to the data directory with mode 0600, so Settings can name them by relative path.
	Files map[string][]byte
	// BinDir, unless empty, has the programs to run in place of the usual ones.
	BinDir string
}

// Server is a running PostgreSQL whose superuser is postgres.
// Halt, Resume, Restart and Stop must not run at the same time as each other.
type Server struct {
	Host      string
	Port      int
	SocketDir string
	Major     int

	engine  engine
	options Options
}

// engine is where a server runs: a local process or a container.
type engine interface {
	resume() error
	halt() error
	exec(database, sql string) error
	log() string
	remove()
}

// Start returns a new server once it accepts connections.
func Start(opts Options) (*Server, error) { return start(opts, nil) }

// start copies the data of primary, unless that is nil.
func start(opts Options, primary *Server) (*Server, error) {
	port, err := FreePort()
	if err != nil {
		return nil, err
	}
	s := &Server{Host: loopback, Port: port, options: opts}
	bin := opts.BinDir
	if bin == "" {
		bin, err = BinDir()
	}
	if err == nil {
		err = s.createLocal(bin, opts, primary)
	} else if primary == nil && useContainer(err) {
		err = s.createContainer(opts)
	}
	if err == nil {
		err = s.Resume()
	}
	if err != nil {
		s.Stop()
		return nil, fmt.Errorf("start PostgreSQL: %w", err)
	}
	return s, nil
}

// URL is the address of database for user, without a password or TLS.
func (s *Server) URL(user, database string) string {
	u := url.URL{
		Scheme:   "postgres",
		User:     url.User(user),
		Host:     net.JoinHostPort(s.Host, strconv.Itoa(s.Port)),
		Path:     "/" + database,
		RawQuery: "sslmode=disable",
	}
	return u.String()
}

// Exec runs sql as the superuser in one simple query, so CREATE DATABASE needs a call of its own.
func (s *Server) Exec(database, sql string) error { return s.engine.exec(database, sql) }

// Log is everything that the server has logged, across restarts.
func (s *Server) Log() string { return s.engine.log() }

// Halt does a fast shutdown and keeps the data. It does nothing to a halted server.
func (s *Server) Halt() error { return s.engine.halt() }

// Resume starts a halted server on the same port and waits until it accepts connections.
func (s *Server) Resume() error { return s.engine.resume() }

// Restart is Halt, then Resume.
func (s *Server) Restart() error {
	if err := s.Halt(); err != nil {
		return err
	}
	return s.Resume()
}

// Stop ends the server and deletes its files. It may be called twice.
func (s *Server) Stop() {
	if s.engine != nil {
		s.engine.remove()
	}
}

// FreePort returns a loopback port that nothing listens on. No other call, in any process, gets it until this process
// ends. It lies below the range that the kernel gives to outgoing connections, so none of those can take it either.
func FreePort() (int, error) {
	const first, count, attempts = 12000, 20000, 100
	// A child that is forked during the check would keep the port bound until its exec.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	for range attempts {
		port := first + rand.IntN(count)
		probe, err := bind(syscall.SOCK_STREAM, port)
		if err != nil || syscall.Close(probe) != nil {
			continue
		}
		// A UDP socket that is never closed is the reservation. It has another number, because DNS tests need UDP too.
		if _, err := bind(syscall.SOCK_DGRAM, port+count); err == nil {
			return port, nil
		}
	}
	return 0, errors.New("found no free port on " + loopback)
}

func bind(kind, port int) (fd int, err error) {
	fd, err = syscall.Socket(syscall.AF_INET, kind, 0)
	if err != nil {
		return 0, err
	}
	syscall.CloseOnExec(fd)
	if err := syscall.Bind(fd, &syscall.SockaddrInet4{Port: port, Addr: [4]byte{127, 0, 0, 1}}); err != nil {
		return 0, errors.Join(err, syscall.Close(fd))
	}
	return fd, nil
}

// dataFiles returns what to write over a fresh data directory. place holds the engine's own settings.
func (o Options) dataFiles(place map[string]string) map[string][]byte {
	settings := map[string]string{
		"fsync":            "off",
		"full_page_writes": "off",
		"shared_buffers":   "32MB",
		"max_connections":  "200",
		"timezone":         "UTC",
		"log_timezone":     "UTC",
		"lc_messages":      "C",
	}
	maps.Copy(settings, place)
	maps.Copy(settings, o.Settings)
	quote := strings.NewReplacer(`\`, `\\`, `'`, `''`, "\n", `\n`)
	var conf []byte
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		conf = fmt.Appendf(conf, "%s = '%s'\n", name, quote.Replace(settings[name]))
	}
	hba := o.HBA
	if hba == "" {
		hba = "local all all trust\nhost all all all trust\nlocal replication all trust\nhost replication all all trust"
	}
	files := map[string][]byte{
		"postgresql.conf": conf,
		"pg_hba.conf":     []byte("local all postgres trust\nlocal replication postgres trust\n" + hba + "\n"),
	}
	maps.Copy(files, o.Files)
	return files
}
