package registry

import (
	"strings"
	"sync"

	"pooler/internal/proto"
	"pooler/internal/sql/settings"
)

// Greetings remembers the parameters that a pool's backends report at login, so that a client's login needs no backend.
type Greetings struct {
	mu sync.Mutex
	// plain is what the newest backend has reported. It is a client's greeting only if no connect_query changes it.
	plain           settings.Values
	hasConnectQuery bool
	// byStartup has what a backend has reported under a client's startup parameters.
	byStartup map[settings.Values]settings.Values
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

// For returns what a backend has reported under these startup parameters, if one has.
func (g *Greetings) For(startup settings.Values) (settings.Values, bool) {
	rest, name, split := splitName(startup)
	g.mu.Lock()
	parameters, ok := g.byStartup[rest]
	if rest.Empty() && !g.hasConnectQuery {
		parameters, ok = g.plain, !g.plain.Empty()
	}
	g.mu.Unlock()
	if ok && split {
		parameters = parameters.With(proto.ApplicationName, name)
	}
	return parameters, ok
}

// Guess assumes that the server will report the startup parameters as the client has spelled them.
func (g *Greetings) Guess(startup settings.Values) (settings.Values, bool) {
	g.mu.Lock()
	values := g.plain.Map()
	g.mu.Unlock()
	for name := range values {
		if value, ok := startup.Lookup(strings.ToLower(name)); ok {
			values[name] = settings.Canonical(name, value, values[name])
		}
	}
	return settings.Of(values), len(values) > 0
}

// Learn keeps what a backend has reported under a client's startup parameters.
func (g *Greetings) Learn(startup, parameters settings.Values) {
	const maxGreetings = 256
	rest, _, split := splitName(startup)
	g.mu.Lock()
	defer g.mu.Unlock()
	if split {
		parameters = parameters.With(proto.ApplicationName, g.plain.Get(proto.ApplicationName))
	}
	if g.byStartup == nil || len(g.byStartup) >= maxGreetings {
		g.byStartup = map[settings.Values]settings.Values{}
	}
	g.byStartup[rest] = parameters
}

// LearnPlain keeps what a new backend has reported. If that is news, the other greetings are out of date too.
func (g *Greetings) LearnPlain(parameters settings.Values) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if parameters != g.plain {
		g.plain, g.byStartup = parameters, nil
	}
}

func (g *Greetings) forget(hasConnectQuery bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.byStartup, g.hasConnectQuery = nil, hasConnectQuery
}

func (g *Greetings) forgetAll() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.plain, g.byStartup = settings.Values{}, nil
}
