package integration

import (
	"errors"
	"fmt"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
)

// startWithFileLimit starts a pooler whose soft and hard limit on open files is so low.
func startWithFileLimit(t *testing.T, limit int, cfg config) *pooler {
	t.Helper()
	p := newPooler(newDatabase(t, sharedServer))
	p.configure(cfg)
	p.wrapper = []string{"sh", "-c", fmt.Sprintf(`ulimit -n %d && exec "$@"`, limit), "sh"}
	p.run(configFile)
	return p
}

// connectUntilRefused returns the clients that fit, and the error of the first that does not.
func connectUntilRefused(g target) (clients []*pgconn.PgConn, refusal *pgconn.PgError) {
	for {
		conn, err := pgconn.Connect(g.t.Context(), g.url(""))
		if refusal, refused := errors.AsType[*pgconn.PgError](err); refused {
			return clients, refusal
		}
		must(g.t, err)
		g.t.Cleanup(func() { conn.Conn().Close() })
		clients = append(clients, conn)
	}
}

func TestAtTheLimitOnOpenFilesEstablishedClientsKeepTheirBackends(t *testing.T) {
	const limit = 100
	type pooling struct {
		mode            string
		size, leastHeld int
	}
	each(t, map[string]pooling{
		"transaction": {"transaction", 10, 50},
		"session":     {"session", 0, 25},
	}, func(t *testing.T, how pooling) {
		p := startWithFileLimit(t, limit, config{"pooler": {"pool_mode": how.mode, "default_pool_size": how.size}})
		p.awaitLog("the limit on open files is 100")
		first := p.connect()
		clients, refusal := connectUntilRefused(p.target)
		equal(t, "SQLSTATE", refusal.Code, "53300")
		contains(t, refusal.Message, "limit on open files")
		equal(t, fmt.Sprintf("%d clients are enough", len(clients)), len(clients) >= how.leastHeld, true)
		p.console()

		// These begin a login and stall, so they are never refused.
		for range limit {
			_, err := p.dial().conn.Write([]byte{0})
			must(t, err)
		}
		busy := len(clients)
		if how.size > 0 {
			busy = how.size - 1
		}
		for _, c := range clients[:busy] {
			must(t, c.Exec(t.Context(), "BEGIN; SELECT 1").Close())
		}
		equal(t, "a query", first.value("SELECT 1"), "1")
		p.console().exec("RELOAD")
		equal(t, "the pooler has run out", p.hasLogged("too many open files"), false)
	})
}

func TestAClientFitsUnderTheLimitOnOpenFilesOnceAnotherHasLeft(t *testing.T) {
	t.Parallel()
	p := startWithFileLimit(t, 64, config{"pooler": {"default_pool_size": 2}})
	clients, _ := connectUntilRefused(p.target)
	must(t, clients[0].Close(t.Context()))
	eventually(t, "a login", "app", func() string { return login(p.target, "") })
}
