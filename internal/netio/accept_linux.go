//go:build linux && (amd64 || arm64)

package netio

import (
	"errors"
	"net"
	"net/netip"
	"os"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// An ordinary system call wakes the runtime's monitor thread, which then polls until the process is idle again. That
// costs more than a whole login, so a TCP listener and its connections use raw calls from accept to close.

type listener struct {
	*net.TCPListener
	file   *os.File // The file is a duplicate, since package net lets nobody else wait on its listeners.
	raw    syscall.RawConn
	closed atomic.Bool
	// local is the latest connection's own address, which the next one is likely to share.
	local atomic.Pointer[localAddress]
}

type localAddress struct {
	raw syscall.RawSockaddrInet6
	tcp *net.TCPAddr
}

// RawListener takes over a TCP listener, so that it and its connections use raw system calls.
func RawListener(plain net.Listener) net.Listener {
	tcp, ok := plain.(*net.TCPListener)
	if !ok {
		return plain
	}
	fd, err := unix.FcntlInt(uintptr(Descriptor(tcp)), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return plain
	}
	l := &listener{TCPListener: tcp, file: os.NewFile(uintptr(fd), "listener")}
	l.raw, _ = l.file.SyscallConn() // This fails only for a nil file.
	return l
}

func (l *listener) Accept() (net.Conn, error) {
	var fd uintptr
	var errno syscall.Errno
	var remote syscall.RawSockaddrInet6
	err := l.raw.Read(func(listening uintptr) bool {
		for errno = syscall.EINTR; errno == syscall.EINTR || errno == syscall.ECONNABORTED; {
			size := uint32(syscall.SizeofSockaddrInet6)
			fd, _, errno = syscall.RawSyscall6(syscall.SYS_ACCEPT4, listening, uintptr(unsafe.Pointer(&remote)),
				uintptr(unsafe.Pointer(&size)), syscall.SOCK_NONBLOCK|syscall.SOCK_CLOEXEC, 0, 0)
		}
		return errno != syscall.EAGAIN
	})
	switch {
	case err != nil && l.closed.Load():
		return nil, net.ErrClosed
	case err != nil:
		return nil, err
	case errno != 0:
		return nil, os.NewSyscallError("accept4", errno)
	}
	var local syscall.RawSockaddrInet6
	size := uint32(syscall.SizeofSockaddrInet6)
	_, _, _ = syscall.RawSyscall(syscall.SYS_GETSOCKNAME, fd, uintptr(unsafe.Pointer(&local)), uintptr(unsafe.Pointer(&size))) // The address is only for display.
	latest := l.local.Load()
	if latest == nil || latest.raw != local {
		latest = &localAddress{local, addressIn(&local)}
		l.local.Store(latest)
	}
	c := &accepted{file: os.NewFile(fd, "client"), local: latest.tcp, remote: addressIn(&remote)}
	c.raw, _ = c.file.SyscallConn() // This fails only for a nil file.
	c.fd = fd
	_ = c.setOption(syscall.IPPROTO_TCP, syscall.TCP_NODELAY, 1) // A connection that has died already shows at its first read.
	return c, nil
}

func addressIn(raw *syscall.RawSockaddrInet6) *net.TCPAddr {
	ip := netip.AddrFrom16(raw.Addr)
	if raw.Family == syscall.AF_INET {
		ip = netip.AddrFrom4((*syscall.RawSockaddrInet4)(unsafe.Pointer(raw)).Addr)
	}
	return net.TCPAddrFromAddrPort(netip.AddrPortFrom(ip, raw.Port<<8|raw.Port>>8))
}

func (l *listener) SetDeadline(at time.Time) error { return l.file.SetDeadline(at) }

func (l *listener) Close() error {
	l.closed.Store(true)
	return errors.Join(l.file.Close(), l.TCPListener.Close())
}
