package listen

import (
	"math"
	"time"

	"golang.org/x/sys/unix"
)

// deferAccept does nothing: macOS has no such option, and clients cannot tell.
func deferAccept(int, bool) error { return nil }

func setUserTimeout(fd int, timeout time.Duration) error {
	return unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_RXT_CONNDROPTIME, int(math.Ceil(timeout.Seconds())))
}
