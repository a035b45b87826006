package integration

import (
	"io"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"pooler/internal/testlab/pgtest"
)

// tap forwards to servers, and counts what they are sent.
type tap struct {
	t *testing.T
	// sent counts bytes, and each new connection as one more.
	sent, open atomic.Int64
	// loginDelay is how long a new connection's login stalls after the server's first answer, in nanoseconds.
	loginDelay atomic.Int64
}

// before returns a port that leads to a server.
func (tp *tap) before(server *pgtest.Server) int {
	tp.t.Helper()
	port := freePort(tp.t)
	startGateway(tp.t, port, func(_ int, near net.Conn) bool {
		tp.sent.Add(1)
		tp.open.Add(1)
		defer tp.open.Add(-1)
		far, err := new(net.Dialer).DialContext(tp.t.Context(), "tcp", target{host: loopback, port: server.Port}.address())
		if err != nil {
			return false
		}
		defer far.Close()
		go func() {
			_, _ = io.Copy(far, io.TeeReader(near, tp)) // ends when either side closes
			_ = far.(*net.TCPConn).CloseWrite()
		}()
		_, _ = io.CopyN(near, far, 1)
		time.Sleep(time.Duration(tp.loginDelay.Load()))
		_, _ = io.Copy(near, far)
		return false
	})
	return port
}

func (tp *tap) Write(data []byte) (int, error) {
	tp.sent.Add(int64(len(data)))
	return len(data), nil
}

// awaitSilence waits until nothing has been sent for longer than any poll's interval, and calls meanwhile all that time. It
// returns how many connections were open when the silence began.
func (tp *tap) awaitSilence(meanwhile ...func()) (open int64) {
	tp.t.Helper()
	const silence = 2500 * time.Millisecond
	sent, since := int64(-1), time.Now()
	eventually(tp.t, "the servers are sent nothing", true, func() bool {
		for _, do := range meanwhile {
			do()
		}
		time.Sleep(100 * time.Millisecond)
		if now := tp.sent.Load(); now != sent {
			sent, since, open = now, time.Now(), tp.open.Load()
		}
		return time.Since(since) >= silence
	})
	return open
}

func (tp *tap) awaitNoConnections() {
	tp.t.Helper()
	eventually(tp.t, "connections to the servers", 0, tp.open.Load)
}
