//go:build linux && (amd64 || arm64)

package netio

import (
	"io"
	"testing"
)

func TestASmallExchangeAllocatesNothing(t *testing.T) {
	for _, network := range []string{"tcp", "unix"} {
		for _, next := range []Next{Wait, Again} {
			ours, peer := socketPair(t, network)
			c := New(ours)
			done := serve(c, func(data []byte) Next { c.Send(data); return next })
			message := noise(100)
			allocations := testing.AllocsPerRun(200, func() {
				_, err := peer.Write(message)
				must(t, err)
				_, err = io.ReadFull(peer, message)
				must(t, err)
			})
			if allocations != 0 {
				t.Errorf("%s, answer %d: %v allocations for each exchange", network, next, allocations)
			}
			c.Interrupt()
			if await(t, done) == nil {
				t.Error("Serve gave no reason")
			}
		}
	}
}
