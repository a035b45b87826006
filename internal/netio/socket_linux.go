//go:build linux && (amd64 || arm64)

package netio

import (
	"io"
	"net"
	"os"
	"syscall"
	"unsafe"
)

// socket is a non-blocking descriptor. Its calls never sleep, so they skip the scheduler's bookkeeping.
type socket struct {
	raw syscall.RawConn
	fd  uintptr
}

func socketOf(conn net.Conn) socket {
	var s socket
	if conn, ok := conn.(syscall.Conn); ok {
		if raw, err := conn.SyscallConn(); err == nil && raw.Control(func(fd uintptr) { s.fd = fd }) == nil {
			s.raw = raw
		}
	}
	return s
}

func (s socket) usable() bool { return s.raw != nil }

// serve waits inside RawConn.Read, because entering it again would clear the readiness that the poller has
// noted, and so force a read that is known to fail. It does enter again when a read is due anyway: that checks
// the deadline, which a peer that never pauses would otherwise outrun.
func (s socket) serve(r Receiver) error {
	var failure error
	next := Again
	read := func(uintptr) bool {
		buffer := getBuffer(readSize)[:readSize]
		defer putBuffer(buffer)
		n, errno := s.call(syscall.SYS_RECVFROM, buffer, 0)
		switch {
		case errno == syscall.EAGAIN:
			return false
		case errno != 0:
			failure = os.NewSyscallError("recvfrom", errno)
			return true
		case n == 0:
			failure = io.EOF
			return true
		}
		next = r.Receive(buffer[:n])
		// A short read has emptied the socket, so more bytes will raise an event.
		return next != Wait || n == readSize
	}
	for failure == nil && next != Stop {
		if err := s.raw.Read(read); err != nil {
			return err
		}
	}
	return failure
}

// write returns how much the socket took. It leaves errors for the backlog's ordinary write to meet.
func (s socket) write(data []byte) int {
	n, errno := s.call(syscall.SYS_SENDTO, data, syscall.MSG_NOSIGNAL)
	if errno != 0 {
		return 0
	}
	return n
}

func (s socket) awaitBytes() {
	_ = s.raw.Read(func(uintptr) bool { // Whatever has ended the wait, the next read meets it too.
		var one [1]byte
		_, errno := s.call(syscall.SYS_RECVFROM, one[:], syscall.MSG_PEEK)
		return errno != syscall.EAGAIN
	})
}

func (s socket) atEOF() bool {
	var one [1]byte
	n, errno := s.call(syscall.SYS_RECVFROM, one[:], syscall.MSG_PEEK)
	return n == 0 && errno == 0 || errno == syscall.ECONNRESET
}

func (s socket) call(number uintptr, data []byte, flags uintptr) (int, syscall.Errno) {
	for {
		n, _, errno := syscall.RawSyscall6(number, s.fd, uintptr(unsafe.Pointer(&data[0])), uintptr(len(data)), flags, 0, 0)
		if errno != syscall.EINTR {
			return int(n), errno
		}
	}
}
