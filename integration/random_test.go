package integration

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const (
	randomClients = 3
	randomSteps   = 150
	defaultSeeds  = 12
)

// fragment is part of a script: some messages, and the text that a failure prints for them.
type fragment struct {
	text  string
	bytes message
}

func join(text string, messages ...message) fragment {
	return fragment{text, slices.Concat(messages...)}
}

// choice is a weighted way to make a fragment. No fragment may wait for another client's lock.
type choice struct {
	weight int
	make   func(generator) fragment
}

// generator draws the arguments of a fragment from sets so small that they collide.
type generator struct {
	*rand.Rand
	texts    []string // SQL for either protocol
	requests []choice
}

func newGenerator(seed uint64, texts []string, requests []choice) generator {
	return generator{rand.New(rand.NewPCG(seed, 0)), texts, requests}
}

func (g generator) oneOf(values ...string) string { return values[g.IntN(len(values))] }
func (g generator) statement() string             { return g.oneOf("", "a", "b", "c", "d") }
func (g generator) portal() string                { return g.oneOf("", "p") }
func (g generator) sql() string                   { return g.oneOf(g.texts...) }

func plainTexts() []string {
	return []string{"SELECT 1", "SELECT 'two', 2", "SELECT 3.0", "SELECT generate_series(1, 3)", "TABLE fruit", countEvents,
		"INSERT INTO events VALUES (1)", "SELECT current_setting('application_name')", raiseNotice, copyOut, "",
		"SELEC", divideByZero, "BEGIN", "COMMIT", "ROLLBACK"}
}

func (g generator) draw(choices []choice) fragment {
	var weighted []choice
	for _, c := range choices {
		weighted = append(weighted, slices.Repeat([]choice{c}, c.weight)...)
	}
	return weighted[g.IntN(len(weighted))].make(g)
}

// aboutStatement is an entry for a message that takes only a statement's name.
func aboutStatement(weight int, verb string, build func(string) message) choice {
	return choice{weight, func(g generator) fragment {
		name := g.statement()
		return join(fmt.Sprintf("%s(%q)", verb, name), build(name))
	}}
}

// simpleQuery is an entry for a Query with one of the texts.
func simpleQuery(weight int, texts ...string) choice {
	return choice{weight, func(g generator) fragment {
		sql := g.oneOf(texts...)
		return join(fmt.Sprintf("query(%q)", sql), query(sql))
	}}
}

func fixed(weight int, text string, messages ...message) choice {
	return choice{weight, func(generator) fragment { return join(text, messages...) }}
}

// batchFragments go before a Sync. None of them brings a ReadyForQuery.
func batchFragments() []choice {
	return []choice{
		{4, func(g generator) fragment {
			name, sql := g.statement(), g.sql()
			return join(fmt.Sprintf("parse(%q, %q)", name, sql), parse(name, sql))
		}},
		{4, func(g generator) fragment {
			name, sql := g.statement(), g.sql()
			return join(fmt.Sprintf("closeStatement(%q), parse(%[1]q, %q)", name, sql), closeStatement(name), parse(name, sql))
		}},
		{2, func(g generator) fragment {
			sql := g.sql()
			return join(fmt.Sprintf("oneShot(%q)", sql), oneShot(sql))
		}},
		{2, func(g generator) fragment {
			portal, name := g.portal(), g.statement()
			return join(fmt.Sprintf("bind(%q, %q), execute(%[1]q, 1)", portal, name), bind(portal, name), execute(portal, 1))
		}},
		aboutStatement(8, "run", func(name string) message { return run(name) }),
		aboutStatement(2, "describe", describe),
		aboutStatement(1, "closeStatement", closeStatement),
		fixed(1, `execute("p", 1)`, execute("p", 1)),
		fixed(1, `closePortal("p")`, closePortal("p")),
		fixed(1, "flush()", flush()),
		// The Close keeps a later run from starting a COPY that gets no data.
		fixed(1, `oneShot(copyIn), copyData("2\n"), copyDone(), closeStatement("")`,
			oneShot(copyIn), copyData("2\n"), copyDone(), closeStatement("")),
		fixed(1, `oneShot(divideByZero), query("COMMIT")`, oneShot(divideByZero), query("COMMIT")),
	}
}

