package integration

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"pooler/internal/testlab/pgtest"
)

func poolModes() map[string]string {
	return map[string]string{"session": "session", "transaction": "transaction", "statement": "statement"}
}

// tool runs one of PostgreSQL's programs against the target, and returns its output.
func (g target) tool(name string, args ...string) string {
	g.t.Helper()
	program, err := pgtest.Tool(name)
	must(g.t, err)
	ctx, cancel := context.WithTimeout(g.t.Context(), 3*hangTimeout)
	defer cancel()
	out, err := command(ctx, program, append(args, g.url(""))...).CombinedOutput()
	if err != nil {
		g.t.Fatalf("%s %q: %v\n%s", name, args, err, out)
	}
	return string(out)
}

func TestPsqlPrintsTheSameAsDirect(t *testing.T) {
	each(t, poolModes(), func(t *testing.T, mode string) {
		p := startPooler(t, config{"pooler": {"pool_mode": mode}})
		args := []string{"-X", "-v", "ON_ERROR_STOP=1", "-c", "TABLE fruit", "-c", `\d fruit`, "-c", `\copy fruit to stdout`, "-c", raiseNotice}
		if mode != "statement" {
			args = append(args, "--single-transaction")
		}
		equal(t, "output", p.tool("psql", args...), p.db.direct().tool("psql", args...))
		contains(t, p.as("postgres").in("pgbouncer").tool("psql", "-X", "-c", "SHOW POOLS"), "cl_waiting", mode)
	})
}

func TestPgxWorksInEveryQueryMode(t *testing.T) {
	each(t, poolModes(), func(t *testing.T, mode string) {
		p := startPooler(t, config{"pooler": {"pool_mode": mode, "default_pool_size": 1}})
		for _, queryMode := range []string{"cache_statement", "cache_describe", "describe_exec", "exec", "simple_protocol"} {
			t.Log(queryMode)
			usePgx(p, p.url("")+"&default_query_exec_mode="+queryMode, mode)
		}
	})
}

func usePgx(p *pooler, url string, mode string) {
	t := p.t
	ctx, cancel := context.WithTimeout(t.Context(), hangTimeout)
	defer cancel()
	conn, err := pgx.Connect(ctx, url)
	must(t, err)
	defer conn.Close(ctx)

	for id, want := range []string{"apple", "banana"} {
		var name string
		must(t, conn.QueryRow(ctx, "SELECT name FROM fruit WHERE id = $1", id+1).Scan(&name))
		equal(t, "name", name, want)
		if mode != "session" {
			p.console().exec("RECONNECT") // the cached statement must follow to a new backend
		}
	}
	var batch pgx.Batch
	batch.Queue("DELETE FROM events")
	batch.Queue("INSERT INTO events VALUES ($1)", 1)
	must(t, conn.SendBatch(ctx, &batch).Close())
	_, err = conn.CopyFrom(ctx, pgx.Identifier{"events"}, []string{"n"}, pgx.CopyFromRows([][]any{{2}, {4}}))
	must(t, err)
	equal(t, "sum", p.db.admin.value("SELECT sum(n) FROM events"), "7")
	if mode != "statement" {
		must(t, pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) error {
			_, err := tx.Exec(ctx, "DELETE FROM events WHERE n > $1", 1)
			return err
		}))
		equal(t, "sum after the transaction", p.db.admin.value("SELECT sum(n) FROM events"), "1")
	}
}

func TestPgbenchWorksInEveryProtocol(t *testing.T) {
	const transactions = 10
	type workload struct {
		mode, script string
		clients      int
	}
	each(t, map[string]workload{
		"session":     {"session", "tpcb-like", 5},
		"transaction": {"transaction", "tpcb-like", 20}, // one thread that blocks on each Parse
		"statement":   {"statement", "select-only", 20},
	}, func(t *testing.T, w workload) {
		p := startPooler(t, config{"pooler": {"pool_mode": w.mode, "default_pool_size": 5}})
		loader := p.target
		if w.mode == "statement" {
			loader = p.db.direct() // loading takes a transaction
		}
		loader.tool("pgbench", "-i", "-q", "-I", "dtgp")
		total := w.clients * transactions
		for _, protocol := range []string{"simple", "extended", "prepared"} {
			out := p.tool("pgbench", "-n", "-b", w.script, "-M", protocol, "-j", "1", "-c", strconv.Itoa(w.clients), "-t", strconv.Itoa(transactions))
			contains(t, out, fmt.Sprintf("processed: %d/%d", total, total))
			equal(t, "pgbench reported an error in:\n"+out, strings.Contains(out, "error"), false)
		}
		equal(t, "the books balance", p.db.admin.value(`SELECT (SELECT sum(abalance) FROM pgbench_accounts)
			= (SELECT coalesce(sum(delta), 0) FROM pgbench_history)`), "t")
	})
}

func TestTwoThousandClientsShare25Backends(t *testing.T) {
	const poolSize = 25
	p := startPooler(t, config{"pooler": {"default_pool_size": poolSize}})
	clients := make([]*client, 2000)
	for i := range clients {
		clients[i] = p.connect()
	}
	p.db.closeGate()
	for i, c := range clients {
		c.send(parse("s", "SELECT $1::text AS mine, pg_backend_pid() AS pid, pg_advisory_xact_lock_shared(1)"),
			bind("", "s", strconv.Itoa(i)), describePortal(""), execute("", 0), syncMessage())
	}
	p.db.awaitAtGate(poolSize)
	p.awaitPools("cl_waiting", len(clients)-poolSize)
	p.db.openGate()
	backends := map[string]bool{}
	for i, c := range clients {
		result := c.succeeds().rows()[0]
		equal(t, "the client's own value", result["mine"], strconv.Itoa(i))
		backends[result["pid"]] = true
	}
	equal(t, "backends used", len(backends), poolSize)
}
