//go:build linux

package integration

import "testing"

func TestTheLedgerBalancesUnderEveryFault(t *testing.T) {
	type mode struct {
		sslmode string
		depth   int
	}
	each(t, map[string]mode{
		"plain": {"disable", 1}, "pipelined": {"disable", 16}, "TLS": {"require", 1}, "TLS and pipelined": {"require", 16},
	}, func(t *testing.T, m mode) {
		ca := newAuthority(t)
		server := startTLSServer(t, ca)
		for _, f := range faults() {
			t.Run(f.name, func(t *testing.T) {
				b := openBank(t, server, ca, table{"server_tls_sslmode": m.sslmode, "pipeline_depth": m.depth})
				b.shift(f.harm, func(int) bool { return m.sslmode == "require" }, func() {
					b.await("requests are pipelined", func() bool { return m.depth == 1 || b.metric(pipelinedRequests) > 0 })
					for range f.strikes {
						f.strike(b)
						b.awaitService(1)
					}
				})
				t.Logf("%d errors met; %v", b.mishaps.Load(), &b.ledger)
			})
		}
	})
}
