//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// These are the columns of the overload workloads.
const (
	unloadedP99 metric = "checkout p99 ms, alone"
	floodedP99  metric = "checkout p99 ms"
	batchTPS    metric = "batch tps"

	goodput       metric = "% of capacity within 0.5 s"
	goodputMedian metric = "their p50 ms"
	disconnected  metric = "disconnected"
	recovery      metric = "s until normal"

	timeRatio metric = "backend time, weight 3 to weight 1"
)

func overloadWorkloads() []specialWorkload {
	ofEight, ofFour := settings{"default_pool_size": "8"}, settings{"default_pool_size": "4"}
	reserved := map[string]settings{"checkout": {"reserved_server_connections": "1"}}
	weighted := map[string]settings{"short": {"weight": "3"}}
	flooded := []metric{unloadedP99, floodedP99, batchTPS}
	return []specialWorkload{
		{workload{name: "flood", shared: ofEight}, (*harness).flood, flooded},
		{workload{name: "flood-reserved", shared: ofEight, applications: reserved}, (*harness).flood, flooded},
		{
			workload{name: "surge", shared: ofFour, ours: settings{"queue_delay_target": "0.05"}}, (*harness).surge,
			[]metric{goodput, goodputMedian, disconnected, recovery},
		},
		{workload{name: "weights", shared: ofEight, applications: weighted}, (*harness).weights, []metric{timeRatio}},
	}
}

// connectAs logs clients in under one application_name. They are closed when ctx ends.
func connectAs(ctx context.Context, e *endpoint, application string, clients int) (conns []*pgconn.PgConn, _ error) {
	for range clients {
		conn, err := pgconn.Connect(ctx, e.url+"&application_name="+application)
		if err != nil {
			return nil, err
		}
		context.AfterFunc(ctx, func() { conn.Conn().Close() })
		conns = append(conns, conn)
	}
	return conns, nil
}

// repeat has each client run the query again and again, with a pause between, and returns the latencies in milliseconds.
func repeat(ctx context.Context, conns []*pgconn.PgConn, sql string, pause, duration time.Duration) ([]float64, error) {
	latencies, failures := make([][]float64, len(conns)), make([]error, len(conns))
	end := time.Now().Add(duration)
	var all sync.WaitGroup
	for i, conn := range conns {
		all.Go(func() {
			for failures[i] == nil && time.Now().Before(end) {
				start := time.Now()
				failures[i] = conn.Exec(ctx, sql).Close()
				if time.Now().Before(end) {
					latencies[i] = append(latencies[i], time.Since(start).Seconds()*1e3)
				}
				time.Sleep(pause)
			}
		})
	}
	all.Wait()
	return slices.Concat(latencies...), errors.Join(failures...)
}

func sleepFor(d time.Duration) string { return fmt.Sprintf("SELECT pg_sleep(%v)", d.Seconds()) }

// flood measures a quick query alone, and then beside 48 clients of slow ones.
func (h *harness) flood(ctx context.Context, e *endpoint, _ workload) (result, error) {
	const pause = 5 * time.Millisecond
	checkout, checkoutErr := connectAs(ctx, e, "checkout", 1)
	batch, batchErr := connectAs(ctx, e, "batch", 48)
	if err := errors.Join(checkoutErr, batchErr); err != nil {
		return nil, err
	}
	duration := time.Duration(h.seconds) * time.Second
	alone, aloneErr := repeat(ctx, checkout, "SELECT 1", pause, duration)
	var done []float64
	var flooding sync.WaitGroup
	flooding.Go(func() { done, batchErr = repeat(ctx, batch, sleepFor(100*time.Millisecond), 0, time.Second+duration) })
	time.Sleep(time.Second) // The queue fills.
	flooded, checkoutErr := repeat(ctx, checkout, "SELECT 1", pause, duration)
	flooding.Wait()
	if err := errors.Join(aloneErr, checkoutErr, batchErr); err != nil || len(flooded) == 0 {
		return nil, errors.Join(err, errors.New("checkout got no answer: raise -seconds"))
	}
	return result{
		unloadedP99: quantile(alone, 0.99), floodedP99: quantile(flooded, 0.99), batchTPS: float64(len(done)) / float64(1+h.seconds),
	}, nil
}

// weights has two applications compete, whose transactions differ in length by a factor of ten.
func (h *harness) weights(ctx context.Context, e *endpoint, _ workload) (result, error) {
	const short, long = 20 * time.Millisecond, 200 * time.Millisecond
	shortConns, shortErr := connectAs(ctx, e, "short", 16)
	longConns, longErr := connectAs(ctx, e, "long", 16)
	if err := errors.Join(shortErr, longErr); err != nil {
		return nil, err
	}
	duration := time.Duration(h.seconds) * time.Second
	var longDone []float64
	var other sync.WaitGroup
	other.Go(func() { longDone, longErr = repeat(ctx, longConns, sleepFor(long), 0, duration) })
	shortDone, shortErr := repeat(ctx, shortConns, sleepFor(short), 0, duration)
	other.Wait()
	return result{timeRatio: float64(len(shortDone)) * short.Seconds() / (float64(len(longDone)) * long.Seconds())}, errors.Join(shortErr, longErr)
}

// arrival is one request of a surge. Its times count from the surge's start.
type arrival struct {
	at, took time.Duration
	answered bool
}

// surge sends twice what the pool can serve, whatever the answers, and then half of it.
func (h *harness) surge(ctx context.Context, e *endpoint, _ workload) (result, error) {
	const (
		hold, capacity = 40 * time.Millisecond, 100 // The capacity is in queries a second.
		calm           = 3 * time.Second
	)
	surge := time.Duration(h.seconds) * time.Second
	var arrivals []arrival
	for at := time.Duration(0); at < surge+calm; {
		arrivals = append(arrivals, arrival{at: at})
		if at < surge {
			at += time.Second / (2 * capacity)
		} else {
			at += time.Second / (capacity / 2)
		}
	}
	conns, err := connectAs(ctx, e, "shop", capacity*(h.seconds+2))
	if err != nil {
		return nil, err
	}
	free := make(chan *pgconn.PgConn, len(conns))
	for _, conn := range conns {
		free <- conn
	}
	var lost atomic.Int64
	var all sync.WaitGroup
	began := time.Now()
	for i := range arrivals {
		a := &arrivals[i]
		time.Sleep(a.at - time.Since(began))
		conn := <-free
		all.Go(func() {
			wasOpen := !conn.IsClosed()
			a.answered = conn.Exec(ctx, sleepFor(hold)).Close() == nil
			a.took = time.Since(began) - a.at
			if wasOpen && conn.IsClosed() {
				lost.Add(1)
			}
			free <- conn
		})
	}
	all.Wait()
	r := summarizeSurge(arrivals, surge, capacity)
	r[disconnected] = float64(lost.Load())
	return r, nil
}

func summarizeSurge(arrivals []arrival, surge time.Duration, capacity float64) result {
	const inTime, normal = 500 * time.Millisecond, 120 * time.Millisecond
	r := result{recovery: 0}
	var good []float64
	for _, a := range arrivals {
		if a.at < surge && a.answered && a.took <= inTime {
			good = append(good, a.took.Seconds()*1e3)
		}
		if a.at >= surge && (!a.answered || a.took > normal) {
			r[recovery] = (a.at - surge).Seconds()
		}
	}
	r[goodput] = 100 * float64(len(good)) / (capacity * surge.Seconds())
	if len(good) > 0 {
		r[goodputMedian] = quantile(good, 0.5)
	}
	return r
}
