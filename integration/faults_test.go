//go:build linux

package integration

import (
	"flag"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

var (
	faultName   = flag.String("fault", "", "limits the ledger's short runs to the faults whose names contain this")
	faultRounds = flag.Int("fault-rounds", 1, "makes each of the ledger's short runs this many times as long")
)

// shortRuns has every fault alone, and the operator's commands also in the middle of other faults.
func shortRuns() []fault {
	takeovers := fault{"takeovers", noEffects, 1, (*workload).takeOver}
	return append(faults(), takeovers,
		withOtherFaults(takeovers),
		withOtherFaults(fault{name: "reloads and pauses", inject: func(w *workload) { w.reload(); w.pause() }}))
}

func TestTheLedgerBalancesUnderEveryFault(t *testing.T) {
	type mode struct {
		sslmode string
		depth   int
	}
	each(t, map[string]mode{
		"plain": {"disable", 1}, "pipelined": {"disable", 16}, "TLS": {"require", 1}, "TLS and pipelined": {"require", 16},
	}, func(t *testing.T, m mode) {
		ca := newAuthority(t)
		w := startWorkload(t, startTLSServer(t, ca), ca, table{"server_tls_sslmode": m.sslmode, "pipeline_depth": m.depth})
		pipelined := false
		for _, f := range shortRuns() {
			if !strings.Contains(f.name, *faultName) {
				continue
			}
			t.Log(f.name)
			w.runPhase(f.allowed, func(int) bool { return m.sslmode == "require" }, func() {
				for range f.count * *faultRounds {
					f.inject(w)
					w.awaitProgress(1)
				}
			})
			pipelined = pipelined || w.metric(pipelinedRequests) > 0
		}
		t.Logf("%d errors met; %v", w.errorCount.Load(), &w.ledger)
		equal(t, "requests were pipelined", pipelined, m.depth > 1)
	})
}

func TestLoginsKeepTheirOrderDuringReloads(t *testing.T) {
	t.Parallel()
	p := startPooler(t, config{"pooler": {"log_connections": false, "log_disconnections": false}})
	var left atomic.Int64
	left.Store(600)
	var running sync.WaitGroup
	defer running.Wait()
	for range 8 {
		running.Go(func() {
			for left.Add(-1) >= 0 && !t.Failed() {
				if _, err := driverValue(p.target, "", "SELECT 1"); err != nil {
					t.Error(err)
				}
			}
		})
	}
	for left.Load() > 0 && !t.Failed() {
		p.console().exec("RELOAD")
	}
}
