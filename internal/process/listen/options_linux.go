package listen

import (
	"time"

	"golang.org/x/sys/unix"
)

func deferAccept(fd int, on bool) error {
	seconds := 0
	if on {
		seconds = 1 // After that a silent client is accepted, and client_login_timeout applies.
	}
	return unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_DEFER_ACCEPT, seconds)
}

func setUserTimeout(fd int, timeout time.Duration) error {
	return unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, int(timeout.Milliseconds()))
}
