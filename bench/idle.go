//go:build linux

package main

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// idleMemory measures how much the process grows for each client that logs in, runs a query and stays.
// Garbage that the process has not yet returned counts against it.
func idleMemory(ctx context.Context, e *endpoint, w workload) (result, error) {
	const warmUp = 100 // clients that pay for what is allocated only once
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
	time.Sleep(5 * time.Second) // idle means idle for a while
	after, err := e.resident()
	return result{memoryPerClient: float64(after-before) / 1e3 / float64(w.clients)}, err
}
