//go:build linux

package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// operation is one transaction of a workload that pgbench cannot run.
type operation func(context.Context, *pgconn.PgConn) error

// The bulk workloads move 4,096 rows of 1 kB in each transaction.
const (
	bulkRows  = 4096
	bulkWidth = 1000
)

func bulkTable() string {
	return fmt.Sprintf("CREATE TABLE bulk AS SELECT repeat('x', %d) AS line FROM generate_series(1, %d)", bulkWidth, bulkRows)
}

func copyIn() operation {
	lines := bytes.Repeat([]byte(strings.Repeat("x", bulkWidth)+"\n"), bulkRows)
	return func(ctx context.Context, conn *pgconn.PgConn) error {
		// The server parses the rows and keeps none, so that the table does not grow from round to round.
		_, err := conn.CopyFrom(ctx, bytes.NewReader(lines), "COPY bulk FROM STDIN WHERE line IS NULL")
		return err
	}
}

func copyOut(ctx context.Context, conn *pgconn.PgConn) error {
	_, err := conn.CopyTo(ctx, io.Discard, "COPY bulk TO STDOUT")
	return err
}

func statement(sql string) operation {
	return func(ctx context.Context, conn *pgconn.PgConn) error { return conn.Exec(ctx, sql).Close() }
}

// drive runs w.operation from w.workers goroutines, each of which goes round its share of the clients.
func (h *harness) drive(ctx context.Context, e *endpoint, w workload) (result, error) {
	conns := make([]*pgconn.PgConn, w.clients)
	for i := range conns {
		settings, err := pgconn.ParseConfig(e.url)
		if err != nil {
			return nil, err
		}
		if w.pools > 0 {
			settings.Database = fmt.Sprint("pool", i%w.pools)
		}
		conns[i], err = pgconn.ConnectConfig(ctx, settings)
		if err != nil {
			return nil, err
		}
		defer conns[i].Close(ctx)
		if err := w.operation(ctx, conns[i]); err != nil {
			return nil, err
		}
	}
	if _, err := w.runFor(ctx, conns, time.Second); err != nil { // This run is a warm-up.
		return nil, err
	}
	before, beforeErr := e.cpu()
	began := time.Now()
	done, err := w.runFor(ctx, conns, time.Duration(h.seconds)*time.Second)
	took := time.Since(began)
	after, afterErr := e.cpu()
	r := result{tps: float64(len(done)) / took.Seconds(), p50: quantile(done, 0.5), p99: quantile(done, 0.99)}
	if after > before {
		r[cpuPerTransaction] = float64((after - before).Microseconds()) / float64(len(done))
	}
	return r, errors.Join(err, beforeErr, afterErr)
}

// runFor returns the latency of each operation, in milliseconds.
func (w workload) runFor(ctx context.Context, conns []*pgconn.PgConn, duration time.Duration) ([]float64, error) {
	began := time.Now()
	latencies, failures := make([][]float64, w.workers), make([]error, w.workers)
	var all sync.WaitGroup
	for worker := range w.workers {
		all.Go(func() {
			for i := worker; failures[worker] == nil && time.Since(began) < duration; i += w.workers {
				if i >= len(conns) {
					i = worker
				}
				start := time.Now()
				failures[worker] = w.operation(context.WithoutCancel(ctx), conns[i]) // watching ctx would cost the driver more than the query
				latencies[worker] = append(latencies[worker], time.Since(start).Seconds()*1e3)
			}
		})
	}
	all.Wait()
	return slices.Concat(latencies...), errors.Join(failures...)
}

// idleMemory measures how much the process grows for each client that logs in, runs a query and stays.
// Garbage that the process has not yet returned counts against it.
func idleMemory(ctx context.Context, e *endpoint, w workload) (result, error) {
	const warmUp = 100 // These clients absorb the one-time allocations.
	var before int
	for i := range warmUp + w.clients {
		conn, err := pgconn.Connect(ctx, e.url)
		if err != nil {
			return nil, err
		}
		defer conn.Close(ctx)
		if err := conn.Exec(ctx, "SELECT 1").Close(); err != nil {
			return nil, err
		}
		if i == warmUp-1 {
			before, err = e.resident()
			if err != nil {
				return nil, err
			}
		}
	}
	time.Sleep(5 * time.Second) // The pooler gets time to release memory.
	after, err := e.resident()
	return result{memoryPerClient: float64(after-before) / 1e3 / float64(w.clients)}, err
}
