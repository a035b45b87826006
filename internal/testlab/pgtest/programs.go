package pgtest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// ErrNotInstalled means that PG_BINDIR is unset and this machine has no PostgreSQL server programs.
var ErrNotInstalled = errors.New("PostgreSQL is not installed: run `make postgres`, or set PG_BINDIR to the directory that holds initdb")

// BinDir returns the directory of the local PostgreSQL programs.
func BinDir() (string, error) {
	if dir := os.Getenv("PG_BINDIR"); dir != "" {
		bin, err := serverDir(dir)
		if err != nil {
			return "", fmt.Errorf("PG_BINDIR holds no PostgreSQL server: %w", err)
		}
		return bin, nil
	}
	for _, dir := range candidates() {
		if bin, err := serverDir(dir); err == nil {
			return bin, nil
		}
	}
	return "", ErrNotInstalled
}

// Tool returns the path of a program that comes with the server, such as psql, pgbench or pg_dump.
func Tool(name string) (string, error) {
	bin, err := BinDir()
	if useContainer(err) {
		return containerTool(name)
	}
	if err != nil {
		return "", err
	}
	return exec.LookPath(filepath.Join(bin, name))
}

// serverDir follows links, because the other programs lie beside the real postgres.
func serverDir(dir string) (string, error) {
	postgres, err := filepath.EvalSymlinks(filepath.Join(dir, "postgres"))
	if err != nil {
		return "", err
	}
	return filepath.Abs(filepath.Dir(postgres))
}

func candidates() []string {
	var dirs []string
	// Tests run in their package's directory, somewhere below .tools.
	for dir, _ := os.Getwd(); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			dirs = append(dirs, filepath.Join(dir, ".tools", "postgres", "bin"))
			break
		}
	}
	dirs = append(dirs, filepath.SplitList(os.Getenv("PATH"))...)
	if out, err := exec.CommandContext(context.Background(), "pg_config", "--bindir").Output(); err == nil {
		dirs = append(dirs, strings.TrimSpace(string(out)))
	}
	for _, pattern := range []string{
		"/usr/lib/postgresql/*/bin",
		"/opt/homebrew/opt/postgresql*/bin",
		"/usr/local/opt/postgresql*/bin",
	} {
		found, _ := filepath.Glob(pattern) // fails only for a malformed pattern
		slices.Reverse(found)              // newest first
		dirs = append(dirs, found...)
	}
	return dirs
}
