package listen

import (
	"errors"
	"fmt"
	"net"
	"syscall"

	"golang.org/x/sys/unix"

	"pooler/internal/config"
)

// Configure applies what a reload can change to those listeners that are still open.
func Configure(listeners []net.Listener, s *config.Settings) error {
	for _, listener := range listeners {
		if tcp, ok := listener.(*net.TCPListener); ok {
			err := control(tcp, func(fd int) error { return deferAccept(fd, s.TCPDeferAccept) })
			if err != nil && !errors.Is(err, net.ErrClosed) {
				return fmt.Errorf("tcp_defer_accept: %w", err)
			}
		}
	}
	return nil
}

// Tune sets tcp_socket_buffer and tcp_user_timeout on a TCP connection, and leaves a Unix one alone.
// It makes no system call when neither is set.
func Tune(conn syscall.Conn, s *config.Settings) error {
	if s.TCPSocketBuffer == 0 && s.TCPUserTimeout == 0 {
		return nil
	}
	raw, err := conn.SyscallConn()
	if err != nil {
		return err
	}
	return TuneRaw(raw, s)
}

// TuneRaw is Tune for a socket that has yet to connect. A buffer that shrinks after the handshake is smaller than the
// window that was offered, so the kernel drops packets and large transfers crawl.
func TuneRaw(raw syscall.RawConn, s *config.Settings) error {
	return controlRaw(raw, func(fd int) error {
		local, err := unix.Getsockname(fd)
		if _, isUnix := local.(*unix.SockaddrUnix); isUnix || err != nil {
			return err
		}
		if s.TCPSocketBuffer != 0 {
			for _, option := range []int{unix.SO_SNDBUF, unix.SO_RCVBUF} {
				if err := unix.SetsockoptInt(fd, unix.SOL_SOCKET, option, s.TCPSocketBuffer); err != nil {
					return fmt.Errorf("tcp_socket_buffer: %w", err)
				}
			}
		}
		if s.TCPUserTimeout != 0 {
			if err := setUserTimeout(fd, s.TCPUserTimeout); err != nil {
				return fmt.Errorf("tcp_user_timeout: %w", err)
			}
		}
		return nil
	})
}

func control(conn syscall.Conn, apply func(fd int) error) error {
	raw, err := conn.SyscallConn()
	if err != nil {
		return err
	}
	return controlRaw(raw, apply)
}

func controlRaw(raw syscall.RawConn, apply func(fd int) error) error {
	var failure error
	err := raw.Control(func(fd uintptr) { failure = apply(int(fd)) })
	return errors.Join(err, failure)
}