// requests each bring exactly one ReadyForQuery.
func requests() []choice {
	return []choice{
		{30, func(g generator) fragment {
			var batch fragment
			for range g.IntN(5) {
				batch = batch.then(g.draw(batchFragments()))
			}
			return batch.then(join("syncMessage()", syncMessage()))
		}},
		{4, func(g generator) fragment { return simpleQuery(1, g.sql(), g.sql()+"; "+g.sql()).make(g) }},
		simpleQuery(8, "BEGIN", "COMMIT", "COMMIT", "ROLLBACK", "ROLLBACK", "SAVEPOINT s", "ROLLBACK TO s"),
		simpleQuery(2, "SET application_name = red", "SET application_name = blue", "SET LOCAL application_name = brief"),
		simpleQuery(2, "DEALLOCATE a", "DEALLOCATE b", "DEALLOCATE ALL", "DISCARD ALL"),
		fixed(1, `call(int4mulOID, "6", "7")`, call(int4mulOID, "6", "7")),
		fixed(1, `query(copyIn), copyData("4\n"), copyDone()`, query(copyIn), copyData("4\n"), copyDone()),
		fixed(1, `query(copyIn), copyData("8\n"), copyFail()`, query(copyIn), copyData("8\n"), copyFail()),
	}
}

func (f fragment) then(next fragment) fragment {
	return join(strings.TrimPrefix(f.text+", "+next.text, ", "), f.bytes, next.bytes)
}

// play has one client at a time pipeline a few requests, while the others' transactions stay open.
func (g generator) play(s *scriptRun, steps int) {
	for range steps {
		if g.IntN(4) == 0 {
			s.swapBackend()
		}
		who, count := g.IntN(len(s.clients)), 1+g.IntN(3)
		var step fragment
		for range count {
			step = step.then(g.draw(g.requests))
		}
		s.note("-- %c sends %s", 'A'+who, step.text)
		s.clients[who].send(step.bytes)
		s.clients[who].ready(count)
	}
}

func randomScript(seed uint64) script {
	return func(s *scriptRun) {
		for range randomClients {
			s.client()
		}
		newGenerator(seed, plainTexts(), requests()).play(s, randomSteps)
		for _, c := range s.clients {
			c.query("ROLLBACK", countEvents)
		}
	}
}

func seeds(t *testing.T) map[string]uint64 {
	number := func(variable string, otherwise uint64) uint64 {
		if os.Getenv(variable) == "" {
			return otherwise
		}
		n, err := strconv.ParseUint(os.Getenv(variable), 10, 64)
		must(t, err)
		return n
	}
	chosen := map[string]uint64{}
	last := number("TEST_SEED", number("TEST_SEEDS", defaultSeeds))
	for seed := number("TEST_SEED", 1); seed <= last; seed++ {
		chosen[fmt.Sprint("seed ", seed)] = seed
	}
	return chosen
}

func compareSeeds(t *testing.T, user string, scriptOf func(seed uint64) script) {
	each(t, seeds(t), func(t *testing.T, seed uint64) {
		// Every client can hold a backend, and a swap still finds one.
		p := startPooler(t, config{"pooler": {
			"default_pool_size": randomClients + 2, "max_pinned_connections": randomClients, "max_prepared_statements": 2 + seed%3*3,
		}})
		p.user = user
		t.Logf("repeat with TEST_SEED=%d", seed)
		compare(p, scriptOf(seed))
	})
}

func TestRandomScriptsBehaveAsDirect(t *testing.T) { compareSeeds(t, "app", randomScript) }
