//go:build linux

package main

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"time"

	"pooler/internal/testlab/pgtest"
)

// harness holds the server and the files that all runs share.
type harness struct {
	options

	server      *pgtest.Server
	standbys    []*pgtest.Server
	dir         string
	pgbenchPath string
	comparisons []comparison
	schemas     []schema // These have their databases already.
}

type measurement func(context.Context, *endpoint, workload) (result, error)

// open starts the server. Call close afterwards, even if open fails.
func (h *harness) open() (err error) {
	if err := raiseFileLimit(); err != nil {
		return err
	}
	h.pgbenchPath, err = pgtest.Tool("pgbench")
	if err != nil {
		return err
	}
	h.dir, err = os.MkdirTemp("", "pooler-bench-")
	if err != nil {
		return err
	}
	if err := os.Chmod(h.dir, 0o755); err != nil { // under root, PgBouncer reads its files as nobody
		return err
	}
	if err := h.writeCertificate(); err != nil {
		return err
	}
	// Background work is turned off, because it could slow down one target's run and not another's.
	h.server, err = pgtest.Start(pgtest.Options{Settings: settings{
		"max_connections":    strconv.Itoa(maxConnections),
		"shared_buffers":     "512MB",
		"synchronous_commit": "off",
		"autovacuum":         "off",
		"checkpoint_timeout": "1d",
		"max_wal_size":       "4GB",
	}})
	return err
}

// fillAccounts makes the tables that pgbench and the bulk workloads use.
func (h *harness) fillAccounts(ctx context.Context, database string) error {
	fill := exec.CommandContext(ctx, h.pgbenchPath, "--initialize", "--quiet", "--scale", strconv.Itoa(scale), h.server.URL(user, database))
	if out, err := fill.CombinedOutput(); err != nil {
		return fmt.Errorf("pgbench --initialize: %w\n%s", err, out)
	}
	if err := h.server.Exec(database, bulkTable()); err != nil {
		return err
	}
	// The first run would otherwise pay for filling the cache, which a sequential scan bypasses.
	return h.server.Exec(database, `SET enable_seqscan = off; SET enable_bitmapscan = off;
		SELECT sum(abalance) FROM pgbench_accounts WHERE aid > 0; CHECKPOINT`)
}

func (h *harness) close() {
	for _, standby := range h.standbys {
		standby.Stop()
	}
	if h.server != nil {
		h.server.Stop()
	}
	os.RemoveAll(h.dir)
}

// raiseFileLimit raises the limit for child processes. Go raises only its own unless told otherwise.
func raiseFileLimit() error {
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		return err
	}
	limit.Cur = limit.Max
	return syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit)
}

// compare runs every round of w and prints its rows.
func (h *harness) compare(ctx context.Context, w workload, measure measurement, columns []metric) error {
	if err := h.create(ctx, w.schema); err != nil {
		return fmt.Errorf("%s: %w", w.name, err)
	}
	if w.standbys {
		if err := h.startStandbys(); err != nil {
			return fmt.Errorf("%s: %w", w.name, err)
		}
	}
	targets := slices.DeleteFunc(slices.Clone(h.targets), func(t target) bool {
		return t.kind == direct && (w.clients > maxDirect || w.shared != nil)
	})
	all := make([]series, len(targets))
	for round := range h.rounds {
		for turn := range targets {
			i := (round + turn) % len(targets)
			r, err := h.runOnce(ctx, targets[i], w, measure)
			if err != nil {
				return fmt.Errorf("%s on %s: %w", w.name, targets[i].name, err)
			}
			if h.verbose {
				fmt.Fprint(os.Stderr, rows(fmt.Sprint(w.name, ", round ", round+1), []series{{targets[i].name, []result{r}}}, columns))
			}
			all[i] = series{targets[i].name, append(all[i].rounds, r)}
		}
	}
	fmt.Print(rows(w.name, all, columns))
	if len(all) > 1 {
		h.comparisons = append(h.comparisons, comparison{w.name, all})
	}
	return nil
}

func (h *harness) runOnce(ctx context.Context, t target, w workload, measure measurement) (result, error) {
	limit := 2*time.Duration(h.seconds)*time.Second + time.Minute
	ctx, cancel := context.WithTimeoutCause(ctx, limit, errors.New("it hung"))
	defer cancel()
	e, err := h.start(ctx, t, w)
	if err != nil {
		return nil, err
	}
	defer e.stop()
	r, err := measure(ctx, e, w)
	return r, errors.Join(err, context.Cause(ctx))
}

const password = "benchmark"

// writeCertificate writes a self-signed certificate and its key to one file.
func (h *harness) writeCertificate() error {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	template := &x509.Certificate{DNSNames: []string{"localhost"}, NotAfter: time.Now().AddDate(0, 0, 1)}
	certificate, certificateErr := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	encodedKey, keyErr := x509.MarshalPKCS8PrivateKey(key)
	text := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: encodedKey})...)
	return errors.Join(certificateErr, keyErr, os.WriteFile(filepath.Join(h.dir, certificateFile), text, 0o644))
}

// certificateFile is relative to the directory in which the poolers run.
const certificateFile = "tls.pem"

func tlsSettings() settings {
	return settings{"client_tls_sslmode": "require", "client_tls_cert_file": certificateFile, "client_tls_key_file": certificateFile}
}
