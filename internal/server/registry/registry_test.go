package registry

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pooler/internal/auth"
	"pooler/internal/config"
	"pooler/internal/observe/stats"
	"pooler/internal/process/instance"
	"pooler/internal/server/upstream"
)

// These tests need no server, because a pool dials only for a waiter.

const twoDatabases = `
[pooler]
max_user_client_connections = 3
[databases.shop]
host = "127.0.0.1"
max_db_client_connections = 2
[databases.forced]
host = "127.0.0.1"
user = "app"
`

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func load(t *testing.T, text string) *config.Config {
	file := filepath.Join(t.TempDir(), "pooler.toml")
	must(t, os.WriteFile(file, []byte(text), 0o600))
	cfg, err := config.Load(config.Source{File: file})
	must(t, err)
	return cfg
}

func newRegistry(t *testing.T, text string) *Registry {
	pooler, err := instance.New(load(t, text))
	must(t, err)
	servers := upstream.New(pooler, nil)
	r := New(pooler, servers, nil)
	r.Configure(pooler.Config(), func() {})
	t.Cleanup(func() {
		r.Close(context.Background())
		servers.Budget.Close()
		servers.Resolver.Close()
		must(t, pooler.Pacer.Close())
	})
	return r
}

// join takes "database/user".
func join(r *Registry, client string) (*Route, error) {
	database, user, _ := strings.Cut(client, "/")
	return r.Join(database, user, auth.Credential{})
}

func expectError(t *testing.T, what string, err error, want string) {
	t.Helper()
	if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
		t.Errorf("%s: got %v, want %q", what, err, want)
	}
}

func TestWhoMayJoin(t *testing.T) {
	for _, test := range []struct {
		earlier      []string
		command      func(*Registry)
		client, want string
	}{
		{client: "shop/ann"},
		{client: "absent/ann", want: "no such database: absent"},
		{earlier: []string{"shop/ann", "shop/bob"}, client: "shop/cy", want: "max_db_client_connections"},
		{earlier: []string{"shop/ann", "forced/ann", "forced/ann"}, client: "forced/ann", want: "max_user_client_connections"},
		{earlier: []string{"shop/ann", "forced/ann", "forced/ann"}, client: "forced/bob"},
		{command: func(r *Registry) { must(t, r.SetDisabled("shop", true)) }, client: "shop/ann", want: "is disabled"},
		{command: func(r *Registry) { must(t, r.SetDisabled("forced", true)) }, client: "shop/ann"},
		{command: func(r *Registry) { r.Stop(false) }, client: "shop/ann", want: "shutting down"},
	} {
		r := newRegistry(t, twoDatabases)
		var routes []*Route
		for _, client := range test.earlier {
			route, err := join(r, client)
			must(t, err)
			routes = append(routes, route)
		}
		if test.command != nil {
			test.command(r)
		}
		_, err := join(r, test.client)
		expectError(t, test.client, err, test.want)
		if err != nil && len(routes) > 0 {
			r.Leave(routes[0])
			_, err = join(r, test.client)
			expectError(t, test.client+" after another has left", err, "")
		}
	}
}

func TestAReloadReroutesAClient(t *testing.T) {
	for text, want := range map[string]string{
		twoDatabases: "ann",
		"[databases.shop]\nhost = \"127.0.0.1\"\nuser = \"app\"": "app",
		"[databases.other]\nhost = \"127.0.0.1\"":                "",
	} {
		r := newRegistry(t, twoDatabases)
		old, err := join(r, "shop/ann")
		must(t, err)
		cfg, err := r.pooler.Load(load(t, text))
		must(t, err)
		var route *Route
		r.Configure(cfg, func() { route = r.Reroute(old) })
		if (route == nil) != (want == "") {
			t.Fatalf("%q gave the route %v", text, route)
		}
		if route != nil && (route.Home().User != want || route.Has(old.Home()) != (want == "ann") || route.Home().Clients() != 1) {
			t.Errorf("%q leads to the pool of %s, with %d clients", text, route.Home().User, route.Home().Clients())
		}
	}
}

func TestPausesFollowPgBouncer(t *testing.T) {
	for _, test := range []struct {
		commands, want string
		paused         []string
		state          stats.RunState
	}{
		{commands: "pause shop", paused: []string{"shop"}, state: stats.Running},
		{commands: "pause shop,pause ", paused: []string{"shop", ""}, state: stats.Paused},
		{commands: "pause shop,resume shop", state: stats.Running},
		{commands: "pause ,pause shop", want: "already suspended/paused", paused: []string{""}, state: stats.Paused},
		{commands: "pause ,kill shop,resume ", paused: []string{"shop"}, state: stats.Running},
		{commands: "suspend ,pause ", want: "already suspended/paused", state: stats.Suspended},
		{commands: "suspend ,resume ", state: stats.Running},
		{commands: "resume shop", want: "database shop is not paused", state: stats.Running},
		{commands: "pause absent", want: "no such database", state: stats.Running},
	} {
		r := newRegistry(t, twoDatabases)
		var all error
		for command := range strings.SplitSeq(test.commands, ",") {
			var err error
			switch verb, name, _ := strings.Cut(command, " "); verb {
			case "resume":
				err = r.Resume(name)
			case "suspend":
				_, err = r.Suspend(t.Context())
			default:
				_, err = r.BeginPause(name, verb == "kill")
			}
			all = errors.Join(all, err)
		}
		expectError(t, test.commands, all, test.want)
		if paused, _ := r.Restrictions(); !slices.Equal(paused, test.paused) || r.State() != test.state {
			t.Errorf("%s: %q are paused, and the state is %v", test.commands, paused, r.State())
		}
		// A pool that is made during a pause is paused too.
		route, err := join(r, "shop/ann")
		must(t, err)
		if route.Home().Backends.Exhausted() != (len(test.paused) > 0) {
			t.Errorf("%s: the new pool does not follow", test.commands)
		}
	}
}

func TestTheFallbackForgetsItsOldestUnusedDatabaseAndRefusesWhenAllAreInUse(t *testing.T) {
	r := &Registry{databases: map[string]*database{}, pooler: new(instance.Instance)}
	r.pooler.SetConfig(&instance.Config{Config: new(config.Config)})
	for n := range 10_000 {
		name := strconv.Itoa(n)
		r.databases[name] = &database{name: name, entry: &config.Database{Auto: true}, clients: 1}
	}
	expectError(t, "a new name", r.makeRoomLocked("new"), "at most 10000 databases")
	expectError(t, "a name in use", r.makeRoomLocked("7"), "")
	older, newer := r.databases["1"], r.databases["2"]
	older.clients, newer.clients, newer.usedAt = 0, 0, 1
	if err := r.makeRoomLocked("new"); err != nil || r.databases["1"] != nil || r.databases["2"] == nil {
		t.Errorf("got %v, and kept %d databases", err, len(r.databases))
	}
}
