package filewatch

import (
	"errors"

	"golang.org/x/sys/unix"
)

// hasWriter reports whether a process is known to have the file open for writing: the kernel then refuses a read lease.
// It tells only the file's owner.
func hasWriter(path string) bool {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	_, err = unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_RDLCK)
	if err == nil {
		// A child process that is being started shares the descriptor for a moment, and would prolong the lease.
		_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_UNLCK)
	}
	return errors.Is(err, unix.EAGAIN)
}
