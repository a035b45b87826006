package integration

import (
	"encoding/binary"
	"io"
	"net"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"
)

// startStrictServer stands in for another pooler in front of the shared server. It hangs up on any protocol but 3.0,
// and on any startup parameter that PgBouncer would refuse.
func startStrictServer(t *testing.T) (port int) {
	port = freePort(t)
	startGateway(t, port, func(_ int, conn net.Conn) bool {
		var length uint32
		if binary.Read(conn, binary.BigEndian, &length) != nil {
			return false
		}
		packet := make([]byte, length)
		binary.BigEndian.PutUint32(packet, length)
		if _, err := io.ReadFull(conn, packet[4:]); err != nil {
			return false
		}
		var cancel pgproto3.CancelRequest
		if cancel.Decode(packet[4:]) == nil || isPlainStartup(packet[4:]) {
			forward(t, conn, packet)
		}
		return false
	})
	return port
}

func isPlainStartup(body []byte) bool {
	var startup pgproto3.StartupMessage
	if startup.Decode(body) != nil || startup.ProtocolVersion != pgproto3.ProtocolVersion30 {
		return false
	}
	for _, name := range []string{"user", "database", "application_name", "client_encoding"} {
		delete(startup.Parameters, name)
	}
	return len(startup.Parameters) == 0
}

func TestAClientOfEitherProtocolWorksInFrontOfAServerThatKnowsOnlyTheOlder(t *testing.T) {
	each(t, map[string]uint32{"protocol 3.0": 0, "protocol 3.2": 2}, func(t *testing.T, minor uint32) {
		p := startPooler(t, config{"pooler": {"server_tls_sslmode": "disable"}, "databases.app": {"host": loopback, "port": startStrictServer(t)}})
		c := p.speaking(minor).connect()
		equal(t, "the cancel key is a long one", len(c.key.SecretKey) > 4, minor == 2)
		p.db.closeGate()
		c.send(query(throughGate))
		p.db.awaitAtGate(1)
		c.cancel()
		equal(t, "error", c.ready(1).failure().Code, "57014")
	})
}

func TestTheDefaultAuthQueryNeedsNoStartupParameter(t *testing.T) {
	t.Parallel()
	p := startPooler(t, config{
		"pooler":        authQuerySettings(table{"server_tls_sslmode": "disable"}),
		"databases.app": {"host": loopback, "port": startStrictServer(t)},
	})
	equal(t, "user", login(p.as("scram_user"), scramPassword), "scram_user")
}

func TestPreferWarnsOnceWhenAFailedHandshakeLeadsToPlainText(t *testing.T) {
	t.Parallel()
	const warning = "falls back to plain text"
	db := newDatabase(t, startTLSServer(t, newAuthority(t)))
	p := newPooler(db)
	p.write(authFile, defaultUsers+userLine("clear_user", ""))
	p.start(nil)
	equal(t, "a backend that pg_hba.conf keeps from TLS uses it", p.as("clear_user").connect().value(backendUsesTLS), "f")

	// The server's key is not RSA, so no cipher is shared.
	p.reload(config{"pooler": {"server_tls_protocols": "tlsv1.2", "server_tls_ciphers": "ECDHE-RSA-AES128-GCM-SHA256"}})
	p.awaitLog("configuration reloaded")
	equal(t, "a warning before any handshake has failed", p.hasLogged(warning), false)
	for range 3 {
		c := p.connect()
		c.hold()
		equal(t, "the backend uses TLS", c.value(backendUsesTLS), "f")
	}
	p.awaitLog(warning)
	equal(t, "warnings", strings.Count(p.log(), warning), 1)
	contains(t, p.log(), "handshake failure")
}
