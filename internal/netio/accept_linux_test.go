//go:build linux && (amd64 || arm64)

package netio

import (
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"syscall"
	"testing"
	"time"
)

func listenTuned(t *testing.T, address string) *listener {
	t.Helper()
	plain, err := net.Listen("tcp", address)
	if errors.Is(err, syscall.EADDRNOTAVAIL) || errors.Is(err, syscall.EAFNOSUPPORT) {
		t.Skipf("this machine has no %s", address)
	}
	must(t, err)
	l := RawListener(plain).(*listener)
	t.Cleanup(func() { l.Close() })
	return l
}

func (l *listener) pair(t *testing.T) (ours *accepted, peer net.Conn) {
	t.Helper()
	peer, err := net.Dial("tcp", l.Addr().String())
	must(t, err)
	conn, err := l.Accept()
	must(t, err)
	t.Cleanup(func() { peer.Close(); conn.Close() })
	must(t, peer.SetDeadline(time.Now().Add(hang)))
	return conn.(*accepted), peer
}

func (c *accepted) option(t *testing.T, level, name int) int {
	t.Helper()
	value, err := syscall.GetsockoptInt(Descriptor(c), level, name)
	must(t, err)
	return value
}

func failsWith(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func inBackground[T any](call func() (T, error)) <-chan error {
	done := make(chan error, 1)
	go func() {
		_, err := call()
		done <- err
	}()
	return done
}

func TestATunedConnectionKnowsItsAddressesAndCarriesEveryByte(t *testing.T) {
	for _, address := range []string{"127.0.0.1:0", "[::1]:0"} {
		t.Run(address, func(t *testing.T) {
			ours, peer := listenTuned(t, address).pair(t)
			if ours.LocalAddr().String() != peer.RemoteAddr().String() || ours.RemoteAddr().String() != peer.LocalAddr().String() {
				t.Errorf("%v to %v is seen as %v to %v", peer.LocalAddr(), peer.RemoteAddr(), ours.RemoteAddr(), ours.LocalAddr())
			}
			sent := noise(8 << 20) // more than the socket takes at once
			written := inBackground(func() (int, error) {
				n, err := ours.Write(sent)
				return n, errors.Join(err, ours.CloseWrite())
			})
			got, err := io.ReadAll(peer)
			must(t, errors.Join(err, await(t, written)))
			_, err = peer.Write([]byte("bye"))
			must(t, errors.Join(err, peer.Close()))
			back, err := io.ReadAll(ours)
			must(t, err)
			if !bytes.Equal(got, sent) || string(back) != "bye" {
				t.Errorf("the peer read %d bytes of %d, and we read %q", len(got), len(sent), back)
			}
		})
	}
}

func TestADeadlinePausesATunedListenerAndCloseEndsIt(t *testing.T) {
	l := listenTuned(t, "127.0.0.1:0")
	accepting := inBackground(l.Accept)
	must(t, l.SetDeadline(time.Now()))
	failsWith(t, await(t, accepting), os.ErrDeadlineExceeded)
	must(t, l.SetDeadline(time.Time{}))
	l.pair(t)

	accepting = inBackground(l.Accept)
	must(t, l.Close())
	failsWith(t, await(t, accepting), net.ErrClosed)
	again, err := net.Listen("tcp", l.Addr().String()) // neither copy of the descriptor is left
	must(t, err)
	must(t, again.Close())
}

func TestDeadlinesAndCloseEndATunedConnectionsCalls(t *testing.T) {
	ours, _ := listenTuned(t, "127.0.0.1:0").pair(t)
	read := func() (int, error) { return ours.Read(make([]byte, 1)) }
	reading, writing := inBackground(read), inBackground(func() (int, error) { return ours.Write(make([]byte, 64<<20)) })
	must(t, ours.SetReadDeadline(time.Now()))
	failsWith(t, await(t, reading), os.ErrDeadlineExceeded)
	must(t, ours.SetWriteDeadline(time.Now()))
	failsWith(t, await(t, writing), os.ErrDeadlineExceeded)

	must(t, ours.SetDeadline(time.Time{}))
	reading = inBackground(read)
	must(t, ours.Close())
	if err := await(t, reading); err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("the read ended with %v", err)
	}
}

func TestSocketOptionsReachTheirOwnConnectionOnly(t *testing.T) {
	l := listenTuned(t, "127.0.0.1:0")
	first, _ := l.pair(t)
	config := net.KeepAliveConfig{Enable: true, Idle: 1500 * time.Millisecond, Interval: 7 * time.Second, Count: 3}
	must(t, first.SetKeepAliveConfig(config))
	for name, want := range map[int]int{syscall.TCP_NODELAY: 1, syscall.TCP_KEEPIDLE: 2, syscall.TCP_KEEPINTVL: 7, syscall.TCP_KEEPCNT: 3} {
		if got := first.option(t, syscall.IPPROTO_TCP, name); got != want {
			t.Errorf("option %d is %d, want %d", name, got, want)
		}
	}
	if first.option(t, syscall.SOL_SOCKET, syscall.SO_KEEPALIVE) != 1 {
		t.Error("probes are off")
	}
	must(t, first.Close())
	l.pair(t) // which takes the descriptor's number
	if first.SetKeepAliveConfig(config) == nil {
		t.Error("a closed connection set options")
	}
}
