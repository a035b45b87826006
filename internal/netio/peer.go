package netio

import (
	"errors"
	"net"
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
