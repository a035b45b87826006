package nettest

import (
	"errors"
	"net/netip"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

const (
	ownNamespace = "/proc/thread-self/ns/net"
	deviceName   = "link0"
)

// Namespace is one end of a Link.
type Namespace struct {
	Addr netip.Addr

	handle *os.File
	// device gives the packets that the namespace sends, and takes those for it.
	device *os.File
}

func newNamespace(addr, peer netip.Addr) (*Namespace, error) {
	n := &Namespace{Addr: addr}
	err := visit(func() error { return unix.Unshare(unix.CLONE_NEWNET) }, func() (err error) {
		n.handle, err = os.Open(ownNamespace)
		if err != nil {
			return err
		}
		n.device, err = openDevice()
		if err != nil {
			return err
		}
		return configure(addr, peer)
	})
	if err != nil {
		n.close()
		return nil, err
	}
	return n, nil
}

// Do runs work inside the namespace. The sockets that it opens and the processes that it starts stay there. Other
// goroutines are not affected.
func (n *Namespace) Do(work func() error) error {
	return visit(func() error { return unix.Setns(int(n.handle.Fd()), unix.CLONE_NEWNET) }, work)
}

func (n *Namespace) close() {
	_ = n.device.Close() // Either may be nil.
	_ = n.handle.Close()
}

// visit moves this thread to another namespace for as long as work runs.
func visit(enter, work func() error) (err error) {
	runtime.LockOSThread()
	home, err := os.Open(ownNamespace)
	if err == nil {
		defer home.Close()
		err = enter()
	}
	if err != nil {
		runtime.UnlockOSThread()
		return err
	}
	defer func() {
		returnErr := unix.Setns(int(home.Fd()), unix.CLONE_NEWNET)
		err = errors.Join(err, returnErr)
		// A thread that is left locked ends with its goroutine, so no other can run in the wrong namespace.
		if returnErr == nil {
			runtime.UnlockOSThread()
		}
	}()
	return work()
}

func openDevice() (*os.File, error) {
	const path = "/dev/net/tun"
	request, err := unix.NewIfreq(deviceName)
	if err != nil {
		return nil, err
	}
	request.SetUint16(unix.IFF_TUN | unix.IFF_NO_PI)
	fd, err := unix.Open(path, unix.O_RDWR|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: path, Err: err}
	}
	err = unix.IoctlIfreq(fd, unix.TUNSETIFF, request)
	if err != nil {
		return nil, errors.Join(err, unix.Close(fd))
	}
	return os.NewFile(uintptr(fd), path), nil
}

// configure gives the device its addresses, and brings it and the loopback up.
func configure(addr, peer netip.Addr) error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	return errors.Join(
		setAddress(socket, unix.SIOCSIFADDR, addr), setAddress(socket, unix.SIOCSIFDSTADDR, peer),
		bringUp(socket, deviceName), bringUp(socket, "lo"))
}

func setAddress(socket int, which uint, addr netip.Addr) error {
	request, err := unix.NewIfreq(deviceName)
	if err != nil {
		return err
	}
	err = request.SetInet4Addr(addr.AsSlice())
	if err != nil {
		return err
	}
	return unix.IoctlIfreq(socket, which, request)
}

func bringUp(socket int, name string) error {
	request, err := unix.NewIfreq(name)
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request)
}
