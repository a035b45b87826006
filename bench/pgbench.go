//go:build linux

package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"time"
)

const (
	samplingRate = "0.1"
	// pgbench counts its logins against --time.
	loginsInASecond = 600
)

// progress is one of pgbench's progress lines, with the pooler's CPU time when it came.
type progress struct {
	at  float64 // at is a Unix time.
	tps float64 // tps is the rate since the previous line.
	cpu time.Duration
}

// pgbench measures between progress lines, which leaves out the logins, a second of warm-up and the end.
func (h *harness) pgbench(ctx context.Context, e *endpoint, w workload) (result, error) {
	logs, err := os.MkdirTemp(h.dir, "latency-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(logs)
	cmd := exec.CommandContext(ctx, h.pgbenchPath,
		"--client", strconv.Itoa(w.clients), "--jobs", strconv.Itoa(min(w.clients, runtime.NumCPU())),
		"--time", strconv.Itoa(h.seconds+2+w.clients/loginsInASecond), "--progress=1", "--progress-timestamp",
		"--log", "--sampling-rate", samplingRate, "--log-prefix", filepath.Join(logs, "log"))
	if w.script != "" {
		cmd.Args = append(cmd.Args, "--file=-")
		cmd.Stdin = strings.NewReader(w.script)
	}
	cmd.Args = append(append(cmd.Args, w.args...), e.url)
	stderr, err := cmd.StderrPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	var samples []progress
	var output strings.Builder
	var cpuErr error
	for lines := bufio.NewScanner(stderr); lines.Scan(); {
		var t progress
		if _, err := fmt.Sscanf(lines.Text(), "progress: %f s, %f tps", &t.at, &t.tps); err != nil {
			fmt.Fprintln(&output, lines.Text())
		} else if len(samples) <= h.seconds && cpuErr == nil {
			t.cpu, cpuErr = e.cpu()
			samples = append(samples, t)
		}
	}
	if err := errors.Join(cmd.Wait(), cpuErr); err != nil {
		return nil, fmt.Errorf("pgbench: %w\n%s", err, &output)
	}
	return summarize(samples, logs)
}

func summarize(samples []progress, logs string) (result, error) {
	var transactions float64
	for i := 1; i < len(samples); i++ {
		transactions += samples[i].tps * (samples[i].at - samples[i-1].at)
	}
	if transactions == 0 {
		return nil, errors.New("pgbench reported no transactions after its warm-up")
	}
	first, last := samples[0], samples[len(samples)-1]
	latencies, err := readLatencies(logs, first.at, last.at)
	if err != nil {
		return nil, err
	}
	r := result{tps: transactions / (last.at - first.at)}
	if len(latencies) > 0 {
		r[p50], r[p99] = quantile(latencies, 0.5), quantile(latencies, 0.99)
	}
	if used := last.cpu - first.cpu; used > 0 {
		r[cpuPerTransaction] = float64(used.Microseconds()) / transactions
	}
	return r, nil
}

// readLatencies returns, in milliseconds, the first script's logged transactions that ended between from and to.
func readLatencies(dir string, from, to float64) ([]float64, error) {
	files, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	var latencies []float64
	for _, file := range files {
		text, err := os.ReadFile(filepath.Join(dir, file.Name()))
		if err != nil {
			return nil, err
		}
		for line := range strings.Lines(string(text)) {
			var client, number, took, script, second, microsecond float64
			if _, err := fmt.Sscan(line, &client, &number, &took, &script, &second, &microsecond); err != nil {
				return nil, fmt.Errorf("pgbench logged %q: %w", line, err)
			}
			if end := second + microsecond/1e6; from <= end && end <= to && script == 0 {
				latencies = append(latencies, took/1e3)
			}
		}
	}
	return latencies, nil
}
