package integration

import (
	"bytes"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
)

const (
	divideByZero = "SELECT 1 / (count(*) - count(*)) FROM fruit" // fails in Execute, not before
	countEvents  = "SELECT count(*), sum(n) FROM events"
	raiseNotice  = "DO $$BEGIN RAISE NOTICE 'ripe'; RAISE WARNING 'overripe'; END$$"
	int4mulOID   = 141
	int4divOID   = 154
)

func TestSimpleQueriesBehaveAsDirect(t *testing.T) {
	compareAll(t, nil, map[string]script{
		"rows, nulls and errors": func(s *scriptRun) {
			s.client().query("TABLE fruit", "SELECT NULL, ''", "SELECT WHERE false", "SELEC", divideByZero, "SELECT 'é'")
		},
		"empty queries": func(s *scriptRun) {
			s.client().query("", ";", "/* nothing */")
		},
		"several statements in one query": func(s *scriptRun) {
			s.client().query("SELECT 1; TABLE fruit", "INSERT INTO events VALUES (1); "+divideByZero+"; SELECT 2",
				"INSERT INTO events VALUES (2); COMMIT; BEGIN; INSERT INTO events VALUES (4)", "ROLLBACK", countEvents)
		},
		"transactions and savepoints": func(s *scriptRun) {
			a := s.client()
			a.query("BEGIN", "INSERT INTO events VALUES (1)", "SAVEPOINT p", divideByZero, "SELECT 1",
				"ROLLBACK TO p", "COMMIT AND CHAIN", "INSERT INTO events VALUES (2)", divideByZero, "COMMIT")
			s.swapBackend()
			s.client().query(countEvents)
		},
		"a waiting client stays out of an open transaction": func(s *scriptRun) {
			a, b := s.client(), s.client()
			a.query("BEGIN", "INSERT INTO events VALUES (1)")
			b.send(query(countEvents))
			a.query(countEvents, "ROLLBACK")
			b.ready(1)
		},
		"notices": func(s *scriptRun) {
			a := s.client()
			a.query(raiseNotice, "COMMIT")
			a.batch(oneShot(raiseNotice))
		},
		"function calls": func(s *scriptRun) {
			a := s.client()
			a.send(call(int4mulOID, "6", "7"), call(int4divOID, "1", "0"), query("BEGIN"), call(0), query("ROLLBACK"))
			a.ready(5)
		},
	})
}

func TestExtendedQueriesBehaveAsDirect(t *testing.T) {
	compareAll(t, nil, map[string]script{
		"parameters and descriptions": func(s *scriptRun) {
			a := s.client()
			a.batch(parse("", "SELECT * FROM fruit WHERE id > $1"), describe(""), bind("", "", "1"), describePortal(""), execute("", 0))
			a.batch(parse("", ""), describe(""), run(""))
			a.batch(oneShot("SELECT $1::int", "pear"))
		},
		"binary formats and null parameters": func(s *scriptRun) {
			s.client().batch(parse("s", "SELECT $1::int + 1, $2::text"), encode(&pgproto3.Bind{
				PreparedStatement: "s", ParameterFormatCodes: []int16{1, 0},
				Parameters: [][]byte{{0, 0, 1, 0}, nil}, ResultFormatCodes: []int16{1},
			}), execute("", 0))
		},
		"Sync and Flush with nothing to do": func(s *scriptRun) {
			a := s.client()
			a.send(syncMessage(), syncMessage(), flush(), query("SELECT 1"), flush(), syncMessage())
			a.ready(4)
		},
		"Flush answers and keeps the transaction open": func(s *scriptRun) {
			a, b := s.client(), s.client()
			a.send(oneShot("INSERT INTO events VALUES (1)"), flush())
			a.until('C')
			b.send(query(countEvents))
			a.send(parse("s", countEvents), flush())
			a.until('1')
			a.send(closeStatement("none"), flush())
			a.until('3')
			a.batch(run("s"), oneShot(divideByZero))
			b.ready(1)
		},
		"a suspended portal resumes": func(s *scriptRun) {
			a := s.client()
			a.query("BEGIN")
			a.batch(parse("s", "SELECT generate_series(1, 5)"), bind("p", "s"), bind("q", "s"), execute("p", 2))
			a.batch(execute("q", 1), execute("p", 2), describePortal("q"))
			a.batch(execute("p", 2), execute("p", 2), closePortal("p"))
			a.query("COMMIT")
			a.batch(execute("q", 1))
		},
		"Sync ends a suspended portal outside a transaction": func(s *scriptRun) {
			a := s.client()
			a.send(parse("", "TABLE fruit"), bind("p", ""), execute("p", 1), flush())
			a.until('s')
			a.batch(execute("p", 1))
			a.batch(execute("p", 1))
		},
		"an error at commit arrives with the Sync": func(s *scriptRun) {
			a := s.client()
			a.query("ALTER TABLE events ADD UNIQUE (n) DEFERRABLE INITIALLY DEFERRED")
			a.batch(oneShot("INSERT INTO events VALUES (1), (1)"))
			a.query(countEvents)
		},
		"messages arrive a byte at a time": func(s *scriptRun) {
			a := s.client()
			for piece := range slices.Chunk(slices.Concat(parse("s", "SELECT $1"), run("s", "drip"), syncMessage(), query("SELECT 2")), 1) {
				a.send(piece)
			}
			a.ready(2)
		},
		"a statement longer than any buffer": func(s *scriptRun) {
			a, sql := s.client(), "SELECT '"+strings.Repeat("long", 100_000)+"'"
			a.query(sql)
			a.batch(parse("s", sql))
			s.swapBackend()
			a.batch(run("s"))
		},
	})
}

