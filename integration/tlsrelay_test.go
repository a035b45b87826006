package integration

import (
	"bytes"
	"crypto/tls"
	"strings"
	"testing"
)

func TestTheRelayWorksWithTLSOnBothSides(t *testing.T) {
	t.Parallel()
	ca := newAuthority(t)
	server := startTLSServer(t, ca)
	compared := func(play script) func(*pooler) { return func(p *pooler) { compare(p, play) } }
	plays := map[string]func(*pooler){
		"large results": compared(func(s *scriptRun) {
			s.client().query("SELECT repeat(n::text, 3000000) FROM generate_series(1, 3) n", "SELECT generate_series(1, 20000)")
		}),
		"sizes around a record's": compared(func(s *scriptRun) {
			c := s.client()
			for size := 16<<10 - 70; size < 16<<10+5; size++ {
				c.batch(oneShot("SELECT $1::text", strings.Repeat("x", size)))
			}
		}),
		"a large value": compared(func(s *scriptRun) { s.client().batch(oneShot("SELECT md5($1)", strings.Repeat("pear", 2<<20))) }),
		"COPY in":       compared(copyScript([]message{query(copyIn)}, bytes.Repeat(copyData(strings.Repeat("12345\n", 10_000)), 10), copyDone())),
		"COPY out": compared(func(s *scriptRun) {
			s.client().query("COPY (SELECT repeat('x', n) FROM generate_series(1, 3000) n) TO STDOUT")
		}),
		"a pipeline that fills every buffer": compared(func(s *scriptRun) {
			const depth = 3000
			c, batch := s.client(), append(oneShot("SELECT $1::text", strings.Repeat("x", 8000)), syncMessage()...)
			sent := make(chan error, 1)
			go func() { // TLS cannot resume a write that timed out, as flood would
				_, err := c.conn.Write(bytes.Repeat(batch, depth))
				sent <- err
			}()
			c.ready(depth)
			must(s.t, <-sent)
		}),
		"cancel": func(p *pooler) {
			p.db.closeGate()
			c := p.speaking(2).connect()
			for _, canceler := range []target{p.target, p.over(nil)} { // libpq before 17 cancels without TLS
				c.send(query(throughGate))
				p.db.awaitAtGate(1)
				canceler.cancel(c.key)
				equal(p.t, "error", c.ready(1).failure().Code, "57014")
			}
			equal(p.t, "the backend uses TLS", c.value(backendUsesTLS), "t")
		},
		"a client that leaves": func(p *pooler) {
			p.db.closeGate()
			for _, leave := range []func(*tls.Conn) error{(*tls.Conn).Close, func(c *tls.Conn) error { return c.NetConn().Close() }} {
				c := p.connect()
				c.send(query(throughGate))
				p.db.awaitAtGate(1)
				must(p.t, leave(c.conn.(*tls.Conn)))
				p.db.awaitAtGate(0)
			}
		},
		"a request followed by Terminate": func(p *pooler) {
			c := p.connect()
			c.send(query("INSERT INTO events VALUES (1)"), terminate())
			c.vanish()
			eventually(p.t, "rows stored", "1", func() string { return p.db.admin.value(countEvents) })
		},
		"LISTEN": func(p *pooler) {
			c := p.connect()
			c.exec("LISTEN x; LISTEN last")
			p.db.awaitBackends(sharedListener+" AND pid IN (SELECT pid FROM pg_stat_ssl WHERE ssl)", 1)
			p.db.admin.exec("SELECT pg_notify('x', n || repeat('y', 7000)) FROM generate_series(1, 50) n; NOTIFY last")
			equal(p.t, "notifications", c.notificationsBefore("last"), 50)
		},
	}
	for name, play := range plays {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newPooler(newDatabase(t, server))
			p.tls = ca.trusted()
			play(p.start(config{"pooler": ca.clientTLS("require", table{"server_tls_sslmode": "require", "default_pool_size": 2})}))
		})
	}
}
