//go:build linux

package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
)

type options struct {
	targets   []target // The first target that can run a workload is its baseline.
	workloads []workload
	catalogs  []workload
	specials  []specialWorkload
	idle      bool
	rounds    int
	seconds   int
	verbose   bool
	plotFile  string
}

func main() {
	log.SetFlags(0)
	opts, err := parseFlags(os.Args[1:])
	if err == nil {
		err = run(opts)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func parseFlags(args []string) (options, error) {
	var o options
	var names []string
	for _, w := range slices.Concat(workloads(), catalogWorkloads()) {
		names = append(names, w.name)
	}
	for _, w := range specialWorkloads() {
		names = append(names, w.name)
	}
	names = append(names, idleWorkload)
	var variants []target
	flags := flag.NewFlagSet("bench", flag.ExitOnError)
	pooler := flags.String("pooler", "bin/pooler", "the pooler's executable; empty leaves it out")
	peer := flags.String("pgbouncer", "", "a PgBouncer executable to compare with")
	only := flags.String("only", strings.Join(names, ","), "the workloads to run")
	flags.IntVar(&o.rounds, "rounds", 5, "runs of each workload on each target")
	flags.IntVar(&o.seconds, "seconds", 5, "measured seconds of a run")
	flags.BoolVar(&o.verbose, "v", false, "print every run to standard error")
	withDirect := flags.Bool("direct", true, "also run without any pooler, where the server has the connections")
	flags.StringVar(&o.plotFile, "plot", "", "write the ratios of the second target to the first to this SVG `file`")
	flags.Func("variant", "another build or configuration of the pooler, as `name=binary[,setting=value...]`; repeatable", func(text string) error {
		t, err := parseVariant(text)
		variants = append(variants, t)
		return err
	})
	if err := flags.Parse(args); err != nil {
		return o, err
	}
	if flags.NArg() > 0 {
		return o, fmt.Errorf("unexpected argument %q: choose workloads with -only", flags.Arg(0))
	}
	if o.rounds < 1 || o.seconds < 1 {
		return o, errors.New("-rounds and -seconds must be at least 1")
	}

	chosen := strings.Split(*only, ",")
	for _, name := range chosen {
		if !slices.Contains(names, name) {
			return o, fmt.Errorf("no workload is called %q: choose from %s", name, strings.Join(names, ", "))
		}
	}
	leftOut := func(w workload) bool { return !slices.Contains(chosen, w.name) }
	o.workloads = slices.DeleteFunc(workloads(), leftOut)
	o.catalogs = slices.DeleteFunc(catalogWorkloads(), leftOut)
	o.specials = slices.DeleteFunc(specialWorkloads(), func(w specialWorkload) bool { return leftOut(w.workload) })
	o.idle = slices.Contains(chosen, idleWorkload)

	for _, t := range slices.Concat([]target{{name: "PgBouncer", kind: pgbouncer, binary: *peer}, {name: "pooler", kind: ours, binary: *pooler}}, variants) {
		if t.binary == "" {
			continue
		}
		found, err := exec.LookPath(t.binary)
		if err == nil {
			t.binary, err = filepath.Abs(found)
		}
		if err != nil {
			return o, fmt.Errorf("%s: %w", t.name, err)
		}
		o.targets = append(o.targets, t)
	}
	if *withDirect {
		o.targets = append(o.targets, target{name: "direct", kind: direct})
	}
	return o, nil
}

func run(opts options) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	h := &harness{options: opts}
	defer h.close()
	if err := h.open(); err != nil {
		return err
	}
	fmt.Printf("PostgreSQL %d, %d cores, pool of %d, median of %d rounds of %d s. In brackets: the median ratio to %s.\n",
		h.server.Major, runtime.NumCPU(), poolSize, h.rounds, h.seconds, h.targets[0].name)
	speed, memory := []metric{tps, p50, p99, cpuPerTransaction}, []metric{memoryPerClient}
	for i, w := range h.workloads {
		if i == 0 {
			fmt.Print("\n", header(speed))
		}
		measure := h.pgbench
		if w.operation != nil {
			measure = h.drive
		}
		if err := h.compare(ctx, w, measure, speed); err != nil {
			return err
		}
	}
	if h.plotFile != "" && len(h.comparisons) > 0 {
		if err := os.WriteFile(h.plotFile, []byte(plot(h.comparisons)), 0o644); err != nil {
			return err
		}
	}
	costs := []metric{firstQuery, serverReading, peakGrowth, lastingGrowth, checkRate, watchingReads, watchingWrites}
	for i, w := range h.catalogs {
		if i == 0 {
			fmt.Print("\n", header(costs))
		}
		if err := h.compare(ctx, w, h.catalogCost, costs); err != nil {
			return err
		}
	}
	for _, o := range h.specials {
		fmt.Print("\n", header(o.columns))
		measure := func(ctx context.Context, e *endpoint, w workload) (result, error) { return o.measure(h, ctx, e, w) }
		if err := h.compare(ctx, o.workload, measure, o.columns); err != nil {
			return err
		}
	}
	h.rounds = min(h.rounds, idleRounds)
	if !h.idle {
		return nil
	}
	fmt.Print("\n", header(memory))
	return h.compare(ctx, workload{name: idleWorkload, clients: idleClients}, idleMemory, memory)
}
