package wal

import (
	"context"
	"fmt"
	"time"
)

const (
	queryTimeout = 2 * time.Second
	// refusalInterval spaces the questions to a server that has refused one.
	refusalInterval = 5 * time.Second

	snapshotSQL = "pg_catalog.txid_current_snapshot()"
	// startedSQL tells one run of one server from all others.
	startedSQL = "pg_catalog.date_part('epoch',pg_catalog.pg_postmaster_start_time())::pg_catalog.numeric"
)

// byVersion calls a function that PostgreSQL 10 has renamed.
func (h *Host) byVersion(name, oldName string) string {
	if h.conn.MajorVersion() < 10 {
		name = oldName
	}
	return "pg_catalog." + name + "()"
}

func (h *Host) rows(ctx context.Context, sql string) ([][]*string, error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	return h.conn.Query(ctx, sql)
}

// query returns the values of all rows, of which there must be so many.
func (h *Host) query(ctx context.Context, sql string, want int) ([]string, error) {
	rows, err := h.rows(ctx, sql)
	values := valuesOf(rows)
	if err == nil && len(values) != want {
		return nil, fmt.Errorf("the server has given %d values, and not %d", len(values), want)
	}
	return values, err
}

// valuesOf leaves out NULLs.
func valuesOf(rows [][]*string) (values []string) {
	for _, row := range rows {
		for _, value := range row {
			if value != nil {
				values = append(values, *value)
			}
		}
	}
	return values
}

// noteOutcome returns only an error that has ended the connection. Any other is a server's refusal to tell its position.
func (h *Host) noteOutcome(err error) error {
	if h.conn.Closed() {
		return err
	}
	h.tracker.mu.Lock()
	defer h.tracker.mu.Unlock()
	h.refusal = ""
	if err != nil {
		h.refusal = "its WAL position cannot be read: " + err.Error()
	}
	return nil
}
