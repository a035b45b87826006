//go:build linux

package main

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// These are the columns that routing adds.
const (
	standbyShare   metric = "% on standbys"
	primaryQueries metric = "primary's queries per 100 reads"
)

func standbyWorkloads() []specialWorkload {
	columns := []metric{tps, p50, p99, standbyShare, primaryQueries}
	reading := func(name string, clients, writes int) specialWorkload {
		w := workload{name: name, clients: clients, args: []string{"-S", "-n"}, standbys: true, shared: settings{"admin_users": user}}
		return specialWorkload{w, func(h *harness, ctx context.Context, e *endpoint, w workload) (result, error) {
			return h.readBesideWrites(ctx, e, w, writes)
		}, columns}
	}
	return []specialWorkload{reading("standbys-64", 64, 0), reading("standbys-64-writes", 64, 200), reading("standbys-1-writes", 1, 200)}
}

// startStandbys is called as late as possible, since they would slow the other workloads down.
func (h *harness) startStandbys() error {
	for len(h.standbys) < 2 {
		standby, err := h.server.Standby()
		if err != nil {
			return err
		}
		h.standbys = append(h.standbys, standby)
	}
	return nil
}

// readBesideWrites is pgbench beside a direct writer, which commits so many times a second.
func (h *harness) readBesideWrites(ctx context.Context, e *endpoint, w workload, perSecond int) (result, error) {
	writer, err := pgconn.Connect(ctx, h.server.URL(user, database)+"&synchronous_commit=on")
	if err != nil {
		return nil, err
	}
	defer writer.Close(ctx)
	before, err := h.primaryTransactions(ctx)
	if err != nil {
		return nil, err
	}
	stop, stopped, writes := make(chan struct{}), make(chan error), 0
	go func() { stopped <- writeSteadily(ctx, writer, perSecond, stop, &writes) }()
	r, err := h.pgbench(ctx, e, w)
	close(stop)
	if err := errors.Join(err, <-stopped); err != nil {
		return nil, err
	}
	onStandbys, isOurs := sumOf(ctx, e, "SHOW HOSTS", "standby_reads")
	onPrimary, _ := sumOf(ctx, e, "SHOW READS", "reads")
	if isOurs != nil {
		return r, nil //nolint:nilerr // PgBouncer has no such command.
	}
	// A backend reports its counts when it ends.
	e.stop()
	_ = writer.Close(ctx)
	time.Sleep(200 * time.Millisecond)
	after, err := h.primaryTransactions(ctx)
	r[standbyShare] = 100 * onStandbys / (onStandbys + onPrimary)
	r[primaryQueries] = 100 * (after - before - float64(writes)) / (onStandbys + onPrimary)
	return r, err
}

func writeSteadily(ctx context.Context, conn *pgconn.PgConn, perSecond int, stop <-chan struct{}, writes *int) error {
	if perSecond == 0 {
		return nil
	}
	ticker := time.NewTicker(time.Second / time.Duration(perSecond))
	defer ticker.Stop()
	for {
		select {
		case <-stop:
			return nil
		case <-ticker.C:
		}
		*writes++
		if err := conn.Exec(ctx, "UPDATE pgbench_accounts SET abalance = abalance + 1 WHERE aid = "+strconv.Itoa(*writes)).Close(); err != nil {
			return err
		}
	}
}

func (h *harness) primaryTransactions(ctx context.Context) (float64, error) {
	return sumAt(ctx, h.server.URL(user, database), "SELECT xact_commit FROM pg_stat_database WHERE datname = current_database()", "xact_commit")
}

func sumOf(ctx context.Context, e *endpoint, command, column string) (float64, error) {
	return sumAt(ctx, strings.Replace(e.url, "/"+database+"?", "/pgbouncer?", 1), command, column)
}

// sumAt adds up a column of a query's result.
func sumAt(ctx context.Context, url, sql, column string) (sum float64, _ error) {
	conn, err := pgconn.Connect(ctx, url)
	if err != nil {
		return 0, err
	}
	defer conn.Close(ctx)
	results, err := conn.Exec(ctx, sql).ReadAll()
	if err != nil {
		return 0, err
	}
	for i, field := range results[0].FieldDescriptions {
		for _, row := range results[0].Rows {
			if n, err := strconv.ParseFloat(string(row[i]), 64); err == nil && field.Name == column {
				sum += n
			}
		}
	}
	return sum, nil
}
