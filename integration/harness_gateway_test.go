package integration

import (
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"
)

// startGateway listens on a loopback port in front of the shared server, to simulate what a healthy server
// never does. admit gets each connection with its number from 1, and says whether to pass it on or close it.
func startGateway(t *testing.T, port int, admit func(n int, conn net.Conn) bool) {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", target{host: loopback, port: port}.address())
	must(t, err)
	var running sync.WaitGroup
	t.Cleanup(func() {
		listener.Close()
		running.Wait()
	})
	running.Go(func() {
		for n := 1; ; n++ {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			running.Go(func() {
				defer conn.Close()
				defer context.AfterFunc(t.Context(), func() { conn.Close() })()
				if admit(n, conn) {
					forward(t, conn, nil)
				}
			})
		}
	})
}

// forward relays conn to the shared server, starting with the bytes already read from it.
func forward(t *testing.T, conn net.Conn, read []byte) {
	address := target{host: sharedServer.Host, port: sharedServer.Port}.address()
	server, err := new(net.Dialer).DialContext(t.Context(), "tcp", address)
	if err != nil {
		return
	}
	defer server.Close()
	defer context.AfterFunc(t.Context(), func() { server.Close() })()
	go func() {
		_, _ = io.Copy(server, io.MultiReader(bytes.NewReader(read), conn)) // ends when either side closes
		// Only the server may end the other direction, because the pooler takes that as the backend's exit.
		_ = server.(*net.TCPConn).CloseWrite()
	}()
	_, _ = io.Copy(conn, server)
}

// dropCancelRequests starts a gateway that counts unencrypted cancel requests and forwards everything else.
func dropCancelRequests(t *testing.T) (port int, dropped *atomic.Int64) {
	const cancelRequestCode = 80877102
	port, dropped = freePort(t), new(atomic.Int64)
	startGateway(t, port, func(_ int, conn net.Conn) bool {
		head := make([]byte, 8)
		if _, err := io.ReadFull(conn, head); err != nil {
			return false
		}
		if binary.BigEndian.Uint32(head[4:]) != cancelRequestCode {
			forward(t, conn, head)
			return false
		}
		// Closing with unread bytes would reset the connection, and the request would count as failed.
		_, _ = io.CopyN(io.Discard, conn, int64(binary.BigEndian.Uint32(head))-8)
		dropped.Add(1)
		return false
	})
	return port, dropped
}
