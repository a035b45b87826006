// Package pgtest starts throwaway PostgreSQL servers for tests, benchmarks and `make run`.
//
// A server listens on loopback only, keeps nothing (fsync is off), and goes away with its files when the
// process that started it ends, however it ends. Started by root, it runs as nobody.
//
// The programs come from PG_BINDIR, else from this machine (the project's .tools, PATH, pg_config, Debian's
// and Homebrew's directories), else from a container where a Docker engine answers. Having none is an error.
package pgtest
