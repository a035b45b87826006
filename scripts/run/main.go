// Run starts a throwaway PostgreSQL with the pooler in front of it, until it is interrupted.
package main

import (
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"pooler/internal/testlab/pgtest"
)

const configFormat = `[pooler]
listen_addr = "127.0.0.1"
listen_port = %d
unix_socket_dir = ""
auth_file = %q
admin_users = "app"

[databases."*"]
host = %q
port = %d
`

const banner = `
PostgreSQL %d and the pooler are running. Ctrl-C stops both and deletes the data.

  export DATABASE_URL='%s'

The console:

  %s '%s' -c 'SHOW POOLS'

`

func main() {
	log.SetFlags(0)
	pooler := flag.String("pooler", "bin/pooler", "the pooler's executable")
	port := flag.Int("port", 6432, "the pooler's port")
	flag.Parse()
	if err := run(*pooler, *port); err != nil {
		log.Fatal(err)
	}
}

func run(pooler string, port int) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	psql, err := pgtest.Tool("psql")
	if err != nil {
		return err
	}
	server, err := pgtest.Start(pgtest.Options{HBA: "host all all all scram-sha-256"})
	if err != nil {
		return err
	}
	defer server.Stop()
	dir, err := os.MkdirTemp("", "pooler-run-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)

	password := rand.Text()
	users, config := filepath.Join(dir, "userlist.txt"), filepath.Join(dir, "pooler.toml")
	if err := errors.Join(
		server.Exec("postgres", "CREATE ROLE app LOGIN CREATEDB PASSWORD '"+password+"'"),
		server.Exec("postgres", "CREATE DATABASE app OWNER app"),
		os.WriteFile(users, fmt.Appendf(nil, "\"app\" %q\n", password), 0o600),
		os.WriteFile(config, fmt.Appendf(nil, configFormat, port, users, server.Host, server.Port), 0o600),
	); err != nil {
		return err
	}

	url := func(database string) string {
		return fmt.Sprintf("postgres://app:%s@127.0.0.1:%d/%s?sslmode=disable", password, port, database)
	}
	go func() {
		if awaitLogin(ctx, url("app")) {
			fmt.Printf(banner, server.Major, url("app"), psql, url("pgbouncer"))
		}
	}()
	cmd := exec.CommandContext(ctx, pooler, config)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // Ctrl-C is ours: it must not wait for clients
	if err := cmd.Run(); err != nil && ctx.Err() == nil {
		return fmt.Errorf("%s: %w (if port %d is taken, try `make run PORT=%d`)", pooler, err, port, port+1)
	}
	return nil
}

// awaitLogin reports whether a login worked before ctx ended.
func awaitLogin(ctx context.Context, url string) bool {
	for {
		select {
		case <-ctx.Done():
			return false
		case <-time.After(100 * time.Millisecond):
		}
		if conn, err := pgconn.Connect(ctx, url); err == nil {
			return conn.Close(ctx) == nil
		}
	}
}
