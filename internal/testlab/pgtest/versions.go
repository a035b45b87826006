package pgtest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// OnEachVersion runs a test on the usual PostgreSQL, and on each one that `make .tools/postgres-VERSION` has installed.
func OnEachVersion(t *testing.T, opts Options, test func(*testing.T, *Server)) {
	t.Helper()
	run := func(name, bin string) {
		t.Run(name, func(t *testing.T) {
			opts.BinDir = bin
			server, err := Start(opts)
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(server.Stop)
			test(t, server)
		})
	}
	run("default", "")
	usual, _ := BinDir() // Without local programs, the usual server is a container.
	for _, dir := range toolDirs("postgres-*") {
		bin, err := serverDir(filepath.Join(dir, "bin"))
		if err == nil && bin != usual {
			run(strings.TrimPrefix(filepath.Base(dir), "postgres-"), bin)
		}
	}
}

// toolDirs looks in .tools. Tests run in their package's directory, somewhere below the one that holds it.
func toolDirs(pattern string) []string {
	for dir, _ := os.Getwd(); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		_, err := os.Stat(filepath.Join(dir, "go.mod"))
		if err == nil {
			found, _ := filepath.Glob(filepath.Join(dir, ".tools", pattern)) // This fails only for a malformed pattern.
			return found
		}
	}
	return nil
}
