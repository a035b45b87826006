//go:build linux

package integration

import (
	"context"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// network is a loopback gateway that can stall or cut a connection at any byte.
type network struct {
	port int
	// Each holds at most one trap, for whichever connection carries the chosen byte.
	requests, replies atomic.Pointer[trap]
}

type trap struct {
	ahead  atomic.Int64  // bytes that still pass
	stall  time.Duration // 0 cuts
	reset  bool          // a cut is a reset, not an orderly close
	sprung atomic.Bool
}

// startNetwork listens in front of a port until the test ends.
func startNetwork(to target) *network {
	t := to.t
	t.Helper()
	n := &network{port: freePort(t)}
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", target{host: loopback, port: n.port}.address())
	must(t, err)
	var running sync.WaitGroup
	t.Cleanup(func() {
		listener.Close()
		running.Wait()
	})
	running.Go(func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			running.Go(func() { n.carry(t.Context(), near.(*net.TCPConn), to.address()) })
		}
	})
	return n
}

func (n *network) carry(ctx context.Context, near *net.TCPConn, address string) {
	defer near.Close()
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return
	}
	far := conn.(*net.TCPConn)
	defer far.Close()
	defer context.AfterFunc(ctx, func() { near.Close(); far.Close() })()
	var directions sync.WaitGroup
	directions.Go(func() { stretch{near, far, &n.requests}.pump() })
	directions.Go(func() { stretch{far, near, &n.replies}.pump() })
	directions.Wait()
}

// stretch is one direction of one connection.
type stretch struct {
	from, to *net.TCPConn
	trap     *atomic.Pointer[trap]
}

func (s stretch) pump() {
	if _, err := io.Copy(s, s.from); err != nil {
		s.from.Close()
		s.to.Close()
	}
	_ = s.to.CloseWrite() // fails after a cut
}

func (s stretch) Write(data []byte) (int, error) {
	trap := s.trap.Load()
	if trap == nil {
		return s.to.Write(data)
	}
	at := int(trap.ahead.Add(-int64(len(data)))) + len(data)
	if at < 0 || at >= len(data) {
		return s.to.Write(data)
	}
	defer trap.sprung.Store(true)
	if _, err := s.to.Write(data[:at]); err != nil {
		return 0, err
	}
	if trap.stall == 0 {
		if trap.reset {
			_, _ = s.from.SetLinger(0), s.to.SetLinger(0) // fail only when closed already
		}
		return at, net.ErrClosed
	}
	time.Sleep(trap.stall)
	rest, err := s.to.Write(data[at:])
	return at + rest, err
}
