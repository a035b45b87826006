package config

import (
	"slices"
	"strings"
	"testing"
)

func TestSharingBackendsWithoutTrackingGivesTheLineToAdd(t *testing.T) {
	const start = "[databases]\napp = host=db\n[pgbouncer]\n"
	for text, want := range map[string]bool{
		start:                               false,
		start + "pool_mode = transaction\n": true,
		start + "pool_mode = transaction\ntrack_session_state = 1\n":      false,
		start + "[users]\nweb = pool_mode=statement\n":                    true,
		"[databases]\napp = host=db pool_mode=transaction\n[pgbouncer]\n": true,
	} {
		got := slices.ContainsFunc(mustLoad(t, iniWith(t, text)).Warnings(), func(warning string) bool {
			return strings.Contains(warning, "track_session_state = 1")
		})
		if got != want {
			t.Errorf("%q: warned %v, want %v", text, got, want)
		}
	}
}

func TestADatabaseAddsToTheStatefulFunctions(t *testing.T) {
	c := mustLoad(t, iniWith(t, "[databases]\napp = host=db stateful_functions='b, c' session_state_check=always\n[pgbouncer]\nstateful_functions = a\n"))
	equal(t, c.StatefulFunctionsOf(c.Databases["app"]), []string{"a", "b", "c"})
	equal(t, c.Pool(c.Databases["app"], "web").SessionStateCheck, CheckAlways)
}
