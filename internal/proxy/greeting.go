package proxy

import (
	"strings"

	"pooler/internal/proto"
	"pooler/internal/sql/settings"
)

const (
	applicationName = "application_name"
	maxGreetings    = 256
)

// splitName takes application_name, which often differs for each client, out of startup parameters. It leaves one
// that the server would shorten or escape.
func splitName(defaults settings.Values) (rest settings.Values, name string, split bool) {
	name, split = defaults.Lookup(applicationName)
	if !split || len(name) > proto.MaxName || strings.ContainsFunc(name, func(r rune) bool { return r < ' ' || r > '~' }) {
		return defaults, "", false
	}
	return defaults.Without(applicationName), name, true
}

// greetingFor returns what a backend has reported under these startup parameters, if one has.
func (g *group) greetingFor(defaults settings.Values) (settings.Values, bool) {
	rest, name, split := splitName(defaults)
	g.mu.Lock()
	parameters, ok := g.greetings[rest]
	if rest.Empty() && g.settings.Database.ConnectQuery == "" { // which may change what the login reported
		parameters, ok = g.parameters, !g.parameters.Empty()
	}
	g.mu.Unlock()
	if ok && split {
		parameters = parameters.With(applicationName, name)
	}
	return parameters, ok
}

func (g *group) learnGreeting(defaults, parameters settings.Values) {
	rest, _, split := splitName(defaults)
	g.mu.Lock()
	defer g.mu.Unlock()
	if split {
		parameters = parameters.With(applicationName, g.parameters.Get(applicationName))
	}
	if g.greetings == nil || len(g.greetings) >= maxGreetings {
		g.greetings = map[settings.Values]settings.Values{}
	}
	g.greetings[rest] = parameters
}

func (g *group) forgetGreetings() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.greetings = nil
}

// guessGreeting assumes that the server will report the startup parameters as the client spelled them.
func (g *group) guessGreeting(defaults settings.Values) (settings.Values, bool) {
	g.mu.Lock()
	values := g.parameters.Map()
	g.mu.Unlock()
	for name := range values {
		if value, ok := defaults.Lookup(strings.ToLower(name)); ok {
			values[name] = settings.Canonical(name, value, values[name])
		}
	}
	return settings.Of(values), len(values) > 0
}
