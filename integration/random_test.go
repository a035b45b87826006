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

// word is some messages, and how a failure prints them.
type word struct {
	text  string
	bytes message
}

func say(text string, messages ...message) word { return word{text, slices.Concat(messages...)} }

// choice is one entry of a vocabulary. No entry may wait for another client's lock.
type choice struct {
	weight int
	make   func(dice) word
}

// dice draws the arguments of a word from sets so small that they collide.
type dice struct {
	*rand.Rand
	texts    []string // SQL for either protocol
	requests []choice
}

func newDice(seed uint64, texts []string, requests []choice) dice {
	return dice{rand.New(rand.NewPCG(seed, 0)), texts, requests}
}

func (d dice) oneOf(values ...string) string { return values[d.IntN(len(values))] }
func (d dice) statement() string             { return d.oneOf("", "a", "b", "c", "d") }
func (d dice) portal() string                { return d.oneOf("", "p") }
func (d dice) sql() string                   { return d.oneOf(d.texts...) }

func plainTexts() []string {
	return []string{"SELECT 1", "SELECT 'two', 2", "SELECT 3.0", "SELECT generate_series(1, 3)", "TABLE fruit", countEvents,
		"INSERT INTO events VALUES (1)", "SELECT current_setting('application_name')", raiseNotice, copyOut, "",
		"SELEC", divideByZero, "BEGIN", "COMMIT", "ROLLBACK"}
}

func (d dice) draw(vocabulary []choice) word {
	var deck []choice
	for _, c := range vocabulary {
		deck = append(deck, slices.Repeat([]choice{c}, c.weight)...)
	}
	return deck[d.IntN(len(deck))].make(d)
}

// aboutStatement is an entry for a message that takes only a statement's name.
func aboutStatement(weight int, verb string, build func(string) message) choice {
	return choice{weight, func(d dice) word {
		name := d.statement()
		return say(fmt.Sprintf("%s(%q)", verb, name), build(name))
	}}
}

// simpleQuery is an entry for a Query with one of the texts.
func simpleQuery(weight int, texts ...string) choice {
	return choice{weight, func(d dice) word {
		sql := d.oneOf(texts...)
		return say(fmt.Sprintf("query(%q)", sql), query(sql))
	}}
}

func fixed(weight int, text string, messages ...message) choice {
	return choice{weight, func(dice) word { return say(text, messages...) }}
}

// batchWords go before a Sync. None of them brings a ReadyForQuery.
func batchWords() []choice {
	return []choice{
		{4, func(d dice) word {
			name, sql := d.statement(), d.sql()
			return say(fmt.Sprintf("parse(%q, %q)", name, sql), parse(name, sql))
		}},
		{4, func(d dice) word {
			name, sql := d.statement(), d.sql()
			return say(fmt.Sprintf("closeStatement(%q), parse(%[1]q, %q)", name, sql), closeStatement(name), parse(name, sql))
		}},
		{2, func(d dice) word {
			sql := d.sql()
			return say(fmt.Sprintf("oneShot(%q)", sql), oneShot(sql))
		}},
		{2, func(d dice) word {
			portal, name := d.portal(), d.statement()
			return say(fmt.Sprintf("bind(%q, %q), execute(%[1]q, 1)", portal, name), bind(portal, name), execute(portal, 1))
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
		{30, func(d dice) word {
			var batch word
			for range d.IntN(5) {
				batch = batch.then(d.draw(batchWords()))
			}
			return batch.then(say("syncMessage()", syncMessage()))
		}},
		{4, func(d dice) word { return simpleQuery(1, d.sql(), d.sql()+"; "+d.sql()).make(d) }},
		simpleQuery(8, "BEGIN", "COMMIT", "COMMIT", "ROLLBACK", "ROLLBACK", "SAVEPOINT s", "ROLLBACK TO s"),
		simpleQuery(2, "SET application_name = red", "SET application_name = blue", "SET LOCAL application_name = brief"),
		simpleQuery(2, "DEALLOCATE a", "DEALLOCATE b", "DEALLOCATE ALL", "DISCARD ALL"),
		fixed(1, `call(int4mulOID, "6", "7")`, call(int4mulOID, "6", "7")),
		fixed(1, `query(copyIn), copyData("4\n"), copyDone()`, query(copyIn), copyData("4\n"), copyDone()),
		fixed(1, `query(copyIn), copyData("8\n"), copyFail()`, query(copyIn), copyData("8\n"), copyFail()),
	}
}

func (w word) then(next word) word {
	return say(strings.TrimPrefix(w.text+", "+next.text, ", "), w.bytes, next.bytes)
}

// play has one client at a time pipeline a few requests, while the others' transactions stay open.
func (d dice) play(s *scene, steps int) {
	for range steps {
		if d.IntN(4) == 0 {
			s.swapBackend()
		}
		who, count := d.IntN(len(s.clients)), 1+d.IntN(3)
		var step word
		for range count {
			step = step.then(d.draw(d.requests))
		}
		s.note("-- %c sends %s", 'A'+who, step.text)
		s.clients[who].send(step.bytes)
		s.clients[who].ready(count)
	}
}

func randomScript(seed uint64) script {
	return func(s *scene) {
		for range randomClients {
			s.client()
		}
		newDice(seed, plainTexts(), requests()).play(s, randomSteps)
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