func TestPipelinesBehaveAsDirect(t *testing.T) {
	compareAll(t, nil, map[string]script{
		"batches and queries mixed": func(s *scriptRun) {
			a, b := s.client(), s.client()
			a.send(query("SELECT 1"), oneShot("SELECT 2"), syncMessage(), oneShot("SELECT 3"), query("SELECT 4"), syncMessage())
			b.send(query("SELECT 'b1'"), query("SELECT 'b2'"))
			a.ready(4)
			a.query("SELECT 5") // PostgreSQL 18 fails this, and the error must not reach b
			b.ready(2)
		},
		"an error skips to Sync and spares the next batch": func(s *scriptRun) {
			a := s.client()
			a.send(oneShot("INSERT INTO events VALUES (1)"), oneShot(divideByZero), oneShot("INSERT INTO events VALUES (2)"), syncMessage(),
				oneShot("INSERT INTO events VALUES (4)"), syncMessage(), query(countEvents))
			a.ready(3)
		},
		"an error skips a Query and a FunctionCall too": func(s *scriptRun) {
			a := s.client()
			a.batch(oneShot(divideByZero), query("INSERT INTO events VALUES (1)"), call(int4mulOID, "2", "2"))
			a.query(countEvents)
		},
		"messages sent after the error was read are skipped": func(s *scriptRun) {
			a := s.client()
			a.send(oneShot(divideByZero), flush())
			a.until('E')
			a.batch(query("INSERT INTO events VALUES (1)"), parse("s", "SELECT 1"), flush())
			a.query(countEvents)
		},
		"a Query ends a batch that has no Sync": func(s *scriptRun) {
			a := s.client()
			a.send(oneShot("INSERT INTO events VALUES (1)"), query("SELECT 1"))
			a.ready(1)
			a.query("COMMIT") // PostgreSQL 18 keeps the transaction open
			s.client().query(countEvents)
		},
		"thousands of small batches": func(s *scriptRun) {
			a := s.client()
			a.flood(parse("s", "SELECT nextval('runs')"), bytes.Repeat(slices.Concat(run("s"), syncMessage()), 3000))
			a.ready(3000)
		},
		"both directions full": func(s *scriptRun) {
			a := s.client()
			a.flood(parse("s", "SELECT $1::text"), bytes.Repeat(run("s", strings.Repeat("x", 30_000)), 1000), syncMessage())
			a.ready(1)
		},
		"an error early in a large pipeline": func(s *scriptRun) {
			a := s.client()
			a.flood(oneShot(divideByZero), bytes.Repeat(oneShot("SELECT $1::text", strings.Repeat("x", 1000)), 5000), syncMessage())
			a.ready(1)
			a.query("SELECT 1")
		},
	})
}

func TestProtocolVersionsAreAcceptedOrNegotiatedDown(t *testing.T) {
	type version struct {
		minor      uint32
		option     string
		negotiated bool
	}
	each(t, map[string]version{
		"3.0":                     {},
		"3.2":                     {minor: 2},
		"3.7":                     {minor: 7, negotiated: true},
		"3.2 with unknown option": {minor: 2, option: "_pq_.future", negotiated: true},
	}, func(t *testing.T, v version) {
		g := startPooler(t, nil).speaking(v.minor)
		if v.option != "" {
			g = g.with(v.option, "on")
		}
		c := g.beginLogin()
		first := c.succeeds()[0]
		equal(t, "NegotiateProtocolVersion came first", first.kind == 'v', v.negotiated)
		if v.negotiated {
			offer := decode[pgproto3.NegotiateProtocolVersion](first)
			equal(t, "offered minor version", offer.NewestMinorProtocol&0xffff, 2)
			equal(t, "refused options", strings.Join(offer.UnrecognizedOptions, ","), v.option)
		}
		equal(t, "the cancel key is longer than 4 bytes", len(c.key.SecretKey) > 4, v.minor >= 2)
		equal(t, "result", c.value("SELECT 42"), "42")
	})
}

func TestALoginGoesOnAfterEncryptionIsDeclined(t *testing.T) {
	t.Parallel()
	p := startPooler(t, nil)
	c := p.dial()
	for _, request := range []pgproto3.Message{&pgproto3.GSSEncRequest{}, &pgproto3.SSLRequest{}} {
		c.send(encode(request))
		c.conn.SetReadDeadline(time.Now().Add(hangTimeout))
		answer, err := c.in.ReadByte()
		must(t, err)
		equal(t, "answer", answer, 'N')
	}
	c.send(p.startupMessage())
	c.succeeds()
}
