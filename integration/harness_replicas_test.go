package integration

import (
	"errors"
	"io"
	"net"
	"strconv"
	"sync/atomic"
	"testing"

	"pooler/internal/testlab/pgtest"
)

// replicas is a primary and its streaming standby, with the database "postgres" set up as each test's is.
type replicas struct {
	t                *testing.T
	primary, standby *pgtest.Server
}

func startReplicas(t *testing.T) replicas {
	t.Helper()
	primary, err := pgtest.Start(pgtest.Options{Settings: map[string]string{"autovacuum": "off"}})
	must(t, err)
	t.Cleanup(primary.Stop)
	must(t, primary.Exec("postgres", "CREATE ROLE app LOGIN; CREATE ROLE other LOGIN IN ROLE app; ALTER DATABASE postgres OWNER TO app;"+schema))
	standby, err := primary.Standby()
	if errors.Is(err, pgtest.ErrNotInstalled) {
		t.Skip("a standby needs PostgreSQL's own programs")
	}
	must(t, err)
	t.Cleanup(standby.Stop)
	return replicas{t, primary, standby}
}

// on is the superuser's view of one of the servers.
func (r replicas) on(server *pgtest.Server) *database {
	r.t.Helper()
	db := &database{t: r.t, server: server, name: "postgres"}
	db.admin = db.direct().as("postgres").connect()
	return db
}

func (r replicas) startPooler(cfg config) *pooler {
	r.t.Helper()
	return newPooler(r.on(r.primary)).start(cfg)
}

// withSessionAttrs configures the database "app" with target_session_attrs, and with loopback ports as its hosts.
func withSessionAttrs(attrs string, settings table, ports ...int) config {
	var hosts []string
	for range ports {
		hosts = append(hosts, loopback)
	}
	return config{"pooler": settings, "databases.app": {"host": hosts, "port": ports, "target_session_attrs": attrs}}
}

// serverPort tells which server runs the client's queries.
func (c *client) serverPort() int {
	c.t.Helper()
	port, err := strconv.Atoi(c.value("SELECT inet_server_port()"))
	must(c.t, err)
	return port
}

// blackhole forwards to a server until dropping is set. From then on nothing passes, not even a close.
type blackhole struct {
	port     int
	to       atomic.Pointer[pgtest.Server] // where new connections go
	dropping atomic.Bool
}

func startBlackhole(t *testing.T, server *pgtest.Server) *blackhole {
	t.Helper()
	c := &blackhole{port: freePort(t)}
	c.to.Store(server)
	startGateway(t, c.port, func(_ int, near net.Conn) bool {
		far, err := new(net.Dialer).DialContext(t.Context(), "tcp", target{host: loopback, port: c.to.Load().Port}.address())
		if err != nil {
			return false
		}
		defer far.Close()
		go func() {
			_, _ = io.Copy(blackholeWriter{c, far}, near) // ends when either side closes
			far.Close()
		}()
		_, _ = io.Copy(blackholeWriter{c, near}, far)
		if c.dropping.Load() {
			<-t.Context().Done()
		}
		return false
	})
	return c
}

type blackholeWriter struct {
	*blackhole
	out io.Writer
}

func (e blackholeWriter) Write(data []byte) (int, error) {
	if e.dropping.Load() {
		return len(data), nil
	}
	return e.out.Write(data)
}
