//go:build linux && (amd64 || arm64)

package netio

import (
	"io"
	"math"
	"net"
	"os"
	"syscall"
	"time"
	"unsafe"
)

// accepted is a TCP connection from a tuned listener.
type accepted struct {
	socket
	file          *os.File
	local, remote *net.TCPAddr
}

func (c *accepted) Read(buffer []byte) (n int, err error) {
	if len(buffer) == 0 {
		return 0, nil
	}
	var errno syscall.Errno
	err = c.raw.Read(func(uintptr) bool {
		n, errno = c.call(syscall.SYS_RECVFROM, buffer, 0)
		return errno != syscall.EAGAIN
	})
	switch {
	case err != nil:
		return 0, err
	case errno != 0:
		return 0, os.NewSyscallError("recvfrom", errno)
	case n == 0:
		return 0, io.EOF
	}
	return n, nil
}

func (c *accepted) Write(data []byte) (written int, err error) {
	var errno syscall.Errno
	err = c.raw.Write(func(uintptr) bool {
		for errno = 0; written < len(data) && errno == 0; {
			var n int
			n, errno = c.call(syscall.SYS_SENDTO, data[written:], syscall.MSG_NOSIGNAL)
			if errno == 0 {
				written += n
			}
		}
		return errno != syscall.EAGAIN
	})
	if err == nil && errno != 0 {
		err = os.NewSyscallError("sendto", errno)
	}
	return written, err
}

// SetKeepAliveConfig is as for a net.TCPConn, but only turns probes on.
func (c *accepted) SetKeepAliveConfig(config net.KeepAliveConfig) error {
	seconds := func(d time.Duration) int { return int(math.Ceil(d.Seconds())) }
	err := c.setOption(syscall.SOL_SOCKET, syscall.SO_KEEPALIVE, 1)
	for _, option := range [...][2]int{
		{syscall.TCP_KEEPIDLE, seconds(config.Idle)}, {syscall.TCP_KEEPINTVL, seconds(config.Interval)}, {syscall.TCP_KEEPCNT, config.Count},
	} {
		if err == nil && option[1] > 0 {
			err = c.setOption(syscall.IPPROTO_TCP, option[0], option[1])
		}
	}
	return err
}

func (c *accepted) setOption(level, name, value int) error {
	value32 := int32(value)
	var errno syscall.Errno
	// After Close, c.fd may be another connection's.
	err := c.raw.Control(func(fd uintptr) {
		_, _, errno = syscall.RawSyscall6(syscall.SYS_SETSOCKOPT, fd, uintptr(level), uintptr(name), uintptr(unsafe.Pointer(&value32)), 4, 0)
	})
	if errno != 0 {
		return os.NewSyscallError("setsockopt", errno)
	}
	return err
}

func (c *accepted) CloseWrite() error {
	var failure error
	if err := c.raw.Control(func(fd uintptr) { failure = syscall.Shutdown(int(fd), syscall.SHUT_WR) }); err != nil {
		return err
	}
	return failure
}

func (c *accepted) Close() error                          { return c.file.Close() }
func (c *accepted) SyscallConn() (syscall.RawConn, error) { return c.raw, nil }
func (c *accepted) LocalAddr() net.Addr                   { return c.local }
func (c *accepted) RemoteAddr() net.Addr                  { return c.remote }
func (c *accepted) SetDeadline(at time.Time) error        { return c.file.SetDeadline(at) }
func (c *accepted) SetReadDeadline(at time.Time) error    { return c.file.SetReadDeadline(at) }
func (c *accepted) SetWriteDeadline(at time.Time) error   { return c.file.SetWriteDeadline(at) }
