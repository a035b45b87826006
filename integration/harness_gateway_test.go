package integration

import (
	"context"
	"io"
	"net"
	"sync"
	"testing"
)

// startGateway listens on a loopback port in front of the shared server, to stage what a healthy server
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
					passOn(t, conn)
				}
			})
		}
	})
}

func passOn(t *testing.T, conn net.Conn) {
	address := target{host: sharedServer.Host, port: sharedServer.Port}.address()
	server, err := new(net.Dialer).DialContext(t.Context(), "tcp", address)
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(server, conn) // ends when either side closes
		server.Close()
	}()
	_, _ = io.Copy(conn, server)
}
