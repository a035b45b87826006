package tlsrelay

import (
	"errors"
	"net"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"pooler/internal/netio"
)

// Pair is the socket pair of one client. It has no address, so no other process can connect to it.
type Pair struct {
	near net.Conn
	far  *os.File
}

// NewPair returns a pair that must be passed to Start, or else closed.
func NewPair() (*Pair, error) {
	// A password command that starts meanwhile must not inherit an end, and so keep it open.
	syscall.ForkLock.RLock()
	ends, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(ends[0])
		syscall.CloseOnExec(ends[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, os.NewSyscallError("socketpair", err)
	}
	nearFile, far := os.NewFile(uintptr(ends[0]), "near end"), os.NewFile(uintptr(ends[1]), "far end")
	defer nearFile.Close()
	near, err := net.FileConn(nearFile)
	if err != nil {
		return nil, errors.Join(err, far.Close())
	}
	return &Pair{near: near, far: far}, nil
}

// FarEnd returns the descriptor for the new process.
func (p *Pair) FarEnd() int { return netio.Descriptor(p.far) }

// Close is for a client that stays after all.
func (p *Pair) Close() {
	p.closeFarEnd()
	_ = p.near.Close() // Nothing was written through it.
}

func (p *Pair) closeFarEnd() {
	_ = p.far.Close() // Nothing was written through it.
}

// farEndIsClosed sees the new process's close, even behind bytes that have not been read.
func (p *Pair) farEndIsClosed() bool {
	polled := []unix.PollFd{{Fd: int32(netio.Descriptor(p.near)), Events: unix.POLLHUP}}
	_, err := unix.Poll(polled, 0)
	return err == nil && polled[0].Revents&unix.POLLHUP != 0
}
