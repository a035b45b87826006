package netio

import (
	"crypto/tls"
	"errors"
	"net"
	"syscall"
)

// Peer is the process at the other end of a Unix socket.
type Peer struct {
	UID uint32
	PID int
}

// PeerOf asks the kernel who has connected.
func PeerOf(conn net.Conn) (peer Peer, err error) {
	socket, ok := conn.(*net.UnixConn)
	if !ok {
		return Peer{}, errors.New("not a Unix socket")
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return Peer{}, err
	}
	var failure error
	err = raw.Control(func(fd uintptr) { peer, failure = peerOf(int(fd)) })
	return peer, errors.Join(err, failure)
}

// Descriptor returns the number of a connection or a listener, for display, or -1 once it is closed.
func Descriptor(socket any) int {
	if secured, ok := socket.(*tls.Conn); ok {
		socket = secured.NetConn().(*Wire).Conn
	}
	number := -1
	if conn, ok := socket.(syscall.Conn); ok {
		if raw, err := conn.SyscallConn(); err == nil {
			_ = raw.Control(func(fd uintptr) { number = int(fd) }) // This fails only on a closed socket.
		}
	}
	return number
}
