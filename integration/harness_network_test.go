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
	// Each holds at most one fault, for whichever connection carries the chosen byte.
	requests, replies atomic.Pointer[netFault]
}

// netFault is one stall or cut, which fires after a chosen number of bytes.
type netFault struct {
	ahead atomic.Int64  // bytes that still pass
	stall time.Duration // 0 means that the connection is cut
	reset bool          // a cut is a reset, not an orderly close
	fired atomic.Bool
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
			running.Go(func() { n.relay(t.Context(), near.(*net.TCPConn), to.address()) })
		}
	})
	return n
}

func (n *network) relay(ctx context.Context, near *net.TCPConn, address string) {
	defer near.Close()
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return
	}
	far := conn.(*net.TCPConn)
	defer far.Close()
	defer context.AfterFunc(ctx, func() { near.Close(); far.Close() })()
	var directions sync.WaitGroup
	directions.Go(func() { halfConn{near, far, &n.requests}.pump() })
	directions.Go(func() { halfConn{far, near, &n.replies}.pump() })
	directions.Wait()
}

// halfConn is one direction of one connection.
type halfConn struct {
	from, to *net.TCPConn
	pending  *atomic.Pointer[netFault]
}

func (s halfConn) pump() {
	if _, err := io.Copy(s, s.from); err != nil {
		s.from.Close()
		s.to.Close()
	}
	_ = s.to.CloseWrite() // fails after a cut
}

func (s halfConn) Write(data []byte) (int, error) {
	f := s.pending.Load()
	if f == nil {
		return s.to.Write(data)
	}
	at := int(f.ahead.Add(-int64(len(data)))) + len(data)
	if at < 0 || at >= len(data) {
		return s.to.Write(data)
	}
	defer f.fired.Store(true)
	if _, err := s.to.Write(data[:at]); err != nil {
		return 0, err
	}
	if f.stall == 0 {
		if f.reset {
			_, _ = s.from.SetLinger(0), s.to.SetLinger(0) // fail only when closed already
		}
		return at, net.ErrClosed
	}
	time.Sleep(f.stall)
	rest, err := s.to.Write(data[at:])
	return at + rest, err
}
