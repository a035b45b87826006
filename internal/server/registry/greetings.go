package registry

import (
	"strings"
	"sync"
	"time"

	"pooler/internal/pool"
	"pooler/internal/proto"
	"pooler/internal/sql/settings"
)

const (
	// greetingLifetime is how long logins go by a backend's report before one of them asks again.
	greetingLifetime = 1500 * time.Millisecond
	// waitInterval spaces the logins that wait in vain for a busy pool's backend.
	waitInterval = 5 * time.Second
	maxGreetings = 256
)

// Greetings remembers the parameters that a pool's backends report, so that most logins need no backend.
type Greetings struct {
	mu sync.Mutex
	// plain is what a backend reports before anything is set. It is a client's greeting only if no connect_query changes it.
	plain           greeting
	hasConnectQuery bool
	// byStartup has what a backend has reported under a client's startup parameters.
	byStartup map[settings.Values]greeting
	// No greeting from before expiredAt is current, and no login waits for a busy pool before nextWaitAt.
	expiredAt, nextWaitAt pool.Instant
}

type greeting struct {
	parameters settings.Values
	learnedAt  pool.Instant
}

// splitName takes application_name, which often differs for each client, out of startup parameters. It leaves one
// that the server would shorten or escape.
func splitName(startup settings.Values) (rest settings.Values, name string, split bool) {
	name, split = startup.Lookup(proto.ApplicationName)
	if !split || len(name) > proto.MaxName || strings.ContainsFunc(name, func(r rune) bool { return r < ' ' || r > '~' }) {
		return startup, "", false
	}
	return startup.Without(proto.ApplicationName), name, true
}

// Current returns what a backend has reported under these startup parameters, if that is recent enough to go by.
func (g *Greetings) Current(startup settings.Values) (settings.Values, bool) { return g.find(startup) }

// Last is Current for a login that can get no backend. It takes a report of any age.
func (g *Greetings) Last(startup settings.Values) (settings.Values, bool) {
	parameters, _ := g.find(startup)
	return parameters, !parameters.Empty()
}

func (g *Greetings) find(startup settings.Values) (parameters settings.Values, current bool) {
	rest, name, split := splitName(startup)
	g.mu.Lock()
	found := g.findLocked(rest)
	current = g.isCurrentLocked(found)
	g.mu.Unlock()
	if split && !found.parameters.Empty() {
		return found.parameters.With(proto.ApplicationName, name), current
	}
	return found.parameters, current
}

func (g *Greetings) findLocked(rest settings.Values) greeting {
	if g.isPlainLocked(rest) {
		return g.plain
	}
	return g.byStartup[rest]
}

func (g *Greetings) isPlainLocked(rest settings.Values) bool {
	return rest.Empty() && !g.hasConnectQuery
}

func (g *Greetings) isCurrentLocked(found greeting) bool {
	return !found.parameters.Empty() && found.learnedAt > max(g.expiredAt, pool.Now()-greetingLifetime)
}

// Plain returns what a backend has last reported before anything was set.
func (g *Greetings) Plain() settings.Values {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.plain.parameters
}

// Guess assumes that the server will report the startup parameters as the client has spelled them.
func (g *Greetings) Guess(startup settings.Values) (settings.Values, bool) {
	g.mu.Lock()
	values := g.plain.parameters.Map()
	g.mu.Unlock()
	for name := range values {
		if value, ok := startup.Lookup(strings.ToLower(name)); ok {
			values[name] = settings.Canonical(name, value, values[name])
		}
	}
	return settings.Of(values), len(values) > 0
}

// WorthWaiting reports whether a login should queue in a busy pool, because Last or Guess may be out of date.
func (g *Greetings) WorthWaiting(startup settings.Values) bool {
	rest, _, _ := splitName(startup)
	g.mu.Lock()
	defer g.mu.Unlock()
	found := g.findLocked(rest)
	if found.parameters.Empty() {
		found = g.plain
	}
	return !g.isCurrentLocked(found) && pool.Now() >= g.nextWaitAt
}

// WaitedInVain notes that a login has queued and got no backend.
func (g *Greetings) WaitedInVain() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.nextWaitAt = pool.Now() + waitInterval
}

// Learn keeps what a backend has just reported under a client's startup parameters.
func (g *Greetings) Learn(startup, parameters settings.Values) {
	rest, _, split := splitName(startup)
	g.mu.Lock()
	defer g.mu.Unlock()
	if split {
		parameters = parameters.With(proto.ApplicationName, g.plain.parameters.Get(proto.ApplicationName))
	}
	g.nextWaitAt = 0
	if g.isPlainLocked(rest) {
		g.learnPlainLocked(parameters)
		return
	}
	_, known := g.byStartup[rest]
	if g.byStartup == nil || !known && len(g.byStartup) >= maxGreetings {
		g.byStartup = map[settings.Values]greeting{}
	}
	g.byStartup[rest] = greeting{parameters, pool.Now()}
}

// LearnPlain keeps what a new backend has reported.
func (g *Greetings) LearnPlain(parameters settings.Values) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.learnPlainLocked(parameters)
}

// learnPlainLocked drops the other greetings if it has news, since they are then out of date too.
func (g *Greetings) learnPlainLocked(parameters settings.Values) {
	if parameters != g.plain.parameters {
		g.byStartup = nil
	}
	g.plain = greeting{parameters, pool.Now()}
}

// LearnPromotion corrects every greeting. So even a pool with no backend to spare stops turning away the clients that
// look for a primary.
func (g *Greetings) LearnPromotion() {
	const name = "in_hot_standby"
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.plain.parameters.Get(name) == "on" {
		g.plain.parameters = g.plain.parameters.With(name, "off")
	}
	for startup, old := range g.byStartup {
		g.byStartup[startup] = greeting{old.parameters.With(name, "off"), old.learnedAt}
	}
}

// Expire makes the next logins ask a backend, if they can get one.
func (g *Greetings) Expire() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.expiredAt = pool.Now()
}

func (g *Greetings) forget(hasConnectQuery bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.byStartup, g.hasConnectQuery = nil, hasConnectQuery
	g.expiredAt, g.nextWaitAt = pool.Now(), 0
}

func (g *Greetings) forgetAll() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.plain, g.byStartup = greeting{}, nil
}
