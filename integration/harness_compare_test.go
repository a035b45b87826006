package integration

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
)

// script is a sequence of steps for any number of clients. All that they read is compared, so it needs no assertions.
type script func(*scriptRun)

// scriptRun is one run of a script, directly or through the pooler.
type scriptRun struct {
	target
	db         *database
	transcript []string
	clients    []*client
	// These are set only in the pooled run. parked always holds one backend, and spare takes over at the next swap.
	parked, spare *client
}

// compareAll plays each script on a pool that leaves its clients one backend to share.
func compareAll(t *testing.T, settings table, scripts map[string]script) {
	compareAllAs(t, "app", settings, scripts)
}

func compareAllAs(t *testing.T, user string, settings table, scripts map[string]script) {
	each(t, scripts, func(t *testing.T, play script) {
		keys := table{"default_pool_size": 2}
		maps.Copy(keys, settings)
		p := startPooler(t, config{"pooler": keys})
		p.user = user
		compare(p, play)
	})
}

// inBothProtocols makes two scripts of each list of statements. play gets a function that runs the list.
func inBothProtocols(lists map[string][]string, play func(s *scriptRun, steps func(*client))) map[string]script {
	scripts := map[string]script{}
	for name, statements := range lists {
		for protocol, send := range protocols() {
			scripts[name+", "+protocol] = func(s *scriptRun) {
				play(s, func(c *client) {
					for _, sql := range statements {
						send(c, sql)
					}
				})
			}
		}
	}
	return scripts
}

// compare fails unless the script's clients read the same from p as from PostgreSQL itself.
func compare(p *pooler, play script) {
	t := p.t
	t.Helper()
	direct := &scriptRun{target: p.db.direct().as(p.user), db: p.db}
	play(direct)
	if len(direct.transcript) == 0 {
		t.Fatal("the script read nothing")
	}
	direct.end()
	p.db.admin.exec(schema)
	p.db.admin.exec(p.db.additions)

	p.routeToSharedStandby()
	pooled := &scriptRun{target: p.target, db: p.db, parked: p.connect(), spare: p.connect()}
	pooled.parked.hold()
	defer func() { // also after a hang, whose cause is often an earlier difference
		if report := firstDifference(direct.transcript, pooled.transcript); report != "" {
			t.Error(report)
		}
	}()
	play(pooled)
	pooled.end()
}

// client logs in with startup parameters given as name, value, name, value.
func (s *scriptRun) client(startup ...string) *client {
	s.t.Helper()
	g := s.target
	for pair := range slices.Chunk(startup, 2) {
		g = g.with(pair[0], pair[1])
	}
	c := g.connect()
	name := 'A' + rune(len(s.clients))
	s.clients = append(s.clients, c)
	noted := map[string]string{}
	c.observe = func(r reply) {
		if r.kind == 'S' { // the pooler may repeat or reorder these: only the resulting values count
			return
		}
		s.note("%c: %v", name, r)
		if r.kind != 'Z' {
			return
		}
		for _, setting := range slices.Sorted(maps.Keys(c.reported)) {
			if old, known := noted[setting]; !known || old != c.reported[setting] {
				s.note("%c: knows %s = %q", name, setting, c.reported[setting])
			}
		}
		maps.Copy(noted, c.reported)
	}
	return c
}

// note adds a line to what is compared. A failure lists all earlier lines that start with "--".
func (s *scriptRun) note(format string, args ...any) {
	s.transcript = append(s.transcript, fmt.Sprintf(format, args...))
}

// swapBackend takes a free backend away and gives the parked one back. In a pool of two, the next step
// therefore runs on the other backend, and a second swap returns to the first with whatever was left there.
func (s *scriptRun) swapBackend() {
	s.t.Helper()
	s.note("-- swap")
	if s.parked != nil {
		s.spare.hold()
		s.parked.exec("COMMIT")
		s.parked, s.spare = s.spare, s.parked
	}
}

// everywhere has the clients take turns to run sql on both backends, in both protocols.
func (s *scriptRun) everywhere(sql string, clients ...*client) {
	s.t.Helper()
	for range 2 {
		for _, c := range clients {
			c.query(sql)
			c.batch(oneShot(sql))
		}
		s.swapBackend()
	}
}

func (s *scriptRun) end() {
	s.swapBackend() // hangs if an idle client still holds one
	for _, c := range s.clients {
		c.vanish()
	}
}

func firstDifference(direct, pooled []string) string {
	if slices.Equal(direct, pooled) {
		return ""
	}
	at := 0
	for at < min(len(direct), len(pooled)) && direct[at] == pooled[at] {
		at++
	}
	excerpt := func(lines []string, from, to int) string {
		return "\n  " + strings.Join(lines[max(from, 0):min(to, len(lines))], "\n  ")
	}
	steps := slices.DeleteFunc(slices.Clone(direct[:at]), func(line string) bool { return !strings.HasPrefix(line, "--") })
	return fmt.Sprintf("steps so far:%s\nthe replies differ after:%s\ndirect:%s\npooled:%s",
		excerpt(steps, 0, at), excerpt(direct, at-10, at), excerpt(direct, at, at+6), excerpt(pooled, at, at+6))
}

func TestSwapBackendReallyAlternatesBetweenTwoBackends(t *testing.T) {
	t.Parallel()
	p := startPooler(t, config{"pooler": {"default_pool_size": 2}})
	s := &scriptRun{target: p.target, parked: p.connect(), spare: p.connect()}
	parked, c := s.parked.hold(), s.client()
	first := c.backendPID()
	s.swapBackend()
	equal(t, "backend after one swap", c.backendPID(), parked)
	s.swapBackend()
	equal(t, "backend after two swaps", c.backendPID(), first)
}
