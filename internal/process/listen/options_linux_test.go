package listen

import (
	"net"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func option(t *testing.T, socket any, level, name int) (value int) {
	t.Helper()
	must(t, control(socket.(syscall.Conn), func(fd int) (err error) {
		value, err = unix.GetsockoptInt(fd, level, name)
		return err
	}))
	return value
}

func TestDeferAcceptFollowsAReload(t *testing.T) {
	cfg, _ := local(t)
	cfg.TCPDeferAccept = true
	listeners := open(t, cfg)
	before := option(t, listeners[0], unix.IPPROTO_TCP, unix.TCP_DEFER_ACCEPT)
	cfg.TCPDeferAccept = false
	must(t, Configure(listeners, &cfg.Settings))
	if after := option(t, listeners[0], unix.IPPROTO_TCP, unix.TCP_DEFER_ACCEPT); before == 0 || after != 0 {
		t.Errorf("it went from %d to %d", before, after)
	}
	Close(listeners)
	must(t, Configure(listeners, &cfg.Settings)) // a reload during a shutdown
}

func TestListenersHandTheirBufferSizeToNewConnections(t *testing.T) {
	cfg, _ := local(t)
	cfg.TCPSocketBuffer, cfg.TCPDeferAccept = 20000, false
	listener := open(t, cfg)[0]
	client, err := net.Dial("tcp", listener.Addr().String())
	must(t, err)
	defer client.Close()
	accepted, err := listener.Accept()
	must(t, err)
	defer accepted.Close()
	if size := option(t, accepted, unix.SOL_SOCKET, unix.SO_RCVBUF); size != 40000 {
		t.Errorf("a buffer of %d", size)
	}
}

func TestTuneSetsTCPOptionsAndLeavesUnixSocketsAlone(t *testing.T) {
	cfg, _ := local(t)
	cfg.TCPSocketBuffer, cfg.TCPUserTimeout = 20000, 1500*time.Millisecond
	for _, listener := range open(t, cfg) {
		network := listener.Addr().Network()
		conn, err := net.Dial(network, listener.Addr().String())
		must(t, err)
		must(t, Tune(conn.(syscall.Conn), &cfg.Settings))
		for _, buffer := range []int{unix.SO_SNDBUF, unix.SO_RCVBUF} {
			// Linux doubles what it is given.
			if size := option(t, conn, unix.SOL_SOCKET, buffer); (size == 40000) != (network == "tcp") {
				t.Errorf("%s: a buffer of %d", network, size)
			}
		}
		if network == "tcp" && option(t, conn, unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT) != 1500 {
			t.Error("the user timeout is not set")
		}
		must(t, conn.Close())
	}
}
