package integration

import (
	"fmt"
	"net"
	"os"
	"regexp"
	"strconv"
	"testing"
)

func TestAnUnknownDatabaseIsRefused(t *testing.T) {
	t.Parallel()
	startPooler(t, nil).in("nowhere").beginLogin().dies("3D000", "nowhere")
}

func TestTheStarDatabaseCatchesOtherNames(t *testing.T) {
	t.Parallel()
	p := startPooler(t, config{`databases."*"`: nil})
	for asked, want := range map[string]string{"app": p.db.name, p.db.name: p.db.name, "postgres": "postgres"} {
		equal(t, "database for "+asked, p.in(asked).connect().value("SELECT current_database()"), want)
	}
	p.in("nowhere").beginLogin().dies("3D000", "nowhere")
}

func TestAForcedUserPutsEveryClientInOnePool(t *testing.T) {
	t.Parallel()
	p := startPooler(t, config{"databases.app": {"user": "scram_user", "password": scramPassword, "pool_size": 1}})
	a, b := p.connect(), p.as("other").connect()
	equal(t, "user on the server", a.value("SELECT session_user"), "scram_user")
	equal(t, "backend", b.backendPID(), a.backendPID())
}

func TestUnixSocketsWorkOnBothSides(t *testing.T) {
	t.Parallel()
	p := newPooler(newDatabase(t, sharedServer))
	p.start(config{"pooler": {"unix_socket_dir": p.dir}, "databases.app": {"host": sharedServer.SocketDir}})
	local := p.target
	local.host = p.dir
	c := local.connect()
	equal(t, "the server sees a Unix socket", c.value("SELECT inet_client_addr() IS NULL"), "t")
	p.db.closeGate()
	c.send(query(throughGate))
	p.db.awaitAtGate(1)
	c.cancel()
	equal(t, "error", c.ready(1).failure().Code, "57014")
}

func TestTCPKeepaliveCoversBothSides(t *testing.T) {
	each(t, map[string]bool{"on": true, "off": false}, func(t *testing.T, on bool) {
		p := startPooler(t, config{"pooler": {"tcp_keepalive": on}})
		c := p.connect()
		backendPort, err := strconv.Atoi(c.value("SELECT inet_client_port()"))
		must(t, err)
		clientPort := c.conn.LocalAddr().(*net.TCPAddr).Port
		eventually(t, "probes to the client", on, func() bool { return keepaliveArmed(t, p.port, clientPort) })
		eventually(t, "probes to the server", on, func() bool { return keepaliveArmed(t, backendPort, sharedServer.Port) })
	})
}

// keepaliveArmed reads which timer Linux runs for an established socket.
func keepaliveArmed(t *testing.T, localPort, remotePort int) bool {
	sockets, err := os.ReadFile("/proc/net/tcp")
	must(t, err)
	pattern := fmt.Sprintf(`:%04X \w+:%04X 01 \S+ 02:`, localPort, remotePort)
	return regexp.MustCompile(pattern).Match(sockets)
}
