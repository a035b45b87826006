package integration

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"pooler/internal/testlab/pgtest"
)

// hangTimeout is how long a test waits before it calls something a hang. It is never a measure of speed.
const hangTimeout = 20 * time.Second

// TestMain sets these before any test runs.
var (
	executable   string
	sharedServer *pgtest.Server
	// sharedStandby is nil without READ_ROUTING.
	sharedStandby *pgtest.Server
)

func TestMain(m *testing.M) {
	if err := runSuite(m); err != nil {
		log.Fatal(err)
	}
}

func runSuite(m *testing.M) error {
	dir, err := os.MkdirTemp("", "pooler-build-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	executable = os.Getenv("TEST_BINARY")
	if executable == "" {
		executable = filepath.Join(dir, "pooler")
		if err := build(executable); err != nil {
			return err
		}
	}
	sharedServer, err = startServer()
	if err != nil {
		return err
	}
	defer sharedServer.Stop()
	if os.Getenv("READ_ROUTING") == "1" {
		sharedStandby, err = sharedServer.Standby()
		if err != nil {
			return err
		}
		defer sharedStandby.Stop()
	}
	m.Run()
	return nil
}

func raceEnabled() bool { return os.Getenv("RACE") == "1" }

func build(output string) error {
	race, cgo := "-race=false", "CGO_ENABLED=0"
	if raceEnabled() {
		race, cgo = "-race", "CGO_ENABLED=1"
	}
	cmd := exec.CommandContext(context.Background(), "go", "build", race, "-o", output, "../cmd/pooler")
	cmd.Env = append(os.Environ(), cgo)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("build the pooler: %w\n%s", err, out)
	}
	return nil
}

// command prepares a program that the caller's own PG*, POOLER_* and OTEL_* variables cannot redirect.
func command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env = []string{"LC_ALL=C"}
	for _, variable := range os.Environ() {
		if !slices.ContainsFunc([]string{"PG", "POOLER_", "OTEL_", "NOTIFY_SOCKET="}, func(prefix string) bool { return strings.HasPrefix(variable, prefix) }) {
			cmd.Env = append(cmd.Env, variable)
		}
	}
	return cmd
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("%q is missing from:\n%s", part, text)
		}
	}
}

// eventually polls until get returns want.
func eventually[T comparable](t *testing.T, what string, want T, get func() T) {
	t.Helper()
	deadline := time.Now().Add(hangTimeout)
	poll := time.NewTicker(5 * time.Millisecond)
	defer poll.Stop()
	for got := get(); got != want; got = get() {
		if now := <-poll.C; now.After(deadline) {
			t.Fatalf("%s: still %v after %v, want %v", what, got, hangTimeout, want)
		}
	}
}

// each runs a table of named cases as parallel subtests.
func each[T any](t *testing.T, cases map[string]T, run func(*testing.T, T)) {
	t.Parallel()
	for name, value := range cases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			run(t, value)
		})
	}
}

func freePort(t *testing.T) int {
	t.Helper()
	port, err := pgtest.FreePort()
	must(t, err)
	return port
}
