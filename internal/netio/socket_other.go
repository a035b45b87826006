//go:build !linux || !(amd64 || arm64)

package netio

import (
	"errors"
	"net"
)

// socket is never usable here, so every read and write goes through net.Conn.
type socket struct{}

func socketOf(net.Conn) socket      { return socket{} }
func (socket) usable() bool         { return false }
func (socket) serve(Receiver) error { return errors.ErrUnsupported }
func (socket) write([]byte) int     { return 0 }
func (socket) atEOF() bool          { return false }
func (socket) awaitBytes()          {}

// RawListener has nothing to change here.
func RawListener(plain net.Listener) net.Listener { return plain }

type ring struct{}

func newRing() (*ring, error)     { return nil, errors.New("io_uring needs Linux on amd64 or arm64") }
func (*ring) send([]batchedWrite) {}
func (*ring) close()              {}
