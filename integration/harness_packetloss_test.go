//go:build linux

package integration

import (
	"errors"
	"maps"
	"os"
	"strconv"
	"testing"

	"pooler/internal/testlab/nettest"
	"pooler/internal/testlab/pgtest"
)

// startAcrossLink runs a pooler and a server of its own in two network namespaces. The test reaches both through their
// Unix sockets, so only the pooler's connections to the server cross the link, and meet its losses.
func startAcrossLink(t *testing.T, settings table) (*pooler, *nettest.Link) {
	t.Helper()
	_, err := pgtest.BinDir()
	if err != nil {
		t.Skip("a server in a network namespace needs PostgreSQL's own programs")
	}
	link, err := nettest.NewLink(*faultSeed)
	if errors.Is(err, nettest.ErrNotAllowed) {
		t.Skip(err)
	}
	must(t, err)
	t.Cleanup(link.Close)

	var server *pgtest.Server
	must(t, link.Server.Do(func() (err error) {
		server, err = pgtest.Start(pgtest.Options{Settings: map[string]string{"listen_addresses": link.Server.Addr.String(), "autovacuum": "off"}})
		return err
	}))
	t.Cleanup(server.Stop)
	server.Host = server.SocketDir
	must(t, server.Exec("postgres", "CREATE ROLE app LOGIN"))

	p := newPooler(newDatabase(t, server))
	p.host = p.dir
	cfg := config{"pooler": {"unix_socket_dir": p.dir}, "databases.app": {"host": link.Server.Addr.String()}}
	maps.Copy(cfg["pooler"], settings)
	p.configure(cfg)
	must(t, link.Client.Do(func() error {
		p.launch(configFile)
		return nil
	}))
	eventually(t, "the pooler accepts", true, func() bool { return p.hasLogged("listening") && p.hasUnixSocket() })
	return p, link
}

func (p *pooler) hasUnixSocket() bool {
	_, err := os.Stat(p.path(".s.PGSQL." + strconv.Itoa(p.port)))
	return err == nil
}
